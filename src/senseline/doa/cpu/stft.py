"""The short-time Fourier transform, with a frame in each lane.

A real frame's even and odd samples pose as the parts of a complex one of half the length. Only
the wanted bins are untangled from its transform.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from senseline._base import parallel
from senseline.doa.cpu.lanes import (
    LANES,
    Complex,
    add_product,
    conjugate,
    get_complex,
    product,
    put,
    put_complex,
    scaled,
)
from senseline.simd import (
    F32,
    Addresses,
    Array1,
    Array2,
    Array3,
    Array4,
    Floats,
    Pointer,
    Vector,
    inline,
    kernel,
    load,
    pointer,
    prefetch,
    recast,
    routine,
    scratch,
    splat,
    stack,
    store,
    unpack,
    zip_high,
    zip_low,
)

_ROUNDS = LANES.bit_length() - 1
_HALF = LANES // 2
_TWO_VECTORS = 2 * LANES
_IN_CACHE = 4096 // LANES  # A part of this length is finished within the first-level cache.
_SAMPLES_PER_THREAD = 500_000


class _Work(NamedTuple):
    frames: Floats


class _Result(NamedTuple):
    bins: Floats


@lru_cache(maxsize=8)
def _tables(frame: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the roots of unity as pairs of floats, and where each output of the half transform ends up."""
    digits = frame.bit_length() - 2
    places = [int(f"{index:0{digits}b}"[::-1], 2) for index in range(frame // 2)]
    return np.exp(-2j * np.pi * np.arange(frame // 2) / frame).astype(np.complex64).view(
        np.float32
    ), np.array(places)


@inline
def _root(roots: Pointer, index: int) -> Complex:
    return splat(F32, roots[2 * index]), splat(F32, roots[2 * index + 1])


@inline
def _sum_and_difference(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@routine
def _gather(audio: Pointer, centre: Vector, lanes: int, window: Pointer, frame: int, out: Pointer) -> None:
    """Window `lanes` consecutive frames less `centre`, and transpose them a square at a time."""
    rows, zipped = stack(F32, LANES), stack(F32, LANES)
    for offset in range(0, frame, LANES):
        for lane in range(LANES):
            rows[lane] = (load(audio + min(lane, lanes - 1) * (frame >> 1) + offset) - centre) * load(
                window + offset
            )
        for line in range(_HALF):  # Ask for the next frames ahead of their use.
            prefetch(audio + (LANES + 1) * (frame >> 1) + offset * _HALF + line * LANES)
        for _ in range(_ROUNDS):
            for row in range(_HALF):
                zipped[2 * row] = zip_low(rows[row], rows[row + _HALF])
                zipped[2 * row + 1] = zip_high(rows[row], rows[row + _HALF])
            for row in range(LANES):
                rows[row] = zipped[row]
        for row in range(LANES):
            put(out, offset + row, rows[row])


@routine
def _halve(values: Pointer, count: int, whole: int, least: int, roots: Pointer) -> int:
    """Split `count` values of a `whole` transform into parts of `least` or fewer, and return their length."""
    span = count
    while span > least:
        quarter, step = span >> 2, 2 * whole // span
        for k in range(quarter):
            once, twice = _root(roots, k * step), _root(roots, 2 * k * step)
            thrice = product(once, twice)
            for offset in range(k, count, span):
                even, a = _sum_and_difference(
                    get_complex(values, offset), get_complex(values, offset + 2 * quarter)
                )
                odd, b = _sum_and_difference(
                    get_complex(values, offset + quarter), get_complex(values, offset + 3 * quarter)
                )
                zeroth, second = _sum_and_difference(even, odd)
                first, third = _sum_and_difference(a, (b[1], -b[0]))
                put_complex(values, offset, zeroth)
                put_complex(values, offset + quarter, product(second, twice))
                put_complex(values, offset + 2 * quarter, product(first, once))
                put_complex(values, offset + 3 * quarter, product(third, thrice))
        span = quarter
    return span


@routine
def _transform(values: Pointer, count: int, roots: Pointer) -> None:
    """Transform in place by decimation in frequency, two halvings to a pass. The output is bit-reversed."""
    length = _halve(values, count, count, _IN_CACHE, roots)
    for first in range(0, count, length):
        part = values + first * _TWO_VECTORS
        is_odd = _halve(part, length, count, 2, roots) - 1
        for offset in range(0, length * is_odd, 2):
            total, difference = _sum_and_difference(get_complex(part, offset), get_complex(part, offset + 1))
            put_complex(part, offset, total)
            put_complex(part, offset + 1, difference)


@inline
def _write(out: Pointer, value: Complex, lanes: int) -> None:
    """Store `lanes` complex numbers."""
    spare = stack(np.float32, _TWO_VECTORS)
    address = out if lanes == LANES else spare
    prefetch(out + _TWO_VECTORS)  # There are too many rows for the processor to follow.
    prefetch(out + 3 * LANES)
    store(address, zip_low(value[0], value[1]))
    store(address + LANES, zip_high(value[0], value[1]))
    for index in range(2 * lanes * (lanes < LANES)):
        out[index] = spare[index]


@kernel("the short-time Fourier transform")
def _stft(
    audio: Array3[np.float32],
    start: int,
    stop: int,
    window: Array1[np.float32],
    roots: Array1[np.float32],
    places: Array1[np.int64],
    lowest: int,
    out: Array4[np.complex64],
    memory: Addresses,
) -> None:
    """Transform channels `start` to `stop`, counted through the whole batch."""
    values, half = unpack(_Work, memory).frames, len(places)
    _, bins, sensors, frames = out.shape
    for channel in range(start, stop):
        for first in range(0, frames, LANES):
            lanes = min(LANES, frames - first)
            _gather(
                pointer(audio) + channel * audio.shape[2] + first * half,
                splat(F32, 0),
                lanes,
                pointer(window),
                2 * half,
                values,
            )
            _transform(values, half, pointer(roots))
            offset = recast(pointer(out[channel // sensors, 0, channel % sensors]), np.float32) + 2 * first
            for k in range(lowest, lowest + bins):
                mirrored = conjugate(get_complex(values, places[half - k]))
                even, odd = _sum_and_difference(get_complex(values, places[k]), mirrored)
                doubled = add_product(even, (odd[1], -odd[0]), _root(pointer(roots), k))
                _write(offset + 2 * (k - lowest) * sensors * frames, scaled(doubled, splat(F32, 0.5)), lanes)


def stft(audio: np.ndarray, window: np.ndarray, bins: range, threads: int) -> np.ndarray:
    """Transform (batch, sensors, samples) to (batch, bins, sensors, frames). Frames overlap by half.

    The result lasts until this thread's next call: new memory would cost more in page faults than the work.
    """
    blocks, sensors, length = audio.shape
    shape = blocks, len(bins), sensors, 2 * length // len(window) - 1
    floats = 2 * math.prod(shape)
    out = scratch.take(_Result(floats))[0].bins[:floats].view(np.complex64).reshape(shape)

    def run(channels: tuple[int, int]) -> None:
        memory = scratch.take(_Work(len(window) * LANES))[1]
        _stft(audio, *channels, window, *_tables(len(window)), bins.start, out, memory)

    parallel.apply(
        run, parallel.spans(blocks * sensors, min(threads, audio.size // _SAMPLES_PER_THREAD)), threads
    )
    return out


@kernel("the spectrogram")
def _spectrogram(
    samples: Array2[np.complex64],
    start: int,
    stop: int,
    offsets: Array2[np.complex64],
    window: Array1[np.float32],
    roots: Array1[np.float32],
    places: Array1[np.int64],
    lowest: int,
    out: Array3[np.complex64],
    memory: Addresses,
) -> None:
    """Transform the channels from `start` to `stop`. The `window` has each value twice, for both parts."""
    values, frame, (bins, sensors, frames) = unpack(_Work, memory).frames, len(places), out.shape
    for channel in range(start, stop):
        floats = recast(pointer(samples[channel]), np.float32)
        centre = load(recast(pointer(offsets[channel]), np.float32))
        for first in range(0, frames, LANES):
            lanes = min(LANES, frames - first)
            target = recast(pointer(out[0, channel]), np.float32) + 2 * first
            _gather(floats + first * frame, centre, lanes, pointer(window), 2 * frame, values)
            _transform(values, frame, pointer(roots))
            for k in range(bins):
                _write(
                    target + 2 * k * sensors * frames,
                    get_complex(values, places[lowest + k & frame - 1]),
                    lanes,
                )


def spectrogram(
    samples: np.ndarray, offsets: np.ndarray, window: np.ndarray, bins: range, threads: int
) -> np.ndarray:
    """Transform complex samples less their `offsets` to (bins, sensors, frames), kept as by `stft`."""
    shape = len(bins), len(samples), 2 * samples.shape[1] // len(window) - 1
    floats = 2 * math.prod(shape)
    out = scratch.take(_Result(floats))[0].bins[:floats].view(np.complex64).reshape(shape)
    tables = offsets[:, None].repeat(_HALF, axis=1), window.repeat(2), *_tables(2 * len(window))

    def run(channels: tuple[int, int]) -> None:
        _spectrogram(
            samples, *channels, *tables, bins.start, out, scratch.take(_Work(2 * len(window) * LANES))[1]
        )

    parallel.apply(
        run, parallel.spans(len(samples), min(threads, 2 * samples.size // _SAMPLES_PER_THREAD)), threads
    )
    return out
