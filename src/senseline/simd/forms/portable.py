"""The forms that any processor can run. They are also the definitions that the others must equal."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from senseline.simd.emitter import INT32, INT64, Emitter


def integers(bits: int, lanes: int) -> ir.VectorType:
    """Return the LLVM type of `lanes` integers of `bits` bits."""
    return ir.VectorType(ir.IntType(bits), lanes)


def _split_bytes(builder: ir.IRBuilder, unsigned: Any, signed: Any) -> list[tuple[Any, Any]]:
    """Return the even bytes of two vectors in 16-bit lanes, then the odd."""
    wide = integers(16, unsigned.type.count // 2)
    a, b, eight = builder.bitcast(unsigned, wide), builder.bitcast(signed, wide), wide(8)
    even = builder.and_(a, wide(255)), builder.ashr(builder.shl(b, eight), eight)
    return [even, (builder.lshr(a, eight), builder.ashr(b, eight))]


class Forms:
    """Each method emits the operation of its name, for LLVM values that fill one register."""

    #: The bytes that one index of `lookup` can reach.
    lookup_window = 16
    #: Whether `popcount` is made of lookups, for want of an instruction of its own.
    counts_by_lookup = False
    #: The class of vector registers in inline assembly, if it is known.
    register_class = ""
    #: How many lanes apart `blend_pairs` takes the bytes of a pair: 1, or half a vector.
    pair_distance = 1
    #: Whether `dot_quads` is a single instruction.
    has_dot_quads = False
    #: Whether `dot_pairs` is a single instruction. Without that, widening multiplications are the faster way.
    has_dot_pairs = False
    #: About the clocks that a kernel takes for each `dot_quads`, and for adding each `dot_pairs` of words.
    quad_clocks, pair_clocks = 2.2, 0.6
    #: Whether `append_lanes` takes many bits in one step.
    has_compress = False
    #: The values that `append_lanes` writes in one step without that.
    appended_at_once = 2
    #: Whether `dot_quads` is faster when all its bytes are signed.
    prefers_signed_quads = False
    #: Whether `round_to_int` is right for every result that fits, and not only for those under 2**22.
    rounds_large = False

    def __init__(self, extensions: frozenset[str]) -> None:
        self.extensions = extensions

    def multiply_high(self, emit: Emitter, a: Any, b: Any) -> Any:
        wide = integers(32, a.type.count)  # Lanes count as signed, as on NEON, so misuse shows in tests.
        product = emit.builder.mul(emit.builder.sext(a, wide), emit.builder.sext(b, wide))
        return emit.builder.trunc(emit.builder.lshr(product, wide(16)), a.type)

    def dot_byte_pairs(self, emit: Emitter, unsigned: Any, signed: Any) -> Any:
        return emit.builder.add(
            *(emit.builder.mul(a, b) for a, b in _split_bytes(emit.builder, unsigned, signed))
        )

    def blend_pairs(self, emit: Emitter, pairs: Any, weights: Any) -> Any:
        return self.dot_byte_pairs(emit, pairs, weights)

    def dot_word_pairs(self, emit: Emitter, a: Any, b: Any) -> Any:
        wide = integers(32, a.type.count)
        products = emit.builder.mul(emit.builder.sext(a, wide), emit.builder.sext(b, wide))
        return emit.add_neighbours(products)

    def dot_quads(self, emit: Emitter, total: Any, unsigned: Any, signed: Any) -> Any:
        sums = (self.dot_word_pairs(emit, a, b) for a, b in _split_bytes(emit.builder, unsigned, signed))
        return emit.builder.add(total, emit.builder.add(*sums))

    def dot_signed_quads(self, emit: Emitter, total: Any, a: Any, b: Any) -> Any:
        builder, wide = emit.builder, integers(16, a.type.count)
        sums = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
        sums = builder.sext(sums, integers(32, wide.count))
        return builder.add(total, emit.add_neighbours(emit.add_neighbours(sums)))

    def grade(self, emit: Emitter, a: Any, limit: Any) -> Any:
        builder, byte, whole = emit.builder, limit.type, ir.IntType(a.type.count)

        def any_above(bound: Any) -> Any:
            above = builder.icmp_unsigned(">", a, emit.spread(bound, a.type))
            return builder.icmp_unsigned("!=", builder.bitcast(above, whole), whole(0))

        return builder.or_(builder.zext(any_above(byte(0)), byte), builder.sext(any_above(limit), byte))

    def count_bits(self, emit: Emitter, words: Any) -> Any:
        builder = emit.builder
        counts = [builder.ctpop(builder.extract_element(words, INT32(lane))) for lane in range(4)]
        return builder.add(builder.add(*counts[:2]), builder.add(*counts[2:]))

    def round_to_int(self, emit: Emitter, a: Any) -> Any:
        # Floats near 1.5 * 2**23 are one apart, so the addition does the rounding.
        builder, result, shift = emit.builder, integers(32, a.type.count), a.type(1.5 * 2**23)
        return builder.sub(builder.bitcast(builder.fadd(a, shift), result), builder.bitcast(shift, result))

    def round_off(self, emit: Emitter, a: Any, bits: int) -> Any:
        shifted = emit.builder.lshr(emit.builder.add(a, a.type(1 << bits - 1)), a.type(bits))
        return emit.builder.trunc(shifted, integers(16, a.type.count))

    def narrow_rounded(self, emit: Emitter, a: Any, b: Any, bits: int) -> Any:
        builder = emit.builder
        a, b = (builder.lshr(builder.add(each, a.type(1 << bits - 1)), a.type(bits)) for each in (a, b))
        if self.lookup_window == 16:
            return self.pack_clipped(emit, a, b)
        return builder.trunc(emit.join(a, b), integers(8, 2 * a.type.count))

    def pack(self, emit: Emitter, a: Any, b: Any) -> Any:
        count, bits = a.type.count, a.type.element.width
        blocks = (range(start, start + 128 // bits) for start in range(0, count, 128 // bits))
        lanes = (lane + second for block in blocks for second in (0, count) for lane in block)
        return emit.builder.trunc(emit.shuffle(a, b, lanes), integers(bits // 2, 2 * count))

    def pack_clipped(self, emit: Emitter, a: Any, b: Any) -> Any:
        low, high = (-(2**15), 2**15 - 1) if a.type.element.width == 32 else (0, 255)
        a, b = (emit.lanewise("smin", emit.lanewise("smax", v, v.type(low)), v.type(high)) for v in (a, b))
        return Forms.pack(self, emit, a, b)

    def lookup(self, emit: Emitter, table: Any, indices: Any) -> Any:
        return self._pick_bytes(emit, table, indices, self.lookup_window)

    def lookup_across(self, emit: Emitter, low: Any, high: Any, indices: Any) -> Any:
        window = 2 * low.type.count
        return self._pick_bytes(
            emit, emit.join(low, high), emit.builder.and_(indices, low.type(window - 1)), window
        )

    @staticmethod
    def _pick_bytes(emit: Emitter, table: Any, indices: Any, window: int) -> Any:
        """Look up one lane at a time, which LLVM recognises as a shuffle where it can."""
        builder, byte, result = emit.builder, ir.IntType(8), indices
        for lane in range(indices.type.count):
            index = builder.extract_element(indices, byte(lane))
            found = builder.extract_element(table, builder.add(index, byte(lane - lane % window)))
            result = builder.insert_element(result, found, byte(lane))
        return result

    def lookup_in_blocks(self, emit: Emitter, table: Any, indices: Any) -> Any:
        return self.lookup(emit, table, indices)

    def load_window(self, emit: Emitter, corner: Any, stride: Any, rows: int, x: Any, y: Any) -> Any:
        builder, result = emit.builder, x
        for lane in map(INT32, range(x.type.count)):
            column, row = (builder.zext(builder.extract_element(each, lane), INT64) for each in (x, y))
            byte = builder.load(builder.gep(corner, [builder.add(builder.mul(row, stride), column)]))
            result = builder.insert_element(result, byte, lane)
        return result

    def pause(self, emit: Emitter) -> None:
        """Ease a spinning wait, if there is an instruction for that."""

    def append_lanes(self, emit: Emitter, out: Any, mask: Any, base: Any) -> Any:
        builder = emit.builder

        def write_some(address: Any, bits: Any) -> Any:
            for slot in range(self.appended_at_once):
                lane = builder.trunc(builder.cttz(bits, ir.IntType(1)(0)), INT32)
                builder.store(builder.add(lane, base), builder.gep(address, [INT64(slot)]))
                bits = builder.and_(bits, builder.sub(bits, INT64(1)))
            return bits

        return self._write_groups(emit, out, builder.ctpop(mask), self.appended_at_once, mask, write_some)

    @staticmethod
    def _write_groups(
        emit: Emitter, out: Any, count: Any, size: int, state: Any, write: Callable[[Any, Any], Any]
    ) -> Any:
        """Emit a loop that writes `count` values in groups of `size`. `write` returns the next state."""
        builder = emit.builder
        start, body, end = builder.block, builder.append_basic_block(), builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        written, left = builder.phi(INT64), builder.phi(state.type)
        rest, now_written = write(builder.gep(out, [written]), left), builder.add(written, INT64(size))
        for phi, first, later in ((written, INT64(0), now_written), (left, state, rest)):
            phi.add_incoming(first, start)
            phi.add_incoming(later, body)
        builder.cbranch(builder.icmp_signed("<", now_written, count), body, end)
        builder.position_at_end(end)
        return count
