"""What this machine offers the back ends, as ``senseline info`` shows it."""

import platform
from importlib import metadata
from typing import Any

from senseline import __version__
from senseline._base import parallel
from senseline.backends import BACKENDS, Unavailable

_VECTOR_FEATURES = ("avx", "sse", "ssse", "neon", "sve", "dotprod")
_PACKAGES = ("numpy", "numba", "llvmlite", "pillow", "av", "amaranth", "onnx", "tflite", "numba-cuda")


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _gpu() -> str:
    try:
        from senseline import gpu

        if gpu.SIMULATED:
            return "Numba's simulator"
        return gpu.require().cuda.runtime.getDeviceProperties(gpu.current_gpu())["name"].decode()
    except (ImportError, Unavailable) as error:
        return f"no: {error}"


def facts() -> dict[str, Any]:
    """Return the processor's features, the GPU, the back ends and the versions in use."""
    from senseline.simd import current, host

    return {
        "gpu": _gpu(),
        "version": __version__,
        "python": platform.python_version(),
        "processor": host.CPU_NAME,
        "architecture": platform.machine(),
        "features": sorted(name for name in host.FEATURES if name.startswith(_VECTOR_FEATURES)),
        "vectors": current.TARGET.instructions.name,
        "vector_bytes": current.WIDTH,
        "threads": parallel.thread_count(None),
        "backends": BACKENDS,
        "packages": {name: _version(name) for name in _PACKAGES},
    }
