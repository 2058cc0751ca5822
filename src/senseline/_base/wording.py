"""Small pieces of messages."""


def count(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun, as in "1 frame" or "1,200 frames"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
