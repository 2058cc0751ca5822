"""Pipelined sums with constant weights: one adder per clock, each no wider than its values need."""

from typing import NamedTuple

from amaranth.hdl import Shape, Signal, Value

from senseline.hw.blocks.stages import Stages


class Term(NamedTuple):
    """A term of a sum, whose `value` lies from `low` to `high`.

    A `negative` one is subtracted, at no cost.
    """

    value: Value
    low: int
    high: int
    negative: bool = False

    def negated(self) -> "Term":
        return self._replace(negative=not self.negative)

    def plus(self, other: "Term") -> "Term":
        if self.negative and not other.negative:
            return other.plus(self)
        if self.negative == other.negative:
            value, low, high = self.value + other.value, self.low + other.low, self.high + other.high
        else:
            value, low, high = self.value - other.value, self.low - other.high, self.high - other.low
        shape = Shape.cast(range(low, high + 1))
        value = value[: shape.width]
        return Term(value.as_signed() if shape.signed else value, low, high, self.negative)

    def times(self, factor: int) -> list["Term"]:
        """Return the fewest shifted copies that add up to this times `factor`. They need no multiplier."""
        copies = []
        for shift in range(factor.bit_length() + 1):
            if factor & 1:
                copy = Term(
                    self.value.shift_left(shift), self.low << shift, self.high << shift, self.negative
                )
                digit = -1 if factor & 2 and factor != 3 else 1
                copies.append(copy if digit > 0 else copy.negated())
                factor -= digit
            factor >>= 1
        return copies

    def signed_value(self) -> Value:
        return -self.value if self.negative else self.value


def add_up(stages: Stages, groups: list[list[Term]]) -> list[Term]:
    """Return the sum of each group, built as a pipelined tree of adders."""
    while any(len(group) > 1 for group in groups):
        groups = [
            [group[i].plus(group[i + 1]) if i + 1 < len(group) else group[i] for i in range(0, len(group), 2)]
            for group in groups
        ]
        [values] = stages.register(total=[[term.value for term in group] for group in groups])
        groups = [
            [term._replace(value=value) for term, value in zip(group, registered, strict=True)]
            for group, registered in zip(groups, values, strict=True)
        ]
    return [term for [term] in groups]


def running_totals(stages: Stages, terms: list[Term]) -> list[Term]:
    """Return the prefix sums of `terms`, built over doubling spans."""
    span = 1
    while span < len(terms):
        groups = [[terms[i - i % span - 1], term] if i & span else [term] for i, term in enumerate(terms)]
        terms, span = add_up(stages, groups), 2 * span
    return terms


def over_words(stages: Stages, taps: list[Term | None]) -> Term:
    """Add the last tap of this word, the tap before it of the word before, and so on.

    Each partial sum moves one register on with every word. Nothing is fed back, so no wrong value
    outlasts the taps.

    Parameters
    ----------
    stages
        The position in the pipeline.
    taps
        What a word adds at each age, newest last. None adds nothing, and may not come first.

    Returns
    -------
    total : Term
        The sum, with the range that it can have.

    Steps
    -----
    1. Is there a word? If not, stop.
    2. Add each tap: to the partial sum before it.
    3. Register the sums: the last is the total.
    """
    total = None
    with stages.m.If(stages.valid):
        for tap in taps:
            total = total.plus(tap) if total and tap else total or tap
            assert total
            register = Signal(total.value.shape(), name="partial", reset_less=True)
            stages.m.d.sync += register.eq(total.value)
            total = total._replace(value=register)
    stages.register()
    assert total
    return total
