"""Compiling the kernels of the cpu back end ahead of their first use."""

import os
import platform
import subprocess
import sys
from importlib import import_module

from senseline import targets
from senseline._base import parallel

_READERS = ("io.images.luma", "io.images.decoders.png_filters")
#: The modules that hold each subject's kernels.
SUBJECTS = {
    "orb": ("orb.cpu", "cameras.cpu", *_READERS),
    "doa": ("doa.cpu",),
    "conv": ("conv.cpu", *_READERS),
}


def _checked(subjects: tuple[str, ...]) -> list[str]:
    """Return the subjects, each once. None at all means every one."""
    if unknown := [name for name in subjects if not isinstance(name, str) or name not in SUBJECTS]:
        raise ValueError(
            f"there is no subject {unknown[0]!r}; choose from {', '.join(SUBJECTS)}, of which orb covers "
            "stereo and places too"
        )
    return list(dict.fromkeys(subjects or SUBJECTS))


def load(*subjects: str) -> None:
    """Make the kernels of ``"orb"``, ``"doa"`` or ``"conv"`` ready in this process, or by default all.

    Those that are not in the cache are compiled. A live program calls this before it opens its camera or its
    receiver, so that no frame waits.

    Raises
    ------
    ValueError
        If there is no such subject.

    Examples
    --------
    >>> from senseline import compiling
    >>> compiling.load("orb")
    """
    from senseline.simd import jit

    modules = tuple(f"senseline.{each}" for name in _checked(subjects) for each in SUBJECTS[name])
    for module in modules:
        import_module(module)
    jit.prepare(modules)


def target_name(target: str | None = None) -> str:
    """Return the name of a target that code can be made for here, or by default of this process's target.

    Raises
    ------
    ValueError
        If there is no such target, or it is of another architecture.
    """
    if target is None:
        from senseline.simd.current import TARGET

        return [name for name, each in targets.TARGETS.items() if each.runs_on(TARGET)][-1]
    wanted = targets.named(target).instructions
    if wanted.machines and platform.machine().lower() not in wanted.machines:
        raise ValueError(
            f"{wanted.name} code cannot be made on {platform.machine()}; run this where it will be used, or "
            "in a container of that architecture"
        )
    return target


def fill_cache(*subjects: str, target: str | None = None, threads: int | None = None) -> str:
    """Compile the kernels of some subjects, or by default all, for every processor that has a target.

    The code is used by any process that has that target, by its own processor or by ``SENSELINE_TARGET``.

    Parameters
    ----------
    subjects
        Any of ``"orb"``, ``"doa"`` and ``"conv"``.
    target
        A name in `targets.TARGETS`; by default, this process's target. It need not run on this processor.
    threads
        The most subjects to compile at once; by default, one for each core.

    Returns
    -------
    str
        The target's name.

    Raises
    ------
    ValueError
        If there is no such subject or target, or the target is of another architecture.
    OSError
        If the code cannot be saved.
    """
    names, count, target = _checked(subjects), parallel.thread_count(threads), target_name(target)
    processor, features = targets.named(target).least_processor()
    # Numba settles its processor when it is imported, so the work takes other processes.
    settings = {"SENSELINE_TARGET": target, "NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}

    def fill(subject: str) -> None:
        line = [sys.executable, "-P", "-m", __name__, subject]
        done = subprocess.run(
            line, env=os.environ | settings, capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            why = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
            raise OSError(f"cannot compile {subject}: {why}")

    parallel.apply(fill, names, count)
    return target


if __name__ == "__main__":
    from senseline.simd.cache import UNSAVED

    load(*sys.argv[1:])
    if UNSAVED:
        sys.exit("the code could not be saved; set NUMBA_CACHE_DIR to a writable folder")
