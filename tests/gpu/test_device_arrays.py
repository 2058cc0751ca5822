"""Arrays that are on the GPU already, streams, threads, and batches that do not fit."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import emulator
import numpy as np
import pytest
from networks import values
from PIL import Image
from support import ARRAYS, full_size, noise, photo

from senseline import conv, doa, orb

pytestmark = [full_size, pytest.mark.usefixtures("cupy")]
LINE, CIRCLE = doa.Array.linear(4, 0.5), doa.Array.circular(8, 0.6)
FRAMES = np.stack([photo(120, 150), noise(120, 150), photo(150, 120).T, noise(120, 150, 1)])
SNAPSHOTS = doa.simulate(LINE, [-20, 35], batch=40, seed=0)
IMAGES = values((9, 3, 8, 8), np.uint8)
LAYER = partial(conv.Conv2d(values((8, 3, 3, 3), np.int8)), backend="cuda")


class Foreign:
    """Another library's device array, known only by DLPack."""

    def __init__(self, array, number=None):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__ if number is None else lambda: (2, number)


@pytest.fixture(params=["cupy", "foreign"])
def device(request, cupy):
    return cupy.asarray if request.param == "cupy" else lambda array: Foreign(cupy.asarray(array))


@pytest.fixture
def same(cupy):
    def check(on_device, expected, atol=0):
        assert isinstance(on_device, cupy.ndarray)
        assert cupy.cuda.get_current_stream().done
        np.testing.assert_allclose(on_device.get(), expected, rtol=0, atol=atol, strict=True)

    return check


def test_orb_stays_on_the_device(device, same, tmp_path):
    extractor, mask = orb.Extractor(200, backend="cuda"), noise(120, 150) > 30
    expected = extractor.batch(FRAMES, mask, backend="cpu")
    singly = [extractor(device(frame), device(mask)) for frame in FRAMES]  # the later must not overwrite
    for found in (extractor.batch(device(FRAMES), mask), extractor.batch(map(device, FRAMES), mask), singly):
        assert found == expected
        for name in ARRAYS:
            same(getattr(found[2], name), getattr(expected[2], name))
    singly[0].save(tmp_path / "f.npz")
    assert orb.Features.load(tmp_path / "f.npz") == expected[0]
    np.testing.assert_array_equal(singly[0].to_opencv()[1], expected[0].descriptors)
    same(extractor(device(noise(9, 9))).xy, np.empty((0, 2), np.float32))

    a, b = expected[0].descriptors, expected[2].descriptors
    same(orb.match(device(a), singly[2].descriptors, None, backend="cuda").pairs, orb.match(a, b, None).pairs)
    corners, xy = orb.fast(device(FRAMES[0]), backend="cuda"), np.array([[20.0, 30], [99, 15]])
    same(corners.xy, orb.fast(FRAMES[0]).xy)
    for given in (xy, device(xy)):
        same(orb.moments(device(FRAMES[0]), given, backend="cuda"), orb.moments(FRAMES[0], xy))
    with pytest.raises(ValueError, match=r"xy\[1\] = \[99.0, 14.0\]"):
        orb.moments(device(FRAMES[0]), device(xy - [0, 1]), backend="cuda")


def test_music_and_convolution_stay_on_the_device(device, same):
    music, snapshots = doa.Music(LINE, backend="cuda"), SNAPSHOTS.astype(complex)
    snapshots[3] = 0
    for given, pool in ((SNAPSHOTS, False), (snapshots, False), (snapshots, True)):
        bearings, expected = music(device(given), pool=pool), music(given, pool=pool, backend="cpu")
        same(bearings.count, expected.count)
        same(bearings.azimuth, expected.azimuth, 1e-3)
    covariances, lone = SNAPSHOTS @ SNAPSHOTS.conj().mT, doa.simulate(LINE, [20], batch=3, seed=0)
    expected = music.from_covariance(covariances, backend="cpu")
    same(music.from_covariance(device(covariances)).azimuth, expected.azimuth, 1e-3)
    same(music.spectrum(device(lone)), music.spectrum(lone, backend="cpu"), 1e-4)
    spectra = music.spectrum(SNAPSHOTS, backend="cpu")
    tags = doa.scan(device(spectra), backend="cuda")
    same(doa.find(device(spectra), tags, backend="cuda"), doa.find(spectra, doa.scan(spectra)))
    same(LAYER(device(IMAGES)), LAYER(IMAGES, backend="cpu"))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"squelch": 12},
        {"azimuths": np.arange(0, 60)},
        {"sample_rate": 3e7},
        {"array": CIRCLE, "squelch": 0},
    ],
    ids=" ".join,
)
def test_the_steps_after_the_kernel_keep_bearings_on_the_device(cupy, same, options):
    music = doa.Music(**{"array": doa.Array.linear(8, 0.5)} | options, backend="cuda")
    snapshots = doa.simulate(music.array, [-20, 35], [20, 5], batch=70, seed=0)
    paths = music.array.steering([5, 18]).sum(axis=0)[:, None] * np.exp(0.4j * np.arange(snapshots.shape[2]))
    snapshots[[2, 66]] = doa.simulate(music.array, [], batch=2, seed=1) + 9 * paths
    found, expected = music(cupy.asarray(snapshots)), music(snapshots, backend="cpu")
    assert "array" in options or expected.count[66] == 2
    # The circle's two paths lie within a beam, which magnifies float32's rounding.
    for name, within in (
        ("count", 0),
        ("azimuth", 0.02 if "array" in options else 1e-3),
        ("snr_db", 0.05),
        ("unexplained", 0),
    ):
        same(getattr(found, name), getattr(expected, name), within)


def test_views_of_any_layout_and_alignment(cupy, same):
    same(LAYER(cupy.asarray(IMAGES)[::2, ::-1, 1:]), LAYER(IMAGES[::2, ::-1, 1:], backend="cpu"))
    extractor = orb.Extractor(100, backend="cuda")
    assert extractor.batch(cupy.asarray(FRAMES)[:, 1:, 3:]) == extractor.batch(
        FRAMES[:, 1:, 3:], backend="cpu"
    )
    flat = noise(1, 323)[0]
    shifted, rows = cupy.asarray(flat)[3:].reshape(10, 32), flat[3:].reshape(10, 32)
    same(orb.match(shifted, rows, backend="cuda").pairs, orb.match(rows, rows).pairs)


def test_an_array_on_another_gpu_is_refused(cupy):
    with pytest.raises(ValueError, match=r"with cupy.cuda.Device\(3\)"):
        LAYER(Foreign(cupy.asarray(IMAGES), 3))


def test_threads_on_their_own_streams_share_a_pickled_extractor(cupy):
    extractor = pickle.loads(pickle.dumps(orb.Extractor(150, backend="cuda")))

    def work(frame):
        with cupy.cuda.Stream(non_blocking=True):
            return extractor(cupy.asarray(frame))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, [*FRAMES] * 3)) == extractor.batch(FRAMES, backend="cpu") * 3


def test_pytorch_on_a_side_stream(cupy):
    torch = pytest.importorskip("torch")
    if cupy is emulator.cupy or not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    with torch.cuda.stream(torch.cuda.Stream()):
        source, images = torch.from_numpy(IMAGES).cuda(), torch.zeros(IMAGES.shape, dtype=torch.uint8).cuda()
        torch.cuda._sleep(10**8)  # so that a kernel that did not wait would read the zeros
        result = torch.from_dlpack(LAYER(images.copy_(source)))
        np.testing.assert_array_equal(result.cpu().numpy(), LAYER(IMAGES, backend="cpu"))


def test_batches_are_split_to_fit(cupy, monkeypatch):
    extractor, music = orb.Extractor(100, backend="cuda"), doa.Music(LINE, backend="cuda")
    whole = music(SNAPSHOTS).azimuth
    for room in (1, 13_000, 10**6):
        monkeypatch.setattr("senseline.gpu.batches._room", lambda wanted, room=room: room)
        assert (
            extractor.batch(FRAMES)
            == extractor.batch(cupy.asarray(FRAMES))
            == extractor.batch(FRAMES, backend="cpu")
        )
        np.testing.assert_array_equal(music(SNAPSHOTS).azimuth, whole)
        np.testing.assert_array_equal(LAYER(cupy.asarray(IMAGES)).get(), LAYER(IMAGES, backend="cpu"))
        np.testing.assert_array_equal(LAYER(IMAGES), LAYER(IMAGES, backend="cpu"))


@pytest.fixture
def small_pieces(monkeypatch):
    from senseline.gpu import batches, pinned, spares

    monkeypatch.setattr(pinned, "PIECE", 1000)
    monkeypatch.setattr(pinned, "_pairs", spares.Spares(pinned._pairs._make))
    monkeypatch.setattr(batches, "_LEAST_OVERLAPPED", 1000)


@pytest.mark.parametrize("size", [999, 1000, 1001, 2000, 2001, 4999, 40_003])
def test_copies_through_pinned_buffers_wait_for_the_stream(cupy, small_pieces, size):
    from senseline import gpu

    given, target = noise(2, size)[:, ::-1], gpu.empty((2, size), np.uint8)
    target.fill(1)
    gpu.upload_into(target, given)
    np.testing.assert_array_equal(target.get(), given)
    np.testing.assert_array_equal(gpu.download(target[1]), given[1])
    target.fill(2)
    assert (gpu.download(target) == 2).all()


def test_an_array_that_is_pinned_already_is_copied_directly(cupy, small_pieces):
    from senseline.gpu import pinned

    assert pinned.is_worthwhile(np.zeros(5000, np.uint8))
    assert not pinned.is_worthwhile(np.frombuffer(cupy.cuda.alloc_pinned_memory(5000), np.uint8, 5000))


def test_portions_of_a_host_batch_run_on_streams_of_their_own(cupy, small_pieces, monkeypatch):
    from senseline.gpu import Kernel

    streams, launch = set(), Kernel._launch
    monkeypatch.setattr(
        Kernel, "_launch", lambda *a: streams.add(cupy.cuda.get_current_stream().ptr) or launch(*a)
    )
    extractor, frames, mask = orb.Extractor(100), np.concatenate([FRAMES, FRAMES[:3]]), noise(120, 150) > 30
    assert extractor.batch(frames, mask, backend="cuda") == extractor.batch(frames, mask)
    np.testing.assert_array_equal(LAYER(IMAGES), LAYER(IMAGES, backend="cpu"))
    music = doa.Music(LINE, sample_rate=3e7)
    np.testing.assert_allclose(music(SNAPSHOTS, backend="cuda").azimuth, music(SNAPSHOTS).azimuth, atol=1e-3)
    assert streams and cupy.cuda.get_current_stream().ptr not in streams


def test_the_callers_stream_stays_current(cupy, small_pieces):
    before, stream = cupy.cuda.get_current_stream(), cupy.cuda.Stream(non_blocking=True).use()
    try:
        for _ in range(3):  # the second call records a graph
            orb.Extractor(77, backend="cuda").batch(cupy.asarray(FRAMES[:2]))
        LAYER(IMAGES)
        assert cupy.cuda.get_current_stream().ptr == stream.ptr
    finally:
        before.use()


@pytest.mark.parametrize(("inputs", "groups"), [(3, 1), (16, 1), (16, 16), (12, 12)])
def test_a_host_batch_with_its_channels_last(cupy, small_pieces, inputs, groups):
    layer = conv.Conv2d(values((inputs, inputs // groups, 3, 3), np.int8), groups=groups)
    images = values((5, 6, 7, inputs), np.uint8).transpose(0, 3, 1, 2)
    np.testing.assert_array_equal(layer(images, backend="cuda"), layer(images))


def test_imperfect_snapshots_never_come_to_the_host(cupy, monkeypatch):
    from senseline._base import devices

    music, rng = doa.Music(CIRCLE, sample_rate=3e7, backend="cuda"), np.random.default_rng(0)
    gains = 1 + 0.05 * rng.normal(size=(8, 2)).view(complex)
    snapshots, copied = cupy.asarray(gains * doa.simulate(CIRCLE, [20], 20, batch=9, seed=0)), []
    monkeypatch.setattr(devices, "to_host", lambda array: copied.append(array.size) or array.get())
    assert (music(snapshots).count.get().tolist(), copied) == ([1] * 9, [2])


def test_a_stack_takes_as_many_launches_as_one_frame(monkeypatch):
    from senseline.gpu import Kernel

    launches, launch = [], Kernel._launch
    monkeypatch.setattr(Kernel, "_launch", lambda *arguments: launches.append(launch(*arguments)))
    for frames in (FRAMES[:1], FRAMES):
        launches.clear()
        orb.Extractor(n_levels=3, backend="cuda").batch(frames)
        assert len(launches) == 3 + 5


def test_the_command_line(senseline):
    Image.fromarray(FRAMES[0]).save("a.png")
    assert senseline("orb", "a.png", "-o", "a.npz", "--backend", "cuda").status == 0
    assert orb.Features.load("a.npz") == orb.extract(FRAMES[0])
    assert len(senseline("match", "a.png", "a.png", "--backend", "cuda", "--json").json["matches"]) > 50
    assert senseline("demo", "--backend", "cuda").status == 0


def test_a_batch_on_the_gpu_acts_as_a_list_and_makes_only_what_is_asked_for(cupy, monkeypatch):
    from senseline.orb.cuda import pipeline

    stack, extractor = np.stack([np.roll(photo(80, 90), n, axis=1) for n in range(6)]), orb.Extractor(100)
    expected, cut, made = extractor.batch(stack), pipeline._cut, []
    monkeypatch.setattr(pipeline, "_cut", lambda *arguments: made.append(1) or cut(*arguments))
    batch = extractor.batch(cupy.asarray(stack), backend="cuda")
    assert (len(batch), batch[-1] is batch[5], batch[1:3], len(made)) == (6, True, expected[1:3], 3)
    assert (batch, expected, repr(batch), copy.copy(batch)) == (expected, batch, repr(expected), expected)
    assert batch + expected[:1] == [*expected, expected[0]] and expected[:1] + batch == [
        expected[0],
        *expected,
    ]
    batch.append(batch.pop(0))
    batch.sort(key=len)
    assert batch == sorted([*expected[1:], expected[0]], key=len)


def test_a_pair_replays_a_graph_and_keeps_its_own_results(cupy):
    extractor = orb.Extractor(100, backend="cuda")
    pairs = [np.stack([np.roll(photo(80, 90), n + side, axis=1) for side in (0, 9)]) for n in range(4)]
    found = [extractor.batch(cupy.asarray(pair)) for pair in pairs]
    assert found == [extractor.batch(pair, backend="cpu") for pair in pairs]
