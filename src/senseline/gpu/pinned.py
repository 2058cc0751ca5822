"""Large copies between the host and the GPU, through page-locked (*pinned*) buffers.

The GPU can only read pinned memory, and the driver fills a buffer of its own on one thread, at a seventh of
the bus's rate. Here several threads do that, each with two buffers, so that one is filled while the other
travels.
"""

from typing import Any

import numpy as np

from senseline._base import parallel
from senseline.gpu.runtime import require
from senseline.gpu.spares import Spares

#: The bytes in a buffer. With a quarter of this, Python's share of each copy is too great.
PIECE = 2**22
_MOST_THREADS = 8


class _Buffer:
    """Pinned memory, with a stream on which it is copied."""

    def __init__(self) -> None:
        self.bytes = np.frombuffer(require().cuda.alloc_pinned_memory(PIECE), np.uint8, PIECE)
        self.stream = require().cuda.Stream(non_blocking=True)

    def start_copy(self, target: int, source: int, size: int) -> None:
        runtime = require().cuda.runtime
        runtime.memcpyAsync(target, source, size, runtime.memcpyDefault, self.stream.ptr)


_pairs = Spares(lambda: (_Buffer(), _Buffer()))


def _send(buffer: _Buffer, piece: np.ndarray, address: int) -> None:
    buffer.stream.synchronize()
    buffer.bytes[: len(piece)] = piece
    buffer.start_copy(address, buffer.bytes.ctypes.data, len(piece))


def _send_pieces(pair: tuple[_Buffer, _Buffer], pieces: list[tuple[np.ndarray, int]]) -> None:
    for turn, piece in enumerate(pieces):
        _send(pair[turn % 2], *piece)


def _fetch_pieces(pair: tuple[_Buffer, _Buffer], pieces: list[tuple[np.ndarray, int]]) -> None:
    for turn in range(len(pieces) + 1):  # Each turn asks for one piece, and takes in the one before.
        asked, arrived = pair[turn % 2], pair[(turn - 1) % 2]
        if turn < len(pieces):
            piece, address = pieces[turn]
            asked.start_copy(asked.bytes.ctypes.data, address, len(piece))
        if turn:
            piece, _ = pieces[turn - 1]
            arrived.stream.synchronize()
            piece[:] = arrived.bytes[: len(piece)]


def is_worthwhile(array: np.ndarray) -> bool:
    """Return whether a host array has several pieces, and is not pinned already."""
    runtime = require().cuda.runtime
    return (
        array.nbytes > PIECE
        and runtime.pointerGetAttributes(array.ctypes.data).type != runtime.memoryTypeHost
    )


def copy(on_host: np.ndarray, on_gpu: Any, to_gpu: bool) -> None:
    """Copy between two contiguous arrays of one size, after the current stream's work, and wait for that."""
    flat, number = on_host.reshape(-1).view(np.uint8), require().cuda.Device().id
    pieces = [(flat[start : start + PIECE], on_gpu.data.ptr + start) for start in range(0, len(flat), PIECE)]
    threads = min(parallel.thread_count(None), _MOST_THREADS, len(pieces))

    def work(first: int) -> None:
        with _pairs.borrowed(number) as pair:
            try:
                (_send_pieces if to_gpu else _fetch_pieces)(pair, pieces[first::threads])
            finally:
                for buffer in pair:
                    buffer.stream.synchronize()

    # Even memory that was just allocated may still be in use there, by the array that had it before.
    require().cuda.get_current_stream().synchronize()
    parallel.apply(work, range(threads), threads)
