"""The processors that vector code can be compiled for.

A process compiles for one *target*, because tables and tile shapes follow from it. That is the processor
which it runs on, unless `select` or the environment variable SENSELINE_TARGET gives another before the first
kernel is imported.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class InstructionSet:
    """A family of vector instructions. `forms` names its file under ``simd/forms``."""

    name: str
    forms: str
    width: int  # The bytes in a vector.
    registers: int
    processor: str  # LLVM's name for the least processor that has it.
    machines: tuple[str, ...] = ()  # Its architecture, as systems name that. Portable code suits all.


_X86 = ("x86_64", "amd64")
PORTABLE = InstructionSet("portable", "portable", 16, 16, "generic")
AVX2 = InstructionSet("AVX2", "avx2", 32, 16, "x86-64-v3", _X86)
AVX512 = InstructionSet("AVX-512", "avx512", 64, 32, "x86-64-v4", _X86)
NEON = InstructionSet("NEON", "neon", 16, 32, "generic", ("aarch64", "arm64"))


@dataclass(frozen=True)
class Target:
    """An instruction set, with those of its optional `extensions` that may be used, by LLVM's names."""

    instructions: InstructionSet
    extensions: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return " + ".join([self.instructions.name, *sorted(self.extensions)])

    def least_processor(self) -> tuple[str, str]:
        """Return LLVM's name and features for code that any processor with this target can run."""
        return self.instructions.processor, ",".join(f"+{name}" for name in sorted(self.extensions))

    def runs_on(self, host: "Target") -> bool:
        """Return whether a processor whose best target is `host` can run code for this one."""
        if self.instructions == host.instructions:
            return self.extensions <= host.extensions
        return not self.extensions and self.instructions in _INCLUDED[host.instructions]


_INCLUDED = {PORTABLE: [], AVX2: [PORTABLE], AVX512: [PORTABLE, AVX2], NEON: [PORTABLE]}

#: The targets by name. The last of each instruction set has all the extensions that any form uses.
TARGETS = {
    "portable": Target(PORTABLE),
    "avx2": Target(AVX2),
    "avx2-vnni": Target(AVX2, frozenset({"avxvnni"})),
    "avx512": Target(AVX512),
    "avx512-vnni": Target(AVX512, frozenset({"avx512vnni"})),
    "avx512-vbmi": Target(
        AVX512, frozenset({"avx512bitalg", "avx512vbmi", "avx512vbmi2", "avx512vnni", "avx512vpopcntdq"})
    ),
    "neon": Target(NEON),
    "neon-dotprod": Target(NEON, frozenset({"dotprod"})),
}

_selected: Target | None = None


def named(name: str) -> Target:
    """Return the target of that name.

    Raises
    ------
    ValueError
        If there is none.
    """
    if name not in TARGETS:
        raise ValueError(f"there is no target {name!r}; choose from {', '.join(TARGETS)}")
    return TARGETS[name]


def select(target: Target | str) -> None:
    """Compile for `target`, or for the one of that name, in this process.

    Raises
    ------
    ValueError
        If there is no target of that name.
    RuntimeError
        If kernels have been imported for another target already.
    """
    global _selected
    wanted = named(target) if isinstance(target, str) else target
    if _selected not in {None, wanted}:
        raise RuntimeError(f"this process compiles for {_selected} already; select {wanted} before that")
    _selected = wanted


def settle(default: Callable[[], Target]) -> Target:
    """Return this process's target, which from now on cannot change."""
    if _selected is None:
        select(os.environ.get("SENSELINE_TARGET") or default())
    assert _selected
    return _selected
