"""Building the C library, and writing it into a folder with all that a build system needs."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from senseline import __version__
from senseline._base import limits, parallel
from senseline._base.files import PathLike, write_together
from senseline._base.ownership import CHECKSUM, GENERATED, Checksum, Guard, Mark
from senseline.native.platforms import PLATFORMS, here
from senseline.orb.common.checks import MAX_DESCRIPTORS
from senseline.orb.common.dbow2 import HEAD_BYTES
from senseline.orb.common.parameters import LEAST_BF, LEAST_FX, MAX_LEVELS, MAX_SCALE_FACTOR, MOST_BF, MOST_FX
from senseline.orb.common.pose_rules import MAX_OBSERVATIONS

_TEXT = Checksum("one of the C library's files")
_LIBRARY = Mark("the C library", lambda path: GENERATED.encode() in path.read_bytes())
_SOURCES = Path(__file__).parent / "c"
_DROP_INS = ("include/ORBextractor.h", "include/ORBVocabulary.h", "include/senseline_orbslam3.h")
_TEXTS = (
    "include/senseline.h",
    *_DROP_INS,
    "lib/cmake/senseline/senseline-config.cmake",
    "lib/cmake/senseline/senseline-config-version.cmake",
    "lib/pkgconfig/senseline.pc",
    *(f"transports/senseline_{name}" for name in ("verilated.h", "axi_dma.h", "axi_dma.c")),
)
_STATIC, _SHARED = "lib/libsenseline.a", "lib/libsenseline.so"
# The C side checks its arguments against the same limits as Python.
_DEFINITIONS = {
    "MAX_SIDE": limits.MAX_SIDE,
    "MAX_PIXELS": limits.MAX_PIXELS,
    "MAX_LEVELS": MAX_LEVELS,
    "MAX_SCALE_FACTOR": MAX_SCALE_FACTOR,
    "MAX_DESCRIPTORS": MAX_DESCRIPTORS,
    "MAX_OBSERVATIONS": MAX_OBSERVATIONS,
    "VOCABULARY_HEAD_BYTES": HEAD_BYTES,
    "LEAST_BF": f"{LEAST_BF}f",
    "MOST_BF": f"{MOST_BF}f",
    "LEAST_FX": f"{LEAST_FX}f",
    "MOST_FX": f"{MOST_FX}f",
    "VERSION": f'"{__version__}"',
    "MARK": f'"{GENERATED}"',
}
#: The options with which the C sources are compiled.
C_FLAGS = ("-std=c99", "-O2", "-fPIC", *(f"-D{name}={value}" for name, value in _DEFINITIONS.items()))


def _run(line: Sequence[object], folder: Path | None = None) -> str:
    done = subprocess.run(list(map(str, line)), cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        why = "\n".join(done.stderr.strip().splitlines()[-5:]) or f"status {done.returncode}"
        raise OSError(f"cannot build the C library, as {line[0]} failed: {why}")
    return done.stdout.strip()


def _text(name: str) -> str:
    """Return one of `_TEXTS`, as users get it."""
    source = _SOURCES / (name if name.startswith("transports/") else Path(name).name)
    text = source.read_text("utf-8").replace("@VERSION@", __version__)
    if name in _DROP_INS:
        # Projects that use ORB-SLAM3, such as its ROS nodes, search its include folder and not ours.
        interface = _text("include/senseline.h").partition("\n//\n")[2]
        text = text.replace("#include <senseline.h>\n", f"// ---- A copy of senseline.h ----\n\n{interface}")
    return text


def _libraries(target: str, compiler: list[str], threads: int) -> dict[str, bytes]:
    """Return the contents of the static and of the shared library."""
    with tempfile.TemporaryDirectory(prefix="senseline-") as name:
        folder = Path(name)

        def emit(variant: str) -> None:
            _run(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "senseline.native.variant",
                    target,
                    variant,
                    folder / f"{variant}.o",
                ]
            )

        # The C sources go first, so that a compiler without its headers fails at once.
        _run([*compiler, *C_FLAGS, "-c", *sorted(_SOURCES.glob("*.c"))], folder)
        parallel.apply(emit, list(PLATFORMS[target].variants), threads)
        objects = sorted(path.name for path in folder.glob("*.o"))
        _run([_run([*compiler, "-print-prog-name=ar"]), "rcsD", "static", *objects], folder)
        linking = f"-Wl,--no-undefined,-z,noexecstack,-soname,{Path(_SHARED).name}"
        _run([*compiler, "-shared", linking, "-o", "shared", *objects, "-lm"], folder)
        return {_STATIC: (folder / "static").read_bytes(), _SHARED: (folder / "shared").read_bytes()}


def build(
    folder: PathLike, target: str | None = None, *, force: bool = False, threads: int | None = None
) -> list[Path]:
    """Write the C library into `folder`, under ``include``, ``lib`` and ``transports``, and return its files.

    Parameters
    ----------
    folder
        Where to write. The files refer to each other by relative paths, so it can be moved.
    target
        ``"x86_64-linux"``, ``"aarch64-linux"`` or ``"armv7-linux"``; by default, this machine.
    force
        Whether to replace files that were edited, or that senseline did not write.
    threads
        The most compilers to run at once; by default, one for each core.

    Raises
    ------
    ValueError
        If there is no such target.
    senseline.backends.Unavailable
        If there is no C compiler for the target, or ``CC`` names no program.
    OSError
        If the compiler fails, or a file cannot or may not be written.
    """
    target, count = target or here(), parallel.thread_count(threads)
    if target not in PLATFORMS:
        raise ValueError(f"the C library cannot be built for {target}; choose from {', '.join(PLATFORMS)}")
    paths = {name: Path(folder, name) for name in (*_TEXTS, _STATIC, _SHARED)}
    for name, path in paths.items():
        Guard(force=force).check(_TEXT if name in _TEXTS else _LIBRARY, path)
    contents = {name: _TEXT.filled(_text(name).replace("\n", f" {CHECKSUM}\n", 1)) for name in _TEXTS}
    contents |= _libraries(target, PLATFORMS[target].compiler(), count)
    write_together({paths[name]: content for name, content in contents.items()})
    return list(paths.values())
