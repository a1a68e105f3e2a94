"""Factors of the sparse, positive definite matrices that random effects make, and chosen entries of their inverses.

The effect with the most levels comes first, and its own block is block diagonal, so it is eliminated in closed form.
That leaves a core, which nested effects keep sparse and crossed ones fill in. SuperLU factorises a sparse core, and
LAPACK a full one.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack
lazy from scipy import sparse
lazy from scipy.sparse import csgraph, csr_array
lazy from scipy.sparse.linalg import splu

from gamformula.arrays import Array
from gamformula.errors import GamError
from gamformula.linalg.threads import blas_threads_for
lazy from gamformula.linalg import sparse_kernels

MOST_DENSE = 12_000  # rows of a full square matrix, which then takes just over 1 GB
_LARGEST_BLOCK = 64  # of those that are inverted outright: more than the functions of any level's curve
_DENSE_SPEED = 50  # LAPACK's arithmetic in the time of one operation on sparse entries
_FULL_FROM = 0.01  # updates per entry of a core, from which its factor has all but no zeros
_BATCH = 256  # columns of an inverse that are solved for at once


class TooEntangled(GamError):
    """What was asked needs a full matrix over too many levels."""


class SparseFactor(ABC):
    """Of a matrix A. Making one raises LinAlgError unless A is positive definite."""

    size: int
    log_determinant: float

    @abstractmethod
    def solve(self, right: Array) -> Array:
        """A^-1 times a vector or a matrix."""

    @abstractmethod
    def entries(self, rows: Array, columns: Array) -> Array:
        """Of A^-1, one for each pair."""

    @abstractmethod
    def correlate(self, noise: Array) -> Array:
        """F times a matrix, for some F with FF' = A^-1."""

    @cached_property
    def diagonal(self) -> Array:
        return self.entries(np.arange(self.size), np.arange(self.size))

    @property
    def sparse_inverse(self) -> csr_array | None:
        """A^-1, if it is sparse too."""
        return None

    @property
    def rank(self) -> int:
        """The columns of F in `unfolded`."""
        return self.size

    def unfolded(self) -> tuple[csr_array, Array]:
        """A sparse P and a dense F with A^-1 = P + FF'."""
        return csr_array((self.size, self.size)), self.correlate(np.eye(self.size))

    def forms(self, vectors: csr_array, left: Array, right: Array) -> Array:
        """The entries (left, right) of W A^-1 W', for W = `vectors`."""
        first, second = vectors[left], vectors[right]
        needed = (abs(first).T @ abs(second)).tocoo()
        inverse = csr_array((self.entries(*needed.coords), needed.coords), needed.shape)
        return (first @ inverse).multiply(second).sum(axis=1)


def factorise_sparse(matrix: csr_array) -> SparseFactor:
    matrix.sort_indices()
    if not (matrix.diagonal() > 0).all():
        raise np.linalg.LinAlgError("not positive definite")
    size, edges = matrix.shape[0], _leading_blocks(matrix)
    if edges[-1] > min(size // 3, 2 * _LARGEST_BLOCK):  # any matrix starts with a few such rows
        return _Eliminated(matrix, edges)
    heights = _envelope(matrix)
    if size <= MOST_DENSE and _DENSE_SPEED * (heights @ heights) > size**3 / 3:
        return _Full(matrix.toarray())
    if heights.sum() > MOST_DENSE**2 / 2:
        raise _too_entangled(size)
    return _Supernodal(matrix)


class _Eliminated(SparseFactor):
    """A = [[N, C], [C', K]] with N block diagonal. With W = [-N^-1 C; I], A^-1 = N^-1 + W (K - C'N^-1 C)^-1 W'."""

    def __init__(self, matrix: csr_array, edges: Array) -> None:
        self.size, count = matrix.shape[0], edges[-1]
        self._matrix = matrix
        self._root, self._inverse, self.log_determinant = _invert_blocks(matrix, edges)
        self._core: SparseFactor | None = None
        if count < self.size:
            cross = matrix[:, count:]
            solved = self._inverse @ cross
            solved.sort_indices()
            self._core = _factorise_core(cross[count:], matrix[count:, :count], solved[:count])
            self._spread = sparse.eye_array(self.size, self.size - count, k=-count, format="csr") - solved
            self.log_determinant += self._core.log_determinant

    def solve(self, right: Array) -> Array:
        own = self._inverse @ right
        return own if self._core is None else own + self._spread @ self._core.solve(self._spread.T @ right)

    def entries(self, rows: Array, columns: Array) -> Array:
        own = pick(self._inverse, rows, columns)
        return own if self._core is None else own + self._core.forms(self._spread, rows, columns)

    def correlate(self, noise: Array) -> Array:
        own = self._root @ noise
        return own if self._core is None else own + self._spread @ self._core.correlate(noise[-self._core.size :])

    @cached_property
    def sparse_inverse(self) -> csr_array | None:
        if self._core is None:
            return self._inverse
        if self._core.sparse_inverse is None or self._linked_pairs > _LARGEST_BLOCK * self.size:
            return None
        return self._inverse + self._spread @ self._core.sparse_inverse @ self._spread.T

    @property
    def rank(self) -> int:
        return 0 if self._core is None else self._core.rank

    def unfolded(self) -> tuple[csr_array, Array]:
        if self._core is None:
            return self._inverse, np.empty((self.size, 0))
        part, root = self._core.unfolded()
        if part.nnz and self._linked_pairs > MOST_DENSE**2 / 2:
            raise _too_entangled(self._core.size)
        return self._inverse + self._spread @ part @ self._spread.T, self._spread @ root

    @cached_property
    def _linked_pairs(self) -> float:
        """The number of entries in the inverse."""
        counts = np.bincount(csgraph.connected_components(self._matrix, directed=False)[1]).astype(float)
        return float(counts @ counts)


class _Full(SparseFactor):
    """From the lower triangle of a dense matrix, which the inverse's overwrites: there may be no room for both."""

    def __init__(self, lower: Array) -> None:
        self.size = len(lower)
        with blas_threads_for(self.size):
            root, failed = lapack.dpotrf(lower.T, clean=False, overwrite_a=True)
            if failed:
                raise np.linalg.LinAlgError("not positive definite")
            self.log_determinant = 2 * float(np.log(root.diagonal()).sum())
            self._upper = lapack.dpotri(root, overwrite_c=True)[0]

    def solve(self, right: Array) -> Array:
        if right.ndim == 1:
            return blas.dsymv(1.0, self._upper, right)
        return blas.dsymm(1.0, self._upper, right.T, side=1).T if right.size else right

    def entries(self, rows: Array, columns: Array) -> Array:
        return self._upper[np.minimum(rows, columns), np.maximum(rows, columns)]

    def correlate(self, noise: Array) -> Array:
        with blas_threads_for(self.size):
            return lapack.dpotrf(self._upper)[0].T @ noise

    def forms(self, vectors: csr_array, left: Array, right: Array) -> Array:
        left, right = left.astype(np.intp), right.astype(np.intp)
        return sparse_kernels.bilinear_forms(self._upper.T, _compressed(vectors), left, right)


class _Supernodal(SparseFactor):
    """SuperLU's factor in minimum-degree order. Without pivoting it is Cholesky's, as U'DU."""

    def __init__(self, matrix: csr_array) -> None:
        self.size, self._matrix = matrix.shape[0], matrix
        try:
            self._factor = _without_pivoting(matrix, "MMD_AT_PLUS_A")
        except RuntimeError:
            raise np.linalg.LinAlgError("singular") from None
        self._pivots, self._places = self._factor.U.diagonal(), self._factor.perm_c
        if not ((self._pivots > 0).all() and np.array_equal(self._factor.perm_r, self._places)):
            raise np.linalg.LinAlgError("not positive definite")
        self.log_determinant = float(np.log(self._pivots).sum())

    def solve(self, right: Array) -> Array:
        return self._factor.solve(right)

    def entries(self, rows: Array, columns: Array) -> Array:
        first, second = self._places[rows], self._places[columns]
        diagonal, upper, numbers = self._selected
        found = pick(numbers, np.minimum(first, second), np.maximum(first, second))
        entries = np.where(first == second, diagonal[first], np.append(np.nan, upper)[found])
        # The others are pairs of levels that no row links, which only new data ask for.
        others = np.flatnonzero((found == 0) & (first != second))
        wanted, which = np.unique(columns[others], return_inverse=True)
        for start in range(0, len(wanted), _BATCH):
            solved = self.solve(np.equal.outer(np.arange(self.size), wanted[start : start + _BATCH]).astype(float))
            here = (start <= which) & (which < start + _BATCH)
            entries[others[here]] = solved[rows[others[here]], which[here] - start]
        return entries

    def correlate(self, noise: Array) -> Array:
        return self.solve((self._factor.L @ (noise * np.sqrt(self._pivots)[:, None]))[self._places])

    @cached_property
    def _selected(self) -> tuple[Array, Array, csr_array]:
        """The inverse's diagonal, its entries where U has room, and their numbers from 1 as a matrix."""
        # SuperLU drops entries that cancel. None can in an M-matrix, so that of the same pattern shows all the fill.
        order = np.argsort(self._places)
        links = (self._matrix[order][:, order] != 0).astype(float)
        links = sparse.triu(links + links.T, 1) + sparse.tril(links + links.T, -1)
        dominant = sparse.diags_array(links.sum(axis=1) + 1 / self.size) - links
        room = sparse.triu(_without_pivoting(dominant, "NATURAL").L.T, 1, format="csr")
        room.sort_indices()
        room.data = pick(csr_array(self._factor.L.T), *room.tocoo().coords)
        diagonal, upper = sparse_kernels.selected_inverse(_compressed(room), self._pivots)
        return diagonal, upper, csr_array((np.arange(1, room.nnz + 1), room.indices, room.indptr), room.shape)


def pick(matrix: csr_array, rows: Array, columns: Array) -> Array:
    """One entry for each pair."""
    return matrix[rows, columns] if len(rows) else np.empty(0, matrix.dtype)


def _without_pivoting(matrix: csr_array, order: str) -> sparse.linalg.SuperLU:
    return splu(matrix.tocsc(), order, diag_pivot_thresh=0, options={"SymmetricMode": True})


def _factorise_core(own: csr_array, cross: csr_array, solved: csr_array) -> SparseFactor:
    """Of K - C'N^-1 C, from K, C' and N^-1 C."""
    size, counts = own.shape[0], np.diff(solved.indptr).astype(float)
    updates = counts @ counts
    is_crossed = updates > 2 * _LARGEST_BLOCK * size  # a nested level updates only its own parents
    if size > MOST_DENSE and updates > MOST_DENSE**2:
        raise _too_entangled(size)
    if size <= MOST_DENSE and is_crossed and updates > _FULL_FROM * size**2:
        lower = own.toarray()
        sparse_kernels.subtract_product(lower, _compressed(cross), _compressed(solved))
        return _Full(lower)
    return factorise_sparse(own - cross @ solved)


def _leading_blocks(matrix: csr_array) -> Array:
    """The edges of the small blocks that make up the longest block-diagonal corner."""
    firsts = matrix.indices[matrix.indptr[:-1]]
    is_far = np.arange(len(firsts)) - firsts >= _LARGEST_BLOCK
    count = is_far.argmax() if is_far.any() else len(firsts)
    reach = np.minimum.accumulate(firsts[:count][::-1])[::-1]  # how far back any later row goes
    edges = np.append(np.flatnonzero(reach == np.arange(count)), count)
    is_large = np.diff(edges) > _LARGEST_BLOCK
    return edges[: is_large.argmax() + 1] if is_large.any() else edges


def _invert_blocks(matrix: csr_array, edges: Array) -> tuple[csr_array, csr_array, float]:
    """A root of the leading blocks' inverse and that inverse, both padded with zeros, and their log determinant."""
    sizes = np.diff(edges)
    lengths = np.repeat(sizes, sizes)
    starts = np.pad(np.cumsum(lengths), (1, 0))
    columns = np.arange(starts[-1]) + np.repeat(np.repeat(edges[:-1], sizes) - starts[:-1], lengths)
    if sizes.max() == 1:
        pivots = matrix.diagonal()[: edges[-1]]
        roots, inverses, log_determinant = pivots**-0.5, 1 / pivots, np.log(pivots).sum()
    else:
        values = pick(matrix, np.repeat(np.arange(edges[-1]), lengths), columns)
        roots, inverses, log_determinant = np.empty_like(values), np.empty_like(values), 0.0
        for size in np.unique(sizes):
            at = starts[edges[:-1][sizes == size], None, None] + np.arange(size**2).reshape(size, size)
            root = np.linalg.cholesky(values[at])
            log_determinant += 2 * np.log(root.diagonal(axis1=1, axis2=2)).sum()
            half = np.linalg.inv(root)
            roots[at], inverses[at] = half.mT, half.mT @ half
    places = columns, np.pad(starts, (0, matrix.shape[0] - edges[-1]), "edge")
    return csr_array((roots, *places), matrix.shape), csr_array((inverses, *places), matrix.shape), log_determinant


def _envelope(matrix: csr_array) -> Array:
    """A bound on the entries in each column of the factor: the envelope in reverse Cuthill-McKee order."""
    places = np.argsort(csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True))
    firsts = np.minimum.reduceat(places[matrix.indices], matrix.indptr[:-1])
    return np.cumsum(np.bincount(firsts, minlength=len(places))) - np.arange(len(places), dtype=float)


def _compressed(matrix: csr_array) -> sparse_kernels.Compressed:
    """With the same types every time, since Numba compiles a kernel for each."""
    matrix.sort_indices()
    return matrix.indptr.astype(np.intp), matrix.indices.astype(np.intp), matrix.data


def _too_entangled(size: int) -> TooEntangled:
    return TooEntangled(
        f"Beyond the largest, the random effects have {size:,} coefficients that the rows link to one another, and "
        f"the limit is {MOST_DENSE:,}."
    )
