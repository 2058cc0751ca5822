"""Placing a directed graph in rows from top to bottom, by Sugiyama's method.

Boxes lie in the even rows. An arrow has a *bend* in every row that it crosses, which keeps a lane free for
it, and its label lies beside the topmost of them. So no arrow crosses a box or a label.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, pairwise
from statistics import median

_GAP, _RISE = 16.0, 22.0  # The least distances within a row and between rows, in pixels.
_STARTS, _SWEEPS, _SETTLING = 24, 6, 240


@dataclass(eq=False)
class Spot:
    """A box or a bend. It reaches `left` and `right` from `x`, and down from `y`."""

    left: float = 0
    right: float = 0
    height: float = 0
    x: float = 0
    y: float = 0
    row: int = 0
    links: list[tuple["Spot", float]] = field(default_factory=list, repr=False)


@dataclass(eq=False)
class Arrow:
    """An arrow of more `weight` is kept straighter, and is the last to be turned upwards to break a loop.

    Placing it fills `route` with its spots from top to bottom, both boxes included.
    """

    tail: Spot
    head: Spot
    label: Spot
    weight: float
    route: list[Spot] = field(default_factory=list)


def spread(wanted: Sequence[float], gaps: Sequence[float], weights: Sequence[float]) -> list[float]:
    """Return the positions nearest to `wanted` that keep their order, with at least `gaps` between them."""
    offsets = [sum(gaps[:index]) for index in range(len(wanted))]
    pools: list[tuple[float, float, int]] = []  # Neighbours that push against each other move as one pool.
    for position, offset, weight in zip(wanted, offsets, weights, strict=True):
        mean, count = position - offset, 1
        while pools and pools[-1][0] > mean:
            other, more, members = pools.pop()
            mean, weight, count = (
                (mean * weight + other * more) / (weight + more),
                weight + more,
                count + members,
            )
        pools.append((mean, weight, count))
    means = (mean for mean, _, count in pools for _ in range(count))
    return [mean + offset for mean, offset in zip(means, offsets, strict=True)]


def _assign_rows(boxes: Sequence[Spot], arrows: Sequence[Arrow]) -> None:
    above: dict[Spot, list[Spot]] = {box: [] for box in boxes}
    for arrow in sorted(arrows, key=lambda arrow: -arrow.weight):
        above[arrow.head].append(arrow.tail)
        try:
            TopologicalSorter(above).prepare()
        except CycleError:
            above[arrow.tail].append(arrow.head)
            above[arrow.head].pop()
    order = list(TopologicalSorter(above).static_order())
    for box in order:
        box.row = max((other.row + 2 for other in above[box]), default=0)
    for box in reversed(order):  # A box moves down to those that it feeds, if that shortens the arrows.
        below = [other.row for other in boxes if box in above[other]]
        if len(below) > len(above[box]):
            box.row = min(below) - 2


def _crossings(rows: list[list[Spot]]) -> float:
    """Return the crossings, each counted by the weights of its two arrows."""
    total = 0.0
    for row in rows:
        links = [(spot.x, to.x, weight) for spot in row for to, weight in spot.links if to.row > spot.row]
        total += sum(v + w for (a, b, v), (c, d, w) in combinations(links, 2) if (a - c) * (b - d) < 0)
    return total


def _order(rows: list[list[Spot]]) -> list[list[Spot]]:
    """Return the rows in the order with the fewest crossings that sweeping down and up finds.

    Sweeping can stick in a poor order, so it starts again from shuffled ones. The same graph gives the same.
    """
    tried, shuffler = [], random.Random(0)
    for sweep in range(_STARTS * _SWEEPS):
        side = 1 if sweep % 2 else -1
        for row in rows[::-side]:
            if sweep and sweep % _SWEEPS == 0:
                shuffler.shuffle(row)
            else:
                for spot in row:
                    near = [other.x for other, _ in spot.links if other.row == spot.row + side]
                    spot.x = sum(near) / len(near) if near else spot.x
                row.sort(key=lambda spot: spot.x)
            for index, spot in enumerate(row):
                spot.x = index - len(row) / 2
        tried.append((_crossings(rows), [list(row) for row in rows]))
    return min(tried, key=lambda each: each[0])[1]


def _straighten(rows: list[list[Spot]]) -> None:
    """Move each spot towards those that it is linked to. The nearer pull harder, so arrows end up upright."""
    for sweep in range(_SETTLING):
        slack = 100 * 0.97**sweep
        for row in rows[:: 1 if sweep % 2 else -1]:
            pulls = [
                [
                    (spot.x, 1e-6),
                    *((to.x, weight / (abs(to.x - spot.x) + slack)) for to, weight in spot.links),
                ]
                for spot in row
            ]
            weights = [sum(pull for _, pull in each) for each in pulls]
            wanted = [
                sum(x * pull for x, pull in each) / total for each, total in zip(pulls, weights, strict=True)
            ]
            gaps = [a.right + _GAP + b.left for a, b in pairwise(row)]
            for spot, x in zip(row, spread(wanted, gaps, weights), strict=True):
                spot.x = x


def _align(bends: Sequence[Spot], rows: list[list[Spot]]) -> None:
    """Put successive bends on one upright line while there is room, so that an arrow has few jogs."""
    runs: list[tuple[float, float, list[Spot]]] = []
    for bend in bends:
        row = next(row for row in rows if bend in row)
        before, after = row[: row.index(bend)], row[row.index(bend) + 1 :]
        low = before[-1].x + before[-1].right + _GAP if before else -math.inf
        high = after[0].x - after[0].left - _GAP - bend.right if after else math.inf
        if runs and max(low, runs[-1][0]) <= min(high, runs[-1][1]) + 1:
            least, most, members = runs.pop()
            runs.append((max(low, least), min(high, most), [*members, bend]))
        else:
            runs.append((low, high, [bend]))
    for low, high, members in runs:
        x = min(max(median(bend.x for bend in members), low), high)
        for bend in members:
            bend.x = x


def place(boxes: Sequence[Spot], arrows: Sequence[Arrow], spacing: float = 1) -> tuple[float, float]:
    """Give the boxes and the arrows their places, and return the width and the height of the whole.

    `spacing` scales the distances between rows.
    """
    _assign_rows(boxes, arrows)
    spots = list(boxes)
    for arrow in arrows:
        top, bottom = sorted((arrow.tail, arrow.head), key=lambda box: box.row)
        arrow.label.row = top.row + 1
        bends = [
            arrow.label if row == arrow.label.row else Spot(row=row) for row in range(top.row + 1, bottom.row)
        ]
        arrow.route = [top, *bends, bottom]
        spots += bends
        for upper, lower in pairwise(arrow.route):
            weight = arrow.weight * (3 if upper in bends and lower in bends else 1)
            upper.links.append((lower, weight))
            lower.links.append((upper, weight))
    rows = _order(
        [[spot for spot in spots if spot.row == row] for row in sorted({spot.row for spot in spots})]
    )
    _straighten(rows)
    for arrow in 4 * list(arrows):  # An arrow that moves can make room for another.
        _align(arrow.route[1:-1], rows)

    left, y = min(spot.x - spot.left for spot in spots) - _GAP, _GAP
    for row in rows:
        height = max(spot.height for spot in row)
        # An arrow that moves far sideways gets more height to do it in.
        sideways = [abs(to.x - spot.x) for spot in row for to, _ in spot.links if to.row > spot.row]
        for spot in row:
            spot.y = y + (height - spot.height) / 2
            if spot not in boxes:
                spot.y, spot.height = y, height
        y += height + spacing * (_RISE + min(max(sideways, default=0) / 7, 2 * _RISE))
    for spot in spots:
        spot.x -= left
    return max(spot.x + spot.right for spot in spots) + _GAP, y
