"""When a picture is worth the compiler, whose import takes as long as it saves on many pictures."""

import sys

_BREAK_EVEN = (
    50_000_000  # Doing without it for this many bytes of pixels costs about as much as importing it.
)
_bytes_without = 0


def is_worthwhile(size: int) -> bool:
    """Count `size` more bytes of pixels, and return whether to use compiled kernels, which give the same."""
    global _bytes_without
    _bytes_without += size
    return "senseline.simd" in sys.modules or _bytes_without > _BREAK_EVEN
