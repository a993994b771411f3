import numpy as np
import pytest

from hazardbench.simulate.normals import standard_normals


@pytest.mark.parametrize("kind", [np.random.SFC64, np.random.PCG64])
@pytest.mark.parametrize(("n", "p"), [(3, 5), (1000, 2001)])
def test_the_numbers_and_the_stream_after_them_are_numpys(kind, n, p):
    ours, numpys = (np.random.Generator(kind(7)) for _ in range(2))
    for rng in (ours, numpys):
        rng.random(dtype=np.float32)  # leaves half a word in the generator
    np.testing.assert_array_equal(standard_normals(ours, n, p), numpys.standard_normal((n, p)))
    np.testing.assert_array_equal(ours.random(5, dtype=np.float32), numpys.random(5, dtype=np.float32))
