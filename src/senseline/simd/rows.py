"""Filling and copying rows of bytes."""

from senseline.simd import U8, WIDTH, Pointer, inline, load, splat, store


@inline
def fill_bytes(address: Pointer, length: int, value: int) -> None:
    """Set `length` bytes, and any more that the last vector covers."""
    for x in range(0, length, WIDTH):
        store(address + x, splat(U8, value))


@inline
def copy_bytes(source: Pointer, target: Pointer, length: int, flip: int) -> None:
    """Copy `length` bytes with the bits `flip` inverted, touching none beyond."""
    if length < WIDTH:
        for x in range(length):
            target[x] = source[x] ^ flip
        return
    for x in range(0, length, WIDTH):
        offset = min(x, length - WIDTH)
        store(target + offset, load(source + offset) ^ flip)
