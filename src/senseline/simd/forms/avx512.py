"""The forms for x86 processors with AVX-512."""

from typing import Any

from llvmlite import ir

from senseline.simd.emitter import INT32, Emitter
from senseline.simd.forms import portable
from senseline.simd.forms.avx2 import window_by_blends
from senseline.simd.forms.portable import integers


class Forms(portable.Forms):
    """Vectors are 64 bytes wide.

    The extension VBMI lets a byte be looked up anywhere in a vector, VBMI2 squeezes chosen bytes together,
    VNNI adds the dot product of four bytes, and BITALG and VPOPCNTDQ count bits.
    """

    register_class = "v"
    has_dot_pairs = True
    rounds_large = True
    appended_at_once = 4

    def __init__(self, extensions: frozenset[str]) -> None:
        super().__init__(extensions)
        self._has_vbmi, self.has_dot_quads = "avx512vbmi" in extensions, "avx512vnni" in extensions
        self.quad_clocks, self.pair_clocks = 0.5 if self.has_dot_quads else 1.45, 0.52
        self.lookup_window = 64 if self._has_vbmi else 16
        self.counts_by_lookup = "avx512vpopcntdq" not in extensions
        self.has_compress = "avx512vbmi2" in extensions

    def multiply_high(self, emit: Emitter, a: Any, b: Any) -> Any:
        return emit.call("x86.avx512.pmulhu.w.512", a.type, a, b)

    def dot_byte_pairs(self, emit: Emitter, unsigned: Any, signed: Any) -> Any:
        return emit.call("x86.avx512.pmaddubs.w.512", integers(16, 32), unsigned, signed)

    def dot_word_pairs(self, emit: Emitter, a: Any, b: Any) -> Any:
        return emit.call("x86.avx512.pmaddw.d.512", integers(32, 16), a, b)

    def dot_quads(self, emit: Emitter, total: Any, unsigned: Any, signed: Any) -> Any:
        if not self.has_dot_quads:
            return super().dot_quads(emit, total, unsigned, signed)
        words = (emit.builder.bitcast(value, total.type) for value in (unsigned, signed))
        return emit.call("x86.avx512.vpdpbusd.512", total.type, total, *words)

    def round_to_int(self, emit: Emitter, a: Any) -> Any:
        result, every_lane, current_rounding = integers(32, 16), ir.IntType(16)(-1), INT32(4)
        return emit.call(
            "x86.avx512.mask.cvtps2dq.512", result, a, result(None), every_lane, current_rounding
        )

    def pack(self, emit: Emitter, a: Any, b: Any) -> Any:
        bits = a.type.element.width
        name = {16: "packsswb", 32: "packssdw"}[bits]
        return emit.call(f"x86.avx512.{name}.512", integers(bits // 2, 2 * a.type.count), a, b)

    def pack_clipped(self, emit: Emitter, a: Any, b: Any) -> Any:
        if a.type.element.width == 32:
            return self.pack(emit, a, b)
        return emit.call("x86.avx512.packuswb.512", integers(8, 64), a, b)

    def lookup(self, emit: Emitter, table: Any, indices: Any) -> Any:
        name = "permvar.qi" if self._has_vbmi else "pshuf.b"
        return emit.call(f"x86.avx512.{name}.512", table.type, table, indices)

    def lookup_across(self, emit: Emitter, low: Any, high: Any, indices: Any) -> Any:
        if not self._has_vbmi:
            return super().lookup_across(emit, low, high, indices)
        return emit.call("x86.avx512.vpermi2var.qi.512", low.type, low, indices, high)

    def append_lanes(self, emit: Emitter, out: Any, mask: Any, base: Any) -> Any:
        if not self.has_compress:
            return super().append_lanes(emit, out, mask, base)
        builder, group, numbers = emit.builder, integers(32, 16), integers(8, 64)(list(range(64)))

        def write_sixteen(address: Any, left: Any) -> Any:
            lanes = builder.zext(emit.shuffle(left, left, range(16)), group)
            emit.write(address, builder.add(lanes, emit.spread(base, group)))
            return emit.shuffle(left, left, range(16, 80))

        chosen = emit.lanewise(
            "x86.avx512.mask.compress", numbers, numbers, builder.bitcast(mask, integers(1, 64))
        )
        return self._write_groups(emit, out, builder.ctpop(mask), 16, chosen, write_sixteen)

    def lookup_in_blocks(self, emit: Emitter, table: Any, indices: Any) -> Any:
        return emit.call("x86.avx512.pshuf.b.512", table.type, table, indices)

    def load_window(self, emit: Emitter, corner: Any, stride: Any, rows: int, x: Any, y: Any) -> Any:
        return window_by_blends(emit, corner, stride, rows, x, y)

    def pause(self, emit: Emitter) -> None:
        emit.call("x86.sse2.pause", ir.VoidType())
