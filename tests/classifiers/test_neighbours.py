import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import NearestNeighbors

from stream_app.classifiers.neighbours import nearest


@pytest.mark.parametrize("count", [1, 5, 64, 65, 700])
@pytest.mark.parametrize(("dimensions", "k"), [(1, 1), (7, 15), (40, 100)])
def test_neighbours_are_scikit_learns(count, dimensions, k):
    random = np.random.default_rng(count)
    references, queries = (
        random.normal(size=(count, dimensions)),
        random.normal(size=(31, dimensions)),
    )
    distances, expected = NearestNeighbors().fit(references).kneighbors(queries, min(k, count))
    indices, squared = nearest(references, queries, k)
    assert_allclose(np.sqrt(squared), distances, atol=1e-5)
    assert (indices == expected).mean() > 0.99


def test_equal_distances_go_to_the_earliest_references():
    indices, squared = nearest(np.ones((200, 2)), np.ones((1, 2)), 3)
    assert_array_equal(indices, [[0, 1, 2]])
    assert_array_equal(squared, [[0, 0, 0]])


def test_a_query_of_the_wrong_width_is_refused():
    with pytest.raises(ValueError, match="expected 2 columns"):
        nearest(np.ones((4, 2)), np.ones((1, 3)), 1)
