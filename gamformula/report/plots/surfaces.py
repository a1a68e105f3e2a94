"""Terms of two or more numbers, as filled contours: a panel for each level and for each slice of a third number."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import islice, product
from math import prod

import numpy as np
import pandas as pd
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes

from gamformula.arrays import Array
from gamformula.design import Term
from gamformula.errors import GamWarning
from gamformula.inference.diagnostics.residuals import some_rows
from gamformula.inference.prediction import response_bound
from gamformula.report.plots import style
from gamformula.report.plots.view import View

_SIDE = 96
_MOST_PANELS = 24
_MOST_DOTS = 2000
_BANDS = 8  # of colour on each side of zero, at most
_NOISE = 8  # standard errors of the model's level: a surface fitted to noise stays well within this


class Surface:
    """`cell` fixes the factors, and `held` the numbers beyond the first two."""

    def __init__(self, view: View, term: Term, cell: Mapping[str, int], held: Mapping[str, float]) -> None:
        self.view = view
        self._term = term
        self._cell = cell
        self._held = held
        self._keys = view.numerics[:2]
        self._sides = [np.linspace(*view.ends(term, key), _SIDE) for key in self._keys]
        at = {key: mesh.ravel() for key, mesh in zip(self._keys, np.meshgrid(*self._sides), strict=True)}
        at |= {key: np.full(_SIDE**2, value) for key, value in {**cell, **held}.items()}
        near = np.ones(_SIDE**2, bool)
        support = view.model.supports.get(term.label)
        if support is not None and at.keys() >= set(term.keys):
            near = support.is_near(np.column_stack([at[key] for key in term.keys]))
        layers = np.full((3, _SIDE**2), np.nan)
        if near.any():
            trace = view.trace(term, {key: values[near] for key, values in at.items()}).whole_or_nothing()
            layers[:, near] = trace.estimate, trace.lower, trace.upper
        self.estimate, self._lower, self._upper = np.ma.masked_invalid(layers.reshape(3, _SIDE, _SIDE))
        self.levels = np.empty(0)

    def draw(self, ax: Axes) -> None:
        view = self.view
        kinds = [self.view.kinds[key] for key in self._keys]
        x, y = map(style.positions, kinds, self._sides, strict=True)
        self._fill(ax, x, y)
        if not view.on_response:
            _outline(ax, x, y, self._lower, "solid")
            _outline(ax, x, y, -self._upper, "dashed")
        if view.shows_rows:
            rows = self._rows()
            points = (style.positions(view.kinds[key], view.columns[key][rows]) for key in self._keys)
            style.dots(ax, next(points), next(points), "black", "rug", weight=0.6)
        for axis, kind, side in zip((ax.xaxis, ax.yaxis), kinds, self._sides, strict=True):
            style.variable_ticks(axis, kind, side[0], side[-1])
        style.label(ax, self.title, *map(style.axis_name, self._keys, kinds, strict=True))

    def _fill(self, ax: Axes, x: Array, y: Array) -> None:
        shades = np.linspace(0.04, 0.96, len(self.levels) - 1)
        colours = colormaps["viridis" if self.view.on_response else "RdBu_r"](shades)
        if not self.view.on_response:
            colours[len(colours) // 2] = (0.93, 0.93, 0.93, 1)  # zero must not look like the blank of no data
        filled = ax.contourf(x, y, self.estimate, self.levels, colors=colours)
        filled.set_gid("surface")
        # Inside the panel's own axes, the bar takes no place in a grid that the user has laid out.
        bar = ax.figure.colorbar(filled, cax=ax.inset_axes((1.03, 0, 0.045, 1)), ticks=style.round_numbers())
        bar.formatter = style.plain_numbers()
        bar.outline.set_visible(False)
        bar.set_label(style.wrapped(self.view.quantity), **style.LITERAL)

    def _rows(self) -> Array:
        """Some of the rows in this cell, and nearer to this slice than to the others."""
        view, term = self.view, self._term
        by = {term.by: term.level} if term.by is not None and term.level is not None else {}
        rows = view.rows_in({**self._cell, **by})
        for key in view.numerics[2:3]:
            slices = _slices(view, term, key)
            nearest = np.searchsorted((slices[1:] + slices[:-1]) / 2, view.columns[key][rows])
            rows = rows[slices[nearest] == self._held[key]]
        return rows[some_rows(len(rows), _MOST_DOTS)]

    @property
    def title(self) -> str:
        view = self.view
        fixed = [f"{key} = {view.cell_name({key: code})}" for key, code in self._cell.items()]
        fixed += [f"{key} = {_spelt(view, key, value)}" for key, value in self._held.items()]
        return view.title([self._term]) + ("\n" + ", ".join(fixed) if fixed else "")


def surfaces(view: View) -> list[Surface]:
    extents = view.model.extents
    further = view.numerics[2:]
    codes = [range(len(view.kinds[key].levels)) for key in view.factors]
    if (count := len(view.terms) * prod(map(len, codes))) > _MOST_PANELS:
        message = f"{view.terms[0].source} has {count} surfaces, and only the first {_MOST_PANELS} are drawn."
        warnings.warn(message, GamWarning, stacklevel=5)
    panels = []
    for term, cell in islice(product(view.terms, product(*codes)), _MOST_PANELS):
        values = [_slices(view, term, key) if key == further[0] else [float(extents[key].typical)] for key in further]
        panels += [
            Surface(view, term, dict(zip(view.factors, cell, strict=True)), dict(zip(further, held, strict=True)))
            for held in product(*values)
        ]
    return panels


def share_colours(panels: Sequence[Surface], least: float) -> None:
    """Give one term's panels their colour levels. A scale that fitted a vanished surface would magnify its noise."""
    view = panels[0].view
    values = np.concatenate([panel.estimate.compressed() for panel in panels])
    noise = 0.0 if view.multiplier else float(np.nan_to_num(_NOISE * view.level.se))
    if view.on_response:
        middle = np.full(2, view.level.value)
        values = np.append(values, response_bound(view.model, middle, middle + [-noise / 2, noise / 2]))
        values = values[np.isfinite(values)]
        levels = ticker.MaxNLocator(2 * _BANDS).tick_values(values.min(), values.max())
    else:
        reach = max(np.abs(values).max(initial=0), noise, least) or 1.0
        step = np.diff(ticker.MaxNLocator(_BANDS, steps=[1, 2, 2.5, 5, 10]).tick_values(0, reach))[0]
        count = int(np.ceil(reach / step - 0.5))
        levels = step * (np.arange(-count, count + 2) - 0.5)  # zero lies in the middle of a band
    for panel in panels:
        panel.levels = np.asarray(levels)


def _outline(ax: Axes, x: Array, y: Array, excess: Array, line: str) -> None:
    """Draw round the region where `excess` is positive."""
    if np.ma.filled((excess > 0).any() & (excess < 0).any(), False):
        ax.contour(x, y, excess, [0], colors="black", linewidths=0.7, linestyles=line).set_gid("band")


def _slices(view: View, term: Term, key: str) -> Array:
    """Round values at the mean, and halfway from there to each end."""
    low, high = view.ends(term, key)
    mean = np.clip(view.model.extents[key].typical, low, high)
    digits = 1 - int(np.floor(np.log10((high - low) / 2 or 1)))
    digits = min(digits, 0) if low % 1 == high % 1 == 0 and high - low >= 2 else digits
    return np.unique(np.round([(low + mean) / 2, mean, (mean + high) / 2], digits).clip(low, high)) + 0.0


def _spelt(view: View, key: str, value: float) -> str:
    if view.kinds[key].type != "date":
        return f"{value:.6g}"
    date: pd.Timestamp = view.model.recipe.restore(key, [value])[0]
    return date.strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00")
