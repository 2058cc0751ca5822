"""Write one variant of the kernels: ``python -m senseline.native.variant PLATFORM TARGET FILE``.

A process compiles for one target, so each variant takes a process.
"""

import sys
from pathlib import Path

from senseline import targets
from senseline.native.platforms import PLATFORMS


def write(platform: str, target: str, path: str) -> None:
    """Write the object file in which each entry is named ``senseline_TARGET_ENTRY``."""
    targets.select(target)
    from senseline.native import extraction, matching, poses, resampling, vocabularies
    from senseline.simd.objects import object_code

    prefix, system = f"senseline_{target.replace('-', '_')}_", PLATFORMS[platform]
    parts = extraction, matching, poses, resampling, vocabularies
    exports = {prefix + entry.__name__: entry for part in parts for entry in part.ENTRIES}
    Path(path).write_bytes(object_code(exports, system.llvm_triple, system.variants[target]))


if __name__ == "__main__":
    write(*sys.argv[1:])
