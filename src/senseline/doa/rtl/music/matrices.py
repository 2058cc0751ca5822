"""Where a decomposition keeps its matrices: a memory of rows, and an array of registers that transposes."""

from typing import Any, NamedTuple

from amaranth.hdl import Cat, Mux, Signal, Value
from amaranth.lib import data

from senseline.doa.rtl.music.model import DATA_BITS, DATA_UNIT
from senseline.doa.rtl.music.words import ENTRY, joined
from senseline.hw.blocks.memories import lut_ram
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.streams import Word

PASS = Word(
    columns=(1, "The pass is over the matrix."),
    rows=(1, "It is over the transpose."),
    vectors=(1, "It is over the eigenvectors."),
)


class Progress(NamedTuple):
    """The registers that say where a decomposition stands. The datapath works from copies of them."""

    kind: Any  # The pass that feeds the rotators, if any.
    slot: Signal  # The snapshot that is being worked on. With only one, it has no bits.
    place: Signal
    column: Signal  # It has a bit for the column that is to be loaded next.
    loading: Signal
    done: Signal  # The rounds so far.
    is_last: Signal
    sideways: Signal  # The array turns, for the pass over the transpose or for the results.
    sending: Signal


class Write(NamedTuple):
    """A write to the memory. Its `row` comes a clock after the rest."""

    address: Signal
    enable: Signal  # It has a bit for each column.
    row: Any


def transposer(stages: Stages, row: list[Any], sideways: Value) -> list[Any]:
    """Return the first column, conjugated, of an array that takes `row` or else turns to the left.

    It moves on every clock, and each register hears only two neighbours, so it needs no enable or bus.
    `sideways` comes a clock early. Each bit of the entries forms a mesh of its own, and each two meshes have
    a duplicate of it. One for each row would tie them all together, and crowd the wires.
    """
    size = len(row)
    array = [
        Signal(data.ArrayLayout(ENTRY, size), name=f"array_{each}", reset_less=True) for each in range(size)
    ]
    turns = Cat(
        stages.duplicate(sideways, "sideways").replicate(2) for _ in range(ENTRY.size // 2)
    ).replicate(size)
    for held, below in zip(array, [*map(Value.cast, array[1:]), Cat(row)], strict=True):
        turned = held.as_value().rotate_right(ENTRY.size)
        stages.m.d.sync += held.eq(turned & turns | below & ~turns)
    return [joined(held[0].re, -held[0].im, DATA_BITS) for held in array]


def fetch(stages: Stages, now: Progress, write: Write, column: Any) -> Any:
    """Return the rotators' next row: from the memory, the identity, or the array's `column`.

    The memory has the matrix and the eigenvectors. Each column has its own address registers.
    """
    m, row, is_first = stages.m, [], stages.delayed(now.done == 0, "is_first")
    for index in range(len(write.enable)):
        m.submodules[f"column_{index}"] = bank = lut_ram(ENTRY, 1 << len(write.address))
        reading, writing = bank.read_port(domain="comb"), bank.write_port()
        m.d.comb += [
            reading.addr.eq(stages.duplicate(Cat(now.place, now.kind.vectors, now.slot), "address")),
            writing.addr.eq(stages.duplicate(write.address, "address")),
            writing.en.eq(stages.duplicate(write.enable[index], "enable")),
            writing.data.eq(write.row[index]),
        ]
        starts = stages.duplicate(is_first & now.kind.vectors, "starts")
        identity = stages.duplicate(now.place == index, "diagonal").shift_left(DATA_UNIT)
        stored = Mux(starts, identity, reading.data)
        row.append(Mux(stages.duplicate(now.sideways, "sideways"), column[index], stored))
    stages.register()
    return column.shape()(stages.register(source=Cat(row))[0])
