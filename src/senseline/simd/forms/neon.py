"""The forms for 64-bit ARM processors."""

from typing import Any

from senseline.simd.emitter import INT32, INT64, Emitter
from senseline.simd.forms import portable
from senseline.simd.forms.portable import integers


def _products(emit: Emitter, extend: Any, a: Any, b: Any) -> list[Any]:
    """Return the 16-bit products of the lower eight bytes, and of the upper eight."""
    halves = ([emit.shuffle(each, each, range(first, first + 8)) for each in (a, b)] for first in (0, 8))
    return [emit.builder.mul(*(extend(each, integers(16, 8)) for each in half)) for half in halves]


class Forms(portable.Forms):
    """Vectors are 16 bytes wide. The extension ``dotprod`` adds the dot product of four signed bytes."""

    pair_distance, register_class = 8, "w"
    prefers_signed_quads = True
    rounds_large = True

    def __init__(self, extensions: frozenset[str]) -> None:
        super().__init__(extensions)
        self.has_dot_quads = "dotprod" in extensions
        # These are by counts of instructions, at two a clock.
        self.quad_clocks, self.pair_clocks = 0.5 if self.has_dot_quads else 3.0, 2.0

    def multiply_high(self, emit: Emitter, a: Any, b: Any) -> Any:
        return emit.builder.lshr(emit.lanewise("aarch64.neon.sqdmulh", a, b), a.type(1))  # It doubles.

    def blend_pairs(self, emit: Emitter, pairs: Any, weights: Any) -> Any:
        return emit.builder.add(*_products(emit, emit.builder.zext, pairs, weights))

    def dot_quads(self, emit: Emitter, total: Any, unsigned: Any, signed: Any) -> Any:
        if not self.has_dot_quads:
            return super().dot_quads(emit, total, unsigned, signed)
        # Flipping a byte's top bit makes it signed and 128 lower, which the second product makes up for.
        top_bit = unsigned.type(-128)
        lowered = self.dot_signed_quads(emit, total, emit.builder.xor(unsigned, top_bit), signed)
        return emit.builder.sub(lowered, self.dot_signed_quads(emit, total.type(None), top_bit, signed))

    def dot_signed_quads(self, emit: Emitter, total: Any, a: Any, b: Any) -> Any:
        if self.has_dot_quads:
            return emit.call("aarch64.neon.sdot.v4i32.v16i8", total.type, total, a, b)
        halves = _products(emit, emit.builder.sext, a, b)
        pairs = (emit.call("aarch64.neon.saddlp.v4i32.v8i16", total.type, half) for half in halves)
        return emit.builder.add(total, emit.lanewise("aarch64.neon.addp", *pairs))

    def grade(self, emit: Emitter, a: Any, limit: Any) -> Any:
        return emit.call("vector.reduce.umax.v16i8", limit.type, a)

    def count_bits(self, emit: Emitter, words: Any) -> Any:
        counts = emit.lanewise("ctpop", emit.builder.bitcast(words, integers(8, 32)))
        halves = (emit.shuffle(counts, counts, range(first, first + 16)) for first in (0, 16))
        total = emit.call("aarch64.neon.uaddlv.i32.v16i8", INT32, emit.builder.add(*halves))
        return emit.builder.zext(total, INT64)

    def round_to_int(self, emit: Emitter, a: Any) -> Any:
        return emit.call("aarch64.neon.fcvtns.v4i32.v4f32", integers(32, 4), a)

    def round_off(self, emit: Emitter, a: Any, bits: int) -> Any:
        registers = (emit.shuffle(a, a, range(first, first + 4)) for first in range(0, a.type.count, 4))
        return emit.join_all(
            [emit.call("aarch64.neon.rshrn.v4i16", integers(16, 4), each, INT32(bits)) for each in registers]
        )

    def narrow_rounded(self, emit: Emitter, a: Any, b: Any, bits: int) -> Any:
        halves = (emit.call("aarch64.neon.rshrn.v8i8", integers(8, 8), each, INT32(bits)) for each in (a, b))
        return emit.join(*halves)

    def lookup(self, emit: Emitter, table: Any, indices: Any) -> Any:
        return emit.call("aarch64.neon.tbl1.v16i8", table.type, table, indices)

    def load_window(self, emit: Emitter, corner: Any, stride: Any, rows: int, x: Any, y: Any) -> Any:
        # A lookup reaches four rows, and leaves alone the lanes whose index lies beyond them.
        builder, block = emit.builder, integers(8, 16)
        loaded, halves = emit.read_rows(corner, stride, rows, block), []
        indices = builder.add(builder.shl(y, y.type(4)), x)
        for first in (0, 16):
            half = emit.shuffle(indices, indices, range(first, first + 16))
            found = emit.call("aarch64.neon.tbl4.v16i8", block, *loaded[:4], half)
            for top in range(4, rows, 4):
                half = builder.sub(half, block(64))
                found = emit.call("aarch64.neon.tbx4.v16i8", block, found, *loaded[top : top + 4], half)
            halves.append(found)
        return emit.join(*halves)
