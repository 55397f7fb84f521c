import numpy as np

from toolsift.eval._neighbours import EXACT_UP_TO, neighbours


def families(count):
    """Unit vectors, of which each four in a row are close together."""
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((count // 4, 32)).repeat(4, axis=0) + 0.3 * rng.standard_normal(
        (count, 32)
    )
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def test_a_few_queries_get_the_exact_answer():
    vectors = families(2 * EXACT_UP_TO)
    _, rows = neighbours(vectors[:50], vectors, 4)
    assert (rows == (-vectors[:50] @ vectors.T).argsort()[:, :4]).all()
    assert neighbours(vectors[:1], vectors[:2], 4)[1].tolist() == [[0, 1, -1, -1]]


def test_cells_find_nearly_every_close_neighbour():
    vectors = families(3 * EXACT_UP_TO)
    cosines, rows = neighbours(vectors, vectors, 4)
    assert (rows // 4 == np.arange(len(rows))[:, None] // 4).mean() > 0.99
    assert np.allclose(cosines, np.einsum("id,ikd->ik", vectors, vectors[rows]), atol=1e-5)
