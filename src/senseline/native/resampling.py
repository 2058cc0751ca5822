"""The compiled entries behind ``senseline_remap``. The C side checks arguments and owns memory."""

from typing import NamedTuple

import numpy as np

from senseline.cameras.cpu.remap import (
    Image,
    Maps,
    Row,
    Tables,
    apply,
    least_size,
    row_sizes,
    table_sizes,
    tabulate,
)
from senseline.simd import WIDTH, Bytes, Floats, Int64s, Table, raise_to, routine, unpack
from senseline.simd.arenas import place
from senseline.simd.bundles import item_sizes, write_addresses


class _Arena(NamedTuple):
    tables: Tables
    row: Row
    copy: Bytes  # An image whose rows do not follow each other, or that is smaller than a window, goes here.
    out: Bytes


_ITEMS, _ARRAYS = Table(np.array(item_sizes(_Arena))), len(item_sizes(_Arena))


@routine
def lay_out_remap(
    arena: Int64s, width: int, height: int, columns: int, rows: int, start: int, out: Int64s
) -> int:
    """Place the arrays for maps of `columns` by `rows` from the address `start`, and return their end.

    `out` gets the addresses of the image's copy and of the result, and then the copy's width and height.
    """
    for index in range(_ARRAYS):
        arena[index] = 0
    width, height = least_size(width, height)
    raise_to(
        arena, _Arena(table_sizes(columns, rows), row_sizes(columns), width * height, columns * rows + WIDTH)
    )
    end, arrays = place(arena, _ITEMS + 0, _ARRAYS, start), unpack(_Arena, arena)
    write_addresses(out, (arrays.copy, arrays.out, width, height))
    return end


@routine
def prepare_remap(
    arena: Int64s, width: int, height: int, map_x: Floats, map_y: Floats, columns: int, rows: int
) -> int:
    """Encode the maps for images of the copy's size, and count their strays."""
    arrays = unpack(_Arena, arena)
    return tabulate(
        Image(arrays.copy, width, height), Maps(map_x, map_y, columns, rows), arrays.row, arrays.tables
    )


@routine
def remap(arena: Int64s, pixels: Bytes, width: int, height: int, columns: int, rows: int, strays: int) -> int:
    """Resample an image of the copy's size."""
    arrays = unpack(_Arena, arena)
    apply(Image(pixels, width, height), arrays.tables, columns, rows, strays, arrays.out)
    return 0


ENTRIES = (lay_out_remap, prepare_remap, remap)
