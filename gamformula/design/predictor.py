"""The linear map from a model's coefficients to the coefficients of its local bases."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from gamformula.arrays import Array
from gamformula.bases.basis import Basis, Columns
from gamformula.bases.groups import Wide
from gamformula.linalg.arrow import Arrow, Square
from gamformula.linalg.tails import scaled, taken
from gamformula.rows.source import Rows


@dataclass(frozen=True, eq=False)
class Piece:
    """One block of the map, with its corner at function `row` of a named basis and coefficient `column`."""

    basis: str
    matrix: Array  # a vector stands for a diagonal matrix
    row: int = 0
    column: int = 0

    @property
    def columns(self) -> slice:
        return slice(self.column, self.column + self.matrix.shape[-1])

    def moved(self, columns: int) -> Piece:
        return replace(self, column=self.column + columns)

    def __neg__(self) -> Piece:
        return replace(self, matrix=-self.matrix)

    def times(self, matrix: Array) -> Piece:
        """The piece for new coefficients, which `matrix` maps to the present ones."""
        return replace(self, matrix=_multiply(self.matrix, matrix[self.columns]), column=0)


class Predictor:
    """A sum of pieces. With B the bases side by side and T the map, the model matrix is BT."""

    def __init__(self, bases: Mapping[str, Basis], pieces: Iterable[Piece], n_coefficients: int) -> None:
        self.bases = bases
        self.pieces = tuple(pieces)
        self.n_coefficients = n_coefficients
        *starts, self.n_functions = accumulate((basis.size for basis in bases.values()), initial=0)
        self._starts = dict(zip(bases, starts, strict=True))

    def having(self, pieces: Iterable[Piece], n_coefficients: int | None = None) -> Predictor:
        """The predictor of other `pieces` on the same bases."""
        return Predictor(self.bases, pieces, self.n_coefficients if n_coefficients is None else n_coefficients)

    def only(self, pieces: Iterable[Piece]) -> Predictor:
        """The predictor of `pieces`, on no more bases than they use."""
        pieces = tuple(pieces)
        used = {piece.basis for piece in pieces}
        if any(isinstance(self.bases[name], Wide) for name in used):
            used.add(next(iter(self.bases)))  # an Arrow needs a head
        return Predictor(
            {name: basis for name, basis in self.bases.items() if name in used}, pieces, self.n_coefficients
        )

    def split(self, transform: Array) -> list[Piece]:
        """A whole (functions, coefficients) map as one piece per basis."""
        return [Piece(name, transform[start : start + self.bases[name].size]) for name, start in self._starts.items()]

    def functions(self, piece: Piece) -> slice:
        start = self._starts[piece.basis] + piece.row
        return slice(start, start + len(piece.matrix))

    def dense(self, pieces: Sequence[Piece]) -> Array:
        """The (functions, coefficients) map of other `pieces` on the same bases."""
        width = max(piece.columns.stop for piece in pieces)
        return self.having(pieces, width).expand(np.eye(width))

    def expand(self, coefficients: Array) -> Array:
        """T times a vector or matrix."""
        result = np.zeros((self.n_functions, *coefficients.shape[1:]))
        for piece in self.pieces:
            result[self.functions(piece)] += _multiply(piece.matrix, coefficients[piece.columns])
        return result

    def contract(self, sums: Array) -> Array:
        """T' times a vector or matrix."""
        result = np.zeros((self.n_coefficients, *sums.shape[1:]))
        for piece in self.pieces:
            result[piece.columns] += _multiply(piece.matrix.T, sums[self.functions(piece)])
        return result

    def squared_size(self, coefficients: Array, gram: Square) -> float:
        """|BTb|^2, where `gram` is B'B."""
        expanded = self.expand(coefficients)
        return float(expanded @ (gram @ expanded))

    def contract_rows(self, gram: Square) -> Array:
        """T'G, which reads only the rows of G that the pieces use."""
        result = np.zeros((self.n_coefficients, len(gram)))
        for piece in self.pieces:
            result[piece.columns] += _multiply(piece.matrix.T, np.asarray(gram[self.functions(piece)]))
        return result

    def expand_both(self, symmetric: Square) -> Square:
        """TMT'."""
        if not isinstance(symmetric, Arrow):
            return self._expand_dense(symmetric)
        n_head = len(symmetric.head)
        rest = self._without_wide(n_head)
        head = rest._expand_dense(symmetric.head)
        if rest.n_functions == self.n_functions:
            return head
        places, factors = self._wide_part(n_head)
        levels = slice(None) if len(places) == len(symmetric.side) else places
        side = np.ascontiguousarray(rest.expand(symmetric.top[:, levels]).T) * factors[:, None]
        tail = scaled(taken(symmetric.tail, places), factors, factors)
        left, right = (each[levels] * factors[:, None] for each in (symmetric.left, symmetric.right))
        return Arrow(head, side.T, side, tail, left, right)

    def contract_both(self, gram: Square) -> Square:
        """T'GT, where the pieces are on all of the wide effects or on none."""
        if not isinstance(gram, Arrow):
            return self._contract_dense(gram)
        if not any(isinstance(self.bases[piece.basis], Wide) for piece in self.pieces):
            return self._without_wide(self.n_coefficients)._contract_dense(gram.head)
        rest = self._without_wide(self.n_coefficients - len(gram.side))
        side = rest.contract(gram.top).T
        return replace(gram, head=rest._contract_dense(gram.head), top=side.T, side=side)

    def _expand_dense(self, symmetric: Array) -> Array:
        return self.expand(self.expand(symmetric).T)

    def _contract_dense(self, gram: Array) -> Array:
        return self.contract(self.contract(gram).T)

    def _wide_part(self, n_head: int) -> tuple[Array, Array]:
        """T is diagonal on the wide effects: for each function, its coefficient after the first few, and its factor."""
        start = sum(basis.size for basis in self.bases.values() if not isinstance(basis, Wide))
        places, factors = np.zeros(self.n_functions, np.intp), np.zeros(self.n_functions)
        for piece in self.pieces:
            if isinstance(self.bases[piece.basis], Wide):
                places[self.functions(piece)] = np.arange(piece.columns.start, piece.columns.stop) - n_head
                factors[self.functions(piece)] += piece.matrix
        return places[start:], factors[start:]

    def _without_wide(self, n_coefficients: int) -> Predictor:
        bases = {name: basis for name, basis in self.bases.items() if not isinstance(basis, Wide)}
        return Predictor(bases, (piece for piece in self.pieces if piece.basis in bases), n_coefficients)

    def rows(self, columns: Columns, n_rows: int) -> Rows:
        return Rows(list(self.bases.values()), columns, n_rows)

    def model_matrix(self, columns: Columns, n_rows: int) -> Array:
        """BT itself, for grids and for users who ask for it."""
        if not self.bases or not n_rows:
            return np.zeros((n_rows, self.n_coefficients))
        return self.rows(columns, n_rows).collect(lambda chunk: self.contract(chunk.dense().T)).T


def _multiply(matrix: Array, other: Array) -> Array:
    return matrix @ other if matrix.ndim == 2 else (other.T * matrix).T
