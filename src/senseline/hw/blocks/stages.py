"""Writing a pipelined datapath as straight-line code."""

from collections.abc import Callable
from copy import copy
from typing import Any

from amaranth.hdl import Module, Signal, Value


class Stages:
    """A position in a pipeline whose registers load on every clock, with a `valid` bit beside each word.

    Nothing here stalls, so no enable has to reach every register in one clock. Only state that
    spans words, such as a window, looks at `valid`. Values may be nested in lists.
    """

    def __init__(self, m: Module, valid: Value) -> None:
        self.m = m
        self.depth = 0
        self._valid = [valid]  # The list is indexed by depth, and shared with branches.

    @property
    def valid(self) -> Value:
        """Whether the values at this depth belong to a word."""
        while len(self._valid) <= self.depth:
            later = Signal(name=f"valid_{len(self._valid)}")
            self.m.d.sync += later.eq(self._valid[-1])
            self._valid.append(later)
        return self._valid[self.depth]

    def delayed(self, value: Any, name: str, clocks: int = 1, *, resets: bool = False) -> Any:
        """Return `value` as it was `clocks` clocks ago. The position in the pipeline does not move.

        A value that sets something off must not outlast a reset, and so needs `resets`.
        """
        if isinstance(value, list):
            return [self.delayed(item, name, clocks, resets=resets) for item in value]
        for _ in range(clocks):
            register = Signal(value.shape(), name=f"{name}_{self.depth}", reset_less=not resets)
            self.m.d.sync += register.eq(value)
            value = register
        return value

    def register(self, **values: Any) -> list[Any]:
        """Move on by one clock, and return `values` as they are there."""
        self.depth += 1
        return [self.delayed(value, name) for name, value in values.items()]

    def duplicate(self, value: Value, name: str) -> Signal:
        """Return `value` a clock later, in a register that synthesis may not merge with its twins.

        A value that is needed all over the chip then has a whole clock to get there.
        """
        register = Signal(value.shape(), name=f"{name}_{self.depth + 1}", reset_less=True, attrs={"keep": 1})
        self.m.d.sync += register.eq(value)
        return register

    def multiply(self, pairs: Any, name: str) -> Any:
        """Move on by two clocks, and return the product of each tuple of two values among `pairs`.

        Hard multipliers lie far apart, so each has a `duplicate` of its operands.
        """

        def product(pair: Any) -> Any:
            if isinstance(pair, list):
                return [product(each) for each in pair]
            return self.duplicate(pair[0], "operand") * self.duplicate(pair[1], "operand")

        products = product(pairs)
        self.register()
        return self.register(**{name: products})[0]

    def keep(self, value: Any, name: str) -> Callable[[], Any]:
        """Return a function that gives `value`, delayed to the position reached when it is called."""
        since = self.depth
        return lambda: self.delayed(value, name, self.depth - since)

    def side_by_side(self, *branches: Callable[["Stages"], Any]) -> list[Any]:
        """Build each branch from here, and return all their results, delayed to where the longest ends."""
        positions = [copy(self) for _ in branches]
        results = [branch(position) for branch, position in zip(branches, positions, strict=True)]
        self.depth = max(position.depth for position in positions)
        return [
            self.delayed(result, "waiting", self.depth - position.depth)
            for result, position in zip(results, positions, strict=True)
        ]
