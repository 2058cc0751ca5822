"""The block that gives a free-running datapath its stream handshake."""

from functools import cached_property
from typing import Any

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from senseline.hw.blocks.memories import lut_ram
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.streams import register_for

_SLICE_BITS = 24  # This fills whole memories of LUTs, which are 4 or 6 bits wide.


class Queue(wiring.Component):
    """A queue that warns its writer early enough for the words still in the datapath to fit.

    A datapath that never stalls needs no enable that spans the chip. Its results drain into this queue, and
    its input is stopped while there is still room for all that are under way.

    Parameters
    ----------
    notice
        For how many more clocks words may come, after one in which `room` was high.
    reserve
        How many more words it can hold, to keep its reader busy through a pause.

    Members
    -------
    write : In
        Stores `word`. It is never refused.
    word : In
        A result of the datapath.
    room : Out
        Whether the datapath may take more. It comes from a register.
    o : Out(stream)
        The words in order, from registers.

    Steps
    -----
    1. Store each word: in a small memory of LUTs.
    2. Report the room: from the difference of two counters.
    3. Output free? If not, stop.
    4. Load the oldest word.
    """

    def __init__(self, shape: Any, notice: int, reserve: int = 0) -> None:
        super().__init__(
            {"write": In(1), "word": In(shape), "room": Out(1), "o": Out(stream.Signature(shape))}
        )
        # `room` is a clock old, which makes two more words; and two may rest here at full rate.
        bits = ceil_log2(notice + 4 + reserve)
        self.most_with_room = 2**bits - notice - 2
        self.depth = 2**bits
        self.written = Signal(bits + 1)
        self.fetched = Signal(bits + 1)

    @cached_property
    def storage(self) -> memory.Memory:
        """The memory of whole words. It is made on demand, since a `WideQueue` has slices instead."""
        return self._memory(self.word.shape())

    def _memory(self, shape: Any) -> memory.Memory:
        return lut_ram(shape, self.depth)

    def _stored(self, m: Module, storage: memory.Memory, word: Any, written: Signal, fetched: Signal) -> Any:
        """Write `word` to `storage` and count it in `written`. Return the word at `fetched`."""
        write, read = storage.write_port(), storage.read_port(domain="comb")
        m.d.comb += [write.addr.eq(written), write.data.eq(word), write.en.eq(self.write)]
        m.d.comb += read.addr.eq(fetched)
        with m.If(self.write):
            m.d.sync += written.eq(written + 1)
        return read.data

    def _datapath(self, m: Module) -> tuple[Any, Any, list[Signal]]:
        """Return the output's register, the oldest word, and the counters that move on when it is loaded."""
        m.submodules.storage = self.storage
        oldest = self._stored(m, self.storage, self.word, self.written, self.fetched)
        return self.o.payload, oldest, [self.fetched]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        output, oldest, counters = self._datapath(m)
        waiting = self.written != self.fetched
        with m.If(~self.o.valid | self.o.ready):
            m.d.sync += [self.o.valid.eq(waiting), output.eq(oldest)]
            with m.If(waiting):
                m.d.sync += [fetched.eq(fetched + 1) for fetched in counters]
        m.d.sync += self.room.eq((self.written - self.fetched)[:-1] <= self.most_with_room)
        return m


class WideQueue(Queue):
    """A queue for very wide words, which behaves like any other.

    One address could not reach so many memories in a clock. So the word is cut into slices, and each slice
    counts its own addresses, in step with the rest.

    Members
    -------
    write : In
        Stores `word`. It is never refused.
    word : In
        A result of the datapath.
    room : Out
        Whether the datapath may take more. It comes from a register.
    o : Out(stream)
        The words in order, from registers.

    Steps
    -----
    1. Store each word: a slice to each small memory of LUTs.
    2. Report the room: from the difference of two counters.
    3. Output free? If not, stop.
    4. Load the oldest word.
    """

    def _datapath(self, m: Module) -> tuple[Any, Any, list[Signal]]:
        word, oldest, counters = Value.cast(self.word), [], [self.fetched]
        for index, low in enumerate(range(0, len(word), _SLICE_BITS)):
            part = word[low:][:_SLICE_BITS]
            written, fetched = (Signal(range(self.depth), name=f"{each}_{index}") for each in ("to", "from"))
            m.submodules[f"slice_{index}"] = storage = self._memory(len(part))
            oldest.append(self._stored(m, storage, part, written, fetched))
            counters.append(fetched)
        with m.If(self.write):
            m.d.sync += self.written.eq(self.written + 1)
        return register_for(m, self.o.payload, "oldest"), Cat(oldest), counters


class Pipeline(wiring.Component):
    """A datapath between two streams, taking a word on every clock. A subclass supplies `compute`.

    The datapath never stalls. Its results fall into a queue, and `i.ready` drops while that can
    still take all the words under way. No path runs from one stream to the other within a clock.
    """

    #: The kind of its queue, and the `reserve` of that.
    queue_type: type[Queue] = Queue
    reserve = 0

    def __init__(self, i_shape: Any, o_shape: Any, **more: Any) -> None:
        super().__init__({"i": In(stream.Signature(i_shape)), "o": Out(stream.Signature(o_shape)), **more})

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        """Drive `result` from `word` through `stages`, and return whether to send it.

        That may be so only while `stages.valid`, or in the clock after.
        """
        raise NotImplementedError

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        stages = Stages(m, self.i.valid & self.i.ready)
        [word] = stages.register(word=self.i.payload)
        result, write = Signal.like(self.o.payload, name="result"), Signal(name="write")
        m.d.sync += write.eq(self.compute(stages, word, result))
        [result] = stages.register(result=result)

        m.submodules.queue = self.queue = self.queue_type(result.shape(), stages.depth + 1, self.reserve)
        m.d.comb += [self.queue.write.eq(write), self.queue.word.eq(result), self.i.ready.eq(self.queue.room)]
        wiring.connect(m, self.queue.o, wiring.flipped(self.o))
        return m


class Slack(Pipeline):
    """Passes words on unchanged, so that no path runs from a port of the core into its logic within a clock.

    A block that answers in the clock in which it is asked would otherwise add its delay to a neighbour's.

    Members
    -------
    i, o
        The words.

    Steps
    -----
    1. Register the word.
    2. Queue it.
    """

    def __init__(self, shape: Any, queue_type: type[Queue] = Queue) -> None:
        super().__init__(shape, shape)
        self.queue_type = queue_type

    def compute(self, stages: Stages, word: Any, result: Any) -> Any:
        stages.m.d.comb += result.eq(word)
        return stages.valid
