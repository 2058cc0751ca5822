"""Counting each lane's sources, and picking out their eigenvectors."""

from senseline.doa.cpu.eigen import Eigen, carry_back
from senseline.doa.cpu.lanes import LANES, any_lane, get, put
from senseline.doa.cpu.setup import Setup
from senseline.simd import (
    F32,
    Pointer,
    Vector,
    equal,
    fma,
    inline,
    log,
    maximum,
    minimum,
    routine,
    select,
    splat,
)


@inline
def rank(values: Pointer, count: int, index: int) -> Vector:
    """Count the `values` that come before the one at `index`, in a stable ascending order."""
    before, value = splat(F32, 0), get(values, index)
    for other in range(index):
        before = select(get(values, other) <= value, before + 1, before)
    for other in range(index + 1, count):
        before = select(get(values, other) < value, before + 1, before)
    return before


@inline
def _pick(values: Pointer, ranks: Pointer, count: int, wanted: int) -> Vector:
    """Return the one whose rank is `wanted`, among `count` values."""
    value = splat(F32, 0)
    for index in range(count):
        value = select(equal(get(ranks, index), wanted), get(values, index), value)
    return value


@routine
def sort_powers(work: Eigen, n: int, powers: Pointer) -> None:
    """Write the eigenvalues in descending order, and leave the rank of each in `work.subdiagonal`."""
    for index in range(n):
        put(work.subdiagonal, index, rank(work.values, n, index))
    for index in range(n):
        put(powers, index, maximum(_pick(work.values, work.subdiagonal, n, n - 1 - index), 0))


@routine
def count(powers: Pointer, setup: Setup, mdl: tuple[float, float, float]) -> tuple[Vector, Vector]:
    """Return the count that MDL proposes, and the size of the subspace if no fit is asked for."""
    n, sources, most = setup.size, splat(F32, 0), splat(F32, 0)
    for index in range(n):
        most = select(get(powers, index) > setup.floor, most + 1, most)
    weight, penalty, loading = mdl
    # In units of the least eigenvalue, the logarithms of noise are small, and lose little in cancelling.
    unit = splat(F32, 1) / (get(powers, n - 1) + loading)
    total, logs, shortest = splat(F32, 0), splat(F32, 0), splat(F32, 1e30)
    for noise in range(1, n + 1):
        value = (get(powers, n - noise) + loading) * unit
        total, logs = total + value, logs + log(value)
        spread = fma(log(total / noise), noise, -logs)
        length = fma(spread, weight, penalty * (n - noise) * (n + noise))
        sources, shortest = select(shortest < length, sources, n - noise), minimum(length, shortest)
    proposed = minimum(sources, most)
    if not setup.counting:
        return proposed, minimum(most, setup.max_sources)
    return proposed, select(proposed <= setup.max_sources, proposed, setup.overflow)


@routine
def signal_space(work: Eigen, n: int, sources: Vector, signal: Pointer) -> int:
    """Write the strongest eigenvectors, as zeros past a lane's count, and return the greatest count."""
    most = 0
    while any_lane(sources > most):
        vector = signal + 2 * most * n * LANES
        for i in range(n):
            is_wanted = equal(get(work.subdiagonal, i), n - 1 - most) & (sources > most)
            put(vector, 2 * i, select(is_wanted, splat(F32, 1), 0))
        carry_back(work, n, vector)
        most += 1
    return most


@inline
def narrow_signal_space(signal: Pointer, n: int, sources: Vector) -> int:
    """Zero the eigenvectors past each lane's count, which has fallen, and return the greatest count."""
    most = 0
    while any_lane(sources > most):
        for part in range(2 * most * n, 2 * (most + 1) * n):
            put(signal, part, select(sources > most, get(signal, part), 0))
        most += 1
    return most
