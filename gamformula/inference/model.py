"""A fitted model: all that is saved, and all that predictions, effects and the summary need."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import chain, permutations
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from scipy import special

from gamformula.arrays import Array
from gamformula.bases import Basis
from gamformula.data import Kind, Recipe
from gamformula.design import Piece, Predictor, Term
from gamformula.errors import GamError, near_miss
from gamformula.families import Family
from gamformula.inference.components import COLUMNS, SCALE, correlation_intervals, variance_intervals, variance_labels
from gamformula.inference.satterthwaite import each_df
from gamformula.inference.support import Support
from gamformula.linalg import Square
from gamformula.notes import Note
from gamformula.rows import Chunk, Source, Span

# A cosine. The directions are known to about 1e-5, and one row in a million gives a cosine of at least 1e-3.
_ORTHOGONAL = 1e-4


@dataclass(frozen=True, eq=False)
class Extent:
    """A variable over the rows: its ends, and its mean (for a factor, its commonest code)."""

    low: Array
    high: Array
    typical: Array

    @classmethod
    def all_of(cls, rows: Source, kinds: Mapping[str, Kind]) -> dict[str, Extent]:
        def add_up(chunk: Chunk) -> list[Any]:
            totals: list[Any] = []
            for key, kind in kinds.items():
                values = chunk.columns[key]
                totals += [
                    Span.of(values),
                    np.bincount(values, None, len(kind.levels)) if kind.is_factor else values.sum(axis=0),
                ]
            return totals

        totals = rows.total(add_up)
        extents = {}
        for (key, kind), span, total in zip(kinds.items(), totals[::2], totals[1::2], strict=True):
            typical = np.int32(total.argmax()) if kind.is_factor else total / rows.n_rows
            extents[key] = cls(np.asarray(span.low), np.asarray(span.high), np.asarray(typical))
        return extents


class Contribution(NamedTuple):
    """A sum of pieces, with its coefficients and their covariance on its own local bases."""

    predictor: Predictor
    coefficients: Array
    covariance: Square | None


class Goodness(NamedTuple):
    null_deviance: float
    llf: float
    df_model: float  # as AIC counts it, with the scale and the family's parameters
    rsquared_adj: float


class SurveyDesign(NamedTuple):
    """What a fit remembers of its survey. The counts are of the PSUs and strata that have rows of the fit."""

    weights: str
    strata: str | None
    psu: str | None
    fpc: str | None
    n_strata: int
    n_psus: int
    test_df: float

    @property
    def df(self) -> int:
        return self.n_psus - self.n_strata


class Statistics(Protocol):
    """What takes more passes over the rows. A `TrainingFit` makes each on demand, and a saved model has them all."""

    @property
    def goodness(self) -> Goodness: ...

    @property
    def smooth_table(self) -> pd.DataFrame: ...

    @property
    def parametric_table(self) -> pd.DataFrame: ...

    @property
    def supports(self) -> dict[str, Support]: ...

    @property
    def components(self) -> pd.DataFrame: ...

    @property
    def covariance_errors(self) -> Array | None:
        """Where `has_own_df`: independent errors in the leading coefficients' covariance, of one sd each."""


@dataclass(frozen=True, eq=False)
class StoredStatistics:
    goodness: Goodness = Goodness(np.nan, np.nan, np.nan, np.nan)
    smooth_table: pd.DataFrame = field(default_factory=pd.DataFrame)
    parametric_table: pd.DataFrame = field(default_factory=pd.DataFrame)
    supports: dict[str, Support] = field(default_factory=dict)
    components: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=COLUMNS, dtype=float))
    covariance_errors: Array | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel:
    # What was asked
    formula: str
    response: str
    event: str | None  # the level of a two-level response that is modelled
    dialect: str | None
    method: str | None  # of choosing smoothness; None when nothing was left to choose
    gamma: float
    select: bool
    # The data
    nobs: int
    n_missing: int
    missing: dict[str, int]  # by column
    n_zero_weight: int
    n_outside_subset: int = 0
    weighted: bool
    recipe: Recipe
    extents: dict[str, Extent]
    # The distribution
    family: Family
    scale: float
    correlation: str | None = None  # of the errors, in nlme's spelling
    time_unit: str | None = None  # of its time, where that is dates or durations
    # The linear predictor, which is the sum of the pieces on their bases
    intercept: bool
    bases: dict[str, Basis]
    pieces: tuple[Piece, ...]
    terms: tuple[Term, ...]
    names: tuple[str, ...]  # of the parametric coefficients
    to_named: Array  # the named coefficients from the leading, orthonormal ones; NaN where aliased
    unbounded: Array  # marks the named coefficients that separation sends to infinity
    coefficients: Array
    # Its uncertainty
    cov_type: str
    covariance: Square
    df_resid: float
    use_t: bool
    n_clusters: int | None
    noise_df: float | None = (
        None  # of the estimate of any noise that automatic terms found, and the covariance allows for
    )
    survey: SurveyDesign | None = None
    lag_window: str | None = None  # of a HAC covariance, in words
    # Directions of the first few coefficients, as columns of length 1
    undetermined: Array | None  # one cluster alone sets them, so what moves along them has no standard error
    unbounded_directions: Array | None = None  # separation sends them to infinity, so it has no estimate either
    # How the fit went
    deviance: float
    converged: bool
    history: Array  # (cycles, 3): deviance, change and step halvings
    notes: tuple[Note, ...] = ()
    statistics: Statistics = StoredStatistics()

    def without_rows(self) -> FittedModel:
        stored = StoredStatistics(*(getattr(self.statistics, each.name) for each in fields(StoredStatistics)))
        return replace(self, statistics=stored)

    @property
    def goodness(self) -> Goodness:
        return self.statistics.goodness

    @property
    def smooth_table(self) -> pd.DataFrame:
        return self.statistics.smooth_table

    @property
    def parametric_table(self) -> pd.DataFrame:
        return self.statistics.parametric_table

    @property
    def supports(self) -> dict[str, Support]:
        return self.statistics.supports

    @property
    def edf(self) -> float:
        return self.nobs - self.df_resid if self.is_linear else np.nan

    @property
    def aic(self) -> float:
        return -2 * self.goodness.llf + 2 * self.goodness.df_model

    @property
    def bic(self) -> float:
        return -2 * self.goodness.llf + float(np.log(self.nobs)) * self.goodness.df_model

    @property
    def deviance_explained(self) -> float:
        null_deviance = self.goodness.null_deviance
        return 1 - self.deviance / null_deviance if null_deviance > 0 else np.nan

    @property
    def smooths(self) -> list[Term]:
        """The terms that are not parametric, random effects among them."""
        return [term for term in self.terms if term.kind != "parametric"]

    @property
    def random_effects(self) -> list[Term]:
        return [term for term in self.terms if term.kind == "random"]

    @property
    def has_correlations(self) -> bool:
        return self.correlation is not None or any(len(term.effects) > 1 for term in self.terms)

    @property
    def has_dependent_rows(self) -> bool:
        """Whether it has correlated errors or random effects in lme4's spelling. `bs="re"` is tested as in mgcv."""
        return self.correlation is not None or any(term.groups for term in self.terms)

    @property
    def needs_own_tests(self) -> bool:
        """Whether a fall in deviance would misjudge the noise, though the covariance is the default one."""
        return self.has_dependent_rows or self.noise_df is not None

    @property
    def has_own_df(self) -> bool:
        """Whether each test and interval has Satterthwaite's degrees of freedom."""
        return self.has_dependent_rows and self.use_t and self.cov_type == "nonrobust" and self.noise_df is None

    def sp(self) -> pd.Series:
        return _by_label({term.label: term.sp for term in self.smooths})

    def variance_components(self, alpha: float) -> pd.DataFrame:
        check_alpha(alpha)
        pairs = (zip(variance_labels(term), term.variances, strict=True) for term in self.random_effects)
        variances = dict(chain(*pairs)) | ({} if self.family.known_scale else {SCALE: self.scale})
        return variance_intervals(pd.Series(variances, dtype=float), self.statistics.components, alpha)

    def correlations(self, alpha: float) -> pd.DataFrame:
        check_alpha(alpha)
        return correlation_intervals(self.statistics.components, alpha)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.bases, self.pieces, len(self.coefficients))

    @cached_property
    def whole(self) -> Contribution:
        return self.contribution(self.pieces)

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """The variables that the terms read."""
        return tuple(dict.fromkeys(key for term in self.terms for key in term.all_keys))

    @property
    def is_linear(self) -> bool:
        """False when a term is a user's regressor or function, whose degrees of freedom are unknown."""
        return all(term.is_linear for term in self.terms)

    @property
    def denominator_df(self) -> float | None:
        """The degrees of freedom of t, and of the denominator of F; None where tests are normal or chi-squared."""
        if not self.use_t:
            return None
        if self.survey is not None:
            return self.survey.test_df
        if self.noise_df is not None:
            return self.noise_df
        return self.df_resid if self.n_clusters is None else self.n_clusters - 1

    @property
    def rests_on_one_cluster(self) -> Array:
        """Marks the named coefficients that have no cluster-robust standard error."""
        return self.is_undetermined(self.to_named)

    def is_undetermined(self, jacobian: Array) -> Array:
        """For each row of a Jacobian in the first few coefficients, whether it depends on what one cluster sets."""
        return moves_along(jacobian, self.undetermined)

    def is_unbounded(self, jacobian: Array) -> Array:
        """Likewise, whether separation leaves it without a finite estimate."""
        return moves_along(jacobian, self.unbounded_directions)

    @property
    def has_offset(self) -> bool:
        return bool(self.recipe.offsets) or self.recipe.offset_argument is not None

    @property
    def offset_columns(self) -> set[str]:
        return {name for each in self.recipe.offsets for name in each.columns}

    @property
    def inputs(self) -> list[str]:
        """All that a prediction depends on: the terms' variables, and the offsets' columns."""
        return [*self.keys, *sorted(self.offset_columns)]

    def columns_of(self, names: Iterable[str]) -> set[str]:
        """The columns of the data that these variables read. A column stands for itself."""
        expressions = self.recipe.expressions
        return {column for name in names for column in (expressions[name].columns if name in expressions else [name])}

    def contribution(self, pieces: tuple[Piece, ...], covariance: bool = True) -> Contribution:
        predictor = self.predictor.only(pieces)
        expanded = predictor.expand_both(self.covariance) if covariance else None
        return Contribution(predictor, predictor.expand(self.coefficients), expanded)

    def df_of(self, jacobian: Array, variances: Array) -> Array | None:
        """The df of quantities with these variances, and this Jacobian in the leading coefficients, if `has_own_df`."""
        errors = self.statistics.covariance_errors if self.has_own_df else None
        return None if errors is None else each_df(jacobian, variances, errors, self.df_resid)

    @property
    def coefficient_df(self) -> Array | None:
        size = self.to_named.shape[1]
        return self.df_of(self.to_named, np.vecdot(self.to_named @ self.covariance[:size, :size], self.to_named))

    def critical_value(self, alpha: float, own_df: Array | None = None) -> Array:
        """The multiple of a standard error that gives a two-sided interval of level 1 - alpha."""
        check_alpha(alpha)
        df = self.denominator_df if own_df is None else own_df
        return -(special.ndtri(alpha / 2) if df is None else special.stdtrit(df, alpha / 2))

    def pvalues(self, ratios: Array, own_df: Array | None = None) -> Array:
        """Two-sided, for estimates divided by their standard errors."""
        df = self.denominator_df if own_df is None else own_df
        lower = -np.abs(ratios)
        return 2 * (special.ndtr(lower) if df is None else special.stdtr(df, lower))

    def find(self, label: str) -> list[Term]:
        """The terms that a label names: as the tables give it, as mgcv prints it, or by its variable alone.

        Unless a term has that name, "random" stands for all the random effects.
        """
        if not isinstance(label, str):
            raise GamError(f"A term is named by its label, such as {self.terms[0].label!r}, not by {label!r}.")
        wanted = _squeezed(label)
        for spellings in (lambda term: (term.label, term.source), _short_labels, self._variable_labels):
            found = [term for term in self.terms if wanted in map(_squeezed, spellings(term))]
            if len(sources := dict.fromkeys(term.source for term in found)) > 1:
                raise GamError(f"{label!r} could mean {' or '.join(sources)}. Give the full label.")
            if found:
                return found
        if wanted == "random" and self.random_effects:
            return self.random_effects
        labels = list(dict.fromkeys(term.source for term in self.terms))
        raise GamError(f"The model has no term {label!r}.{near_miss(label, labels)} It has: {', '.join(labels)}.")

    def _variable_labels(self, term: Term) -> tuple[str, ...]:
        columns = self.columns_of(term.groups or term.keys)
        return *(":".join(keys) for keys in permutations(term.keys[:4])), *(columns if len(columns) == 1 else ())


def check_alpha(alpha: float) -> None:
    if not (isinstance(alpha, float | np.floating) and 0 < alpha <= 0.5):
        raise GamError(f"alpha must be between 0 and 0.5 (0.05 gives a 95% interval), not {alpha!r}.")


def moves_along(jacobian: Array, directions: Array | None) -> Array:
    """Mark the rows of a Jacobian that are not orthogonal to the directions. Coefficients that either lacks are 0."""
    if directions is None:
        return np.zeros(len(jacobian), bool)
    shared = jacobian[:, : len(directions)]
    along = shared @ directions[: shared.shape[1]]
    return np.linalg.norm(along, axis=1) > _ORTHOGONAL * np.linalg.norm(shared, axis=1)


def _short_labels(term: Term) -> tuple[str, ...]:
    if term.groups:  # (x | g) is (1 + x | g), and the brackets may go
        short = term.label.replace("(1 + ", "(", 1)
        return short, short[1:-1], term.label[1:-1]
    short = f"{term.source.partition('(')[0]}({','.join(term.keys)})"
    if term.by is None:
        return (short,)
    level = term.label.removeprefix(term.source)[1:]
    return f"{short}:{term.by}", f"{short}:{term.by}{level}", f"{short[:-1]},by={term.by})"


def _squeezed(label: str) -> str:
    return "".join(label.split()).replace("'", '"')


def _by_label(values: Mapping[str, Array]) -> pd.Series:
    """Each term's values, numbered where it has several."""
    named = {
        label if len(group) == 1 else f"{label}[{place}]": value
        for label, group in values.items()
        for place, value in enumerate(group, 1)
    }
    return pd.Series(named, dtype=float)
