"""Backfitting with users' own smoothers, which need not be linear and so must see the rows themselves.

The rest of the model is fitted with their curves as an offset, and each is then refitted to its partial residual.
"""

import numpy as np

from gamformula.arrays import Array
from gamformula.data.model_data import ETA, OFFSET, WEIGHTS, ModelData, Y
from gamformula.errors import GamError
from gamformula.families import Family
from gamformula.formula import SmoothTerm
from gamformula.rows import Rows, Source
from gamformula.smoothers.custom import Learned
from gamformula.solver.scoring import Cycle
from gamformula.spec import ModelSpec

_TOLERANCE = 1e-4  # of the spread of the working response; such smoothers often jump, and never settle more finely
# A working residual beyond the first is a row with all but no weight, and is then cut to the second.
_WILD_RESIDUAL, _LONGEST_STEP = 1e3, 4.0


class Learners:
    def __init__(self, spec: ModelSpec, data: ModelData, terms: list[SmoothTerm]) -> None:
        self._spec = spec
        self._data = data
        self._values = {term: np.zeros(data.rows.n_rows) for term in terms}
        self.learned: dict[str, Learned] = {}
        self.history: list[Cycle] = []

    @classmethod
    def of(cls, spec: ModelSpec, data: ModelData) -> Learners | None:
        terms = sorted((term for term in spec.smooth_terms if spec.smoother(term).learn), key=lambda term: term.label)
        if terms and not data.in_memory:
            raise GamError(f"{terms[0].label} needs all the rows at once, so it cannot be fitted on Dask.")
        return cls(spec, data, terms) if terms else None

    @property
    def converged(self) -> bool:
        return bool(self.history) and self.history[-1].change < _TOLERANCE

    def as_offset(self) -> ModelData:
        learned = np.sum(list(self._values.values()), axis=0)
        return self._data.with_column(OFFSET, learned + self._data.columns.get(OFFSET, 0.0))

    def without_offset(self, fitted: Source) -> Source:
        """The rows as they were given, with the linear predictor of this fit."""
        return self._data.with_column(ETA, _eta(fitted)).rows

    def refit(self, fitted: Source, family: Family) -> None:
        """One cycle over the learners, from a fit of the rest."""
        columns, eta, change = self._data.columns, _eta(fitted), 0.0
        for term, values in self._values.items():
            residual, weights = _working_residual(family, columns[Y], eta, columns[WEIGHTS])
            self.learned[term.label] = self._learn(term, values + residual, weights)
            step = self.learned[term.label].evaluate(columns, len(eta)).values[0, 0] - values
            spread = weights @ (_centred(eta, weights) + residual) ** 2 + np.finfo(float).tiny
            change = max(change, float(np.sqrt(weights @ _centred(step, weights) ** 2 / spread)))
            values += step
            eta = eta + _centred(step, weights)
        self.history.append(Cycle(family.working(columns[Y], eta, columns[WEIGHTS])[0], change, 0))

    def _learn(self, term: SmoothTerm, partial: Array, weights: Array) -> Learned:
        learn = self._spec.smoother(term).learn
        assert learn is not None
        keys = tuple(variable.text for variable in term.variables)
        points = np.column_stack([self._data.columns[key] for key in keys])
        try:
            curve = learn(points, partial, weights / weights.mean())
            return Learned(keys, curve, float(curve(points).mean()))
        except Exception as error:  # the user's code, whatever it raises
            raise GamError(f"The smoother of {term.label} failed: {error}.") from error


def _eta(fitted: Source) -> Array:
    assert isinstance(fitted, Rows)
    return fitted.columns[ETA]


def _working_residual(family: Family, y: Array, eta: Array, prior: Array) -> tuple[Array, Array]:
    deviance, score, weights = family.working(y, eta, prior)
    if not np.isfinite(deviance):
        raise GamError(f"A smoother of your own took the mean outside the {family.name} family's range. Try link=log.")
    if family.can_separate and np.abs(score / weights).max() > _WILD_RESIDUAL:
        weights = np.maximum(weights, np.abs(score) / _LONGEST_STEP)  # more weight leaves the point of rest alone
    return score / weights, weights


def _centred(values: Array, weights: Array) -> Array:
    return values - np.average(values, weights=weights)
