"""Each channel's constant offset, by the rule of `common.dc_offset`, from a snapshot's record."""

import numpy as np

from senseline.doa.common.thresholds import ALIKE_OFFSETS, BEACON_OVER_CHANCE, BEACON_OVER_EQUAL
from senseline.doa.cpu.lanes import LANES
from senseline.doa.cpu.layout import Tables, Work
from senseline.doa.cpu.products import MEANS, matrix_start, row_pitch
from senseline.doa.cpu.setup import Setup
from senseline.doa.cpu.spectrum import first_point, fold, null_spectrum
from senseline.simd import Pointer, inline, routine


@routine
def _misfit(means: Pointer, work: Work, table: Tables, setup: Setup) -> float:
    """Return the share of the calibrated mean that its best direction leaves out."""
    power, vector = 1e-300, work.signal
    for sensor in range(setup.size):
        x, y = means[2 * sensor], means[2 * sensor + 1]
        c, s = table.corrections[2 * sensor], table.corrections[2 * sensor + 1]
        vector[2 * sensor * LANES], vector[(2 * sensor + 1) * LANES] = x * c - y * s, x * s + y * c
        power += (np.float64(x) ** 2 + np.float64(y) ** 2) * (c * c + s * s)
    for part in range(2 * setup.size):
        vector[part * LANES] /= np.sqrt(power)
    spectrum, least = first_point(work.search, setup), np.float32(setup.size)
    fold(vector, 1, table.terms, setup, work.search.weights)
    null_spectrum(table.steering, work.search.weights, 1, setup, spectrum, table.steering, 0)
    for row in range(setup.rows):
        for column in range(setup.columns):
            least = min(least, spectrum[row * setup.pitch + column])
    return float(least) / setup.size


@inline
def _restore_means(record: Pointer, sensors: int) -> None:
    """Make a record's sums those about zero."""
    means = record + MEANS
    for row in range(sensors):
        sums = record + matrix_start(sensors) + row * row_pitch(sensors)
        x, y = record[0] * means[2 * row], record[0] * means[2 * row + 1]
        for index in range(0, 2 * row + 2, 2):
            sums[index] += x * means[index] + y * means[index + 1]
            sums[index + 1] += y * means[index] - x * means[index + 1]
    for index in range(2 * sensors):
        means[index] = 0


@routine
def keep_beacon(record: Pointer, work: Work, table: Tables, setup: Setup) -> float:
    """Put a mean that is a beacon back into the sums, and return 0. For an offset return the whole energy."""
    n, means, samples = setup.sensors, record + MEANS, np.float64(record[0])
    energy = power = real = imaginary = 0.0
    for sensor in range(n):
        x, y = np.float64(means[2 * sensor]), np.float64(means[2 * sensor + 1])
        power, real, imaginary = power + (x * x + y * y), real + x, imaginary + y
        energy += record[matrix_start(n) + sensor * (row_pitch(n) + 2)]
    energy += samples * power
    if setup.beacon_misfit > 0 and samples * samples * power > BEACON_OVER_CHANCE * energy:
        unequal = 1 - (real * real + imaginary * imaginary) / (n * power)
        misfit = _misfit(means, work, table, setup)
        if misfit < setup.beacon_misfit and unequal > max(BEACON_OVER_EQUAL * misfit, ALIKE_OFFSETS):
            _restore_means(record, n)
            return 0.0
    return energy
