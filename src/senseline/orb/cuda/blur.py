"""The 7x7 Gaussian, on every level in one launch. A thread walks down a strip that is one word wide."""

import numpy as np

from senseline import gpu
from senseline.gpu import byte_permute, cuda, device, dot4, u32, u64
from senseline.orb.common.constants import BLUR_TAPS
from senseline.orb.cuda.levels import Place, place_of

_THREADS = gpu.block_size(128)
_ROWS = 16
_SPAN = len(BLUR_TAPS)
_REACH = _SPAN // 2

# The taps for each pixel of a word, as they lie over the word before, the word itself, and the one after.
_TAP_WORDS = tuple(
    np.array([np.pad(BLUR_TAPS, (1 + byte, 4 - byte)) for byte in range(4)], np.int8).view("<i4").ravel()
)


def jobs(places: list[Place]) -> np.ndarray:
    """Return a row for each block of threads, with its level and the first of its strips."""
    strips = (gpu.blocks_for(place.width, 4) * gpu.blocks_for(place.height, _ROWS) for place in places)
    return np.array(
        [(octave, first) for octave, n in enumerate(strips) for first in range(0, n, _THREADS)], "I"
    )


@device
def _push_row(words: np.ndarray, centre: int, window: np.ndarray) -> None:
    """Shift the (rows, pixels) window of horizontal sums up, and append those of the word at `centre`."""
    before, here, after = words[u64(centre - 1)], words[u64(centre)], words[u64(centre + 1)]
    for byte in range(4):
        for row in range(_SPAN - 1):
            window[row, byte] = window[row + 1, byte]
        total = dot4(here, _TAP_WORDS[3 * byte + 1], 0)
        if byte < _REACH:
            total = dot4(before, _TAP_WORDS[3 * byte], total)
        if byte > 0:
            total = dot4(after, _TAP_WORDS[3 * byte + 2], total)
        window[_SPAN - 1, byte] = total


@device
def _down(window: np.ndarray, byte: int) -> int:
    """Return the blurred pixel in bits 16 to 23, by filtering one column of the window."""
    total = u32(32768 + BLUR_TAPS[_REACH] * window[_REACH, byte])
    for row in range(_REACH):
        total = u32(total + BLUR_TAPS[row] * u32(window[row, byte] + window[_SPAN - 1 - row, byte]))
    return total


@gpu.kernel("ORB's blur", _THREADS)
def _blur(pyramid: np.ndarray, places: np.ndarray, blocks: np.ndarray, blurred: np.ndarray) -> None:
    job, frame = blocks[u64(cuda.blockIdx.x)], u64(cuda.blockIdx.y)
    level, strip = place_of(places, job[0]), u32(job[1] + cuda.threadIdx.x)
    across, pitch = u32((level.width + 3) >> 2), level.pitch >> 2
    top = u32(strip // across * _ROWS)
    if top >= level.height:
        return
    words, out = pyramid[frame], blurred[frame]
    here = (level.origin >> 2) + u32(top * pitch + strip % across)
    window = cuda.local.array((_SPAN, 4), np.uint32)
    for row in range(-_REACH, _REACH):
        _push_row(words, here + row * pitch, window)
    for row in range(_ROWS):
        if top + row >= level.height:
            break
        _push_row(words, here + _REACH * pitch, window)
        low = byte_permute(_down(window, 0), _down(window, 1), 0x62)
        high = byte_permute(_down(window, 2), _down(window, 3), 0x62)
        out[u64(here)] = u32(byte_permute(low, high, 0x5410))
        here += pitch


def blur(pyramid: np.ndarray, places: np.ndarray, blocks: np.ndarray, blurred: np.ndarray) -> None:
    """Blur the (frames, words) `pyramid` into an array like it. Its borders are left unset."""
    _blur[len(blocks), len(pyramid)](pyramid, places, blocks, blurred)
