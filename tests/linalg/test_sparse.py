"""The sparse factors against dense algebra, on each pattern that sends them another way."""

import numpy as np
import pytest
from scipy import sparse

from gamformula.errors import GamError
from gamformula.linalg import sparse as factors
from gamformula.linalg.arrow import Arrow
from gamformula.linalg.factors import factorise
from gamformula.linalg.sparse import factorise_sparse
from gamformula.linalg.tails import Implicit


def indicators(codes):
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


def effects(name, rng):
    """A model matrix of random effects."""
    first = rng.integers(300, size=6000)
    first[:300] = np.arange(300)
    if name == "chain":  # neighbours are linked, as regions of a map are
        return _chain(first, rng)
    others = {
        "one": [],
        "nested": [first // 3, first // 30],
        "crossed": [rng.integers(150, size=6000)],
        "three crossed": [rng.integers(150, size=6000), rng.integers(90, size=6000)],
        "nested in crossed": [first // 2, rng.integers(80, size=6000)],
        "locally crossed": [np.minimum(first + rng.integers(2, size=6000), 299)],
    }
    if name == "slopes":
        both = sparse.hstack([indicators(first), indicators(first) * rng.normal(size=(6000, 1))], "csr")
        return both[:, np.arange(600).reshape(2, -1).T.ravel()]
    return sparse.hstack([indicators(codes) for codes in [first, *others[name]]], "csr")


def _chain(codes, rng):
    codes = codes * 3 + rng.integers(3, size=len(codes))
    return (indicators(np.append(codes, 899)) - indicators(np.append((codes + 1) % 900, 899)))[:, rng.permutation(900)]


ROUTES = {
    "one": ["_Eliminated"],
    "slopes": ["_Eliminated"],
    "nested": ["_Eliminated"] * 3,
    "crossed": ["_Eliminated", "_Full"],
    "three crossed": ["_Eliminated", "_Full"],
    "nested in crossed": ["_Eliminated", "_Full"],
    "locally crossed": ["_Eliminated", "_Supernodal"],
    "chain": ["_Supernodal"],
}


def gram(name):
    rng = np.random.default_rng(0)
    matrix = effects(name, rng)
    return (matrix.T @ matrix + sparse.diags_array(rng.uniform(0.1, 2, matrix.shape[1]))).tocsr()


@pytest.mark.parametrize("name", ROUTES)
def test_factor_is_that_of_the_dense_matrix(name):
    matrix, rng = gram(name), np.random.default_rng(1)
    factor, inverse = factorise_sparse(matrix), np.linalg.inv(matrix.toarray())
    route, part = [], factor
    while part is not None:
        route.append(type(part).__name__)
        part = getattr(part, "_core", None)
    assert route == ROUTES[name]
    assert factor.log_determinant == pytest.approx(-np.linalg.slogdet(inverse)[1])
    right = rng.normal(size=(len(inverse), 2))
    np.testing.assert_allclose(factor.solve(right), inverse @ right, atol=1e-10)
    np.testing.assert_allclose(factor.solve(right[:, 0]), inverse @ right[:, 0], atol=1e-10)
    rows, columns = np.hstack([matrix.tocoo().coords, rng.integers(len(inverse), size=(2, 600))])
    np.testing.assert_allclose(factor.entries(rows, columns), inverse[rows, columns], atol=1e-12)
    root = factor.correlate(np.eye(len(inverse)))
    np.testing.assert_allclose(root @ root.T, inverse, atol=1e-12)
    part, root = factor.unfolded()
    np.testing.assert_allclose(part + root @ root.T, inverse, atol=1e-12)
    with pytest.raises(np.linalg.LinAlgError):
        factorise_sparse((matrix - sparse.eye_array(len(inverse)) * 1.01 / np.linalg.eigvalsh(inverse)[-1]).tocsr())


def test_an_entry_of_the_factor_that_cancels_still_has_its_inverse():
    """In each block, eliminating the first row cancels the link between the other two exactly."""
    block = np.array([[1.0, 1, 1], [1, 3, 1], [1, 1, 3]])
    order = np.random.default_rng(0).permutation(900)
    matrix = sparse.block_diag([sparse.coo_array(block)] * 300, "csr")[order][:, order]
    rows, columns = matrix.tocoo().coords
    found = factors._Supernodal(sparse.csr_array(matrix)).entries(rows, columns)
    np.testing.assert_allclose(found, np.linalg.inv(matrix.toarray())[rows, columns], atol=1e-12)


@pytest.mark.parametrize("second_penalty", [0.3, 1e7])
def test_estimated_traces_keep_the_curvature_in_proportion(second_penalty):
    """The curvature of log|H + S| in a vanishing variance is tiny, and a plain estimate's error would swamp it."""
    matrix = effects("crossed", np.random.default_rng(0))
    hessian = Arrow.symmetric(np.full((1, 1), 6000.0), matrix.sum(axis=0)[:, None], (matrix.T @ matrix).tocsr())
    penalties = np.repeat([[0, 0], [5.0, 0], [0, second_penalty]], [1, 300, 150], axis=0)
    sparse_factor, dense_factor = (factorise(each, penalties.sum(axis=1)) for each in (hessian, np.asarray(hessian)))
    assert isinstance(sparse_factor.inverse.tail, Implicit)
    gradient = np.diag(dense_factor.inverse.diagonal() @ penalties)
    found, exact = (gradient - each.paired_traces(penalties) for each in (sparse_factor, dense_factor))
    sizes = np.sqrt(exact.diagonal())
    assert np.abs((found - exact) / np.outer(sizes, sizes)).max() < 0.02


def test_a_core_past_the_limit_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr(factors, "MOST_DENSE", 100)
    with pytest.raises(GamError, match="150 coefficients .* limit is 100"):
        factorise_sparse(gram("crossed"))
