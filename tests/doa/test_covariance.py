import numpy as np
import pytest

from senseline import doa


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("sensors", [1, 2, 3, 4, 5, 9, 11, 64])
@pytest.mark.parametrize("samples", [1, 7, 8, 9, 17, 255, 256, 257, 4096, 4097])
def test_it_equals_the_definition(backend, sensors, samples):
    x = np.random.default_rng(0).normal(size=(3, sensors, samples, 2)).view(complex)[..., 0]
    expected = np.einsum("bis,bjs->bij", x, x.conj()) / samples
    np.testing.assert_allclose(doa.covariance(x, backend=backend), expected, atol=2e-6, rtol=1e-5)
    np.testing.assert_array_equal(
        doa.covariance(x[1], backend=backend), doa.covariance(x, backend=backend)[1]
    )


def test_real_samples_are_refused():
    with pytest.raises(ValueError, match="must be complex"):
        doa.covariance(np.ones((2, 5)))
