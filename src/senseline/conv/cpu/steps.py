"""The record of one step of a network, on one image's tensors.

Bytes are held unsigned: a signed tensor is 128 higher, and so is its zero point. A tensor in the arena has
a spare vector after it, and is written in order, so a vector may run on past its end.
"""

import numpy as np

from senseline.simd import Record

CONVOLVE, DENSE, PATCH, COPY, ADD, FIXED_ADD, MULTIPLY, LOOKUP, MAX_POOL, AVERAGE_POOL = range(10)
SOFTMAX, TABLE_SOFTMAX, QUANTIZE, DEQUANTIZE, DEQUANTIZE_SUMS, ARITHMETIC, EXP, FLOAT_AVERAGE = range(10, 18)
PAIR_LOOKUP, INTERPOLATE, ARG_MAX, NOTHING = range(18, 22)
OPERATIONS = ("add", "subtract", "multiply", "divide", "maximum", "minimum")
#: An address is one of these spaces, shifted left by `SPACE_SHIFT`, plus an offset in bytes.
ARENA, CONSTANTS, INPUT, OUTPUT = range(4)
SPACE_SHIFT = 48


class Step(Record):
    """The settings of one step. Each kind reads only those that it needs, and the rest are zero."""

    kind: int
    convolution: int  # The index of its tables.
    operation: int  # An index of OPERATIONS.
    flip: int  # A copy inverts these bits.
    entry_bytes: int  # A lookup's table has entries of this size, or an index has.
    offsets: int  # It is 1 if a dense layer's weights are stored less an offset.
    logarithm: int  # It is 1 for the logarithm of softmax.
    # The addresses of the two operands, of a table or of room to work in, and of the result.
    source: int
    other: int
    table: int
    target: int
    # These give the number of values and the shape of the source, and the shape of the result.
    size: int
    depth: int
    height: int
    width: int
    out_height: int
    out_width: int
    # These give a pooling window's size, stride, dilation and padding. Other steps write `rows` from `top`.
    rows: int
    columns: int
    down: int
    across: int
    row_gap: int
    column_gap: int
    top: int
    left: int
    # These say what the operands' integers stand for, in floats or in fixed point.
    source_zero: int
    other_zero: int
    source_multiplier: int
    other_multiplier: int
    shift: int
    source_scale: np.float32
    other_scale: np.float32
    # These say how the result is quantised.
    gain: np.float32
    scale: np.float32
    offset: np.float32
    low: int
    high: int
    zero_point: int
