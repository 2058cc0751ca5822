"""From each lane's eigenvectors to its bearings in the spectrum, trying one count after another."""

import math

from senseline.doa.common.thresholds import SPARE_CANDIDATES
from senseline.doa.cpu.fitting import depth_limit, fits, measure
from senseline.doa.cpu.found import Found, clear
from senseline.doa.cpu.lanes import LANES, any_lane, put
from senseline.doa.cpu.layout import Tables, Work
from senseline.doa.cpu.products import tile_count
from senseline.doa.cpu.refine import EMPTY, Nulls, choose, refine
from senseline.doa.cpu.setup import Setup
from senseline.doa.cpu.spectrum import candidates, first_point, fold, null_spectrum
from senseline.doa.cpu.subspace import narrow_signal_space, signal_space
from senseline.doa.cpu.summing import Source
from senseline.simd import F32, Pointer, bits, inline, load, routine, splat, store


@inline
def _search_lane(
    lane: int, ahead: Pointer, wanted: int, samples: float, work: Work, table: Tables, setup: Setup
) -> int:
    """List a lane's candidates in `work.search`, and return their number.

    A count that has too few deep minima on the grid cannot fit, so the lane goes straight on to its next.
    """
    sources, count, spectrum = int(work.pending[lane]), 0, first_point(work.search, setup)
    while sources > 0:
        null_spectrum(table.steering, work.search.weights + lane, sources, setup, spectrum, ahead, wanted)
        gate = (setup.gate if sources > 1 else setup.lone_gate) * (setup.size - sources)
        if setup.fitting:
            work.limits[lane] = limit = depth_limit(work.powers + lane, table.most_depths, sources, samples)
            gate = min(gate, (math.sqrt(limit) + setup.slack) ** 2)
        count = candidates(work.search, table.coordinates, sources + SPARE_CANDIDATES, gate, setup)
        if count >= sources or not setup.fitting:
            break
        sources, count, wanted = int(work.fewer[sources * LANES + lane]), 0, 0
        work.sources[lane] = work.pending[lane] = sources
    return count


@routine
def _fill_slots(ahead: Source, samples: float, work: Work, table: Tables, setup: Setup) -> int:
    """Put each lane's candidates into slots, and return the number of slots.

    Meanwhile the channels of the snapshots `ahead` are fetched, beyond those that the tiles saw to.
    """
    nulls, slots, fetched = work.nulls, 0, min(tile_count(setup.sensors), setup.sensors)
    wanted = (setup.sensors - fetched) * 2 * ahead.length
    for lane in range(LANES):
        rest = ahead.start + lane * ahead.spacing + fetched * ahead.stride
        count = _search_lane(lane, rest, wanted, samples, work, table, setup)
        for slot in range(count):
            if slot == slots:
                put(nulls.azimuth, slot, splat(F32, 0))
                put(nulls.elevation, slot, splat(F32, 0))
                put(nulls.depth, slot, splat(F32, EMPTY))
                slots += 1
            offset, start = slot * LANES + lane, table.starts + 2 * work.search.places[slot]
            nulls.azimuth[offset], nulls.elevation[offset], nulls.depth[offset] = start[0], start[1], 0
    return slots


@inline
def _keep(lane: int, slots: int, nulls: Nulls, size: int, found: Found) -> int:
    """Copy a lane's chosen nulls into columns by ascending azimuth, and return their number."""
    count = 0
    for offset in range(lane, slots * LANES, LANES):
        if nulls.azimuth[offset] < EMPTY:
            place = int(nulls.order[offset]) * LANES + lane
            found.azimuth[place], found.elevation[place] = nulls.azimuth[offset], nulls.elevation[offset]
            found.snr[place], found.fit[place] = nulls.snr[offset], min(1 - nulls.depth[offset] / size, 1)
            count += 1
    return count


@routine
def locate(ahead: Source, samples: float, work: Work, table: Tables, setup: Setup) -> int:
    """Try each lane's counts until one fits, and put its bearings in `work.found`. Return the most of any.

    `work.sources` comes with the first counts to try, and is left with those that are believed.
    """
    n, columns = setup.size, 0
    clear(work.found, setup.max_sources)
    store(work.pending, load(work.sources))
    most = signal_space(work.eigen, n, load(work.sources), work.signal)
    fold(work.signal, most, table.terms, setup, work.search.weights)
    while any_lane(load(work.pending) > 0):
        slots = _fill_slots(ahead, samples, work, table, setup)
        pending = load(work.pending)
        most = narrow_signal_space(work.signal, n, pending)
        refine(work.nulls, slots, work.signal, most, table.positions, setup)
        choose(work.nulls, slots, pending, setup)
        measure(work.nulls, slots, work.signal, most, work.powers, pending, setup)
        done = bits(fits(work.nulls, slots, load(work.limits), pending)) if setup.fitting else -1
        for lane in range(LANES):
            if work.pending[lane] == 0:
                continue
            if done >> lane & 1:
                columns = max(_keep(lane, slots, work.nulls, n, work.found), columns)
                work.pending[lane] = 0
            else:
                work.sources[lane] = work.pending[lane] = work.fewer[int(work.pending[lane]) * LANES + lane]
    return columns
