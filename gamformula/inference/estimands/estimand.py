"""Quantities that a fit estimates: their values, and their Jacobian in the coefficients."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse import csr_array

from gamformula.arrays import Array
from gamformula.bases import Columns
from gamformula.design import Piece, Predictor
from gamformula.inference.model import FittedModel, moves_along
from gamformula.linalg import Arrow, Square
from gamformula.linalg.arrow import dense_part
from gamformula.linalg.tails import tail_forms

_BLOCK = 4096  # quantities whose variances are formed at once, which bounds the memory


@dataclass(frozen=True, eq=False)
class Estimand:
    """Some quantities, one per row. Their Jacobian is `functions @ expansion`, kept as two sparse factors."""

    value: Array
    functions: csr_array  # (quantities, local basis functions)
    expansion: csr_array  # (local basis functions, coefficients)

    @classmethod
    def predicted(cls, model: FittedModel, pieces: Iterable[Piece], columns: Columns, n_rows: int) -> Estimand:
        """What these pieces add to the linear predictor, at these values of the variables."""
        predictor = model.predictor.only(pieces)
        functions = sparse.csr_array((n_rows, predictor.n_functions))
        if predictor.bases and n_rows:
            (chunks,) = predictor.rows(columns, n_rows).total(lambda chunk: [[chunk.sparse()]])
            functions = sparse.vstack(chunks, format="csr")
        return cls(functions @ predictor.expand(model.coefficients), functions, _expansion(predictor))

    def minus(self, other: Estimand) -> Estimand:
        """`other` must come from the same pieces."""
        return Estimand(self.value - other.value, self.functions - other.functions, self.expansion)

    def plus(self, other: Estimand) -> Estimand:
        functions = sparse.hstack([self.functions, other.functions], format="csr")
        expansion = sparse.vstack([self.expansion, other.expansion], format="csr")
        return Estimand(self.value + other.value, functions, expansion)

    def times(self, factors: Array) -> Estimand:
        """Each quantity times its own factor."""
        return Estimand(self.value * factors, self.functions.multiply(factors[:, None]).tocsr(), self.expansion)

    def shifted(self, known: Array | float) -> Estimand:
        """Plus something without error, such as an offset."""
        return replace(self, value=self.value + known)

    def dense_jacobian(self) -> tuple[Array, Array]:
        """The positions of the coefficients that the quantities depend on, and the Jacobian's columns there."""
        jacobian = self.functions @ self.expansion
        used = np.unique(jacobian.indices)
        return used, jacobian[:, used].toarray()

    def errors(self, model: FittedModel) -> Array:
        """The standard errors, sqrt(diag(J V J')), and NaN where the clusters give none."""
        errors = np.sqrt(np.maximum(self._variances(model.covariance), 0))
        return np.where(self.moves_along(model.undetermined), np.nan, errors)

    def finite(self, model: FittedModel) -> tuple[Array, Array]:
        """The values and their standard errors, with NaN for both where separation leaves no finite estimate."""
        is_unbounded = self.moves_along(model.unbounded_directions)
        return np.where(is_unbounded, np.nan, self.value), np.where(is_unbounded, np.nan, self.errors(model))

    def df(self, model: FittedModel, errors: Array) -> Array | None:
        """Satterthwaite's, where the model has them, as far as the quantities depend on the parametric terms."""
        if not model.has_own_df:
            return None
        return model.df_of((self.functions @ self.expansion[:, : model.to_named.shape[1]]).toarray(), errors**2)

    def moves_along(self, directions: Array | None) -> Array:
        """Mark the quantities that change along any of these directions of the first few coefficients."""
        marks = np.zeros(len(self.value), bool)
        if directions is not None:
            expansion = self.expansion[:, : len(directions)].toarray()
            for start in range(0, len(marks), _BLOCK):
                rows = slice(start, start + _BLOCK)
                marks[rows] = moves_along(self.functions[rows] @ expansion, directions)
        return marks

    def _variances(self, covariance: Square) -> Array:
        """diag(J V J'), by the blocks of V."""
        dense = dense_part(covariance)
        leading = self.expansion[:, : len(dense)]
        active = np.flatnonzero(np.diff(leading.indptr))
        functions = self.functions[:, active]
        leading = leading[active]
        on_functions = leading @ (leading @ dense).T
        variances = np.zeros(len(self.value))
        for start in range(0, len(variances), _BLOCK):
            rows = slice(start, start + _BLOCK)
            variances[rows] = functions[rows].multiply(functions[rows] @ on_functions).sum(axis=1)
        if isinstance(covariance, Arrow):
            levels = self.functions @ self.expansion[:, len(dense) :]
            if levels.nnz:
                variances += 2 * (functions @ leading).multiply(levels @ covariance.side).sum(axis=1)
                variances += tail_forms(covariance.tail, levels)
                variances += np.vecdot(levels @ covariance.left, levels @ covariance.right)
        return variances


def _expansion(predictor: Predictor) -> csr_array:
    """The map from the coefficients to the local bases."""
    total = sparse.csr_array((predictor.n_functions, predictor.n_coefficients))
    for piece in predictor.pieces:
        block = sparse.coo_array(piece.matrix if piece.matrix.ndim == 2 else sparse.diags_array(piece.matrix))
        places = block.row + predictor.functions(piece).start, block.col + piece.column
        total += sparse.csr_array((block.data, places), shape=total.shape)
    return total
