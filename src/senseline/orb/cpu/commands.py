"""Writing commands for the ``orb`` core, into *shared* memory, which a DMA engine can reach."""

from senseline.orb.common import commands
from senseline.orb.common.commands import (
    FAST,
    FEATURE,
    MOST_KEYPOINTS,
    MOST_QUEUED,
    RECORD_LANES,
    WHOLE,
    WORD_BYTES,
    Operation,
)
from senseline.orb.common.constants import BORDER
from senseline.orb.cpu.levels import LevelRecord
from senseline.orb.cpu.stages import Frame, tables_of
from senseline.simd import Pointer, Record, inline, routine
from senseline.simd.scratch import ALIGNMENT

RESIZE, DETECT, DESCRIBE, SEARCH = map(int, Operation)
FEATURE_WORDS = FEATURE.itemsize // WORD_BYTES
stride_of = inline(commands.stride_of)


@inline
def _whole_lines(size: int) -> int:
    return size + -size % ALIGNMENT


#: Shared memory begins with a slot for each queued command, for the head and the reply of one that describes.
POINTS_BYTES = (MOST_KEYPOINTS + 1) * WORD_BYTES + ALIGNMENT - WORD_BYTES
SLOT_BYTES = POINTS_BYTES + MOST_KEYPOINTS * FEATURE.itemsize + ALIGNMENT


class Places(Record):
    """Where a level's packets lie in shared memory, in bytes from its start."""

    pixels: int
    detect: int  # The head of the command that only detects.
    shrink: int  # The head of the one that gives the next level.
    records: int  # The reply that has its corners.
    most_records: int  # That reply's greatest length.
    found: int  # How many records have come.


@inline
def level_bytes(level: LevelRecord) -> int:
    """Return the length of a level's packet."""
    return stride_of(level.width) * level.height


@inline
def entries_of(operation: int, level: LevelRecord) -> int:
    """Return the length of the table of any command but one that describes."""
    return (operation != RESIZE) + (operation != DETECT) * (stride_of(level.width) + level.height)


@routine
def lay_out(levels: Pointer, depth: int, lanes: int, places: Pointer) -> tuple[int, int]:
    """Fill in the levels' `places`. Return the bytes of shared memory, and those of the longest packet."""
    end, longest = MOST_QUEUED * SLOT_BYTES, 0
    for octave in range(depth):
        level, at = levels[octave], places[octave]
        words = ((level.width - 2 * BORDER) // RECORD_LANES + 2) * (level.height - 2 * BORDER) + 1
        at.most_records = words * WORD_BYTES
        if lanes == FAST and octave + 1 < depth:
            at.most_records += level_bytes(levels[octave + 1]) + levels[octave + 1].height * WORD_BYTES
        at.pixels = end  # A word more follows them, for the status of the reply that they come in.
        at.detect = at.pixels + _whole_lines(level_bytes(level) + WORD_BYTES)
        at.shrink = at.detect + ALIGNMENT
        at.records = at.shrink + _whole_lines((1 + entries_of(SEARCH, level)) * WORD_BYTES)
        end = at.records + _whole_lines(at.most_records)
        described = min(level.most_nodes, MOST_KEYPOINTS) * FEATURE_WORDS + 1
        longest = max(longest, level_bytes(level), at.most_records, described * WORD_BYTES)
    return end, longest


@inline
def word(first: int, second: int, third: int, fourth: int) -> int:
    """Return four fields of 16 bits as a word."""
    return first | second << 16 | third << 32 | fourth << 48


@routine
def _write_taps(taps: Pointer, source: int, target: int, length: int, table: Pointer) -> bool:
    """Write a word for each of `length` pixels along one axis. Return whether the core can resample so."""
    before = -1
    for index in range(length):
        table[index] = 0
    for index in range(target):
        tap = taps + 4 * index
        later, weight = (index, WHOLE) if source == target else (tap[0] + 1, tap[3])
        if not before < later < source or tap[2] + tap[3] != WHOLE:
            return False
        table[later], before = word(weight, index % WORD_BYTES, 1, 0), later
    return True


@inline
def write_scan(frame: Frame, octave: int, operation: int, head: Pointer) -> bool:
    """Write the head of a command that resizes, detects or does both. Return whether the core can do that."""
    level, table = frame.levels[octave], head + 1
    head[0] = word(operation, level.width, level.height, entries_of(operation, level))
    if operation != RESIZE:
        table[0] = word(level.lowest, level.cell_width, level.cell_height, 0)
        table = table + 1
    if operation == DETECT:
        return True
    into, taps, stride = frame.levels[octave + 1], tables_of(frame, octave + 1).taps, stride_of(level.width)
    across = _write_taps(taps.columns, level.width, into.width, stride, table)
    return across and _write_taps(taps.rows, level.height, into.height, level.height, table + stride)
