import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from features.audio.windows import variation
from features.products import product


def values(*shape):
    return np.random.default_rng(shape).normal(-5, 2, shape).astype(np.float32)


@pytest.mark.parametrize("frames", [20, 32, 33, 36, *range(85, 97)])
def test_variation_is_numpys(frames):
    rows = values(3, 5, frames)
    fluxes = [np.abs(rows[..., lag:] - rows[..., :-lag]).mean(axis=2) for lag in (1, 4)]
    assert_allclose(variation(rows), [rows.mean(axis=2), rows.std(axis=2), *fluxes], rtol=1e-5)


@pytest.mark.parametrize("width", [0, 1, 15, 16, 17, 32, 33, 95])
@pytest.mark.parametrize("count", [0, 1, 4, 7])
def test_products_are_numpys(count, width):
    left = values(count, 9)
    for right in (values(9, width), values(3, 9, width)):
        assert_allclose(product(left, right), left.astype(float) @ right, rtol=1e-5)


def test_a_product_is_the_same_in_any_batch():
    left, right = values(11, 616), values(616, 32)
    alone = [product(row[None], right)[0] for row in left]
    assert_array_equal(product(left, right), alone)


def test_a_product_of_the_wrong_shapes_is_refused():
    with pytest.raises(ValueError, match="expected 4 columns, got 3"):
        product(values(2, 3), values(4, 16))
