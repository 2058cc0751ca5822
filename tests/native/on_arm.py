"""Run by test_arm_python.py, without pytest: the named subjects against their references."""

import sys

import numpy as np

from senseline import conv, doa, io, orb
from senseline.conv.network import ops
from senseline.simd.current import TARGET

rng = np.random.default_rng(0)


def features():
    blocks = np.kron(rng.integers(0, 200, (20, 30)), np.ones((6, 5), int))
    image = (blocks // np.where(np.arange(150) < 80, 1, 12) + rng.integers(0, 4, blocks.shape)).astype(
        np.uint8
    )
    found = orb.extract(image, n_features=200)
    assert len(found) > 100 and found == orb.extract(image, n_features=200, backend="reference")


def frames():
    colour, maps = rng.integers(0, 256, (40, 70, 3), np.uint8), np.mgrid[:40, :70][::-1] * 0.97
    grey = io.to_grey(colour)
    np.testing.assert_array_equal(grey, colour @ [9798, 19235, 3735] + 2**14 >> 15)
    np.testing.assert_array_equal(orb.remap(grey, *maps), orb.remap(grey, *maps, backend="reference"))
    a, b = (
        orb.extract(np.tile(grey, (3, 2))[:, shift:], n_levels=2, backend="reference") for shift in (0, 3)
    )
    assert len(found := orb.match_nearby(a, b)) > 20 and found == orb.match_nearby(a, b, backend="reference")


def convolution():
    for dtype, channels, outputs in ((np.uint8, 3, 21), (np.int8, 8, 4), (np.uint8, 32, 20), (np.int8, 1, 1)):
        weights = rng.integers(-128, 128, (outputs, channels, 3, 3), np.int8)
        layer = conv.Conv2d(weights, padding=1, input_zero_point=5)
        x = rng.integers(0, 256, (2, channels, 7, 19), np.uint8).view(dtype)
        np.testing.assert_array_equal(layer(x), layer(x, backend="reference"))
    for kernel, stride in ((3, 1), (3, 2), (5, 1)):
        weights, result = rng.integers(-128, 128, (20, 1, kernel, kernel)), conv.Requantize(0.004, 9)
        layer = conv.Conv2d(weights, stride=stride, padding=1, groups=20, requantize=result)
        x = rng.integers(0, 256, (1, 20, 7, 9), np.uint8)
        np.testing.assert_array_equal(layer(x), layer(x, backend="reference"))


def networks():
    kernel, taps = rng.integers(0, 256, (5, 60, 1, 1)) - 74, np.array([[0, 0, 0], [0, 1, 700], [1, 2, 2047]])
    shapes = (60, 1, 1), (5, 1, 1), (3, 4, 5), (3, 3, 5)
    source, sums, image, resized = (ops.Tensor(shape, np.dtype(np.uint8)) for shape in shapes)
    layers = [
        ops.Convolution("", (source,), sums, conv.Conv2d(kernel, requantize=conv.Requantize(1e-4))),
        ops.Reshape("", (source,), image),
        ops.Interpolate("", (image,), resized, (taps, taps)),
        ops.ArgMax("", (resized,), best := ops.Tensor((3, 3, 1), np.dtype(np.int64))),
    ]
    model = conv.Model(layers, source, {"sums": sums, "resized": resized, "best": best})
    x = rng.integers(0, 256, (4, *source.shape), np.uint8)
    np.testing.assert_equal(model.run(x), model.run(x, backend="reference"))


def music():
    array = doa.Array.linear(5, 0.5)
    snapshots = np.concatenate([doa.simulate(array, [-20, 35], seed=seed) for seed in range(5)])
    found, expected = (doa.Music(array, backend=name)(snapshots).azimuth for name in ("cpu", "reference"))
    np.testing.assert_allclose(found, expected, atol=1e-2)
    np.testing.assert_allclose(np.sort(found[:, :2]), [[-20, 35]] * 5, atol=1)


for name in sys.argv[1:]:
    globals()[name]()
print(TARGET)
