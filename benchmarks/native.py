"""Measure the C library: ``python benchmarks/native.py FOLDER_OF_IMAGES``.

It is timed beside the Python call, as in orb.py. Its AArch64 instructions are counted under QEMU, which needs
Debian's qemu-user and gcc-aarch64-linux-gnu. The drop-ins need libopencv-dev and libeigen3-dev. To time
it on a board, use native/time_frames.c.
"""

import argparse
import ctypes
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from frames import write_vocabulary
from PIL import Image
from timing import machine, race

from senseline import io, native, orb

SOURCES = Path(__file__).absolute().parent / "native"
Images = dict[str, np.ndarray]


def features_for(name: str) -> int:
    return 2000 if "kitti" in name.lower() else 1000


def speed(images: Images, folder: Path) -> None:
    native.build(folder)
    library, ratios = ctypes.CDLL(str(folder / "lib" / "libsenseline.so")), []
    library.senseline_orb_create.restype = ctypes.c_void_p
    print(f"\n{'':24} {'C, ms':>8} {'Python':>8} {'ratio':>7}")
    for name, image in images.items():
        count, (height, width), out = features_for(name), image.shape, (ctypes.c_void_p * 6)()
        handle = ctypes.c_void_p(library.senseline_orb_create(count, ctypes.c_float(1.2), 8, 20, 7))
        pixels, stride = ctypes.c_void_p(image.ctypes.data), ctypes.c_ssize_t(width)
        from_c = partial(library.senseline_orb_extract, handle, pixels, width, height, stride, out)
        from_python = partial(orb.Extractor(count, threads=1), image)
        assert from_c() == len(from_python())
        ours, theirs = race(from_c, from_python)
        ratios.append(theirs / ours)
        print(f"{name:24} {ours:8.3f} {theirs:8.3f} {ratios[-1]:6.2f}x")
        library.senseline_orb_destroy(handle)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x, least {min(ratios):.2f}x")


def drop_ins(images: Images, folder: Path) -> None:
    run = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.PIPE, text=True)
    native.build(folder)
    write_vocabulary(folder / "words.txt")
    flags = run(["pkg-config", "--cflags", "opencv4", "eigen3"]).stdout.split()
    flags += ["-O3", "-Iinclude", f"-I{SOURCES.parents[1] / 'tests/native/stand_ins'}"]
    libraries = ["lib/libsenseline.a", "-lopencv_calib3d", "-lopencv_imgproc", "-lopencv_core"]
    run(["c++", *flags, SOURCES / "time_drop_ins.cc", *libraries, "-o", "time_drop_ins"])
    print(f"\n{run(['./time_drop_ins', 'words.txt']).stdout}", end="")


def instructions(images: Images, folder: Path) -> None:
    run = partial(subprocess.run, cwd=folder, check=True, capture_output=True, text=True)
    native.build(folder, "aarch64-linux")
    run(["cc", "-O2", "-shared", "-fPIC", SOURCES / "count.c", "-o", "count.so"])
    linking = ["lib/libsenseline.a", "-lm", "-static", "-o", "time_frames"]
    run(["aarch64-linux-gnu-gcc", "-O2", "-Iinclude", SOURCES / "time_frames.c", *linking])
    print("\nMillions of AArch64 instructions in a frame, under QEMU")
    for name, image in images.items():
        Image.fromarray(image).save(folder / "image.pgm")
        line = ["qemu-aarch64", "-cpu", "cortex-a72", "-plugin", "./count.so", "./time_frames", "image.pgm"]
        # The difference between two frames and one leaves out the start and the plan.
        one, two = (int(run([*line, frames, str(features_for(name))]).stderr) for frames in "12")
        print(f"{name:24} {(two - one) / 1e6:6.1f}")


def main() -> None:
    parts = {part.__name__: part for part in (speed, drop_ins, instructions)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    images = {path.stem: io.read_image(path) for path in io.find_inputs(arguments.folder)}
    print(machine())
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](images, Path(folder))


if __name__ == "__main__":
    main()
