# amaranth: UnusedElaboratable=no
"""The pipeline's handshake, proved by induction for all time and every pattern of stalls and resets.

The block never looks at a word, so numbering the words loses no generality.
"""

import pytest
from amaranth.back import rtlil
from amaranth.hdl import Assert, Module, Signal

from senseline.hw import tools
from senseline.hw.blocks.pipeline import Pipeline


class Delay(Pipeline):
    """Passes words on after `clocks`, and if `late`, in the clock after that."""

    def __init__(self, clocks, late, bits):
        super().__init__(bits, bits)
        self.clocks, self.late = clocks, late

    def compute(self, stages, word, result):
        self.slots = [(stages.valid, word)]
        for _ in range(self.clocks):
            [word] = stages.register(word=word)
            self.slots.append((stages.valid, word))
        if self.late:
            valid = Signal()
            stages.m.d.sync += valid.eq(stages.valid)
            self.slots.append((valid, stages.delayed(word, "late")))
        stages.m.d.comb += result.eq(self.slots[-1][1])
        return self.slots[-1][0]


def prove(folder, clocks, late, extra_room=0):
    bits = (clocks + 6).bit_length() + 1  # numbers wrap with the queue's pointers
    m, block = Module(), Delay(clocks, late, bits)
    m.submodules.block = block.elaborate(None)
    i, o, queue = block.i, block.o, block.queue
    queue.most_with_room += extra_room
    level = (queue.written - queue.fetched)[:-1]

    def claim(*conditions, given=1):
        with m.If(given):
            m.d.comb += map(Assert, conditions)

    def last_clock(value):
        before = Signal(len(value))
        m.d.sync += before.eq(value)
        return before

    taken, sent, has_stalled = Signal(bits), Signal(bits), Signal()
    m.d.comb += i.payload.eq(taken)
    m.d.sync += [taken.eq(taken + (i.valid & i.ready)), sent.eq(sent + (o.valid & o.ready))]
    m.d.sync += has_stalled.eq(has_stalled | ~o.ready)

    # Words leave in order, once each; a stalled one stays; a stored one is offered; and the rate is full.
    claim(o.payload == sent, given=o.valid)
    claim(o.valid, o.payload == last_clock(o.payload), given=last_clock(o.valid & ~o.ready))
    claim(o.valid, given=last_clock(level != 0))
    claim(level <= 1, given=~has_stalled)
    claim(i.ready, given=last_clock(level <= 1))

    # None is lost: each word between `sent` and `taken` is in its place, and there is room for all.
    claim(queue.fetched == (sent + o.valid)[:bits], level <= queue.storage.depth)
    for place in range(queue.storage.depth):
        port = queue.storage.read_port(domain="comb")
        m.d.comb += port.addr.eq(place)
        ahead = (place - queue.fetched)[: bits - 1]
        claim(port.data == (queue.fetched + ahead)[:bits], given=ahead < level)
    entered = taken
    for count, (valid, word) in enumerate([*block.slots, (queue.write, queue.word)], 1):
        passed = Signal(bits)
        m.d.sync += passed.eq(passed + valid)
        claim(entered == (passed + valid)[:bits], (taken - passed)[:bits] <= count)
        claim(word == passed, given=valid)
        entered = passed
    claim(queue.written == entered, (taken - queue.fetched)[:bits] + i.ready <= queue.storage.depth)

    (folder / "proof.il").write_text(rtlil.convert(m, ports=[i.valid, o.ready]))
    prepare = (
        "read_rtlil proof.il",
        "prep -flatten -top top",
        "memory_map",
        "async2sync",
        "chformal -lower",
        "opt",
    )
    return tools.yowasp(
        "yosys", folder, "-p", "; ".join([*prepare, "sat -tempinduct -prove-asserts -maxsteps 16"])
    )


# At 1, 9 and 25 clocks, queues of 8, 16 and 32 words have no slack.
@pytest.mark.parametrize(("clocks", "late"), [(0, False), (1, True), (9, True), (25, True)])
def test_the_handshake_holds(tmp_path, clocks, late):
    assert "Induction step proven: SUCCESS" in prove(tmp_path, clocks, late)


def test_the_proof_fails_if_ready_drops_one_word_later(tmp_path):
    assert "model found for base case: FAIL" in prove(tmp_path, 1, True, extra_room=1)
