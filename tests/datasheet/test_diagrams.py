# amaranth: UnusedElaboratable=no
"""Block diagrams: the connections that are found, and how they are laid out and labelled."""

import random
import re
from itertools import combinations
from xml.etree import ElementTree

import pytest
from amaranth.hdl import Elaboratable, Instance, Module, Signal
from amaranth.lib import fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline import datasheet
from senseline.catalogue import CORES
from senseline.datasheet.document import Picture
from senseline.datasheet.draw import graph_layout
from senseline.datasheet.draw.block_diagrams import TALLEST, diagram
from senseline.datasheet.extract.amaranth_internals import hierarchy
from senseline.datasheet.extract.connections import connections
from senseline.doa.rtl import MusicCore
from senseline.orb.rtl import FastCore, OrbCore


class Engine(wiring.Component):
    i: In(stream.Signature(8))
    o: Out(stream.Signature(12))
    mode: Out(2)

    def elaborate(self, platform):
        m, mode = Module(), Signal(2, name="mode")  # This has the name of a port, and is not one.
        m.d.sync += [mode.eq(self.i.payload), self.mode.eq(mode)]
        m.d.sync += [self.o.payload.eq(self.i.payload), self.o.valid.eq(self.i.valid)]
        m.d.comb += self.i.ready.eq(self.o.ready)
        return m


class Fork(wiring.Component):
    """One stream goes to two engines, and their results merge."""

    i: In(stream.Signature(8))
    o: Out(stream.Signature(12))
    mode: Out(2)

    def elaborate(self, platform):
        m = Module()
        m.submodules.head = head = Engine()
        wiring.connect(m, wiring.flipped(self.i), head.i)
        m.d.comb += self.mode.eq(head.mode)
        for number, name in enumerate(("left", "<b>&right")):
            m.submodules[name] = engine = Engine()
            m.d.comb += [engine.i.payload.eq(head.o.payload), engine.o.ready.eq(self.o.ready)]
            with m.If(head.mode == number):
                m.d.comb += [engine.i.valid.eq(head.o.valid), head.o.ready.eq(engine.i.ready)]
            with m.If(engine.o.valid):
                m.d.comb += [self.o.payload.eq(engine.o.payload), self.o.valid.eq(1)]
        return m


class Counter(Elaboratable):
    def __init__(self, clear):
        self._clear, self.count = clear, Signal(4)

    def elaborate(self, platform):
        m = Module()
        m.d.sync += self.count.eq((self.count + 1) * ~self._clear)
        return m


class Unsigned(Elaboratable):
    """It has no signature, shares a signal, and holds a FIFO of Amaranth's and a foreign cell."""

    def __init__(self):
        self.pin = Signal()

    def elaborate(self, platform):
        m, clear = Module(), Signal(name="clear")
        m.submodules.counter = counter = Counter(clear)
        m.submodules.queue = queue = fifo.SyncFIFO(width=4, depth=4)
        m.submodules.driver = Instance("OBUF", i_I=queue.r_data[0], o_O=self.pin)
        m.d.comb += [clear.eq(counter.count == 9), queue.w_data.eq(counter.count)]
        return m


def found(component):
    def name(end):
        if end.part.kind == "logic":
            return "logic"
        return f"{end.part.name}.{end.port}" if end.part.kind == "block" else end.port

    return {
        (name(each.source), name(each.sink), each.source.bits, each.sink.bits, each.direct)
        for each in connections(hierarchy(component))
    }


def diagrams(document):
    """The lines of text in each diagram."""
    blocks = (block for _, section in document.numbered() for block in section.blocks)
    drawn = (block for block in blocks if isinstance(block, Picture) and block.name.startswith("blocks"))
    return [[text.text for text in ElementTree.fromstring(each.svg).findall("{*}text")] for each in drawn]


def test_a_stream_forks_and_merges():
    assert found(Fork()) == {
        ("i", "head.i", 8, 8, True),
        ("head.mode", "mode", 2, 2, True),
        ("head.o", "left.i", 12, 8, False),
        ("head.o", "<b>&right.i", 12, 8, False),
        ("left.o", "logic", 12, 0, True),
        ("<b>&right.o", "logic", 12, 0, True),
        ("logic", "o", 0, 12, True),
    }


def test_feedback_shared_signals_and_foreign_blocks():
    assert found(Unsigned()) == {
        ("counter.count", "logic", 4, 0, True),
        ("logic", "counter.clear", 0, 1, True),
        ("counter.count", "queue.w_data", 4, 4, True),
        ("queue.r_data", "driver.r_data", 4, 4, True),
        ("driver.pin", "pin", 1, 1, True),
    }
    [lines] = diagrams(datasheet.describe(Unsigned))
    assert {"OBUF", "SyncFIFO", "Counter", "count → w_data: 4 bits"} <= set(lines)


def test_a_users_names_stay_text_and_no_verilog_module_is_claimed():
    [lines] = diagrams(datasheet.describe(Fork))
    assert lines[:6] == ["head", "Engine", "left", "Engine", "<b>&right", "Engine"]
    assert lines.count("o → i: 12 → 8 bits") == 2


def test_the_diagram_follows_the_options_and_the_modules_name():
    whole, scores = diagrams(
        datasheet.describe(FastCore(nms=False, max_width=640), simulate=False, module="mine")
    )
    modules = [line for line in whole if line.startswith("mine")]
    assert modules == ["mine_framer", "mine_scores", "mine_recentre_scores"]
    assert {"s_axis", "m_axis", "i: 10 bits", "setting: 8 bits"} <= set(whole)
    assert "mine_scores_queue" in scores and any(re.search(r": 640 × 48 bits", line) for line in scores)


@pytest.mark.parametrize("name", CORES)
def test_every_block_of_a_core_is_fed_and_heard(name):
    for block in hierarchy(CORES[name].kind().create()).walk():
        links, paths = connections(block), {inner.path for inner in block.inside}
        assert paths <= {each.source.part.name for each in links} & {each.sink.part.name for each in links}


def test_every_arrow_starts_and_ends_on_a_box():
    svg = ElementTree.fromstring(diagram(hierarchy(CORES["orb"].kind().create()), None, {}))
    boxes = [
        [float(box.get(key)) for key in ("x", "y", "width", "height")] for box in svg.findall("{*}rect[@x]")
    ]
    lines = [re.findall(r"[\d.]+", path.get("d")) for path in svg.findall("{*}path[@fill='none']")]
    assert len(lines) > 10
    for x, y in (map(float, end) for line in lines for end in (line[:2], (line[-3], line[-1]))):
        assert any(
            left < x < left + wide and top - 10 < y < top + high + 10 for left, top, wide, high in boxes
        )


@pytest.mark.parametrize("seed", range(5))
def test_nothing_overlaps_in_a_tangled_graph(seed):
    choose = random.Random(seed)
    boxes = [graph_layout.Spot(half, half, 40) for half in choose.choices(range(20, 90), k=8)]
    arrows = [
        graph_layout.Arrow(*choose.sample(boxes, 2), graph_layout.Spot(0, 70, 14), 1) for _ in range(14)
    ]
    width, height = graph_layout.place(boxes, arrows)
    spots = {*boxes, *(spot for arrow in arrows for spot in arrow.route)}
    areas = [(spot.x - spot.left, spot.x + spot.right, spot.y, spot.y + spot.height) for spot in spots]
    assert all(
        left > 0 and right < width and top > 0 and bottom < height for left, right, top, bottom in areas
    )
    assert all(a[1] < b[0] or b[1] < a[0] or a[3] < b[2] or b[3] < a[2] for a, b in combinations(areas, 2))
    assert all({arrow.tail, arrow.head, arrow.label} <= set(arrow.route) for arrow in arrows)


@pytest.mark.parametrize(
    "core", [MusicCore(), MusicCore(clocks=288, bearings=True), OrbCore(pixels_per_clock=8)]
)
def test_diagrams_can_be_read_in_print(core):
    for block in hierarchy(core.create()).walk():
        if block.inside:
            svg = ElementTree.fromstring(diagram(block, lambda path: f"senseline_{core.name}_{path}", {}))
            assert int(svg.get("height")) <= TALLEST and int(svg.get("width")) <= TALLEST
