"""Refining grid minima into bearings, by the reference's rules. A *slot* holds one candidate of each lane."""

from typing import NamedTuple

from senseline.doa.common.plan import Plan
from senseline.doa.common.thresholds import (
    ALIKE,
    ALIKE_AT_EDGE,
    EDGE_HANDICAP,
    EDGE_MARGIN,
    NEAR_EDGE,
    NEWTON_STEPS,
    SPARE_CANDIDATES,
    UNSETTLED,
)
from senseline.doa.cpu.directions import cos_sin, steer_with_rates
from senseline.doa.cpu.lanes import (
    LANES,
    add_dot,
    add_scaled,
    clip,
    conjugate,
    get,
    get_complex,
    inner,
    power,
    product,
    put,
    zero,
)
from senseline.doa.cpu.setup import Setup
from senseline.doa.cpu.subspace import rank
from senseline.simd import (
    F32,
    Floats,
    Pointer,
    Vector,
    equal,
    fma,
    inline,
    maximum,
    routine,
    select,
    splat,
)

#: A slot that holds nothing has this depth, and in the end this azimuth.
EMPTY = 2.0**100


class Nulls(NamedTuple):
    """The slots, and room to evaluate one."""

    azimuth: Floats
    elevation: Floats
    depth: Floats
    limit: Floats  # This limits the likeness to a deeper null.
    order: Floats
    snr: Floats
    steering: Floats  # This has a complex number for each slot and sensor.
    sideways: Floats  # How fast each sensor's phase changes with azimuth.
    upwards: Floats


def sizes(plan: Plan) -> Nulls:
    slots, sensors = (plan.max_sources + SPARE_CANDIDATES) * LANES, plan.size * LANES
    return Nulls(slots, slots, slots, slots, slots, slots, 2 * slots * plan.size, sensors, sensors)


@routine
def _shape(
    signal: Pointer, sources: int, n: int, steering: Pointer, rates: Pointer, other_rates: Pointer
) -> tuple[Vector, Vector, Vector]:
    """Return the spectrum's value, half its slope along `rates`, and half its curvature along both."""
    captured = slope = curvature = splat(F32, 0)
    for source in range(sources):
        value = first = other = second = zero()
        for sensor in range(n):
            term = product(conjugate(get_complex(signal, source * n + sensor)), get_complex(steering, sensor))
            rate, other_rate = get(rates, sensor), get(other_rates, sensor)
            value, first = (value[0] + term[0], value[1] + term[1]), add_scaled(first, term, rate)
            other, second = add_scaled(other, term, other_rate), add_scaled(second, term, rate * other_rate)
        captured = add_dot(captured, value, value)
        slope = add_dot(slope, value, (first[1], -first[0]))
        curvature = add_dot(add_dot(curvature, value, second), (-first[0], -first[1]), other)
    return splat(F32, n) - captured, slope, curvature


@routine
def newton_step(
    work: Nulls, slot: int, signal: Pointer, sources: int, positions: Pointer, setup: Setup
) -> Vector:
    """Move a slot's candidates, and note how they compare with others. Return their depths, or `EMPTY`."""
    n, steering = setup.size, work.steering + 2 * slot * setup.size * LANES
    azimuth = clip(get(work.azimuth, slot), setup.left + EDGE_MARGIN, setup.right - EDGE_MARGIN)
    elevation = get(work.elevation, slot)
    if setup.rows > 1:
        elevation = clip(elevation, setup.bottom + EDGE_MARGIN, setup.top - EDGE_MARGIN)
    steer_with_rates(positions, n, azimuth, cos_sin(elevation), steering, work.sideways, work.upwards)

    depth, slope, bend = _shape(signal, sources, n, steering, work.sideways, work.sideways)
    bend = maximum(bend, 1e-20)
    settled, limit = slope * slope < bend * (UNSETTLED * n), splat(F32, ALIKE)
    if setup.rows > 1:
        _, tilt, arch = _shape(signal, sources, n, steering, work.upwards, work.upwards)
        twist = _shape(signal, sources, n, steering, work.sideways, work.upwards)[2]
        coupling = twist / bend
        wanted = (coupling * slope - tilt) / maximum(arch - coupling * twist, 1e-20)
        risen = clip(elevation + clip(wanted, -setup.up, setup.up), setup.bottom, setup.top)
        slope, elevation = fma(twist, risen - elevation, slope), risen
        limit = select(
            (risen > setup.bottom + NEAR_EDGE) & (risen < setup.top - NEAR_EDGE), limit, ALIKE_AT_EDGE
        )
    azimuth = clip(azimuth - clip(slope / bend, -setup.across, setup.across), setup.left, setup.right)

    put(work.azimuth, slot, azimuth)
    put(work.elevation, slot, elevation)
    at_first, at_last = azimuth < setup.left + NEAR_EDGE, azimuth > setup.right - NEAR_EDGE
    put(work.limit, slot, select(at_first | at_last, splat(F32, ALIKE_AT_EDGE), limit))
    depth = select(at_first, depth + 2 * EDGE_HANDICAP * n, select(at_last, depth + EDGE_HANDICAP * n, depth))
    return select(settled, depth, EMPTY)


@routine
def refine(work: Nulls, slots: int, signal: Pointer, sources: int, positions: Pointer, setup: Setup) -> None:
    """Refine every slot. One that comes with the depth `EMPTY` keeps it."""
    for step in range(NEWTON_STEPS):  # This loop is outermost, so that the processor can overlap the slots.
        for slot in range(slots):
            depth = newton_step(work, slot, signal, sources, positions, setup)
            if step == NEWTON_STEPS - 1:
                put(work.depth, slot, select(equal(get(work.depth, slot), EMPTY), splat(F32, EMPTY), depth))


@inline
def _rank_all(values: Pointer, slots: int, out: Pointer) -> None:
    for slot in range(slots):
        put(out, slot, rank(values, slots, slot))


@routine
def choose(work: Nulls, slots: int, sources: Vector, setup: Setup) -> None:
    """Empty the azimuths of all but each lane's `sources` deepest distinct nulls, and order the rest."""
    n = setup.size
    _rank_all(work.depth, slots, work.order)
    for slot in range(slots):
        for other in range(slot):
            overlap = inner(work.steering + 2 * slot * n * LANES, work.steering + 2 * other * n * LANES, 0, n)
            likeness = power(overlap) * (1 / (n * n))
            for this, that in ((slot, other), (other, slot)):
                repeats = (get(work.order, that) < get(work.order, this)) & (likeness > get(work.limit, this))
                put(work.depth, this, select(repeats, splat(F32, EMPTY), get(work.depth, this)))

    _rank_all(work.depth, slots, work.order)
    for slot in range(slots):
        azimuth = get(work.azimuth, slot)
        if setup.closed:
            azimuth = select(azimuth < setup.start, azimuth + 360, azimuth)
            azimuth = select(azimuth < setup.start + 360, azimuth, azimuth - 360)
        kept = (get(work.order, slot) < sources) & (get(work.depth, slot) < EMPTY)
        put(work.azimuth, slot, select(kept, azimuth, EMPTY))
    _rank_all(work.azimuth, slots, work.order)
