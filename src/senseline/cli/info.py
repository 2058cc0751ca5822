"""``senseline info``."""

import platform
from importlib import metadata

from senseline import __version__, parallel
from senseline.backends import BACKENDS, Unavailable
from senseline.cli import options
from senseline.cli.console import report

_VECTOR_FEATURES = ("avx", "sse", "ssse", "neon", "sve", "dotprod")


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


def command(as_json: options.Json = False) -> None:
    """Show the processor's features, the back ends and the versions in use."""
    from senseline.simd import target

    features = sorted(name for name in target.FEATURES if name.startswith(_VECTOR_FEATURES))
    packages = {
        name: _version(name)
        for name in ("numpy", "numba", "llvmlite", "pillow", "av", "amaranth", "onnx", "numba-cuda")
    }
    threads = parallel.thread_count(None)
    gpu = _gpu()
    document = {
        "gpu": gpu,
        "version": __version__,
        "python": platform.python_version(),
        "processor": target.CPU_NAME,
        "features": features,
        "vectors": target.FORMS,
        "vector_bytes": target.WIDTH,
        "threads": threads,
        "backends": BACKENDS,
        "packages": packages,
    }
    lines = [
        f"senseline {__version__} on Python {platform.python_version()}",
        f"Processor  {target.CPU_NAME} ({platform.machine()}), threads: {threads}",
        f"Features   {' '.join(features) or 'none listed'}",
        f"Vectors    {target.FORMS}, {target.WIDTH} bytes",
        *(f"Back end   {name}: {summary}" for name, summary in BACKENDS.items()),
        f"Packages   {', '.join(f'{name} {version}' for name, version in packages.items() if version)}",
        f"Video      {'yes' if packages['av'] else 'no: it needs the video extra'}",
        f"GPU        {gpu}",
        f"Hardware   {'yes' if packages['amaranth'] else 'no: it needs the hw extra'}",
        f"ONNX       {'yes' if packages['onnx'] else 'no: it needs the onnx extra'}",
    ]
    report(as_json, document, lines)
