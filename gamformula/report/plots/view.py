"""The numbers behind the panels of one term of the formula, on the scale asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.design import Piece, Term
from gamformula.design.parametric import ONE
from gamformula.families.links import IDENTITY
from gamformula.inference.diagnostics.residuals import some_rows
from gamformula.inference.estimands.bands import Bands
from gamformula.inference.estimands.effects import term_points
from gamformula.inference.estimands.estimand import Estimand
from gamformula.inference.estimands.grids import axes_of
from gamformula.inference.model import FittedModel
from gamformula.inference.prediction import evaluate, response_bound
from gamformula.inference.training import has_rows, training_of
from gamformula.report.plots.options import Options

MOST_DOTS = 4000  # in one panel; more only make a darker cloud and a larger file
_GUESSED_ROWS = 100  # that stand in for those of a saved model, one for each percentile
_TAIL = 2  # how much further from their mean ordinary rows may reach on one side than on the other


@dataclass(frozen=True, eq=False)
class Trace:
    """A term at some points. `values` holds numbers and level codes; `se` is always on the link scale."""

    values: dict[str, Array]
    estimate: Array
    lower: Array
    upper: Array
    se: Array

    def where(self, kept: Array) -> Trace:
        values = {key: column[kept] for key, column in self.values.items()}
        return Trace(values, self.estimate[kept], self.lower[kept], self.upper[kept], self.se[kept])

    def whole_or_nothing(self) -> Trace:
        """A line whose slope is unbounded is known only at its centre, which is not worth drawing."""
        blank = np.full(len(self.se), np.nan)
        return Trace(self.values, blank, blank, blank, blank) if np.isnan(self.estimate).any() else self

    def without_band(self) -> Trace:
        return replace(self, lower=self.estimate, upper=self.estimate)


class Level(NamedTuple):
    """The linear predictor with every term at its mean."""

    pieces: tuple[Piece, ...]
    value: float
    se: float

    @classmethod
    def of(cls, model: FittedModel) -> Level:
        # Once the centred terms are taken out of the model, all but the constant's pieces cancel.
        remainder = (*model.pieces, *(-piece for term in model.terms for piece in term.pieces))
        pieces = tuple(piece for piece in remainder if piece.basis == ONE)
        return cls(pieces, *evaluate(model.contribution(pieces), {}, 1, True)[:, 0].tolist())


class View:
    """`terms` is one term, or the levels of one with a factor `by`."""

    def __init__(self, model: FittedModel, terms: Sequence[Term], level: Level, options: Options) -> None:
        self.model = model
        self.terms = terms
        self.level = level
        self.options = options
        self.kinds = model.recipe.kinds
        first = terms[0]
        axes = axes_of(model, terms[0])
        self.multiplier = first.by if first.level is None else None
        self.numerics = [axis for axis in axes if not self.kinds[axis].is_factor]
        self.factors = [axis for axis in axes if self.kinds[axis].is_factor]
        self.groups = self.factors + ([first.by] if first.by and not self.multiplier else [])
        self.on_response = options.on_response and not first.is_iid
        self.shows_rows = has_rows(model) if options.rug is None else options.rug

    # The term

    def trace(self, term: Term, at: Mapping[str, Array]) -> Trace:
        """The term at these numbers, crossed with the levels of the factors that `at` leaves out."""
        model = self.model
        given = {key: model.recipe.restore(key, values) for key, values in at.items()} or None
        scenario, names = term_points(model, model.supports, [term], term.label, given)
        values = scenario.variables(names)
        drawn = [replace(term, pieces=self._pieces)]
        frame = Bands(self.options.alpha, self.options.simultaneous).around(model, scenario.predicted(drawn))
        estimate, lower, upper, se = (frame[name].to_numpy() for name in ("estimate", "lower", "upper", "se"))
        if self.on_response:
            estimate, *ends = [response_bound(model, estimate, end) for end in (estimate, lower, upper)]
            lower, upper = np.sort(ends, axis=0)
        return Trace(values, estimate, lower, upper, se)

    def ends(self, term: Term, key: str) -> tuple[float, float]:
        """The range of a variable over the rows that the term covers."""
        support = self.model.supports.get(term.label)
        extent = self.model.extents[key]
        if support is None or key not in term.keys:
            return float(extent.low), float(extent.high)
        return float(support.low[term.keys.index(key)]), float(support.high[term.keys.index(key)])

    @cached_property
    def _pieces(self) -> tuple[Piece, ...]:
        """A mean needs the level too, and every other term that these variables determine."""
        if not self.on_response:
            return tuple(piece for term in self.terms for piece in term.pieces)
        keys = set(self.terms[0].all_keys)
        within = [term for term in self.model.terms if keys.issuperset(term.all_keys)]
        return (*self.level.pieces, *(piece for term in within for piece in term.pieces))

    # Its rows

    @property
    def columns(self) -> Mapping[str, Array]:
        return training_of(self.model, "rug=True").data.columns

    def rows_in(self, cell: Mapping[str, int]) -> Array:
        """The positions of the rows with these level codes."""
        return np.flatnonzero(in_cell(self.columns, cell))

    def places(self, key: str, cell: Mapping[str, int]) -> Array:
        """Where some of the rows with these level codes lie along `key`; without rows, a guess at that."""
        if has_rows(self.model):
            return self._some_columns[key][in_cell(self._some_columns, cell)]
        extent = self.model.extents[key]
        if self.kinds[key].is_factor:
            return np.arange(len(self.kinds[key].levels)).repeat(_GUESSED_ROWS)  # so that no level is extreme
        reach = _TAIL * min(extent.typical - extent.low, extent.high - extent.typical)
        return np.linspace(
            max(extent.low, extent.typical - reach), min(extent.high, extent.typical + reach), _GUESSED_ROWS
        )

    @cached_property
    def _some_columns(self) -> dict[str, Array]:
        some = some_rows(self.model.nobs, MOST_DOTS)
        return {key: column[some] for key, column in self.columns.items()}

    @cached_property
    def partial_residuals(self) -> tuple[dict[str, Array], Array] | None:
        """Some rows' variables, and the term plus their working residuals. A slope has none to show."""
        if not self.options.residuals or self.multiplier:
            return None
        rows = training_of(self.model, "residuals=True")
        link = self.model.family.link
        some = some_rows(rows.n_rows, MOST_DOTS)
        columns = self._some_columns
        eta = rows.eta[some]
        estimand = Estimand.predicted(self.model, self._pieces, columns, len(some))
        term = np.where(estimand.moves_along(self.model.unbounded_directions), np.nan, estimand.value)
        working = (rows.y[some] - link.inverse(eta)) / link.slope(eta)
        if not self.on_response:
            return columns, term + working
        # To first order: a large residual sent through the inverse link could leave its domain.
        with np.errstate(all="ignore"):
            return columns, link.inverse(term) + link.slope(term) * working

    # Its labels

    def edf(self, terms: Sequence[Term]) -> float:
        if terms[0].kind == "parametric":
            return 0.0
        return float(self.model.smooth_table.loc[[term.label for term in terms], "edf"].sum())

    def title(self, terms: Sequence[Term]) -> str:
        name = terms[0].label if len(terms) == 1 else terms[0].source
        if terms[0].kind == "parametric" or not terms[0].is_linear:
            return name
        return f"{name}, edf\N{NO-BREAK SPACE}{self.edf(terms):.2f}"

    @property
    def quantity(self) -> str:
        """What the vertical axis or the colour measures."""
        model, family = self.model, self.model.family
        response = model.response + (f" = {model.event}" if model.event else "")
        if not self.on_response:
            outcome = response if family.link == IDENTITY else f"{family.link.name}({response})"
            return f"Effect on {outcome}" + (f" per unit of {self.multiplier}" if self.multiplier else "")
        name = f"Probability of {response}" if family.is_binomial else f"Mean of {response}"
        held = [f"{self.multiplier} = 1"] if self.multiplier else []
        if model.has_offset:
            held.append("offset 0")
        return f"{name} at {' and '.join(held)}" if held else name

    def cell_name(self, cell: Mapping[str, int]) -> str:
        return ", ".join(self.kinds[key].levels[code] for key, code in cell.items())


def in_cell(columns: Mapping[str, Array], cell: Mapping[str, int]) -> Array:
    """Mark the rows that have these level codes."""
    inside = np.ones(len(next(iter(columns.values()))), bool)
    for key, code in cell.items():
        inside &= columns[key] == code
    return inside
