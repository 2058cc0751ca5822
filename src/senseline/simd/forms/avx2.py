"""The forms for x86 processors with AVX2."""

from typing import Any

from llvmlite import ir

from senseline.simd.emitter import INT32, Emitter
from senseline.simd.forms import portable
from senseline.simd.forms.portable import integers


def window_by_blends(emit: Emitter, corner: Any, stride: Any, rows: int, x: Any, y: Any) -> Any:
    """Look the columns up in every row, and let each bit of `y` choose between pairs of the results."""
    builder, words = emit.builder, integers(16, 16)
    found = [
        emit.call("x86.avx2.pshuf.b", x.type, emit.join(row, row), x)
        for row in emit.read_rows(corner, stride, rows, integers(8, 16))
    ]
    for bit in range((rows - 1).bit_length()):
        at_top = builder.bitcast(builder.shl(builder.bitcast(y, words), words(7 - bit)), y.type)
        is_set = builder.icmp_signed("<", at_top, y.type(0))
        pairs = zip(found[::2], [*found[1::2], found[-1]], strict=False)
        found = [builder.select(is_set, odd, even) for even, odd in pairs]
    return found[0]


class Forms(portable.Forms):
    """Vectors are 32 bytes wide. The extension ``avxvnni`` adds the dot product of four bytes."""

    counts_by_lookup, register_class = True, "x"
    has_dot_pairs = True
    rounds_large = True
    appended_at_once = 4

    def __init__(self, extensions: frozenset[str]) -> None:
        super().__init__(extensions)
        self.has_dot_quads = "avxvnni" in extensions
        self.quad_clocks, self.pair_clocks = 0.5 if self.has_dot_quads else 1.45, 0.52

    def multiply_high(self, emit: Emitter, a: Any, b: Any) -> Any:
        return emit.call("x86.avx2.pmulhu.w", a.type, a, b)

    def dot_byte_pairs(self, emit: Emitter, unsigned: Any, signed: Any) -> Any:
        return emit.call("x86.avx2.pmadd.ub.sw", integers(16, 16), unsigned, signed)

    def dot_word_pairs(self, emit: Emitter, a: Any, b: Any) -> Any:
        return emit.call("x86.avx2.pmadd.wd", integers(32, 8), a, b)

    def dot_quads(self, emit: Emitter, total: Any, unsigned: Any, signed: Any) -> Any:
        if not self.has_dot_quads:
            return super().dot_quads(emit, total, unsigned, signed)
        words = (emit.builder.bitcast(value, total.type) for value in (unsigned, signed))
        return emit.call("x86.avx512.vpdpbusd.256", total.type, total, *words)  # LLVM has one name for both.

    def grade(self, emit: Emitter, a: Any, limit: Any) -> Any:
        builder, byte = emit.builder, limit.type

        def any_above(bound: Any) -> Any:
            # The mean of a lane and 254 - bound has its top bit set exactly if the lane exceeds the bound.
            mean = emit.call("x86.avx2.pavg.b", a.type, a, emit.spread(builder.sub(byte(254), bound), a.type))
            return builder.icmp_unsigned("!=", emit.call("x86.avx2.pmovmskb", INT32, mean), INT32(0))

        return builder.or_(builder.zext(any_above(byte(0)), byte), builder.sext(any_above(limit), byte))

    def round_to_int(self, emit: Emitter, a: Any) -> Any:
        return emit.call("x86.avx.cvt.ps2dq.256", integers(32, 8), a)

    def pack(self, emit: Emitter, a: Any, b: Any) -> Any:
        bits = a.type.element.width
        name = {16: "packsswb", 32: "packssdw"}[bits]
        return emit.call(f"x86.avx2.{name}", integers(bits // 2, 2 * a.type.count), a, b)

    def pack_clipped(self, emit: Emitter, a: Any, b: Any) -> Any:
        if a.type.element.width == 32:
            return self.pack(emit, a, b)
        return emit.call("x86.avx2.packuswb", integers(8, 32), a, b)

    def lookup(self, emit: Emitter, table: Any, indices: Any) -> Any:
        return emit.call("x86.avx2.pshuf.b", table.type, table, indices)

    def load_window(self, emit: Emitter, corner: Any, stride: Any, rows: int, x: Any, y: Any) -> Any:
        return window_by_blends(emit, corner, stride, rows, x, y)

    def pause(self, emit: Emitter) -> None:
        emit.call("x86.sse2.pause", ir.VoidType())
