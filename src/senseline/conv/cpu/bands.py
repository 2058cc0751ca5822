"""One band of a layer's rows, which is padded and convolved while it is in the cache."""

from senseline.conv.cpu.depthwise import any_window, three_rows
from senseline.conv.cpu.padding import pad_band
from senseline.conv.cpu.setup import DEPTHWISE, IN_PLACE, THREE_ROWS, Tables
from senseline.conv.cpu.tiles import convolve_strips
from senseline.simd import Pointer, routine


@routine
def convolve_band(image: Pointer, top: int, table: Tables, padded: Pointer, out: Pointer) -> None:
    """Write the band of one image's channels-last result that starts at row `top`."""
    setup = table.setup[0]
    rows, first = min(setup.band, setup.out_height - top), top * setup.down - setup.top
    if setup.layout == IN_PLACE:
        padded = image + first * setup.pitch
    else:
        pad_band(image, first, (rows - 1) * setup.down + setup.span, table, padded)
    out += top * setup.out_width * setup.outputs * (1 if setup.requantized else 4)
    if setup.method == THREE_ROWS:
        three_rows(padded, rows, table, out)
    elif setup.method == DEPTHWISE:
        any_window(padded, rows, table, out)
    else:
        convolve_strips(padded, rows * setup.out_width, table, out)
