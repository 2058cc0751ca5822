"""The largest image, for the readers and the kernels alike."""

MAX_SIDE = 65_535
MAX_PIXELS = 160_000_000

TOO_LARGE = (
    f"over the limit of {MAX_PIXELS // 10**6} million pixels and {MAX_SIDE:,} on a side; shrink or crop it"
)


def check_size(width: int, height: int) -> None:
    """Refuse an image that is past the limit."""
    if width > MAX_SIDE or height > MAX_SIDE or width * height > MAX_PIXELS:
        raise ValueError(f"the image is {width}x{height}, {TOO_LARGE}")
