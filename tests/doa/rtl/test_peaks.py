from dataclasses import replace

import numpy as np
import pytest
from hardware import check, stalls
from support import needs_compiler, random_spectra

from senseline import doa, hw
from senseline.doa.rtl import PeaksCore

CORES = [PeaksCore(), PeaksCore(points=15, region=5, scanners=1, finders=1)]
each = pytest.mark.parametrize("core", CORES, ids=str)


@needs_compiler
@each
def test_spectra_back_to_back_and_under_stalls(core):
    levels = (0.25, 0, -0.0, -1, 1e-45, 3e38)
    trials = [core.trial(random_spectra((20, core.points), seed), level) for seed, level in enumerate(levels)]
    assert (np.diff(check(core, trials).taken_at) == 1).all()
    for seed in range(6):
        check(core, trials, **stalls(seed))


@needs_compiler
@each
def test_the_threshold_counts_only_with_the_first_word(core):
    stimulus, expected = core.trial(random_spectra((9, core.points)))
    settings = {"threshold": stimulus.settings["threshold"] * stimulus.first}
    check(core, [hw.Trial(replace(stimulus, settings=settings), expected)], **stalls(0))


@needs_compiler
@each
def test_the_spectrum_after_a_short_or_long_one_is_right(core):
    good, other = (core.trial(random_spectra(core.points, seed)) for seed in (0, 1))
    for damaged in (
        other.stimulus[:1],
        other.stimulus[:-1],
        hw.Beats.join([other.stimulus, other.stimulus[1:]]),
    ):
        output = hw.simulate(core, hw.Beats.join([damaged, good.stimulus]), **stalls(3)).output
        assert (len(output), output[len(damaged) :].differences(good.expected)) == (
            len(damaged) + core.regions,
            0,
        )


@needs_compiler
@pytest.mark.parametrize("shape", [(15,), (2, 3, 15), (0, 15)])
def test_the_back_end(shape):
    spectra, tags = random_spectra(shape), np.random.default_rng(0).integers(0, 3, (*shape[:-1], 3))
    np.testing.assert_array_equal(
        doa.scan(spectra, 0.1, 5, backend="rtl"), doa.scan(spectra, 0.1, 5), strict=True
    )
    np.testing.assert_array_equal(
        doa.find(spectra, tags, backend="rtl"), doa.find(spectra, tags), strict=True
    )


@pytest.mark.parametrize("parameters", [{"points": 250}, {"points": 64}, {"scanners": 3}, {"region": 1}])
def test_sizes_that_do_not_divide_are_refused(parameters):
    with pytest.raises(ValueError, match=r"multiple|from 2"):
        PeaksCore(**parameters)


@needs_compiler
def test_complex_points_and_the_spectrum_beside_its_tags():
    core, rng = (
        PeaksCore(points=12, region=3, finders=1, complex_points=True, pass_spectrum=True),
        np.random.default_rng(0),
    )
    spectra = rng.uniform(0, 1, (20, 12, 2)).astype(np.float32).view(np.complex64)[..., 0]
    stimulus, expected = core.trial(spectra, 0.5)
    output = hw.simulate(core, stimulus, offer=rng.random(23) < 0.6, accept=rng.random(41) < 0.4).output
    assert output.differences(expected) == 0
    np.testing.assert_array_equal(output.data[:, 2:].copy().view("<c8").reshape(20, 12), spectra)
    tags = doa.find(spectra.real, doa.scan(spectra.real, 0.5, 3), 0.5, 3)
    np.testing.assert_array_equal(output.data[:, :2].copy().view("<u2").reshape(20, 4), tags)
