"""Check the cuda back end against the cpu one, then time it: ``python benchmarks/gpu.py [FOLDER_OF_IMAGES]``.

It needs a GPU, a ``cuda`` extra, OpenCV, and PyTorch built for CUDA. Rivals take turns, warm, through their
public calls, and each call is timed to its end. Times are medians. The *floor* is the time to read a call's
input and write its result once, at the rate of a copy within the GPU's memory in the same run.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cupy
import cv2
import matplotlib.cbook
import numpy as np
import torch
from timing import machine, race

from senseline import conv, doa, io, orb

RANDOM = np.random.default_rng(0)
FRAME = (752, 480)
FRAMES, SNAPSHOTS, IMAGES = 256, 65_536, 4096
#: Each layer has its inputs, its outputs, its kernel's side, its image's side and its groups.
LAYERS = [(64, 64, 3, 56, 1), (256, 256, 3, 14, 1), (128, 576, 1, 14, 1), (144, 144, 3, 56, 144)]


def to_its_end(function: Callable[..., object], *arguments: object) -> Callable[[], None]:
    def call() -> None:
        function(*arguments)
        torch.cuda.synchronize()

    return call


def copy_rate() -> float:
    """Bytes read and written in a millisecond."""
    source, target = (torch.zeros(2**30, dtype=torch.uint8, device="cuda") for _ in range(2))
    return 2 * source.nbytes / race(to_its_end(target.copy_, source))[0]


def show(title: str, milliseconds: float, floor: float, *remarks: str) -> None:
    print(f"{title:42} {milliseconds:8.3f} ms, {milliseconds / floor:6.1f}x the floor; {'; '.join(remarks)}")


def frames(folder: Path | None) -> np.ndarray:
    """A stack of the folder's images, scaled to one size. Repeats are shifted, so no two are alike."""
    paths = (
        io.find_inputs(folder) if folder else [matplotlib.cbook.get_sample_data("grace_hopper.jpg", False)]
    )
    assert paths, f"{folder} holds no images"
    images = [cv2.resize(io.read_image(path), FRAME, interpolation=cv2.INTER_AREA) for path in paths]
    return np.stack([np.roll(images[n % len(images)], n // len(images), axis=1) for n in range(FRAMES)])


def features(stack: np.ndarray, rate: float) -> None:
    extractor, on_device = orb.Extractor(1000, backend="cuda"), cupy.asarray(stack)
    expected = extractor.batch(stack, backend="cpu")
    for _ in range(3):
        assert extractor.batch(on_device) == expected, "a batch's features differ from the CPU's"
        assert [extractor(frame) for frame in stack[:16]] == expected[:16], "a frame's features differ"

    theirs, some = cv2.ORB_create(1000), stack[:16]
    floor = (stack.nbytes + sum(56 * len(each) for each in expected)) / rate
    ours, opencv = race(
        partial(extractor.batch, on_device), lambda: [theirs.detectAndCompute(frame, None) for frame in some]
    )
    ratio = opencv / len(some) / (ours / FRAMES)
    show(
        f"ORB, batch {FRAMES}",
        ours,
        floor,
        f"{1000 * FRAMES / ours:,.0f} frames/s",
        f"{ratio:.0f}x one OpenCV core",
    )

    [ours] = race(partial(extractor.batch, stack))
    show(f"ORB, batch {FRAMES}, host to host", ours, floor, f"{1000 * FRAMES / ours:,.0f} frames/s")

    [ours] = race(partial(extractor.batch, on_device[:2]))
    show("ORB, a batch of two", ours, 2 * floor / FRAMES)

    one, on_cpu = race(
        *(lambda name=name: [extractor(frame, backend=name) for frame in some] for name in ("cuda", "cpu"))
    )
    show("ORB, one frame, host to host", one / len(some), floor / FRAMES, f"cpu {on_cpu / len(some):.3f} ms")

    a, b = expected[0].descriptors, expected[-1].descriptors
    assert np.array_equal(orb.match(a, b, backend="cuda").pairs, orb.match(a, b).pairs), "matches differ"
    corners = orb.fast(stack[0])
    assert np.array_equal(orb.fast(stack[0], backend="cuda").xy, corners.xy), "corners differ"
    for title, call, inputs in (("FAST", orb.fast, [stack[0]]), ("Matching", orb.match, [a, b])):
        ours, on_cpu = race(partial(call, *map(cupy.asarray, inputs), backend="cuda"), partial(call, *inputs))
        show(f"{title}, one frame", ours, sum(each.nbytes for each in inputs) / rate, f"cpu {on_cpu:.3f} ms")


def matching(stack: np.ndarray, rate: float) -> None:
    a, b = (cupy.asarray(RANDOM.integers(0, 256, (rows, 32), np.uint8)) for rows in (20_000, 100_000))
    assert orb.match(a, b, None, backend="cuda") == orb.match(a.get(), b.get(), None), "matches differ"
    [ours] = race(partial(orb.match, a, b, backend="cuda"))
    show("Matching 20,000 x 100,000", ours, (a.nbytes + b.nbytes) / rate)

    sets = [each.descriptors for each in orb.Extractor(1000).batch(stack)]
    there = list(map(cupy.asarray, sets))
    on_gpu, on_cpu = (
        partial(orb.match_batch, there[:-1], there[1:], backend="cuda"),
        partial(orb.match_batch, sets[:-1], sets[1:]),
    )
    assert on_gpu() == on_cpu(), "a batch's matches differ"
    ours, theirs = race(on_gpu, on_cpu)
    floor = sum(each.nbytes for each in sets) / rate
    show(f"Matching {len(sets) - 1} pairs of frames", ours, floor, f"cpu {theirs:.3f} ms on all cores")


def music(rate: float) -> None:
    array = doa.Array.linear(8, 0.5)
    truth = np.array([-30, 25]) + RANDOM.uniform(-20, 20, (SNAPSHOTS, 2))
    snapshots = doa.simulate(array, truth, 10, batch=SNAPSHOTS, samples=128, seed=0)
    estimator, on_device = doa.Music(array, backend="cuda"), torch.from_numpy(snapshots).to("cuda")
    found, expected = estimator(on_device), estimator(snapshots, backend="cpu")
    assert np.array_equal(found.count.get(), expected.count), "the counts differ from the CPU's"
    np.testing.assert_allclose(found.azimuth.get(), expected.azimuth, atol=1e-3)

    steering = torch.from_numpy(array.steering(estimator.azimuths).astype(np.complex64)).to("cuda").T

    def with_pytorch() -> object:
        """It is told the count, and does not refine. cuSOLVER refuses the largest batches."""
        vectors = [torch.linalg.eigh(part @ part.mH)[1] for part in on_device.split(16_384)]
        captured = (torch.cat(vectors)[..., -2:].mH @ steering).abs().square().sum(1)
        peaks = captured * (captured > captured.roll(1, 1)) * (captured > captured.roll(-1, 1))
        return peaks.topk(2).indices

    # A call of PyTorch's leaves the host slower to start the next, so each is timed back to back.
    [ours], [theirs] = race(partial(estimator, on_device)), race(to_its_end(with_pytorch))
    floor = (snapshots.nbytes + 2 * expected.azimuth.nbytes) / rate

    def speed(milliseconds: float) -> str:
        return f"{SNAPSHOTS / milliseconds / 1000:.1f} million/s"

    show(f"MUSIC, 8x128x256, batch {SNAPSHOTS:,}", ours, floor, speed(ours), f"{theirs / ours:.1f}x PyTorch")
    for title, call in (
        ("with a large offset", partial(estimator, on_device + 10)),
        ("with a squelch", partial(doa.Music(array, squelch=3, backend="cuda"), on_device)),
        ("host to host", partial(estimator, snapshots)),
    ):
        [ours] = race(call)
        show(f"MUSIC, {title}", ours, floor, speed(ours))


def harder_music(rate: float) -> None:
    circle, line = doa.Array.circular(5, 0.35), doa.Array.linear(8, 0.5)
    gains = 1 + 0.05 * RANDOM.normal(size=(8, 2)).view(complex)
    truth = RANDOM.uniform(-60, 60, (SNAPSHOTS, 1))
    imperfect = gains.astype(np.complex64) * doa.simulate(
        line, truth, 20, batch=SNAPSHOTS, samples=128, seed=0
    )
    for title, array, snapshots in (
        ("MUSIC, 5 x 1,048,576", circle, doa.simulate(circle, [20], 0, samples=2**20, seed=0)),
        (f"MUSIC, gain errors, batch {SNAPSHOTS:,}", line, imperfect),
    ):
        estimator, on_device = doa.Music(array, backend="cuda"), cupy.asarray(snapshots)
        found, expected = estimator(on_device).azimuth.get(), estimator(snapshots, backend="cpu").azimuth
        agree = np.isclose(found, expected, atol=0.02, equal_nan=True).all(axis=1)
        assert agree.mean() > 0.999, "the bearings differ from the CPU's, beyond near ties of two fits"
        ours, on_cpu = race(partial(estimator, on_device), partial(estimator, snapshots, backend="cpu"))
        show(title, ours, snapshots.nbytes / rate, f"cpu {on_cpu:.3f} ms on all cores")


def convolution(rate: float) -> None:
    x = RANDOM.integers(0, 256, (IMAGES, 3, 32, 32), np.uint8)
    weights, bias = RANDOM.integers(-127, 128, (64, 3, 5, 5)), RANDOM.integers(-999, 1000, 64)
    on_device = torch.from_numpy(x).to("cuda")
    # PyTorch would add a bias in a second pass, which is no part of cuDNN's convolution.
    peers = [
        to_its_end(
            torch.nn.Conv2d(3, 64, 5, padding=2, bias=False).to("cuda", torch.float16, memory_format=layout),
            on_device.to(torch.float16, memory_format=layout),
        )
        for layout in (torch.contiguous_format, torch.channels_last)
    ]
    for title, requantize in (("uint8", conv.Requantize(0.0005, 128)), ("int32", None)):
        layer = conv.Conv2d(weights, bias, padding=2, requantize=requantize, backend="cuda")
        expected = layer(x, backend="cpu")
        assert np.array_equal(layer(on_device).get(), expected), "the convolution differs from the CPU's"
        ours, *theirs = race(partial(layer, on_device), *peers)
        remark = f"{min(theirs) / ours:.2f}x cuDNN float16 in its faster layout"
        show(f"Convolution to {title}, batch {IMAGES:,}", ours, (x.nbytes + expected.nbytes) / rate, remark)


def layers(rate: float) -> None:
    """Time ordinary layers. Both rivals get their input with channels last, and cuDNN has no bias."""
    for inputs, outputs, kernel, side, groups in LAYERS:
        x = RANDOM.integers(0, 256, (FRAMES, side, side, inputs), np.uint8).transpose(0, 3, 1, 2)
        weights, on_device = (
            RANDOM.integers(-127, 128, (outputs, inputs // groups, kernel, kernel)),
            torch.from_numpy(x).to("cuda"),
        )
        window = {"padding": kernel // 2, "groups": groups}
        layer = conv.Conv2d(weights, **window, requantize=conv.Requantize(1e-4, 128), backend="cuda")
        expected = layer(x, backend="cpu")
        assert np.array_equal(layer(on_device).get(), expected), "the convolution differs from the CPU's"
        peer = torch.nn.Conv2d(inputs, outputs, kernel, **window, bias=False)
        peer = peer.to("cuda", torch.float16, memory_format=torch.channels_last)
        ours, theirs = race(partial(layer, on_device), to_its_end(peer, on_device.half()))
        title = f"{'Depthwise ' * (groups > 1)}{kernel}x{kernel}, {inputs} to {outputs}, {side}x{side}"
        show(title, ours, (x.nbytes + expected.nbytes) / rate, f"{theirs / ours:.2f}x cuDNN float16")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="of images; by default, one photograph")
    stack = frames(parser.parse_args().folder)
    cv2.setNumThreads(1)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    rate = copy_rate()
    print(f"{torch.cuda.get_device_name()}, copying {rate / 1e6:,.0f} GB/s")
    print(f"{machine('numba-cuda', 'torch')}, CuPy {cupy.__version__}, OpenCV {cv2.__version__}")
    features(stack, rate)
    matching(stack, rate)
    music(rate)
    harder_music(rate)
    convolution(rate)
    layers(rate)


if __name__ == "__main__":
    main()
