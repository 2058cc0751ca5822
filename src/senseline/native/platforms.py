"""The systems that the C library can be built for, and the variants of the kernels that each one carries."""

import platform
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from os import environ
from pathlib import Path

from senseline._base.files import absolute
from senseline.backends import Unavailable


def _chosen() -> list[str]:
    """Return the command in CC, which is empty if there is none, in a form that runs from any folder."""
    given = environ.get("CC", "")
    try:
        command = shlex.split(given)
    except ValueError as error:
        raise Unavailable(f"CC is {given!r}, which is not a command: {str(error).lower()}") from None
    if command and not shutil.which(command[0]):
        raise Unavailable(f"CC names {command[0]}, and there is no such program; correct CC, or unset it")
    if command and "/" in command[0]:
        command[0] = str(absolute(Path(command[0])))
    return command


@dataclass(frozen=True)
class Platform:
    """An architecture on Linux. `variants` gives LLVM's processor for each target in kernels.c.

    `version` follows the architecture in LLVM's name for it, and not in GCC's.
    """

    architecture: str
    variants: dict[str, str]
    abi: str = "gnu"
    version: str = ""

    @property
    def triple(self) -> str:
        return f"{self.architecture}-linux-{self.abi}"

    @property
    def llvm_triple(self) -> str:
        return f"{self.architecture}{self.version}-unknown-linux-{self.abi}"

    def compiler(self) -> list[str]:
        """Return the command of a C compiler for this platform: CC, the system's, or a cross compiler."""
        for command in (_chosen(), ["cc"], ["gcc"], ["clang"], [f"{self.triple}-gcc"]):
            if command and shutil.which(command[0]):
                made_for = subprocess.run([*command, "-dumpmachine"], capture_output=True, text=True).stdout
                is_ours = re.match(rf"{self.architecture}(v7\w*)?-.*linux", made_for)
                if is_ours and made_for.strip().endswith("hf") == self.abi.endswith("hf"):
                    return command
        package = "gcc" if self == PLATFORMS.get(here()) else f"gcc-{self.triple.replace('_', '-')}"
        raise Unavailable(
            f"the C library needs a C compiler for {self.architecture} Linux, and there is none; install one "
            f"(on Debian or Ubuntu, apt install {package}), or name it in CC"
        )


#: The platforms, by the names that ``senseline native --target`` takes.
PLATFORMS = {
    "x86_64-linux": Platform(
        "x86_64",
        {"avx512-vbmi": "x86-64-v4", "avx512": "x86-64-v4", "avx2": "x86-64-v3", "portable": "x86-64-v2"},
    ),
    "aarch64-linux": Platform("aarch64", {"neon": "generic"}),
    "armv7-linux": Platform("arm", {"portable": "cortex-a9"}, "gnueabihf", "v7a"),
}


def here() -> str:
    """Return this machine's name as a platform, which may not be one of `PLATFORMS`."""
    return f"{platform.machine().lower()}-{sys.platform}"
