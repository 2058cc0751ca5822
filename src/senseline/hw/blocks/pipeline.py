"""The block that gives a free-running datapath its stream handshake."""

from typing import Any

from amaranth.hdl import Module, Signal, Value
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from senseline.hw.blocks.stages import Stages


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
        self.storage = memory.Memory(shape=shape, depth=2**bits, init=[], attrs={"ram_style": "distributed"})
        self.written = Signal(bits + 1)
        self.fetched = Signal(bits + 1)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.storage = self.storage
        write, read = self.storage.write_port(), self.storage.read_port(domain="comb")
        m.d.comb += [write.addr.eq(self.written), write.data.eq(self.word), write.en.eq(self.write)]
        m.d.comb += read.addr.eq(self.fetched)
        with m.If(self.write):
            m.d.sync += self.written.eq(self.written + 1)

        waiting = self.written != self.fetched
        with m.If(~self.o.valid | self.o.ready):
            m.d.sync += [self.o.valid.eq(waiting), self.o.payload.eq(read.data)]
            with m.If(waiting):
                m.d.sync += self.fetched.eq(self.fetched + 1)
        m.d.sync += self.room.eq((self.written - self.fetched)[:-1] <= self.most_with_room)
        return m


class Pipeline(wiring.Component):
    """A datapath between two streams, taking a word on every clock. A subclass supplies `compute`.

    The datapath never stalls. Its results fall into a queue, and `i.ready` drops while that can
    still take all the words under way. No path runs from one stream to the other within a clock.
    """

    #: The `reserve` of its queue.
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
        result, write = Signal.like(self.o.payload, name="result"), Signal()
        m.d.sync += write.eq(self.compute(stages, word, result))
        [result] = stages.register(result=result)

        m.submodules.queue = self.queue = Queue(result.shape(), stages.depth + 1, self.reserve)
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

    def __init__(self, shape: Any) -> None:
        super().__init__(shape, shape)

    def compute(self, stages: Stages, word: Any, result: Any) -> Any:
        stages.m.d.comb += result.eq(word)
        return stages.valid
