"""A smooth's functions from smooth to rough, along which it is tested and its design effect is measured."""

import numpy as np

from gamformula.arrays import Array
from gamformula.linalg import Square
from gamformula.linalg.decompositions import gram_schmidt, least_squares
from gamformula.solver.smooths import FittedSmooth
from gamformula.solver.solution import Solution

_DISTINCT = 1e-3  # the share of a function that those before it must leave
_MOST_CANCELLATION = 1e4  # between the multiples that make up a function; a Gram matrix then keeps half its digits


def smooth_functions(smooth: FittedSmooth, solution: Solution, beyond_lines: bool) -> Array:
    """As columns on the local bases, orthonormal under the working weights."""
    held = held_functions(smooth, solution, beyond_lines)
    return orthonormal_beyond(held, solution.predictor.dense(smooth.test_basis), solution.basis_information)


def held_functions(smooth: FittedSmooth, solution: Solution, beyond_lines: bool) -> Array:
    """What the smooth may be under the null hypothesis."""
    predictor = solution.predictor
    held = predictor.dense([smooth.linear_part]) if smooth.linear_part else np.empty((predictor.n_functions, 0))
    return held if beyond_lines else held[:, : 1 if smooth.term.centred else 0]  # the constant comes first


def orthonormal_beyond(held: Array, candidates: Array, gram: Square) -> Array:
    """The candidates, made orthonormal in order and orthogonal to the `held` functions."""
    both = np.hstack([held, candidates])
    products = both.T @ gram @ both
    sizes = np.sqrt(np.maximum(products.diagonal(), 0))
    least = _DISTINCT * sizes
    # A candidate that all but vanishes on the rows is judged against the largest function, not against itself.
    least[held.shape[1] :] = np.maximum(least[held.shape[1] :], _DISTINCT**2 * sizes.max(initial=0))

    def shortest(index: int, mix: Array) -> float:
        # Each of a chain of functions may be distinct enough, and the last still be a difference of huge multiples.
        return max(least[index], np.linalg.norm(mix * sizes) / _MOST_CANCELLATION)

    kept, mixes = gram_schmidt(np.eye(len(sizes)), shortest, products)
    return both @ mixes[:, kept[: held.shape[1]].sum() :]


def residual_function(function: Array, others: Array, gram: Square) -> Array:
    """What the least-squares fit on the `others` leaves of a function. All are on the local bases."""
    sums = others.T @ gram
    return function - others @ least_squares(sums @ others, sums @ function)
