"""The order of a frame's commands to the ``orb`` core, for Python's driver and the C library's alike.

A driver calls `next_command` and sends what it gives, until it must wait. Then it hands the oldest reply to
`take_reply`, and goes on. Each command is given as soon as its input exists, and those that scan a level go
first. So the core has its next command while the host runs a quadtree.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from senseline.orb.common.commands import FAST, MOST_KEYPOINTS, MOST_QUEUED, WORD_BYTES, Status
from senseline.orb.cpu.commands import (
    DESCRIBE,
    DETECT,
    FEATURE_WORDS,
    POINTS_BYTES,
    RESIZE,
    SEARCH,
    SLOT_BYTES,
    Places,
    entries_of,
    level_bytes,
    stride_of,
    word,
    write_scan,
)
from senseline.orb.cpu.layout import Work
from senseline.orb.cpu.output import Output
from senseline.orb.cpu.pyramid import Canvas, copy, kept_canvas, mirror
from senseline.orb.cpu.replies import cells_in, read_corners, read_features, separate
from senseline.orb.cpu.stages import Frame, Plane, choose_keypoints, tables_of
from senseline.simd import Bytes, Int32s, Pointer, Record, inline, raise_to, recast, routine

#: What `next_command` returns.
SEND, WAIT, FINISHED = range(3)
#: The steps of `take_step`.
BEGIN, NEXT, TAKE = range(3)
#: The core has no such status. It stands for a reply that cannot be the core's.
DAMAGED = len(Status)


class Progress(Record):
    """How far a frame has come."""

    lanes: int
    # These count the levels that have reached each step.
    built: int
    shrinking: int
    scanned: int
    detected: int
    chosen: int
    # These count keypoints.
    features: int
    described: int
    # These count commands.
    sent: int
    answered: int


class Job(Record):
    """A command that is queued, with its packets' places in shared memory."""

    head: int
    head_bytes: int
    pixels: int
    pixel_bytes: int
    reply: int
    reply_bytes: int
    operation: int
    octave: int
    first: int  # The first of its keypoints, in the order in which they are described.


class DriverWork(NamedTuple):
    """The driver's own memory, which lasts for a frame."""

    progress: Annotated[Any, Progress.dtype]
    jobs: Annotated[Any, Job.dtype]
    places: Annotated[Any, Places.dtype]
    rows: Int32s  # For each keypoint in the order in which they are described, its row among the features.
    points: Int32s  # Likewise its x and y.
    starts: Int32s
    strong: Bytes


class Drive(NamedTuple):
    """All that one frame's steps work on."""

    frame: Frame
    kept: Plane
    shared: Pointer
    own: DriverWork
    work: Work
    out: Output


@routine
def size_driver(levels: Pointer, depth: int, room: int, sizes: Pointer) -> None:
    """Raise `sizes` to those of `DriverWork`, for a plan that has `room` for that many features."""
    for octave in range(depth):
        level = levels[octave]
        raise_to(sizes, DriverWork(1, MOST_QUEUED, depth, room, room, level.height + 1, cells_in(level)))


@inline
def _words(drive: Drive, place: int) -> Pointer:
    return recast(drive.shared + place, np.int64)


@routine
def _level_has_come(drive: Drive, octave: int) -> None:
    level = drive.frame.levels[octave]
    drive.own.progress[0].built = octave + 1
    if drive.kept.stride:
        canvas, pixels = kept_canvas(drive.kept.pixels, level), drive.shared + drive.own.places[octave].pixels
        copy(pixels, stride_of(level.width), canvas, 0, level.height)
        mirror(canvas, 0, level.height)


@routine
def begin_frame(drive: Drive, lanes: int) -> bool:
    """Put the image and the tables in shared memory. Return whether the core can make this pyramid."""
    frame, at, places = drive.frame, drive.own.progress[0], drive.own.places
    at.shrinking = at.scanned = at.detected = at.chosen = at.features = at.described = at.sent = (
        at.answered
    ) = 0
    at.lanes, shrink = lanes, SEARCH if lanes == FAST else RESIZE
    for octave in range(frame.depth):
        write_scan(frame, octave, DETECT, _words(drive, places[octave].detect))
        if octave + 1 < frame.depth and not write_scan(
            frame, octave, shrink, _words(drive, places[octave].shrink)
        ):
            return False
    width, height = frame.levels[0].width, frame.levels[0].height
    first = Canvas(drive.shared + places[0].pixels, stride_of(width), width, height)
    for y in range(height):  # The core ignores the padding, but recorded commands must be the same each time.
        _words(drive, places[0].pixels + (y + 1) * first.stride - WORD_BYTES)[0] = 0
    copy(frame.image.pixels, frame.image.stride, first, 0, height)
    _level_has_come(drive, 0)
    return True


@inline
def _scan(drive: Drive, job: Job) -> None:
    """Make `job` the next command of the first level that has not been scanned."""
    at, levels = drive.own.progress[0], drive.frame.levels
    job.octave = octave = at.scanned
    places = drive.own.places[octave]
    job.operation, job.head, job.reply, job.reply_bytes = (
        DETECT,
        places.detect,
        places.records,
        places.most_records,
    )
    if at.shrinking == octave and octave + 1 < drive.frame.depth:
        job.operation, job.head, at.shrinking = (
            SEARCH if at.lanes == FAST else RESIZE,
            places.shrink,
            octave + 1,
        )
    if job.operation == RESIZE:
        job.reply, job.reply_bytes = (
            drive.own.places[octave + 1].pixels,
            level_bytes(levels[octave + 1]) + WORD_BYTES,
        )
    job.head_bytes = (1 + entries_of(job.operation, levels[octave])) * WORD_BYTES
    at.scanned += job.operation != RESIZE


@routine
def _choose(drive: Drive, octave: int) -> bool:
    """Run a level's quadtree, and list its keypoints by y. Return whether its records were sound."""
    (progress, _, places, rows, points, starts, strong), work = drive.own, drive.work
    level, first, cells = (
        drive.frame.levels[octave],
        progress[0].features,
        tables_of(drive.frame, octave).columns.cell,
    )
    records = _words(drive, places[octave].records)
    found = read_corners(records, places[octave].found, level, cells, strong, work.candidates)
    if found < 0:
        return False
    count, xy = choose_keypoints(drive.frame, octave, found, work, drive.out, first), work.keypoints.xy
    for y in range(level.height + 1):
        starts[y] = 0
    for index in range(count):
        starts[xy[2 * index + 1] + 1] += 1
    for y in range(level.height):
        starts[y + 1] += starts[y]
    for index in range(count):
        x, y = xy[2 * index], xy[2 * index + 1]
        place, starts[y] = first + starts[y], starts[y] + 1
        rows[place], points[place] = first + index, word(x, y, 0, 0)
    progress[0].features, progress[0].chosen = first + count, octave + 1
    return True


@inline
def _describe(drive: Drive, job: Job, slot: int) -> None:
    """Make `job` describe the next keypoints of the level that was chosen last."""
    at = drive.own.progress[0]
    count, level = min(at.features - at.described, MOST_KEYPOINTS), drive.frame.levels[at.chosen - 1]
    job.operation, job.octave, job.first = DESCRIBE, at.chosen - 1, at.described
    job.head, job.head_bytes = slot * SLOT_BYTES, (1 + count) * WORD_BYTES
    job.reply, job.reply_bytes = job.head + POINTS_BYTES, (1 + count * FEATURE_WORDS) * WORD_BYTES
    head = _words(drive, job.head)
    head[0] = word(DESCRIBE, level.width, level.height, count)
    for index in range(count):
        head[1 + index] = drive.own.points[at.described + index]
    at.described += count


@routine
def next_command(drive: Drive, out: Pointer) -> int:
    """Say what to do next, or return -`DAMAGED`. To `SEND`, `out` has the first eight fields of a `Job`."""
    at = drive.own.progress[0]
    slot = at.sent % MOST_QUEUED
    job = drive.own.jobs[slot]
    if at.sent - at.answered == MOST_QUEUED:
        return WAIT
    if at.scanned < at.built:
        _scan(drive, job)
    else:
        while at.described == at.features and at.chosen < at.detected:
            if not _choose(drive, at.chosen):
                return -DAMAGED
        if at.described == at.features:
            return WAIT if at.answered < at.sent else FINISHED
        _describe(drive, job, slot)
    job.pixels, job.pixel_bytes = (
        drive.own.places[job.octave].pixels,
        level_bytes(drive.frame.levels[job.octave]),
    )
    for field in range(8):
        out[field] = recast(drive.own.jobs + slot, np.int64)[field]
    at.sent += 1
    return SEND


@routine
def take_reply(drive: Drive, length: int) -> int:
    """Take in the oldest command's reply, of `length` bytes. Return its status, or `DAMAGED`."""
    at = drive.own.progress[0]
    job, words = drive.own.jobs[at.answered % MOST_QUEUED], length // WORD_BYTES - 1
    reply, octave = _words(drive, job.reply), job.octave
    if length % WORD_BYTES or not 0 < length <= job.reply_bytes or not 0 <= reply[words] < DAMAGED:
        return DAMAGED
    if reply[words]:
        return reply[words]
    if job.operation in (RESIZE, DESCRIBE) and length != job.reply_bytes:
        return DAMAGED
    at.answered += 1
    if job.operation == DESCRIBE:
        points, rows = drive.own.points + job.first, drive.own.rows + job.first
        return 0 if read_features(reply, points, rows, words // FEATURE_WORDS, drive.out) else DAMAGED
    if job.operation == SEARCH:
        pixels = drive.shared + drive.own.places[octave + 1].pixels
        words = separate(reply, words, drive.frame.levels[octave + 1], pixels)
        if words < 0:
            return DAMAGED
    if job.operation != DETECT:
        _level_has_come(drive, octave + 1)
    if job.operation != RESIZE:
        drive.own.places[octave].found, at.detected = words, octave + 1
    return 0


@inline
def take_step(drive: Drive, step: int, number: int, out: Pointer) -> int:
    """Take one of the three steps. `number` is the core's pixels in a clock or, for a reply, its length."""
    if step == BEGIN:
        return int(begin_frame(drive, number))
    return next_command(drive, out) if step == NEXT else take_reply(drive, number)
