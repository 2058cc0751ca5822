"""Each vector operation against NumPy, in whichever form this process compiles for."""

import os
from pathlib import Path

import numba
import numpy as np
import pytest

from senseline import simd, targets
from senseline.simd import WIDTH, WINDOW, current, lists, load, pointer, store, windows

ROUNDS = 50


def random(dtype, seed):
    return np.random.default_rng(seed).integers(0, 256, (ROUNDS, WIDTH), np.uint8).view(dtype)


def compute(operation, a, b, dtype=None):
    """`operation` on each pair of rows, as vectors."""
    operation = simd.inline(operation)
    out = np.empty((len(a), WIDTH), np.uint8).view(dtype or a.dtype)

    @numba.njit
    def run(a, b, out):
        for row in range(len(a)):
            store(pointer(out[row]), operation(load(pointer(a[row])), load(pointer(b[row]))))

    run(a, b, out)
    return out


def in_blocks(rows):
    return rows.reshape(ROUNDS, WIDTH // 16, -1)


def test_the_target_is_the_one_asked_for_or_the_best_that_linux_lists():
    if name := os.environ.get("SENSELINE_TARGET"):
        assert targets.TARGETS[name] == current.TARGET
    elif name := os.environ.get("NUMBA_CPU_NAME"):
        assert {"haswell": 32, "skylake-avx512": 64, "generic": 16}[name] == WIDTH
    elif Path("/proc/cpuinfo").exists():
        flags = set(Path("/proc/cpuinfo").read_text().split())
        assert (64 if "avx512bw" in flags else 32 if "avx2" in flags else 16) == WIDTH
    else:
        pytest.skip("only Linux lists the processor's features")


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint32])
@pytest.mark.parametrize(
    ("ours", "numpy"),
    [
        (lambda a, b: (a + b) * 3 - (b >> 2) ^ (a << 1 | b & 5), None),
        (
            lambda a, b: simd.maximum(a, b) - simd.minimum(a, b),
            lambda a, b: np.maximum(a, b) - np.minimum(a, b),
        ),
        (lambda a, b: simd.select(a < b, a, 7), lambda a, b: np.where(a < b, a, 7)),
        (lambda a, b: simd.select(simd.equal(a & 1, 1), a, b), lambda a, b: np.where(a & 1, a, b)),
    ],
)
def test_lanes_wrap_and_compare_as_their_type_says(dtype, ours, numpy):
    a, b = random(dtype, 0), random(dtype, 1)
    np.testing.assert_array_equal(compute(ours, a, b), (numpy or ours)(a, b))


def test_saturating_sub_and_popcount():
    a, b = random(np.uint8, 0), random(np.uint8, 1)
    expected = np.bitwise_count(np.maximum(a, b) - b)
    np.testing.assert_array_equal(
        compute(lambda a, b: simd.popcount(simd.saturating_sub(a, b)), a, b), expected
    )


def test_multiply_high():
    a, b = random(np.uint16, 0) >> 1, random(np.uint16, 1) >> 1
    np.testing.assert_array_equal(
        compute(lambda a, b: simd.multiply_high(a, b), a, b), a.astype(int) * b >> 16
    )


@pytest.mark.parametrize(
    ("left", "right", "wide"), [(np.uint8, np.int8, np.int16), (np.int16, np.int16, np.int32)]
)
def test_dot_pairs(left, right, wide):
    a, b = random(left, 0), random(right, 1) >> 1
    expected = (a.astype(int) * b).reshape(ROUNDS, -1, 2).sum(axis=2)
    np.testing.assert_array_equal(compute(lambda a, b: simd.dot_pairs(a, b), a, b, wide), expected)


def test_blend_pairs():
    a, b, lanes = random(np.uint8, 0), random(np.uint8, 1) >> 2, list(map(simd.pair_lane, range(WIDTH)))
    expected = (a.astype(int) * b)[:, lanes].reshape(ROUNDS, -1, 2).sum(axis=2)
    np.testing.assert_array_equal(compute(lambda a, b: simd.blend_pairs(a, b), a, b, np.int16), expected)


def test_widen_round_off_and_truncate():
    def mix(a, b):
        return simd.truncate(simd.round_off(simd.widen(simd.widen(a) * 200 + simd.widen(b) * 56) * 64, 14))

    a, b = random(np.uint8, 0), random(np.uint8, 1)
    np.testing.assert_array_equal(compute(mix, a, b), a.astype(int) * 200 + b.astype(int) * 56 + 128 >> 8)


def test_narrow_rounded_keeps_the_order_within_each_window():
    a, b = random(np.uint16, 0) % 1022, random(np.uint16, 1) % 1022
    expected = np.concatenate([(each.reshape(ROUNDS, -1, WINDOW // 2) + 2) >> 2 for each in (a, b)], axis=2)
    found = compute(lambda a, b: simd.narrow_rounded(a, b, 2), a, b, np.uint8)
    np.testing.assert_array_equal(found, expected.reshape(ROUNDS, -1))


def test_load_window_reaches_every_pixel_of_its_window():
    image = np.random.default_rng(0).integers(-128, 128, (windows.WINDOW_ROWS, 40), np.int8)
    y, x = np.indices((windows.WINDOW_ROWS, windows.WINDOW_COLUMNS), np.int8).reshape(2, -1)
    order, found = np.random.default_rng(1).permutation(len(x)), np.empty_like(x)

    @numba.njit
    def run(image, x, y, found):
        for at in range(0, len(x), 32):
            columns = windows.load_blocks(pointer(x) + at, pointer(x) + at + 16)
            rows = simd.load_short(pointer(y) + at, 32)
            store(pointer(found) + at, windows.load_window(pointer(image) + 3, 40, columns, rows))

    run(image, x[order], y[order], found)
    np.testing.assert_array_equal(found, image[y, x + 3][order])


def test_counting_the_bits_of_an_integer():
    assert numba.njit(lambda word: simd.count_ones(word))(-256) == 56
    count = numba.njit(lambda word: simd.trailing_zeros(word))
    assert [count(word) for word in (1, 12, -(2**63), 0)] == [0, 2, 63, 64]


@pytest.mark.parametrize("limit", [13, 130])
def test_a_grade_compares_as_the_greatest_lane_does(limit):
    greatest = np.arange(ROUNDS, dtype=np.uint8)[:, None] * 5
    a = np.where(np.arange(WIDTH) == np.arange(ROUNDS)[:, None] % WIDTH, greatest, greatest // 9)
    grades = compute(lambda a, b: simd.splat(simd.U8, simd.grade(a, limit)), a, a)[:, :1]
    np.testing.assert_array_equal([grades > 0, grades > limit], [greatest > 0, greatest > limit])


def test_hamming():
    a, b = noise = np.random.default_rng(0).integers(0, 256, (2, 33), np.uint8)
    run = numba.njit(lambda a, b: simd.hamming(pointer(a) + 1, pointer(b)))
    assert run(*noise) == np.bitwise_count(a[1:] ^ b[:32]).sum()
    assert run(np.zeros_like(a), np.full_like(b, 255)) == 256


def test_raise_to_keeps_the_greater_of_each_nested_size():
    sizes = np.array([5, 5, 5, 5])
    numba.njit(lambda sizes: simd.raise_to(pointer(sizes), (1, (7, 5), 9)))(sizes)
    assert sizes.tolist() == [5, 7, 5, 9]


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_dot_quads_does_not_saturate(dtype):
    a, b = random(np.uint8, 0).view(dtype), random(np.int8, 1)
    a[:2] = 255 if dtype == np.uint8 else -128
    b[:2] = [[127], [-128]]
    expected = 7 + (a.astype(int) * b).reshape(ROUNDS, -1, 4).sum(axis=2)
    result = compute(lambda a, b: simd.dot_quads(simd.splat(simd.I32, 7), a, b), a, b, np.int32)
    np.testing.assert_array_equal(result, expected)


def test_rounding_takes_ties_to_even():
    a = (random(np.int32, 0) >> 24).astype(np.float32)
    result = compute(lambda a, b: simd.round_to_int(a / b), a, np.full_like(a, 4), np.int32)
    np.testing.assert_array_equal(result, np.rint(a / 4))


def test_interleave_pack_and_narrow():
    a, b = random(np.int16, 0) >> 8, random(np.int16, 1) >> 8
    woven = np.stack([in_blocks(a), in_blocks(b)], axis=3).reshape(ROUNDS, -1, 2, 8)
    np.testing.assert_array_equal(
        in_blocks(compute(lambda a, b: simd.interleave_low(a, b), a, b)), woven[:, :, 0]
    )
    np.testing.assert_array_equal(
        in_blocks(compute(lambda a, b: simd.interleave_high(a, b), a, b)), woven[:, :, 1]
    )
    packed = in_blocks(compute(lambda a, b: simd.pack(a, b), a, b, np.int8))
    np.testing.assert_array_equal(packed, np.dstack([in_blocks(a), in_blocks(b)]))
    np.testing.assert_array_equal(compute(lambda a, b: simd.narrow(a, b), a, b, np.int8), np.hstack([a, b]))


def test_packing_with_clipping_and_untangling():
    def narrow(a, b):
        first = simd.saturating_add(simd.pack_clipped(a, b), 100)
        return simd.untangle(simd.pack_clipped(first, simd.pack_clipped(a >> 1, b >> 1)))

    a, b = (random(np.int32, seed) >> np.arange(ROUNDS, dtype=np.int32)[:, None] % 28 for seed in (0, 1))
    expected = np.hstack([a + 100.0, b + 100.0, a >> 1, b >> 1]).clip(0, 255)
    np.testing.assert_array_equal(compute(narrow, a, b, np.uint8), expected)


def test_pieces_and_short_vectors_of_an_array_that_is_given_by_its_identity():
    @numba.njit
    def run(identity, starts, out):
        simd.store_pieces(pointer(out), pointer(starts), 8, load(simd.bytes_of(identity)))
        store(pointer(out) + 8, simd.load_short(simd.bytes_of(identity) + 1, 4))

    given, out = random(np.int16, 0)[3], np.zeros((WIDTH // 8, 16), np.uint8)
    run(id(given), np.arange(WIDTH // 8)[::-1] * 16, out)
    np.testing.assert_array_equal(out[::-1, :8].ravel(), given.view(np.uint8))
    assert out[0, 8:].tolist() == [*given.view(np.uint8)[1:5], 0, 0, 0, 0]


def test_lookups():
    table, indices = random(np.uint8, 0), random(np.uint8, 1)
    expected = np.take_along_axis(table, indices % WINDOW + np.arange(WIDTH) // WINDOW * WINDOW, axis=1)
    np.testing.assert_array_equal(compute(lambda a, b: simd.lookup(a, b), table, indices % WINDOW), expected)
    expected = np.take_along_axis(table, indices % 16 + np.arange(WIDTH) // 16 * 16, axis=1)
    found = compute(lambda a, b: simd.pinned(simd.lookup_in_blocks(a, b)), table, indices % 16)
    np.testing.assert_array_equal(found, expected)
    expected = np.take_along_axis(np.hstack([table, ~table]), indices % (2 * WIDTH), axis=1)
    np.testing.assert_array_equal(
        compute(lambda a, b: simd.lookup_across(a, a ^ 255, b), table, indices), expected
    )


def test_shuffles_of_the_whole_vector():
    a, b = (random(np.int32, seed).astype(np.float32) for seed in (0, 1))
    zipped = np.hsplit(np.dstack([a, b]).reshape(ROUNDS, -1), 2)
    np.testing.assert_array_equal(compute(lambda a, b: simd.zip_low(a, b), a, b), zipped[0])
    np.testing.assert_array_equal(compute(lambda a, b: simd.zip_high(a, b), a, b), zipped[1])
    sums = np.hstack([a, b]).reshape(ROUNDS, -1, 2).sum(axis=2)
    np.testing.assert_array_equal(compute(lambda a, b: simd.add_pairs(a, b), a, b), sums)
    integers = [each.astype(np.int32) >> 1 for each in (a, b)]
    sums = np.hstack(integers).reshape(ROUNDS, -1, 2).sum(axis=2)
    np.testing.assert_array_equal(compute(lambda a, b: simd.add_pairs(a, b), *integers), sums)
    totals = np.tile((a // 2**12).reshape(ROUNDS, -1, 2).sum(axis=1), WIDTH // 8)
    np.testing.assert_array_equal(compute(lambda a, b: simd.total_pairs(a), a // 2**12, b), totals)
    blocks = np.concatenate([a.reshape(ROUNDS, -1, 4), b.reshape(ROUNDS, -1, 4)], axis=2).reshape(ROUNDS, -1)
    np.testing.assert_array_equal(compute(lambda a, b: simd.even_lanes(a, b), a, b), blocks[:, ::2])
    np.testing.assert_array_equal(compute(lambda a, b: simd.odd_lanes(a, b), a, b), blocks[:, 1::2])
    totals = compute(lambda a, b: simd.total_blocks(a), a // 2**12, b)[:, :4]
    np.testing.assert_array_equal(totals, (a // 2**12).reshape(ROUNDS, -1, 4).sum(axis=1))
    swapped = a.reshape(ROUNDS, -1, 2)[..., ::-1].reshape(a.shape)
    np.testing.assert_array_equal(compute(lambda a, b: simd.swap_pairs(a), a, b), swapped)


@pytest.mark.parametrize(
    ("ours", "numpy"),
    [
        (lambda a, b: simd.cos_sin_turns(a)[0], lambda a, b: np.cos(2 * np.pi * a)),
        (lambda a, b: simd.cos_sin_turns(a)[1], lambda a, b: np.sin(2 * np.pi * a)),
        (lambda a, b: simd.atan2_turns(a, b), lambda a, b: np.arctan2(a, b) / (2 * np.pi)),
        (lambda a, b: simd.atan2_turns(a * 0, b * b * 0), lambda a, b: 0 * a),
        (lambda a, b: simd.log(simd.absolute(a * b)), lambda a, b: np.log(abs(a * b))),
        (lambda a, b: simd.sqrt(simd.fma(a, a, 2)), lambda a, b: np.sqrt(a * a + 2)),
        (lambda a, b: simd.minimum(-a, simd.maximum(b, 1)), lambda a, b: np.minimum(-a, np.maximum(b, 1))),
    ],
)
def test_functions_of_floats(ours, numpy):
    a, b = ((random(np.int32, seed) / 2**26).astype(np.float32) for seed in (0, 1))
    np.testing.assert_allclose(compute(ours, a, b), numpy(a.astype(float), b.astype(float)), 2e-7, 3e-7)


def test_reductions():
    a, b = random(np.int32, 0) >> 8, random(np.int32, 1)
    result = compute(lambda a, b: simd.splat(simd.I32, simd.total(a) ^ simd.smallest(b)), a, b)
    np.testing.assert_array_equal(result[:, 0], a.sum(axis=1) ^ b.min(axis=1))


@pytest.mark.parametrize("append", [simd.append_lanes, lists.append_dense])
def test_appending_lists_any_number_of_bits_within_its_spill(append):
    @numba.njit
    def run(flags, out):
        return append(pointer(out), simd.bits(load(pointer(flags)) > 0), 1000)

    for count in range(WIDTH + 1):
        flags = (np.random.default_rng(count).permutation(WIDTH) < count).astype(np.uint8)
        out = np.zeros(WIDTH + 2 * simd.SPILL, np.uint32)
        assert run(flags, out) == count
        np.testing.assert_array_equal(out[:count], 1000 + np.flatnonzero(flags))
        assert not out[count + simd.SPILL :].any()
