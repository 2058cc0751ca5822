"""The compiled entries behind ``senseline_orb``. The C side checks their arguments and owns their memory.

A handle has two blocks. Its *head* has a fixed size, and holds the plan and the addresses of all the arrays.
Its *arena* holds those arrays, and its size follows from the image's.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from senseline.orb.common.constants import DESCRIPTOR_BYTES
from senseline.orb.common.parameters import MAX_LEVELS, most_disparity
from senseline.orb.cpu.commands import lay_out
from senseline.orb.cpu.driving import Drive, DriverWork, size_driver, take_step
from senseline.orb.cpu.layout import TABLE_ARRAYS, Work, lay_out_tables, size_work
from senseline.orb.cpu.levels import LevelRecord, Settings, plan_levels
from senseline.orb.cpu.output import FEATURE_BYTES, Output, output_at
from senseline.orb.cpu.pyramid import kept_canvas
from senseline.orb.cpu.stages import Frame, Plane, extract_levels
from senseline.orb.cpu.stereo import Side, StereoWork, match_stereo, stereo_sizes
from senseline.simd import Bytes, Floats, Int64s, Record, Table, inline, raise_to, routine, unpack
from senseline.simd.arenas import place
from senseline.simd.bundles import item_sizes, write_addresses
from senseline.simd.rows import copy_bytes


class _State(Record):
    levels: int
    keeps_pyramid: int
    room: int
    features: int  # The features of the latest frame.


class _Arena(NamedTuple):
    work: Work
    pyramid: Bytes
    found: Bytes
    ordered: Bytes  # The features, with those in the lapping area last.
    stereo: StereoWork
    depths: Floats
    driver: DriverWork


class _Head(NamedTuple):
    settings: Annotated[Any, Settings.dtype]
    state: Annotated[Any, _State.dtype]
    levels: Annotated[Any, LevelRecord.dtype]
    tables: Int64s
    arena: Int64s


_most_disparity = inline(most_disparity)
_ARENA_ITEMS, _HEAD_ITEMS = Table(np.array(item_sizes(_Arena))), Table(np.array(item_sizes(_Head)))
_ARENA_ARRAYS, _HEAD_ARRAYS = len(item_sizes(_Arena)), len(item_sizes(_Head))
_WORK_ARRAYS, _DRIVER_ARRAYS = len(item_sizes(Work)), len(item_sizes(DriverWork))


@routine
def lay_out_head(head: Int64s, start: int) -> int:
    """Place the head's arrays from the address `start`, write their addresses, and return their end."""
    for index in range(_HEAD_ARRAYS):
        head[index] = 0
    raise_to(head, _Head(1, 1, MAX_LEVELS, MAX_LEVELS * TABLE_ARRAYS, _ARENA_ARRAYS))
    return place(head, _HEAD_ITEMS + 0, _HEAD_ARRAYS, start)


@routine
def configure(
    head: Int64s, n_features: int, scale_factor: float, n_levels: int, threshold: int, min_threshold: int
) -> int:
    """Keep the extractor's settings."""
    settings = unpack(_Head, head).settings[0]
    settings.n_features, settings.scale_factor, settings.n_levels = n_features, scale_factor, n_levels
    settings.threshold, settings.min_threshold = threshold, min_threshold
    return 0


@routine
def lay_out_arena(head: Int64s, width: int, height: int, keep: int, start: int) -> int:
    """Plan for images of one size in an arena at the address `start`, and return its end. 0 only measures."""
    settings, state, levels, tables, arena = unpack(_Head, head)
    count = plan_levels(settings[0], width, height, levels)
    state[0].levels, state[0].keeps_pyramid = count, keep
    for index in range(_ARENA_ARRAYS):
        arena[index] = 0
    most = state[0].room = size_work(levels, count, arena)
    kept = levels[count - 1].kept_at + levels[count - 1].canvas_bytes if count and keep else 0
    block = most * FEATURE_BYTES
    raise_to(arena + _WORK_ARRAYS, (kept, block, block, stereo_sizes(most, most, height), 2 * most))
    size_driver(levels, count, most, arena + _ARENA_ARRAYS - _DRIVER_ARRAYS)
    return place(arena, _ARENA_ITEMS + 0, _ARENA_ARRAYS, lay_out_tables(levels, count, tables, start))


@inline
def _lapping_last(found: Output, count: int, first_x: int, last_x: int, out: Output) -> int:
    """Order the features as `arrays.lapping_last` does, and return how many lie outside the lapping area."""
    front, back = 0, count
    for index in range(count):
        laps = first_x <= found.xy[2 * index] <= last_x
        row, front, back = (back - 1, front, back - 1) if laps else (front, front + 1, back)
        out.xy[2 * row], out.xy[2 * row + 1] = found.xy[2 * index], found.xy[2 * index + 1]
        out.angle[row], out.response[row] = found.angle[index], found.response[index]
        out.size[row], out.octave[row] = found.size[index], found.octave[index]
        source = found.descriptors + index * DESCRIPTOR_BYTES
        copy_bytes(source, out.descriptors + row * DESCRIPTOR_BYTES, DESCRIPTOR_BYTES, 0)
    return front


@inline
def _frame(head: _Head, pixels: Plane, mask: Plane, last_x: int) -> tuple[Frame, Plane, _Arena, Output]:
    """Return a frame with its kept pyramid, its memory, and where its features go before they are ordered."""
    arena, state = unpack(_Arena, head.arena), head.state[0]
    # No feature lies at x = 0, so an area that ends there moves none.
    found = output_at(arena.found if last_x else arena.ordered, state.room)
    return (
        Frame(pixels, mask, head.levels, state.levels, head.tables),
        Plane(arena.pyramid, state.keeps_pyramid),
        arena,
        found,
    )


@routine
def extract(head: Int64s, pixels: Bytes, stride: int, mask: Bytes, mask_stride: int, last_x: int) -> int:
    """Find the features on the processor."""
    whole = unpack(_Head, head)
    frame, kept, arena, found = _frame(whole, Plane(pixels, stride), Plane(mask, mask_stride), last_x)
    whole.state[0].features = extract_levels(frame, kept, arena.work, found) if frame.depth else 0
    return 0


@routine
def lay_out_packets(head: Int64s, lanes: int, longest: Int64s) -> int:
    """Plan a frame on the core. Return its bytes of shared memory, or 0 if it needs no command."""
    _, state, levels, _, addresses = unpack(_Head, head)
    size, longest[0] = lay_out(levels, state[0].levels, lanes, unpack(_Arena, addresses).driver.places)
    state[0].features = 0
    return size if state[0].levels else 0


@routine
def drive(
    head: Int64s,
    step: int,
    number: int,
    pixels: Bytes,
    stride: int,
    mask: Bytes,
    mask_stride: int,
    last_x: int,
    shared: Bytes,
    out: Int64s,
) -> int:
    """Take one step of finding the features on the core."""
    whole = unpack(_Head, head)
    frame, kept, arena, found = _frame(whole, Plane(pixels, stride), Plane(mask, mask_stride), last_x)
    result = take_step(Drive(frame, kept, shared, arena.driver, arena.work, found), step, number, out)
    whole.state[0].features = arena.driver.progress[0].features
    return result


@routine
def publish(head: Int64s, first_x: int, last_x: int, out: Int64s) -> int:
    """Count the features. `out` gets their arrays' addresses, and how many lie outside the lapping area."""
    _, state, _, _, addresses = unpack(_Head, head)
    arena, count = unpack(_Arena, addresses), state[0].features
    found, ordered = output_at(arena.found, state[0].room), output_at(arena.ordered, state[0].room)
    write_addresses(
        out, (ordered, _lapping_last(found, count, first_x, last_x, ordered) if last_x else count)
    )
    return count


@routine
def find_level(head: Int64s, octave: int, out: Int64s) -> int:
    """Count the levels. If `octave` is one, `out` gets its address, stride, width and height."""
    _, state, levels, _, addresses = unpack(_Head, head)
    if 0 <= octave < state[0].levels:
        write_addresses(out, kept_canvas(unpack(_Arena, addresses).pyramid, levels[octave]))
    return state[0].levels


@inline
def _side(head: _Head) -> Side:
    arena = unpack(_Arena, head.arena)
    found = output_at(arena.ordered, head.state[0].room)
    return Side(head.state[0].features, found.xy, found.octave, found.descriptors, arena.pyramid)


@routine
def find_depths(left: Int64s, right: Int64s, bf: float, fx: float, out: Int64s) -> int:
    """Count the matches of two heads with one plan. `out` gets the addresses of `u_right` and `depth`."""
    head = unpack(_Head, left)
    arena, ours, theirs = unpack(_Arena, head.arena), _side(head), _side(unpack(_Head, right))
    write_addresses(out, (arena.depths, arena.depths + ours.length))
    if not head.state[0].levels:
        return 0
    single, limit = np.float32(bf), _most_disparity(bf, fx)
    return match_stereo(
        ours, theirs, head.levels, head.state[0].levels, single, limit, arena.stereo, arena.depths
    )


ENTRIES = (
    lay_out_head,
    configure,
    lay_out_arena,
    extract,
    lay_out_packets,
    drive,
    publish,
    find_level,
    find_depths,
)
