"""Additive models as scikit-learn estimators."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import narwhals
import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.data.columns.tables import read_table
from gamformula.data.columns.vectors import Vector
from gamformula.data.inputs import columns_of
from gamformula.errors import DataError, ExtrapolationWarning, FormulaError, GamError, ignoring
from gamformula.families import Binomial, resolve_family
from gamformula.formula.correlation import parse_correlation
from gamformula.formula.syntax import Name, show
from gamformula.model import gam
from gamformula.notes import Note
from gamformula.results import GamResults
from gamformula.spec import Survey

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError('gamformula.sklearn needs scikit-learn: pip install "gamformula[sklearn]"') from error

__all__ = ["GAMClassifier", "GAMRegressor"]


class _WeightedBinomial(Binomial):
    """Sample weights are not numbers of trials, so the weighted successes need not be whole."""

    def _notes(self, counts: Array, weights: Array, subject: str) -> tuple[Note, ...]:
        return ()

    def initialised(self, y: Array, weights: Array) -> Any:
        """Once the response has been read, the fit goes on with the ordinary family."""
        return Binomial(link=self.link)


class _Estimator(BaseEstimator):
    """What the two estimators share: X to named columns, and the fit of one response."""

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: Any = "gaussian",
        method: str | None = None,
        select: bool = False,
        gamma: float = 1.0,
        subset: str | None = None,
        correlation: str | None = None,
        survey: Survey | None = None,
        missing: str = "raise",
        dialect: str | None = None,
        context: Mapping[str, Any] | None = None,
        noise: str = "auto",
        max_cycles: int = 200,
    ) -> None:
        self.formula, self.family, self.missing, self.dialect, self.context = formula, family, missing, dialect, context
        self.method, self.select, self.gamma, self.max_cycles = method, select, gamma, max_cycles
        self.subset, self.correlation, self.survey, self.noise = subset, correlation, survey, noise

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "drop"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "results_")

    def _columns(self, X: Any, reset: bool) -> dict[str, Any]:
        """A frame's columns keep their types, which scikit-learn's own conversion to an array would lose."""
        if isinstance(X, pd.DataFrame):
            columns = [column for _, column in X.items()]
        elif narwhals.dependencies.is_into_dataframe(X):
            columns = [column.to_native() for column in narwhals.from_native(X, eager_only=True).iter_columns()]
        else:
            columns = self._array_columns(X, least_rows=1 + reset)
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(len(columns))])
        if len(set(names)) < len(names):
            raise DataError("X has more than one column with the same name. Rename or drop the repeats.")
        return dict(zip(names, columns, strict=True))

    def _array_columns(self, X: Any, least_rows: int) -> list[Any]:
        # NumPy would turn the numbers in a list of mixed rows into text.
        dtype = object if isinstance(X, list | tuple) else None
        finite = "allow-nan" if self.missing == "drop" else True
        array = check_array(X, dtype=dtype, ensure_all_finite=finite, ensure_min_samples=least_rows, estimator=self)
        return [_typed(column) if array.dtype == object else column for column in array.T]

    def _fit_one(self, columns: dict[str, Any], y: Array, weights: Any) -> GamResults:
        if not columns:
            raise DataError("X has no columns.")
        check_consistent_length(next(iter(columns.values())), y)
        terms = _default_terms(self._predictors(columns)) if self.formula is None else _right_side(self.formula)
        texts = f"{terms} {self.subset} {self.correlation} {self.survey}"
        response = "y"
        while response in columns or re.search(rf"\b{response}\b", texts):  # nothing may reach the target
            response += "_"
        family = resolve_family(self.family)
        if weights is not None and type(family) is Binomial:
            family = _WeightedBinomial(link=family.link)
        model = gam(
            f"{response} ~ {terms}",
            {**columns, response: y},
            family=family,
            weights=None if weights is None else _relative(weights),
            subset=self.subset,
            correlation=self.correlation,
            survey=self.survey,
            missing=self.missing,
            dialect=self.dialect,
            context=self.context,
        )
        return model.fit(
            method=self.method, select=self.select, gamma=self.gamma, noise=self.noise, max_cycles=self.max_cycles
        )

    def _predictors(self, columns: dict[str, Any]) -> dict[str, Any]:
        """Those columns that do not describe a survey's design or name the series."""
        design = self.survey.parsed([*columns], self.context).variables if isinstance(self.survey, Survey) else {}
        correlation = parse_correlation(self.correlation, [*columns], self.context)
        others = columns_of([*design.values(), *(correlation.groups if correlation else ())])
        return {name: column for name, column in columns.items() if name not in others}

    def _predictions(self, X: Any, type: str) -> Array:
        """As (rows, fits)."""
        check_is_fitted(self)
        columns = self._columns(X, reset=False)
        fits = self.results_ if isinstance(self.results_, tuple) else (self.results_,)
        with ignoring(ExtrapolationWarning):  # nearly every held-out fold has an extreme row
            values = np.column_stack([fit.predict(columns, type) for fit in fits])
        if self.missing == "raise":
            _refuse_missing(values, 'Fill them in, or use missing="drop" to get NaN for them.')
        return values


class GAMRegressor(RegressorMixin, _Estimator):
    """An additive model of a numeric target.

    Parameters
    ----------
    formula : str, optional
        The right-hand side, such as `"s(age) + sex"`. The columns of an array are `x0`, `x1`, ...
        By default, a smooth for each numeric column and a factor for the rest.
    family, subset, correlation, survey, dialect, context
        As in `gamformula.gam`. `subset`, `correlation` and `survey` name columns of X.
    method, select, gamma, noise, max_cycles
        As in `Gam.fit`.
    missing : {"raise", "drop"}
        With "drop", rows with a missing input are left out of the fit, and are predicted as NaN.

    Attributes
    ----------
    results_ : GamResults
        The fit, with its summary, plots and intervals.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        with suppress(GamError):  # scikit-learn expects a bad parameter to be reported by `fit`
            tags.target_tags.positive_only = resolve_family(self.family).mean_range[0] >= 0
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Only the ratios between the values of `sample_weight` matter."""
        columns = self._columns(X, reset=True)
        target = _target(y, np.float64)
        self.results_ = self._fit_one(columns, target, sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        """The mean of the target for each row."""
        return self._predictions(X, "response")[:, 0]


class GAMClassifier(ClassifierMixin, _Estimator):
    """An additive logistic model; for more than two classes, one for each class against the rest.

    The parameters are those of `GAMRegressor`. `family` may choose another link, as in `"binomial(link=probit)"`.

    Attributes
    ----------
    classes_ : array
        The labels, sorted.
    results_ : GamResults or tuple of GamResults
        The fit for `classes_[1]`; with more than two classes, a fit for each.
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: Any = "binomial",
        method: str | None = None,
        select: bool = False,
        gamma: float = 1.0,
        subset: str | None = None,
        correlation: str | None = None,
        survey: Survey | None = None,
        missing: str = "raise",
        dialect: str | None = None,
        context: Mapping[str, Any] | None = None,
        noise: str = "auto",
        max_cycles: int = 200,
    ) -> None:
        super().__init__(formula, family=family, missing=missing, dialect=dialect, context=context)
        self.subset, self.correlation, self.survey, self.noise = subset, correlation, survey, noise
        self.method, self.select, self.gamma, self.max_cycles = method, select, gamma, max_cycles

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Only the ratios between the values of `sample_weight` matter."""
        if not isinstance(resolve_family(self.family), Binomial):
            raise GamError(f"GAMClassifier needs a binomial family, not {self.family!r}. Use GAMRegressor for others.")
        columns = self._columns(X, reset=True)
        classes, codes = _encode_labels(y)
        events = [1] if len(classes) == 2 else range(len(classes))
        fits = tuple(self._fit_one(columns, codes == event, sample_weight) for event in events)
        self.classes_, self.results_ = classes, fits[0] if len(fits) == 1 else fits
        return self

    def decision_function(self, X: Any) -> Array:
        """The linear predictor of `classes_[1]`; with more than two classes, a column for each."""
        scores = self._predictions(X, "link")
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, in columns that add up to 1."""
        chances = self._predictions(X, "response").clip(0, 1)  # a log or identity link can leave this range
        if len(self.classes_) == 2:
            return np.hstack([1 - chances, chances])
        return chances / chances.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Array:
        """The likeliest label for each row. A row with a missing input has none, and is an error."""
        chances = self.predict_proba(X)
        _refuse_missing(chances, "No class can be given. Fill them in, or use predict_proba(), which gives NaN.")
        return self.classes_[chances.argmax(axis=1)]


def _relative(sample_weight: Any) -> Array:
    """Scaled so that the positive weights average 1. Where the scale is known, a weight of 100 counts as 100 rows.

    Other values stay as they are, for `gam` to drop or refuse.
    """
    weights = np.array(sample_weight, dtype=float)
    used = np.isfinite(weights) & (weights > 0)
    if used.any():
        weights[used] /= weights[used].max()  # so that equal weights become exactly 1
        weights[used] /= weights[used].mean()
    return weights


def _typed(column: Array) -> Any:
    """A column of an array of objects, as text or dates if it holds them, and otherwise as numbers."""
    series = pd.Series(column).infer_objects()
    is_other = series.dtype == object and pd.api.types.infer_dtype(series) == "mixed"
    return column.astype(float) if is_other else series


def _right_side(formula: Any) -> str:
    if not isinstance(formula, str) or re.match(r"[^~`\"'#]*[^~`\"'#\s]\s*~", formula):
        raise FormulaError(
            f'formula must be a right-hand side, such as "s(x0) + x1", not {formula!r}. y is the target.'
        )
    return formula.strip().removeprefix("~")


def _default_terms(columns: dict[str, Any]) -> str:
    quoted = {name: show(Name((0, 0), name, quoted=True)) for name in columns}
    vectors = read_table(columns, columns).columns
    return " + ".join(f"s({quoted[name]})" if _can_bend(each) else quoted[name] for name, each in vectors.items())


def _can_bend(vector: Vector) -> bool:
    """A smooth of two values, such as a dummy variable, could only be a line."""
    return not vector.has_levels and pd.Series(vector.values).nunique() > 2


def _target(y: Any, dtype: Any) -> Array:
    values = column_or_1d(y, warn=True)
    if pd.isna(values).any():
        raise DataError("y contains NaN: some of its values are missing. Drop those rows.")
    return check_array(values, ensure_2d=False, dtype=dtype, input_name="y")


def _encode_labels(y: Any) -> tuple[Array, Array]:
    labels = _target(y, None)
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise DataError("y has only one class, and a classifier needs at least two.")
    return classes, codes


def _refuse_missing(predictions: Array, remedy: str) -> None:
    if count := np.isnan(predictions).any(axis=1).sum():
        raise DataError(f"X has missing values (NaN) in {count:,} of its rows. {remedy}")
