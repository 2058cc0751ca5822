"""The record that tells the 8-bit kernel about a layer."""

from senseline.simd import Record


class Setup(Record):
    """The numbers of a layer, for images of one shape and layout."""

    # These give the image's shape and strides, and the bits that are inverted to make it unsigned.
    channels: int
    height: int
    width: int
    channel_stride: int
    row_stride: int
    column_stride: int
    flip: int
    # These say how a band of rows is padded and laid out.
    fill: int
    top: int
    left: int
    padded_width: int
    down: int
    span: int
    band: int
    blocked: int
    plane: int
    # These give the result's shape, and say how it is quantised.
    outputs: int
    out_height: int
    out_width: int
    strips: int
    requantized: int
    zero_point: int
    low: int
    high: int
