"""The records and tables that tell the kernels about a layer."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from senseline.simd import FORMS, I8, I32, U8, Bytes, Floats, Int32s, Int64s, Record

LANES = I32.lanes
#: Where the processor multiplies signed bytes faster, padded pixels are signed, and lower by this.
PIXEL_OFFSET = 128 * FORMS.prefers_signed_quads
PIXELS = I8 if PIXEL_OFFSET else U8
#: This follows the last step of a strip, which has at least one.
END = -1
#: A layer is computed by strips of output channels in 8 bits or in 16, or depthwise in one of two ways.
STRIPS, WORDS_METHOD, DEPTHWISE, THREE_ROWS = range(4)
#: A band of the image is read where it lies, or padded in one of three ways, which `padding` explains.
IN_PLACE, COPIED, BLOCKED, TURNED = range(4)


def raised(dtype: np.dtype) -> int:
    """Return what is added to a tensor of `dtype` to hold it as unsigned bytes."""
    return 128 * (dtype == np.int8)


class Setup(Record):
    """The numbers of a layer, for images of one shape and layout."""

    method: int
    # These give the image's shape and strides, and the bits that are inverted to make it unsigned.
    channels: int
    height: int
    width: int
    channel_stride: int
    row_stride: int
    column_stride: int
    flip: int
    # These say how a band of rows is padded and laid out.
    layout: int
    fill: int
    top: int
    down: int
    across: int  # The step from one pixel of a run to the next, in the image's columns.
    span: int
    band: int
    runs: int
    pitch: int
    plane: int  # The bytes from one block of channels to the next, or up to the turned band.
    # These give the result's shape, and say how it is quantised. Its bytes are made unsigned, then flipped.
    outputs: int
    out_height: int
    out_width: int
    requantized: int
    zero_point: int
    low: int
    high: int
    out_flip: int
    # These count the strips, and a depthwise layer's quads of taps or the 16-bit kernel's pairs.
    strips: int
    quads: int
    # These are for the 16-bit kernel: its index in `WAYS`, and the places in scratch memory.
    way: int
    points: int
    tile: int  # A band begins at a multiple of this many rows.
    words_at: int
    word_step: int  # The words from one point's pixels to the next one's.
    sums_at: int


class Run(Record):
    """Some `pixels` of a row from `column` on, with bytes of padding `before` them and up to `length`."""

    before: int
    column: int
    pixels: int
    length: int


class Strip(Record):
    """Some vectors of output channels, and where their steps, weights and first channels start."""

    vectors: int
    steps: int
    weights: int
    place: int  # The vectors of the strips before.
    split: int  # It is 1 if a step takes eight bytes.
    whole: int  # It is 1 if every four vectors of a tile make neighbouring bytes of the result.


class Tables(NamedTuple):
    """A layer, ready for images of one shape and layout. `packing` explains the terms."""

    setup: Annotated[Any, Setup.dtype]
    runs: Annotated[Any, Run.dtype]
    strips: Annotated[Any, Strip.dtype]
    channels: Int64s  # Each vector has its first output channel, or its phase if depthwise.
    steps: Int64s  # Each step's offset from a window's corner.
    pixels: Int64s  # Each window's corner in a padded band.
    weights: Bytes
    bias: Int32s
    scale: Floats
