"""Users' own smoothers: any scikit-learn regressor, or a function of (x, y, weights)."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.interpolate import NearestNDInterpolator

from gamformula.arrays import Array
from gamformula.bases import Columns
from gamformula.errors import FormulaError, GamError
from gamformula.formula import Signature
from gamformula.linalg import Band
from gamformula.smoothers.protocol import Curve, Penalised, Plan, Request, Smoother, SmoothKind

_MOST_VARIABLES = 10  # of a user's smoother; a signature must give some limit


@dataclass(frozen=True, eq=False)
class Learned:
    """A basis of one function: what a user's smoother has fitted, less its mean. It is zero until there is a fit."""

    keys: tuple[str, ...]
    curve: Curve | None = None
    mean: float = 0.0
    size = 1

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        if self.curve is None:
            return Band.full(np.zeros((1, n_rows)))
        return Band.full(self.curve(np.column_stack([columns[key] for key in self.keys]))[None] - self.mean)


def is_regressor(value: object) -> bool:
    return not isinstance(value, type) and hasattr(value, "fit") and hasattr(value, "predict")


def takes_three_arguments(value: object) -> bool:
    if not callable(value):
        return False
    try:
        signature = inspect.signature(value)
    except TypeError, ValueError:  # built in
        return False
    positional = [each for each in signature.parameters.values() if each.kind <= each.POSITIONAL_OR_KEYWORD]
    if len(positional) < 3:
        return False
    third = positional[2]
    return third.default is inspect.Parameter.empty or "weight" in third.name or third.name == "w"


def from_regressor(name: str, regressor: Any) -> Smoother:
    parameters = inspect.signature(regressor.fit).parameters.values()
    if not any(each.name == "sample_weight" or each.kind == each.VAR_KEYWORD for each in parameters):
        raise FormulaError(
            f"{name} cannot be a smoother: the fit() of {type(regressor).__name__} takes no sample_weight."
        )
    return Smoother(Signature((1, _MOST_VARIABLES), {}), _plan, learn=_Regression(regressor))


def from_function(function: Callable[..., Any]) -> Smoother:
    return Smoother(Signature((1, _MOST_VARIABLES), {}), _plan, learn=_Function(function))


def _plan(request: Request) -> Plan:
    if request.term.by is not None:
        raise request.formula_error("by= is not supported for a regressor or a function. Pass it as a variable.")
    # The fit itself goes in the offset; this block only keeps the term's place.
    return Plan("user's own", Learned(request.keys), _placeholder, kind=SmoothKind.LEARNED)


def _placeholder(gram: Array, means: Array | None) -> list[Penalised]:
    return [Penalised(np.ones((1, 1)), np.ones((1, 1)), (1.0,))]


@dataclass(frozen=True, eq=False)
class _Regression:
    regressor: Any

    def __call__(self, points: Array, y: Array, weights: Array) -> Curve:
        fitted = copy.deepcopy(self.regressor)  # the caller's stays as it was
        fitted.fit(points, y, sample_weight=weights)
        return _Prediction(fitted.predict, points.min(axis=0), points.max(axis=0), as_matrix=True)


@dataclass(frozen=True, eq=False)
class _Function:
    function: Callable[..., Any]

    def __call__(self, points: Array, y: Array, weights: Array) -> Curve:
        result = self.function(_squeezed(points).copy(), y, weights)
        if not callable(result):
            result = _Interpolation.through(points, _checked(result, len(points)))
        return _Prediction(result, points.min(axis=0), points.max(axis=0), as_matrix=False)


@dataclass(frozen=True, eq=False)
class _Prediction:
    """A fit that stays level beyond the data, where many regressors give NaN."""

    predict: Callable[[Array], Any]
    low: Array
    high: Array
    as_matrix: bool

    def __call__(self, points: Array) -> Array:
        points = points.clip(self.low, self.high)
        return _checked(self.predict(points if self.as_matrix else _squeezed(points)), len(points))


@dataclass(frozen=True, eq=False)
class _Interpolation:
    """Between fitted values: linear along one variable, and otherwise by the nearest point."""

    points: Array
    values: Array

    @classmethod
    def through(cls, points: Array, values: Array) -> _Interpolation:
        distinct, which = np.unique(points, axis=0, return_inverse=True)
        return cls(distinct, np.bincount(which.ravel(), values) / np.bincount(which.ravel()))

    def __call__(self, x: Array) -> Array:
        if x.ndim == 1:
            return np.interp(x, self.points[:, 0], self.values)
        return NearestNDInterpolator(self.points, self.values, rescale=True)(x)


def _squeezed(points: Array) -> Array:
    return points[:, 0] if points.shape[1] == 1 else points


def _checked(values: Any, count: int) -> Array:
    values = np.asarray(values, float).ravel()
    if len(values) != count or not np.isfinite(values).all():
        raise GamError(f"it must give one finite number for each of the {count:,} rows")
    return values
