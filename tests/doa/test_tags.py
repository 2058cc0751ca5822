import json

import numpy as np
import pytest
from support import guarded, outside, random_spectra

from senseline import doa

backends = pytest.mark.parametrize("backend", ["cpu", "reference"])


def tags(spectrum, threshold=0.25, region=8, **options):
    return doa.find(spectrum, doa.scan(spectrum, threshold, region, **options), threshold, **options)


@backends
def test_the_rules(backend):
    spectrum = np.ones(256)
    spectrum[3] = spectrum[250] = 0  # the edge regions are never refined
    spectrum[[17, 21]] = 0, 0.2  # the later minimum wins, however shallow
    spectrum[[41, 42]] = 0.1  # a flat bottom is no minimum
    spectrum[[63, 64]] = 0.2, 0.1  # a neighbour in the next region counts
    spectrum[100] = 0.25  # not below the threshold
    expected = np.zeros(32, np.int32)
    expected[[0, 31, 2, 5, 7, 8]] = 1, 1, 21, 1, 1, 64
    np.testing.assert_array_equal(tags(spectrum + 9j, backend=backend), expected, strict=True)
    assert not doa.find(spectrum, np.zeros(32), backend=backend).any()


@backends
@pytest.mark.parametrize("path", outside("doa/amd-record.json"))
def test_amds_record(path, backend):
    record = json.loads(path.read_text())
    assert tags(record["spectrum"], backend=backend).tolist() == record["tags"]


@pytest.mark.parametrize(
    ("points", "region"), [(1, 1), (9, 1), (15, 5), (16, 8), (24, 8), (51, 17), (256, 8), (360, 3)]
)
def test_other_sizes_and_batches(points, region):
    spectra = random_spectra((2, 9, points))
    expected = tags(spectra, 0.3, region, backend="reference")
    assert expected.shape == (2, 9, points // region)
    for at_end in (True, False):
        np.testing.assert_array_equal(tags(guarded(spectra, at_end), 0.3, region), expected, strict=True)
    assert tags(spectra[:0], 0.3, region).shape == (0, 9, points // region)


def test_threads():
    spectra = random_spectra((9000, 256))
    np.testing.assert_array_equal(tags(spectra, threads=2), tags(spectra, backend="reference"))


def test_a_source_is_tagged_with_its_bin():
    array = doa.Array.linear(8, 0.5)
    found = tags(doa.Music(array).spectrum(doa.simulate(array, [-90 + 180 * 100 / 255], 30, seed=0)))
    assert found[found > 1].tolist() == [100]


def test_sizes_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="not a multiple"):
        doa.scan(np.ones(250))
    with pytest.raises(ValueError, match="do not fit"):
        doa.find(np.ones((2, 256)), np.ones(32))
