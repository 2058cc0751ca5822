"""The operations whose best code depends on the instruction set, with a file for each set.

`portable.Forms` defines each of them in plain LLVM. The class of another set inherits those, and replaces
the ones for which it has a better instruction. Every form gives the same values.
"""

from importlib import import_module

from senseline.simd.forms import portable
from senseline.targets import Target


def of(target: Target) -> portable.Forms:
    """Return the forms for `target`."""
    return import_module(f"{__name__}.{target.instructions.forms}").Forms(target.extensions)
