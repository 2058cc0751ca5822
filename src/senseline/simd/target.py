"""This process's target, and the facts about it that kernels are shaped by."""

from senseline import targets
from senseline.simd import forms, host

TARGET = targets.settle(host.best_target)
#: The forms of the operations that it uses.
FORMS = forms.of(TARGET)
#: The bytes in a vector.
WIDTH = TARGET.instructions.width
#: The vector registers, which bound the size of a tile of sums.
REGISTERS = TARGET.instructions.registers
#: The bytes that one index of `lookup` can reach.
WINDOW = FORMS.lookup_window
