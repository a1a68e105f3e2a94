"""Concurvity beside wide random effects, whose functions are too many to list.

Of their span, only the projections of the functions in hand can imitate those. So these stand for it, exactly.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from gamformula.arrays import Array
from gamformula.design import Predictor, Term
from gamformula.linalg import Arrow
from gamformula.linalg.probes import probes
from gamformula.linalg.sparse import SparseFactor, factorise_sparse
from gamformula.linalg.tails import diagonal_matrix, taken

_RIDGE = 1e-8  # of each function's squared size, since crossed effects share the constant

type Projection = Callable[[Sequence[Term], Array], Array]


def projection_on_effects(predictor: Predictor, gram: Arrow) -> Projection:
    """The map from some wide terms, and functions as columns on the local bases, to those functions' fits on them."""
    start = len(gram.head)

    @cache
    def factorised(terms: tuple[Term, ...]) -> tuple[Array, SparseFactor]:
        spans = [predictor.functions(term.pieces[0]) for term in terms]
        places = np.sort(np.concatenate([np.arange(span.start, span.stop) for span in spans]))
        own = taken(gram.tail, places - start)
        sizes = own.diagonal()
        return places, factorise_sparse(own + diagonal_matrix(np.where(sizes > 0, _RIDGE * sizes, 1)))

    def project(terms: Sequence[Term], functions: Array) -> Array:
        if not terms:
            return functions[:, :0]
        places, factor = factorised(tuple(terms))
        fits = np.zeros_like(functions)
        for _ in range(2):  # the second round fits what the ridge left
            fits[places] += factor.solve((gram @ (functions - fits))[places])
        return fits

    return project


def sampled_functions(term: Term, predictor: Predictor) -> Array:
    """Mixtures of a wide term's functions, whose sums of squares are on average those of all of them."""
    mixtures = probes(len(term.coefficients))
    functions = np.zeros((predictor.n_functions, mixtures.shape[1]))
    functions[predictor.functions(term.pieces[0])] = mixtures
    return functions
