import numpy as np
import pytest
from scipy import sparse

from gamformula.linalg import Arrow
from gamformula.linalg.arrow import diagonal_of_product
from gamformula.linalg.roots import correlated
from gamformula.linalg.tails import Implicit, Precision
from gamformula.linalg.traces import paired_traces


def random_arrow(seed, symmetric=False, implicit=False):
    rng = np.random.default_rng(seed)
    head, top, side, tail, left, right = (
        rng.normal(size=shape) for shape in [(3, 3), (3, 5), (5, 3), (5, 5), (5, 2), (5, 2)]
    )
    tail *= rng.random((5, 5)) < 0.5
    if symmetric or implicit:
        head, top, right, tail = head @ head.T + 50 * np.eye(3), side.T, left, tail @ tail.T + np.eye(5)
    stored = (
        Implicit.inverse_of(Precision(sparse.csr_array(np.linalg.inv(tail)))) if implicit else sparse.csr_array(tail)
    )
    return Arrow(head, top, side, stored, left, right), np.block([[head, top], [side, tail + left @ right.T]])


@pytest.mark.parametrize("implicit", [False, True])
def test_operations_are_those_of_the_dense_matrix(implicit):
    (a, dense_a), (b, dense_b) = random_arrow(0, implicit=implicit), random_arrow(1)
    other = np.random.default_rng(2).normal(size=(8, 8))
    operations = [
        lambda a, b: a @ b @ a.T,
        lambda a, b: (a - b * other[0]) * 2.0 + a,
        lambda a, b: other[:2] @ a @ (b @ other),
        lambda a, b: (a @ b).diagonal(),
        lambda a, b: a[1:, 1:] @ b[1:, 1:],
        lambda a, b: a[np.ix_([0, 6, 4], [4, 2])],
        lambda a, b: a[0, 2:] + a[5, 5],
        diagonal_of_product,
    ]
    for operation in operations:
        assert np.asarray(operation(a, b)) == pytest.approx(operation(dense_a, dense_b))


def test_paired_traces():
    (a, dense_a), (b, dense_b) = random_arrow(0, True), random_arrow(1, True)
    diagonals = np.random.default_rng(3).uniform(size=(8, 3))
    expected = [[np.trace((dense_a * j) @ (dense_b * k)) for k in diagonals.T] for j in diagonals.T]
    assert paired_traces(a, b, diagonals) == pytest.approx(np.array(expected))
    assert paired_traces(a @ a, b, diagonals) == pytest.approx(paired_traces(dense_a @ dense_a, dense_b, diagonals))
    matrices = [sparse.block_diag([each.head, each.tail], "csr") for each in (a, b)]
    expected = [[np.trace(j @ dense_a @ k @ dense_b) for k in matrices] for j in matrices]
    assert paired_traces(a, b, matrices) == pytest.approx(np.array(expected))
    assert paired_traces(dense_a, dense_b, matrices) == pytest.approx(np.array(expected))


@pytest.mark.parametrize("implicit", [False, True])
def test_draws_have_the_covariance(implicit):
    covariance, dense = random_arrow(0, True, implicit)
    root = correlated(covariance * 2.0, np.eye(8))
    assert root @ root.T == pytest.approx(2 * dense)
