"""The C library, as its users build and call it. The tests share one build for each platform."""

import io
import json
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import tracking
from PIL import Image
from support import OUTSIDE_DATA, ROOT, assert_same_features, noise, photo
from tracking import pose_problem

from senseline import hw, native, orb
from senseline.io import read_image
from senseline.native import library, platforms
from senseline.orb.common.arrays import ARRAYS, FeatureArrays
from senseline.orb.rtl import Driver, OrbCore
from senseline.orb.rtl.extractor.model import Model

HERE = Path(__file__).parent
X86, ARM, ARMV7 = "x86_64-linux", "aarch64-linux", "armv7-linux"
STRICT = ["-Wall", "-Wextra", "-Werror", "-g"]
SANITIZED = "-fsanitize=address,undefined -fno-sanitize-recover=all"
PREFIX = {X86: "", ARM: "aarch64-linux-gnu-", ARMV7: "arm-linux-gnueabihf-"}

pytestmark = pytest.mark.skipif(platforms.here() != X86, reason="builds for both platforms from x86-64 Linux")


def run(*line, **options):
    if not shutil.which(line[0]):
        pytest.skip(f"needs {line[0]}")
    done = subprocess.run(list(map(str, line)), capture_output=True, **options)
    assert done.returncode == 0, (done.stdout[-2000:], done.stderr[-2000:])
    return done


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The folder of a platform's library, which has been moved since it was written."""

    @cache
    def build(target):
        run(f"{PREFIX[target]}gcc", "--version")
        folder = tmp_path_factory.mktemp(target)
        native.build(folder / "first", target)
        return (folder / "first").rename(folder / "moved here")

    return build


@pytest.fixture(scope="module")
def program(built):
    """A test's C source, linked with the fenced library or with the C side under the sanitizers."""

    @cache
    def link(source, target, sanitized, *more):
        folder, tools = built(target), PREFIX[target]
        archive, made = folder / "lib/libsenseline.a", folder.parent / f"{source}-{sanitized}-{len(more)}"
        if sanitized:  # The sources come before the archive, so only the kernels are taken from it.
            ours = [*SANITIZED.split(), *library.C_FLAGS, *library._SOURCES.glob("*.c"), archive]
        else:
            renames = ["--redefine-sym=calloc=fenced_calloc", "--redefine-sym=free=kept_free"]
            run(f"{tools}objcopy", *renames, archive, folder.parent / "fenced.a")
            ours = ["-static", "-DFENCE_ARENAS", folder.parent / "fenced.a"]
        compile = [f"{tools}gcc", *STRICT, "-D_DEFAULT_SOURCE", "-I", folder / "include", "-o", made]
        run(*compile, HERE / f"{source}.c", *more, *ours, "-lm", "-pthread")
        return made

    return link


class Results(io.BytesIO):
    def array(self, dtype, *shape):
        return np.frombuffer(self.read(np.dtype(dtype).itemsize * int(np.prod(shape))), dtype).reshape(shape)

    def number(self):
        return int(self.array(np.int32))

    def features(self):
        count = self.number()
        return FeatureArrays(*(self.array(dtype, count, *row) for row, dtype in ARRAYS.values()))


def job(left, right, mask=None, padding=0, upwards=False, at_end=True, lapping=(0, 0), keep=True):
    """A job for driver.c, and the function that checks its results against Python's."""
    (height, width), masks = left.shape, [] if mask is None else [mask]
    head = [width, height, (width + padding) * (-1 if upwards else 1), len(masks), at_end, *lapping, keep]
    data = b"".join(each.tobytes() for each in (np.array(head, np.int32), left, *masks, right, *masks))

    def check(results, settings):
        pair = orb.StereoExtractor(47.9, 435.2, *settings, lapping_area=lapping)(left, right, (mask, mask))
        for side in (pair.left, pair.right):
            assert_same_features(results.features(), side)
            assert results.number() == ((side.xy[:, 0] < lapping[0]) | (side.xy[:, 0] > lapping[1])).sum()
        if keep:
            levels = orb.Extractor(*settings).pyramid(left)
            assert results.number() == len(levels)
            for level in levels:
                np.testing.assert_array_equal(results.array(np.uint8, *results.array(np.int32, 2)), level)
            assert results.number() == (pair.depth > 0).sum()
            np.testing.assert_array_equal(
                results.array(np.float32, 2, len(pair.left)), [pair.u_right, pair.depth]
            )
        for options in ({}, {"ratio": None, "cross_check": False, "max_distance": 40}):
            matches = orb.match(pair.left.descriptors, pair.right.descriptors, **options)
            assert results.number() == len(matches)
            np.testing.assert_array_equal(results.array(np.int32, len(matches), 2), matches.pairs)
            np.testing.assert_array_equal(results.array(np.int32, len(matches)), matches.distance)

    return data, check


def jobs(seed):
    """Sizes that grow and shrink, around the widths of the vectors and the least that has a level."""
    rng = np.random.default_rng(seed)
    for index, width in enumerate([101, 1, 66, 67, 102, 103, 300, 166, *rng.integers(68, 260, 4)]):
        height = int(rng.integers(67, 200))
        scene = noise(height, width + 9, index) if index % 3 == 0 else photo(height, width + 9)
        yield job(
            scene[:, :width].copy(),
            scene[:, 9:] // 8 * 7 + noise(height, width, index) // 64,
            mask=noise(height, width, 1, [0, 1, 7, 255] + [1] * 9) if index % 4 == 2 else None,
            padding=int(rng.choice([0, 0, 5])),
            upwards=index % 5 == 1,
            at_end=index % 2,
            lapping=(40, 90) if index % 3 == 1 else (0, 0),
            keep=index % 6 != 5,
        )


EMULATED = {
    "neon": (ARM, "qemu-aarch64", "-cpu", "cortex-a72"),
    "armv7": (ARMV7, "qemu-arm", "-cpu", "cortex-a9"),
    "avx2": (X86, "qemu-x86_64", "-cpu", "Haswell"),
    "portable": (X86, "qemu-x86_64", "-cpu", "Nehalem"),
}


@pytest.fixture(params=["sanitized", "avx512-vbmi", "avx512", *EMULATED])
def drive(request, program):
    """Run the driver with each variant: the processor's own, and those that an emulated one must choose."""
    name, flags = request.param, Path("/proc/cpuinfo").read_text().split()
    if {"avx512-vbmi": "avx512_vbmi2", "avx512": "avx512bw"}.get(name, "sse2") not in flags:
        pytest.skip(f"this processor cannot run {name}")
    target, *emulator = EMULATED.get(name, [X86])
    environment = os.environ | {"SENSELINE_TARGET": "avx512" if name == "avx512" else ""}

    def call(settings, data, source="driver"):
        made = program(source, target, name == "sanitized")
        done = run(*emulator, made, *settings, input=data, env=environment)
        assert name.replace("armv7", "portable") in {"sanitized", *done.stderr.decode().splitlines()}
        return Results(done.stdout)

    return call


@pytest.mark.parametrize(
    "settings", [(300, 1.2, 8, 20, 7), (10**6, 1.07, 20, 60, 0), (5, 2.6, 3, 7, 20), (150, 2, 2, 255, 9)]
)
def test_it_equals_python(drive, settings):
    data, checks = zip(*jobs(settings[0]), strict=True)
    results = drive(settings, b"".join(data))
    for check in checks:
        check(results, settings)
    assert not results.read()


def recorded_cases():
    """Each image with its settings, and what ORB-SLAM3 gave."""
    cases = {ROOT / "tests/orb/data/camera.npz": skimage.data.camera()}
    for path in OUTSIDE_DATA.glob("orb/expected/*.npz"):
        cases[path] = read_image(path.parents[1] / "images" / f"{path.stem}.png")
    for path, image in cases.items():
        recorded = np.load(path)
        settings = [
            recorded[name]
            for name in ("nfeatures", "scale_factor", "nlevels", "ini_threshold", "min_threshold")
        ]
        yield image, settings, recorded


def test_it_equals_orb_slam3(drive):
    for image, settings, recorded in recorded_cases():
        assert_same_features(drive(settings, job(image, image * 0, keep=False)[0]).features(), recorded)


@pytest.fixture(scope="module")
def on_core(built):
    """driver.c on a Verilated core, behind one of the example transports."""

    @cache
    def link(source, core, system=None):
        sdk = built(X86)
        folder = sdk.parent / f"{source}-{core.pixels_per_clock}"
        for part in ("include", "transports", "lib"):  # Verilator's makefiles take no spaces.
            shutil.copytree(sdk / part, folder / part)
        designs = [
            path
            for path in hw.export(core, folder, system=system)
            if re.search(r"(orb|system)\.v$", path.name)
        ]
        flags = f"-I{folder}/include -I{folder}/transports -DPIXELS_PER_CLOCK={core.pixels_per_clock}"
        run("gcc", *flags.split(), "-DON_CORE", "-c", HERE / "driver.c", "-o", folder / "driver.o")
        verilator = [
            "verilator",
            "--cc",
            "--exe",
            "--build",
            "--prefix",
            "Vcore",
            "--Mdir",
            folder,
            "-CFLAGS",
            flags,
        ]
        run(*verilator, *designs, HERE / f"{source}.cc", folder / "driver.o", folder / "lib/libsenseline.a")
        return folder / "Vcore"

    return link


def test_on_the_verilated_core_it_equals_orb_slam3_and_waits_twice_a_frame(on_core):
    made = on_core("simulated", OrbCore(pixels_per_clock=8, max_width=2048))
    for image, settings, recorded in recorded_cases():
        done = run(made, *settings, input=job(image, image, keep=False)[0], env={"ONCE": ""})
        assert_same_features(Results(done.stdout).features(), recorded)
        assert done.stderr.endswith(b" 4 waits\n")


def test_on_the_verilated_core_it_equals_python_with_masks_pyramids_and_stereo(on_core):
    settings, (data, checks) = (300, 1.2, 8, 20, 7), zip(*jobs(1), strict=True)
    made = on_core("simulated", OrbCore(pixels_per_clock=8, max_width=2048))
    results = Results(run(made, *settings, input=b"".join(data), env={"ONCE": ""}).stdout)
    for check in checks:
        check(results, settings)


@pytest.mark.parametrize(
    "lost",
    [{}, {"LOSE_IN": "0"}, {"LOSE_IN": "3", "ADDRESS_BITS": "32"}, {"LOSE_IN": "9"}, {"LOSE_OUT": "1"}],
    ids=str,
)
def test_through_a_model_of_the_axi_dma_a_lost_packet_costs_nothing(on_core, tmp_path, lost):
    settings, (data, check) = (40, 1.2, 3, 20, 7), job(photo(110, 170), photo(110, 175)[:, 5:].copy())
    made = on_core("board", OrbCore(max_width=256, max_height=256), 64)
    check(Results(run(made, *settings, input=data, env=lost, cwd=tmp_path).stdout), settings)


@pytest.mark.parametrize(
    ("width", "bits", "message"),
    [
        (170, ("14", "14"), b"widen the DMA"),
        (170, ("14", "26"), b"damaged"),
        (257, ("26", "26"), b"core's limits"),
    ],
)
def test_a_dma_or_a_core_that_is_too_small_is_named(on_core, tmp_path, width, bits, message):
    made, image = on_core("board", OrbCore(max_width=256, max_height=256), 64), photo(110, width)
    environment = dict(zip(("REAL_BITS", "DECLARED_BITS"), bits, strict=True))
    line = [made, "40", "1.2", "3", "20", "7"]
    done = subprocess.run(
        line, input=job(image, image)[0], env=environment, cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 1 and message in done.stderr


@pytest.mark.parametrize("name", ["neon", "armv7"])
def test_the_cores_driver_on_arm(program, tmp_path, name):
    (target, *emulator), image, model = EMULATED[name], photo(200, 260), Model(8)
    Driver(model, orb.Parameters(300))(image)
    replies = model.trial().expected
    packets = np.split(replies.data, np.flatnonzero(replies.last)[:-1] + 1)
    (tmp_path / "replies").write_bytes(
        b"".join(np.int32(each.size).tobytes() + each.tobytes() for each in packets)
    )
    settings, (data, check) = (300, 1.2, 8, 20, 7), job(image, image)
    made = program("driver", target, False, "-DON_CORE", HERE / "replay.c")
    done = run(*emulator, made, *settings, input=data, env=os.environ | {"REPLIES": tmp_path / "replies"})
    check(Results(done.stdout), settings)


def test_it_resamples_as_python_does(drive):
    rng, data, expected = np.random.default_rng(0), [], []
    for width, height, columns, rows, stride in tracking.RESAMPLINGS:
        image = noise(height, width, width)
        grid = np.mgrid[:rows, :columns][::-1] * np.array([width / columns, height / rows])[:, None, None]
        maps = (grid + rng.normal(0, rng.choice([0.3, 3]), grid.shape)).astype(np.float32)
        maps[0, 0, 0] = np.nan
        data += [np.int32([tracking.REMAP, width, height, columns, rows, stride]), maps, image]
        expected.append(once := orb.remap(image, *maps, backend="reference"))
        if once.shape == image.shape:
            expected.append(orb.remap(once, *maps))
    results = drive([], tracking.joined(data), "tracking")
    for image in expected:
        np.testing.assert_array_equal(results.array(np.uint8, *image.shape), image)
    assert not results.read()


def test_it_refines_poses_with_pythons_bits(drive):
    problems, data = [pose_problem(count, count) for count in (40, 0, 2, 3, 7, 8, 9, 10, 17, 400)], []
    problems[0]["points"][3], problems[0]["xy"][5] = np.nan, np.inf
    problems[-2]["u_right"] = problems[-3]["weight"] = None
    for each in problems:
        optional = [each[name] for name in ("u_right", "weight")]
        data += [np.int32([tracking.REFINE, len(each["xy"]), *(one is not None for one in optional)])]
        data += [np.float64([*each["camera"], each["bf"]]), each["guess"], each["points"], each["xy"]]
        data += [one for one in optional if one is not None]
    results = drive([], tracking.joined(data), "tracking")
    for each in problems:
        found = orb.refine_pose(**each)
        assert results.number() == found.inliers.sum()
        np.testing.assert_array_equal(results.array(np.float64, 4, 4), found.pose)
        np.testing.assert_array_equal(results.array(np.uint8, len(found.inliers)), found.inliers)


def test_it_reads_every_vocabulary_as_python_does_and_refuses_the_same_damage(drive, tmp_path):
    paths, sets = tracking.vocabulary_files(tmp_path), [noise(300, 32, 1), noise(290, 32, 1), noise(0, 32)]
    data = [each for rows in sets for each in (np.int32([len(rows)]), rows)]
    results = drive(paths, tracking.joined([np.int32([tracking.WORDS, len(sets)]), *data]), "tracking")
    refused = 0
    for path in paths:
        try:
            vocabulary = orb.Vocabulary.load(path)
        except (OSError, ValueError) as error:
            assert results.number() == (-24 if isinstance(error, OSError) else -25), path
            refused += 1
            continue
        assert results.number() == len(vocabulary), path
        bags = [vocabulary.transform(rows, 2) for rows in sets]
        for bag in bags:
            assert results.number() == len(bag.words)
            for values in vars(bag).values():
                np.testing.assert_array_equal(results.array(values.dtype, len(values)), values)
            is_scored = results.number() == 0
            assert is_scored == (vocabulary.header.scoring == 0)
            assert not is_scored or results.array(np.float64) == vocabulary.score(bags[0], bag)
    assert 20 < refused < len(paths) - 20 and not results.read()


def test_bad_arguments_are_refused(program, tmp_path):
    orb.Vocabulary.train([noise(50, 32)], 3, 2).save(tmp_path / "words.txt")
    assert run(program("refusals", X86, True), cwd=tmp_path).stdout == b""


def test_an_extractor_takes_its_own_levels(program):
    assert run(program("own_levels", X86, True)).stdout == b""


def test_a_processor_that_is_too_old_is_refused(built, tmp_path):
    folder, source = built(X86), ROOT / "benchmarks/native/time_frames.c"
    run(
        "gcc",
        *STRICT,
        source,
        "-I",
        folder / "include",
        folder / "lib/libsenseline.a",
        "-lm",
        "-o",
        tmp_path / "time",
    )
    Image.fromarray(photo(99, 99)).save(tmp_path / "a.pgm")
    assert (
        b"features in" in run("qemu-x86_64", "-cpu", "Nehalem", "./time", "a.pgm", "1", cwd=tmp_path).stdout
    )
    done = subprocess.run(
        ["qemu-x86_64", "-cpu", "core2duo", "./time", "a.pgm"], cwd=tmp_path, capture_output=True
    )
    assert (done.returncode, b"x86-64-v2" in done.stderr) == (1, True)


@pytest.mark.parametrize("target", [X86, ARM, ARMV7])
def test_it_needs_only_libc_and_libm_and_exports_only_its_header(built, target):
    folder = built(target)
    facts = run("readelf", "-W", "-d", "-l", "--dyn-syms", folder / "lib/libsenseline.so", text=True).stdout
    assert set(re.findall(r"NEEDED.*\[(.*)\]", facts)) == {"libc.so.6", "libm.so.6"}
    assert re.search(r"GNU_STACK.* RW ", facts) and "TEXTREL" not in facts
    declared = re.findall(r"(senseline_\w+)\(", (folder / "include/senseline.h").read_text())
    assert set(re.findall(r"GLOBAL +DEFAULT +\d+ (\w+)", facts)) == set(declared)


def project(sdk, folder, source, sanitizers):
    """Build a source as ORB-SLAM3's library, with the headers and the samples that the manual gives."""
    run("pkg-config", "opencv4", "eigen3")
    page = (ROOT / "docs/native.md").read_text("utf-8").partition("## In ORB-SLAM3")[2]
    shutil.copytree(HERE / "stand_ins", folder / "include")
    for name in library._DROP_INS:
        shutil.copy(sdk / name, folder / "include")
    samples = re.findall(r"(?s)```cpp\n(.*?)```", page)
    for name, sample in zip(("stereo", "rectify", "pose"), samples, strict=True):
        (folder / f"include/{name}.inc").write_text(sample)
    linking = re.search(r"(?s)```cmake\n(.*?)```", page)[1]
    (folder / "main.cc").write_text(
        "void Track(const char *, const char *); int main(int, char **a) { Track(a[1], a[2]); }"
    )
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.10)
        project(Tracker)
        set(CMAKE_CXX_FLAGS "-std=c++11 -pthread {" ".join(STRICT)} {sanitizers}")
        find_package(OpenCV REQUIRED core imgcodecs imgproc)
        find_package(Eigen3 REQUIRED)
        include_directories(include)
        add_library(${{PROJECT_NAME}} SHARED "{HERE / source}")
        target_link_libraries(${{PROJECT_NAME}} ${{OpenCV_LIBS}} Eigen3::Eigen)
        add_executable(track main.cc)
        target_link_libraries(track ${{PROJECT_NAME}})
        {linking}""")
    run("cmake", "-B", "build", cwd=folder, env=os.environ | {"CMAKE_PREFIX_PATH": str(sdk)})
    run("cmake", "--build", "build", cwd=folder)
    return folder / "build/track"


@pytest.mark.parametrize("sanitizers", [SANITIZED, "-fsanitize=thread"], ids=["address", "thread"])
def test_rectification_poses_and_words_drop_into_a_tracker(built, tmp_path, sanitizers):
    track, problem = project(built(X86), tmp_path, "tracker.cc", sanitizers), pose_problem(120, 0)
    octaves = np.rint(np.log(problem["weight"]) / np.log(1.2**-2))
    rows = np.c_[problem["points"], problem["xy"], problem["u_right"], octaves].astype(np.float32)
    head, descriptors = (
        np.float32([*problem["camera"], problem["bf"], *problem["guess"].ravel()]),
        noise(200, 32),
    )
    (tmp_path / "frame").write_bytes(tracking.joined([head, descriptors, rows]))
    vocabulary = orb.Vocabulary.train([descriptors[:150], noise(500, 32, 1)], 4, 5)
    vocabulary.save(tmp_path / "words.txt")
    # ThreadSanitizer cannot place its memory under some kernels' random addresses, if they can be turned off.
    fixed = ["setarch", "-R"] * (
        subprocess.run(["setarch", "-R", "true"], capture_output=True).returncode == 0
    )
    done = run(*fixed, track, "frame", "words.txt", cwd=tmp_path)
    found = json.loads(done.stdout)
    assert done.stderr.decode().count("senseline: ") == 2

    weight = np.float32(1.2 ** (-2.0 * np.arange(8)))[octaves.astype(int)]
    refined = orb.refine_pose(
        rows[:, :3], rows[:, 3:5], head[5:].reshape(4, 4), head[:4], rows[:, 5], head[4], weight
    )
    assert found.pop("pose") == pytest.approx(refined.pose.ravel(), abs=1e-6)
    bag, half = vocabulary.transform(descriptors), vocabulary.transform(descriptors[:100])
    expected = {
        "outliers": np.c_[np.ones(len(rows)), ~refined.inliers],  # A feature without a point keeps its flag.
        "inliers": [refined.inliers.sum()],
        "with_two": [0, 0, 0, 1],
        "by_the_original": [12345, 12345],
        "remapped_as_by_opencv": [1] * 9,
        "loaded": [0, 0, 1, 0, len(vocabulary)],
        "words": bag.words,
        "weights": bag.weights,
        "groups": bag.groups,
        "score": [vocabulary.score(bag, half)],
    }
    assert found == {name: np.ravel(values).tolist() for name, values in expected.items()}


def test_the_extractor_drops_into_a_project_as_the_docs_say(built, tmp_path):
    project(built(X86), tmp_path, "frame.cc", SANITIZED)
    images = [
        photo(210, 350)[:, shift : shift + 330] // 8 * 7 + noise(210, 330, shift) // 64 for shift in (0, 10)
    ]
    for name, image in zip("lr", images, strict=True):
        Image.fromarray(image).save(tmp_path / f"{name}.png")
    found = json.loads(run(tmp_path / "build/track", "l.png", "r.png", cwd=tmp_path).stdout)

    left, right = (image[2:202, 3:323] for image in images)
    pair = orb.StereoExtractor(40, 400, 500, lapping_area=(100, 200))(left, right)
    ours, scales = pair.left, np.cumprod(np.float32([1] + [1.2] * 7))
    expected = {
        "points": np.c_[ours.xy, ours.angle, ours.response, ours.size, ours.octave, np.full(len(ours), -1)],
        "descriptors": ours.descriptors,
        "level_2": orb.Extractor().pyramid(left)[2],
        "u_right": pair.u_right,
        "depth": pair.depth,
        "lost_right": [-1] * len(ours),
        "lost_left": [],
        "refused_by_transports": [2],
        "scales": scales,
        "inverse_scales": 1 / scales,
        "variances": scales**2,
        "inverse_variances": 1 / scales**2,
        "settings": [8, scales[1]],
        "counts": [(abs(ours.xy[:, 0] - 150) > 50).sum(), -1, 8, 0],
        "blank": [0, 0, 1],
    }
    assert (pair.depth > 0).sum() > 100 and found.pop("refusals") == 3
    assert found == {name: np.ravel(values).tolist() for name, values in expected.items()}


def test_the_class_needs_no_other_header_of_ours(built, tmp_path):
    flags = run("pkg-config", "--cflags", "opencv4", text=True).stdout.replace("-I", "-isystem").split()
    shutil.copy(built(X86) / "include/ORBextractor.h", tmp_path)
    (tmp_path / "node.cc").write_text(
        f'#include "ORBextractor.h"\n#include "{built(X86)}/include/senseline.h"\n'
    )
    run("g++", "-std=c++14", "-pedantic", *STRICT, *flags, "-fsyntax-only", "node.cc", cwd=tmp_path)


def test_it_replaces_its_own_files_and_no_others(built, senseline, monkeypatch):
    shutil.copytree(built(X86), "sdk")
    monkeypatch.setattr(library, "_libraries", lambda *_: {"lib/libsenseline.a": b"new"})
    assert len(senseline("native", "-o", "sdk", "--json").json["files"]) == 12
    assert "libsenseline.a was not written by senseline" in senseline("native", "-o", "sdk").err
    Path("sdk/include/ORBextractor.h").write_text("// The user's own.")
    refused = senseline("native", "-o", "sdk")
    assert (refused.status, Path("sdk/include/ORBextractor.h").read_text()) == (1, "// The user's own.")
    assert senseline("native", "-o", "sdk", "--force").status == 0


def test_a_missing_or_failing_compiler_is_named_and_nothing_is_written(senseline, monkeypatch):
    monkeypatch.setenv("CC", "gcc -nostdinc")
    failed = senseline("native", "-o", "sdk")
    assert (failed.status, "gcc failed" in failed.err) == (1, True)
    monkeypatch.delenv("CC")
    monkeypatch.setenv("PATH", "")
    missing = senseline("native", "--target", "AArch64-Linux", "-o", "sdk")
    assert (missing.status, "apt install gcc-aarch64-linux-gnu" in missing.err) == (1, True)
    assert not Path("sdk").exists()


@pytest.mark.parametrize(
    ("value", "message"),
    [("tools/gcx", "CC names tools/gcx"), ("gcc 'a", "not a command"), ("tools/gcc -nostdinc", "gcc failed")],
)
def test_cc_is_used_from_where_it_was_given_or_refused(senseline, monkeypatch, value, message):
    run("gcc", "--version")
    Path("tools").mkdir()
    Path("tools/gcc").symlink_to(shutil.which("gcc"))
    monkeypatch.setenv("CC", value)
    done = senseline("native", "-o", "sdk")
    assert (done.status, message in done.err, Path("sdk").exists()) == (1, True, False)
