"""Sums over clusters of rows, and what leaving each cluster out would do."""

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.linalg import LinearOperator, gmres

from gamformula.arrays import Array
from gamformula.bases import Wide
from gamformula.data.model_data import CLUSTER
from gamformula.design import Predictor
from gamformula.errors import GamError
from gamformula.linalg import Arrow, Square
from gamformula.linalg.sparse import pick
from gamformula.rows import Chunk, Rows

_BLOCK = 4096  # clusters whose products are formed at once, which bounds the memory
_MOST_PAIRS = 20_000_000  # of a cluster and a level of a wide random effect, where the variance needs all of them
_RIDGE = 1e-7  # lets a cluster be left out though some coefficient rests on it alone; also the solver's tolerance
_RESTART, _MOST_RESTARTS = 40, 100  # of GMRES, which keeps a vector over the rows for each step between restarts
_ALONE = 1 - 1e-9  # a cluster's share of a direction's size, from which the others' is rounding error


class Clusters:
    """Row sums by cluster. With B the local bases, `sums(v)` holds B_c'v_c for each cluster c.

    It is a vector with an entry for each pair of a cluster and a function that it touches, in order of cluster.
    """

    def __init__(self, predictor: Predictor, rows: Rows) -> None:
        self.codes = rows.columns[CLUSTER]
        self.count = int(self.codes.max()) + 1
        if self.count < 2:
            raise GamError('cov_type="cluster" needs at least two groups.')
        self._predictor = predictor
        self._rows = rows
        self._by_cluster = np.argsort(self.codes, kind="stable")
        # Down each column of the sorted matrix, a pair is one run of entries.
        basis = _sparse_basis(predictor, rows)[self._by_cluster].tocsc()
        clusters = self.codes[self._by_cluster].astype(np.int32)[basis.indices]
        is_edge = np.ones(basis.nnz + 1, bool)
        is_edge[1:-1] = clusters[1:] != clusters[:-1]
        is_edge[basis.indptr] = True
        edges = np.flatnonzero(is_edge).astype(basis.indptr.dtype)
        row_numbers = self._by_cluster.astype(basis.indices.dtype)[basis.indices]
        runs = sparse.csc_array((basis.data, row_numbers, edges), (rows.n_rows, len(edges) - 1))
        order = np.argsort(clusters[edges[:-1]], kind="stable")
        self._to_pairs = runs[:, order]
        self._clusters = clusters[edges[order]]
        self._functions = np.searchsorted(basis.indptr, edges[:-1], side="right")[order] - 1
        self._starts = np.searchsorted(self._clusters, np.arange(self.count + 1))

    def sums(self, values: Array) -> Array:
        return self._to_pairs.T @ values

    def variance(self, sums: Array) -> Square:
        """The sum over clusters of their sums' outer products."""
        matrix = self._matrix(sums)
        wide = {name: basis.size for name, basis in self._predictor.bases.items() if isinstance(basis, Wide)}
        if not wide:
            return (matrix.T @ matrix).toarray()
        size = sum(wide.values())
        leading, levels = matrix[:, :-size], matrix[:, -size:]
        head = (leading.T @ leading).toarray()
        side = (levels.T @ leading).toarray()
        counts = np.diff(levels.indptr).astype(float)
        if min(counts @ counts, self.count * size) > _MOST_PAIRS:
            raise GamError(
                f"{self.count:,} clusters that span the {size:,} coefficients of {' and '.join(wide)} are too many: "
                f"their product may be at most {_MOST_PAIRS:,}. Use larger clusters, or leave the effect out."
            )
        if counts @ counts <= self.count * size:  # small clusters, each within a few levels
            return Arrow.symmetric(head, side, (levels.T @ levels).tocsr())
        return Arrow.symmetric(head, side, csr_array((size, size)), levels.T.toarray())

    def quadratic(self, sums: Array, form: Square) -> Array:
        """Each cluster's sums s in s'Fs."""
        return np.bincount(self._clusters, sums * self._times(sums, form), self.count)

    def left_out(self, scores: Array, weights: Array, scales: Array, form: Square) -> Array:
        """Each cluster's scores at the fit without it: (I - W_c B_c F'B_c')^-1 s_c, by Woodbury's identity.

        The system is solved for the scores divided by `scales`, their standard deviations.
        """

        def apply(standardised: Array) -> Array:
            fitted = self._to_pairs @ self._times(self.sums(standardised * scales), form)
            return (1 + _RIDGE) * standardised - weights / scales * fitted

        system = LinearOperator((len(scores), len(scores)), apply, dtype=float)
        solution, failed = gmres(system, scores / scales, rtol=_RIDGE, restart=_RESTART, maxiter=_MOST_RESTARTS)
        if failed:
            raise GamError("Some clusters have too much influence for the fit to do without them. Simplify the model.")
        return solution * scales

    def contains_levels(self, functions: slice) -> bool:
        """Whether each of these functions touches only one cluster."""
        return bool(np.bincount(self._functions, minlength=self._predictor.n_functions)[functions].max() <= 1)

    def lone_directions(self, size: int) -> Array | None:
        """The directions of the first `size` coefficients that move the rows of one cluster alone, as columns.

        These coefficients are orthonormal over the rows. So such a direction has a singular value of 1 in that
        cluster's rows, whose leverages must then add up to at least 1.
        """
        if not size:
            return None
        predictor = self._predictor.only(piece for piece in self._predictor.pieces if piece.column < size)
        transform = predictor.expand(np.eye(size)) / np.sqrt(len(self.codes))
        products = transform @ transform.T
        rows = self._rows.using(list(predictor.bases.values()))
        leverages = rows.collect(lambda chunk: chunk.matrix().quadratic(products))
        suspects = np.flatnonzero(np.bincount(self.codes, leverages) > _ALONE**2)
        if not len(suspects):
            return None
        basis = _sparse_basis(predictor, self._rows)
        members = np.split(self._by_cluster, np.cumsum(np.bincount(self.codes)))
        found: list[Array] = []
        for cluster in suspects:
            _, values, directions = np.linalg.svd(basis[members[cluster]] @ transform, full_matrices=False)
            found.extend(directions[values > _ALONE])
        return np.column_stack(found) if found else None

    def _matrix(self, sums: Array) -> csr_array:
        """The sums as (clusters, functions)."""
        return csr_array((sums, self._functions, self._starts), (self.count, self._predictor.n_functions))

    def _times(self, sums: Array, form: Square) -> Array:
        """Each cluster's sums times F, on the functions that it touches."""
        matrix = self._matrix(sums)
        result = np.empty(len(sums))
        for start in range(0, self.count, _BLOCK):
            stop = min(start + _BLOCK, self.count)
            block = matrix[start:stop]
            pairs = slice(self._starts[start], self._starts[stop])
            clusters = self._clusters[pairs] - start
            functions = self._functions[pairs]
            if isinstance(form, Arrow):
                result[pairs] = _entries_of_product(block, form, clusters, functions)
            else:
                result[pairs] = (block @ form)[clusters, functions]
        return result


def _entries_of_product(sums: csr_array, form: Arrow, clusters: Array, functions: Array) -> Array:
    """(sums @ form)[clusters, functions], which are where `sums` has entries, without forming the whole product."""
    size = len(form.head)
    leading, levels = sums[:, :size], sums[:, size:]
    in_head = functions < size
    entries = np.empty(len(functions))
    entries[in_head] = (leading @ form.head + levels @ form.side)[clusters[in_head], functions[in_head]]
    cluster = clusters[~in_head]
    level = functions[~in_head] - size
    entries[~in_head] = (
        pick(levels @ form.tail, cluster, level)
        + np.vecdot(leading.toarray()[cluster], form.side[level])
        + np.vecdot((levels @ form.left)[cluster], form.right[level])
    )
    return entries


def _sparse_basis(predictor: Predictor, rows: Rows) -> csr_array:
    def compact(chunk: Chunk) -> list[list[csr_array]]:
        matrix = chunk.sparse()
        matrix.eliminate_zeros()
        places = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
        return [[sparse.csr_array((matrix.data, *places), matrix.shape)]]

    (chunks,) = rows.using(list(predictor.bases.values())).total(compact)
    return sparse.vstack(chunks, format="csr")
