"""Bands of a layer's rows, each of which is padded and convolved while it is in the cache."""

from senseline.conv.cpu.depthwise import any_window, three_rows
from senseline.conv.cpu.padding import pad_band
from senseline.conv.cpu.setup import DEPTHWISE, IN_PLACE, THREE_ROWS, WORDS_METHOD, Tables
from senseline.conv.cpu.tiles import convolve_strips
from senseline.conv.cpu.words import convolve_words
from senseline.simd import Pointer, routine


@routine
def convolve_rows(
    image: Pointer, top: int, bottom: int, table: Tables, scratch: Pointer, out: Pointer
) -> None:
    """Write the rows from `top` to `bottom` of one image's channels-last result, a band at a time."""
    setup = table.setup[0]
    for start in range(top, bottom, setup.band):
        rows, first, padded = min(setup.band, bottom - start), start * setup.down - setup.top, scratch
        if setup.layout == IN_PLACE:
            padded = image + first * setup.pitch
        else:
            pad_band(image, first, (rows - 1) * setup.down + setup.span, table, padded)
        target = out + start * setup.out_width * setup.outputs * (1 if setup.requantized else 4)
        if setup.method == THREE_ROWS:
            three_rows(padded, rows, table, target)
        elif setup.method == DEPTHWISE:
            any_window(padded, rows, table, target)
        elif setup.method == WORDS_METHOD:
            convolve_words(padded, rows, table, scratch, target)
        else:
            convolve_strips(padded, rows * setup.out_width, table, target)
