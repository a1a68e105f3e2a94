"""The covariance under the noise that automatic terms have found: the fit's own bread, and that noise's meat."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy import sparse
lazy from scipy.signal import lfilter
lazy from scipy.sparse import csr_array

from gamformula.arrays import Array
from gamformula.inference.covariance.ladder import smooth_functions
from gamformula.inference.covariance.sandwich import Sandwich
from gamformula.linalg import Arrow, Square
from gamformula.linalg.arrow import dense_part
from gamformula.linalg.decompositions import least_squares
from gamformula.notes import Note
from gamformula.rows import Chunk
from gamformula.solver.independent_rows import at_last_fit
from gamformula.solver.noise import Dependence
from gamformula.solver.solution import Solution

_SMOOTHEST = 4  # functions of a smooth, on which two findings are compared


@dataclass(frozen=True, eq=False)
class NoiseSandwich(Sandwich):
    @property
    def bread(self) -> Square:
        return self.solution.operator

    @cached_property
    def basis_meat(self) -> Square:
        """Two smooths may have found the same groups, so each adds only what those before it leave it short of."""
        solution = self.solution
        meat = solution.basis_information * self._variance
        for label, dependence in strongest_first(solution):
            addition = self._addition(dependence)
            functions = smooth_functions(solution.smooths[label], solution, beyond_lines=False)[:, :_SMOOTHEST]
            own, present = (np.vdot(functions, each @ functions) for each in (addition, meat))
            if own > 0:
                meat = meat + addition * np.clip(1 - (present - self._variance * functions.shape[1]) / own, 0, 1)
        return meat

    def score_variance(self, step: Array, operator: Square, form: Square) -> tuple[Square, float]:
        return self._on_coefficients(self.basis_meat), 0.0

    @property
    def df(self) -> float:
        return min([self.solution.df_resid, *(each.df for each in self.solution.noise.dependence.values())])

    @property
    def _variance(self) -> float:
        """Of one row."""
        return self.solution.noise.dispersion or self.solution.scale

    def _addition(self, dependence: Dependence) -> Square:
        """To the meat of independent rows. A has each cell's mean of the bases, and C is its sums' covariance.

        Where the cells are the distinct values, the meat is A'CA plus that of the rows about their cells' means.
        Otherwise it is the cells' own outer products, plus the part of A'CA that links one cell to another.
        """
        cells, sums, family = dependence.cells, dependence.sums, self.solution.family

        def add_up(chunk: Chunk) -> list[csr_array | Square]:
            _, scores, weights = at_last_fit(chunk, family)
            multipliers, basis = cells.multipliers(chunk), chunk.sparse()
            places, shape = (cells.find(chunk), np.arange(chunk.n_rows)), (cells.size, chunk.n_rows)
            by_cell = [
                csr_array((each, places), shape) @ basis
                for each in (weights * multipliers, scores * (multipliers != 0))
            ]
            return [*by_cell, chunk.matrix().gram(weights * (multipliers != 0))]

        weighted, scores, gram = self._passes.total(add_up)
        means = sparse.diags_array(1 / sums.weights) @ weighted[sums.occupied]
        between = self._form(means, dependence.variances, dependence.correlation)
        if not cells.is_merged:
            return between + (gram - self._form(means, sums.weights)) * sums.within - gram * self._variance
        own = self._form(scores[sums.occupied], np.full(sums.count, sums.count / (sums.count - sums.edf)))
        return own + between - self._form(means, dependence.variances) - gram * self._variance

    def _form(self, rows: csr_array, variances: Array, correlation: float = 0.0) -> Square:
        """A'CA, for an autoregression C. Between wide random effects it keeps the part that the other bases express."""
        size = len(dense_part(self.solution.basis_information))
        rows = sparse.diags_array(np.sqrt(variances)) @ rows
        leading = rows[:, :size].toarray()
        if correlation:
            forward, backward = (lfilter([1], [1, -correlation], each, axis=0) for each in (leading, leading[::-1]))
            leading = forward + backward[::-1] - leading
        head, side = np.split(rows.T @ leading, [size])
        if not len(side):
            return head
        return Arrow(head, side.T, side, csr_array((len(side),) * 2), side @ least_squares(head, np.eye(size)), side)


def strongest_first(solution: Solution) -> list[tuple[str, Dependence]]:
    return sorted(solution.noise.dependence.items(), key=lambda item: (-item[1].long_run_variance, item[0]))


def noise_notes(solution: Solution, response: str, cov_type: str) -> list[Note]:
    """Declared clusters or lags already say that the rows are dependent."""
    noise, notes = solution.noise, []
    if cov_type in ("cluster", "HAC"):
        return []
    allowing = "the standard errors and tests" if cov_type in ("nonrobust", "sampling") else None
    for label, dependence in strongest_first(solution):
        fields = {"term": label, "name": " and ".join(dependence.keys)}
        fields["allowing"] = f"and {allowing} allow" if allowing else f"allows, though cov_type={cov_type!r} does not,"
        if dependence.is_shared:
            notes.append(Note("shared_noise", **fields, group=":".join(dependence.keys)))
        else:
            notes.append(Note("serial_noise", **fields))
    if noise.dispersion is not None and allowing:
        is_weighted = solution.family.is_binomial and not solution.residuals.n_proportions
        remedy = "survey= for sampling weights" if is_weighted else f"family={solution.family.overdispersed}"
        notes.append(
            Note(
                "extra_dispersion",
                name=response,
                ratio=float(noise.dispersion),
                family=solution.family.name,
                remedy=remedy,
            )
        )
    return notes
