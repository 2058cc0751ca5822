"""This process's target, and the facts about it that kernels are shaped by."""

from senseline import targets
from senseline.simd import forms, host

TARGET = targets.settle(host.best_target)
#: The forms of the operations that this process uses.
FORMS = forms.of(TARGET)
#: A vector has this many bytes.
WIDTH = TARGET.instructions.width
#: There are this many vector registers, which bounds the size of a tile of sums.
REGISTERS = TARGET.instructions.registers
#: One index of `lookup` can reach this many bytes.
WINDOW = FORMS.lookup_window
