"""Terms' curves, their slopes and their differences, with pointwise or simultaneous bands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.bases import Nearest, Tensor
from gamformula.design import Term
from gamformula.errors import GamError, near_miss
from gamformula.frame.levels import find_level
from gamformula.inference.estimates import Estimates
from gamformula.inference.grids import columns_at, grid, restored
from gamformula.inference.prediction import evaluate, typical, warn_if_extrapolating
from gamformula.inference.record import Support
from gamformula.inference.unbounded import blanked

_DRAWS = 10_000
_STEP = 1e-4  # of a variable's range, for central differences


@dataclass(frozen=True)
class Bands:
    alpha: float = 0.05
    simultaneous: bool = False


class Effects:
    def __init__(self, estimates: Estimates, supports: Mapping[str, Support]) -> None:
        self._estimates, self._supports = estimates, supports

    def effect(self, label: str, at: Any, bands: Bands) -> pd.DataFrame:
        frames = []
        for term in self._estimates.find(label):
            values = self._grid(term, self._named(label, at))
            if bands.simultaneous:
                band = self._band([term], self._matrix([term], values, term.level), bands)
                frames.append(self._tidy(term, values, *band))
                continue
            columns = self._columns([term], values, term.level)
            estimate, se = evaluate(self._estimates.linear(term.pieces), columns, _length(values), True)
            estimate, se = blanked(self._estimates, [term], estimate, se)
            frames.append(self._tidy(term, values, estimate, se, self._estimates.critical_value(bands.alpha)))
        return pd.concat(frames, ignore_index=True)

    def derivative(
        self, label: str, at: Any, variable: str | None, edf: Mapping[str, float], bands: Bands
    ) -> pd.DataFrame:
        frames = []
        for term in self._estimates.find(label):
            values = self._grid(term, self._named(label, at))
            axis = self._numeric_axis(term, list(values), variable)
            extent, x = self._estimates.extents[axis], values[axis]
            span = float(extent.high - extent.low) or 1.0
            # A fit that jumps has no slope at a point, so take its slope across a window each way.
            step = span / max(abs(edf[term.label]) ** (1 / len(term.keys)), 2) if self._jumps(term) else _STEP * span
            low, high = (
                np.minimum(np.maximum(x - step, extent.low), x - _STEP * span),
                np.maximum(np.minimum(x + step, extent.high), x + _STEP * span),
            )
            above, below = (self._matrix([term], values | {axis: end}, term.level) for end in (high, low))
            # As a change over the whole range, so that the variable's units do not decide what is unbounded.
            change, se, critical = self._band([term], (above - below) * (span / (high - low))[:, None], bands)
            frames.append(self._tidy(term, values, change / span, se / span, critical))
        return pd.concat(frames, ignore_index=True)

    def difference(self, label: str, levels: Sequence[Any], at: Any, group_means: bool, bands: Bands) -> pd.DataFrame:
        estimates = self._estimates
        terms = [term for term in estimates.terms if term.source == estimates.find(label)[0].source]
        by = terms[0].by
        if by is None or terms[0].level is None:
            raise GamError(f"{terms[0].source} has no factor by=, so it has no levels to compare.")
        names = estimates.recipe.kinds[by].levels
        if len(levels) not in (0, 2):
            raise GamError("Give both levels to compare, or neither for every pair.")
        codes = [names.index(find_level(level, names, "difference()")) for level in levels]
        means = [term for term in estimates.terms if group_means and term.kind == "parametric" and by in term.keys]
        means = [term for term in means if set(term.keys) <= {by, *terms[0].keys}]
        if group_means and not means:
            raise GamError(
                f"The model gives the levels of {by} no means of their own, so the difference would miss any gap "
                f"between them. Add {by} to the formula, or pass group_means=False."
            )
        frames = []
        for first, second in [codes] if codes else [pair[::-1] for pair in combinations(range(len(names)), 2)]:
            values = grid(estimates, terms[0], self._shared_support(terms, (first, second)), self._named(label, at))
            matrix = self._matrix(terms + means, values, first) - self._matrix(terms + means, values, second)
            frame = self._tidy(None, values, *self._band(terms + means, matrix, bands))
            frame.insert(len(values), "contrast", f"{names[first]} - {names[second]}", allow_duplicates=True)
            frames.append(frame)
        return pd.concat(frames, ignore_index=True)

    def _named(self, label: str, at: Any) -> Any:
        """Bare values are the column's own when the term was named by its column, even for `s(log(x))`."""
        is_bare = at is not None and not (isinstance(at, Mapping) or hasattr(at, "columns"))
        return {label: at} if is_bare and label in self._estimates.recipe.column_types else at

    def _grid(self, term: Term, at: Any) -> dict[str, Array]:
        values = grid(self._estimates, term, self._supports.get(term.label), at)
        warn_if_extrapolating(self._estimates, [term], values)
        return values

    def _shared_support(self, terms: Sequence[Term], levels: Sequence[int]) -> Support | None:
        """Where both levels have data, if they overlap."""
        supports = [self._supports[term.label] for term in terms if term.level in levels]
        low, high = np.max([each.low for each in supports], axis=0), np.min([each.high for each in supports], axis=0)
        return Support(low, high, None) if (low < high).all() else None

    def _numeric_axis(self, term: Term, axes: list[str], variable: str | None) -> str:
        numeric = [axis for axis in axes if not self._estimates.recipe.kinds[axis].is_factor]
        if not numeric:
            raise GamError(f"{term.source} has no numeric variable, so it has no slope.")
        if variable is None and len(numeric) == 1 or variable in numeric:
            return variable or numeric[0]
        hint = near_miss(str(variable), numeric) if variable else ""
        raise GamError(f"Say which slope of {term.source} is wanted: variable= one of {', '.join(numeric)}.{hint}")

    def _jumps(self, term: Term) -> bool:
        bases = [self._estimates.bases[piece.basis] for piece in term.pieces[:1]]
        return any(isinstance(basis.margins[-1] if isinstance(basis, Tensor) else basis, Nearest) for basis in bases)

    def _columns(self, terms: Sequence[Term], values: Mapping[str, Array], level: int | None) -> dict[str, Array]:
        """Every variable, at these values of the axes, with a numeric `by` at 1."""
        estimates, n_rows, by = self._estimates, _length(values), terms[0].by
        setting = (
            {}
            if by is None or by in values
            else {by: np.ones(n_rows) if level is None else np.full(n_rows, level, np.int32)}
        )
        columns = columns_at(estimates, [key for term in terms for key in term.all_keys], {**values, **setting})
        return {key: typical(estimates, key, n_rows) for key in estimates.keys} | columns

    def _matrix(self, terms: Sequence[Term], values: Mapping[str, Array], level: int | None) -> Array:
        predictor = self._estimates.predictor.only(piece for term in terms for piece in term.pieces)
        return predictor.model_matrix(self._columns(terms, values, level), _length(values))

    def _band(self, terms: Sequence[Term], matrix: Array, bands: Bands) -> tuple[Array, Array, float]:
        """The estimates, their standard errors, and the multiple of those that the band reaches."""
        estimates, used = self._estimates, np.flatnonzero(matrix.any(axis=0))
        matrix, covariance = matrix[:, used], estimates.covariance[np.ix_(used, used)]
        se = np.sqrt(np.maximum(np.einsum("ij,ij->i", matrix @ covariance, matrix), 0))
        estimate, se = blanked(estimates, terms, matrix @ estimates.coefficients[used], se)
        critical = estimates.critical_value(bands.alpha)
        if bands.simultaneous and (se > 0).any():
            critical = max(
                critical, _simultaneous(matrix[se > 0] / se[se > 0, None], covariance, estimates, bands.alpha)
            )
        return estimate, se, critical

    def _tidy(
        self, term: Term | None, values: Mapping[str, Array], estimate: Array, se: Array, critical: float
    ) -> pd.DataFrame:
        if term is not None and term.by is not None and term.level is not None:
            values = {**values, term.by: np.full(len(se), term.level)}
        results = {"estimate": estimate, "se": se, "lower": estimate - critical * se, "upper": estimate + critical * se}
        # A variable that is itself called "estimate" or "se" gives way.
        variables = restored(self._estimates, values).rename(columns=lambda name: name + "_" * (name in results))
        return variables.assign(**results)


def _length(values: Mapping[str, Array]) -> int:
    return len(next(iter(values.values())))


def covariance_root(covariance: Array) -> Array:
    """A matrix A with AA' = `covariance`, which may be singular."""
    scales = np.sqrt(np.maximum(covariance.diagonal(), np.finfo(float).tiny))
    values, vectors = np.linalg.eigh(covariance / scales / scales[:, None])
    return scales[:, None] * vectors * np.sqrt(np.maximum(values, 0))


def _simultaneous(standardised: Array, covariance: Array, estimates: Estimates, alpha: float) -> float:
    """The quantile of the largest standardised error over the points, from a fixed set of draws."""
    root = standardised @ covariance_root(covariance)
    sizes, axes = np.linalg.eigh(root.T @ root)
    root = root @ axes[:, sizes > 1e-6 * len(root)]  # most directions move no point, and would only cost draws
    generator = np.random.default_rng(0)
    batches = (generator.standard_normal((root.shape[1], _DRAWS // 10)) for _ in range(10))
    largest = np.concatenate([np.abs(root @ draws).max(axis=0) for draws in batches])
    if estimates.use_t:
        largest /= np.sqrt(generator.chisquare(estimates.df_resid, _DRAWS) / estimates.df_resid)
    return float(np.quantile(largest, 1 - alpha))
