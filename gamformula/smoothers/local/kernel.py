"""`k()`: kernel regression."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import isqrt, prod
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.formula import Signature
from gamformula.notes import Note
from gamformula.smoothers.local.layouts import (
    MOST_SITES,
    Layout,
    lattice_breaks,
    site_layout,
    spline_layout,
    unit_scales,
)
from gamformula.smoothers.local.neighbours import magnitude, tie_tolerance
from gamformula.smoothers.local.regression import REFUSED, LocalRegression, candidate_widths
from gamformula.smoothers.options import POSITIVE, as_tuple, one_of, one_or_more
from gamformula.smoothers.protocol import Plan, Request, Room, Smoother
from gamformula.smoothers.resolution import adapts, smoothing_sample
from gamformula.smoothers.ridges import note_ridge

_MOST_FUNCTIONS = 2200  # of a spline, whose rule then takes a few seconds
_CROWDED_FUNCTIONS = 1000  # of a spline with uneven breaks, whose rule is cheap enough to try many widths
_WIDEST_INTERVAL = 2.0  # standard deviations of the window, beyond which a spline cannot follow its fit
_FEW_ROWS = 0.05  # the share allowed in wider intervals, which keeps the fit within 0.1 standard errors


class _Resolution(NamedTuple):
    """How finely a curve or a surface is held. A surface pays the square of each count, so it makes do with less."""

    windows: int  # standard deviations of the first search's narrowest window, across the bulk of the data
    windows_for_df: int  # the same at least, where df= says how many are needed
    least_intervals: int  # of a spline across that bulk: even a wide window's fit bends with the density of the rows
    sparing: float  # divides the knots that a kernel needs
    cells_per_width: float  # along each axis, where the rows are rounded to cells
    most_cells: int  # that a window may need before it is refused...
    most_searched: int  # ...or before the search for a width stops narrowing
    least_sites: int  # of a spline whose width is chosen


_RESOLUTIONS = {
    1: _Resolution(
        32, 20, 64, sparing=1, cells_per_width=10, most_cells=MOST_SITES, most_searched=2000, least_sites=300
    ),
    2: _Resolution(12, 7, 16, sparing=1.7, cells_per_width=2.5, most_cells=7500, most_searched=7500, least_sites=1000),
}
_PAST_NEAREST = 1.01  # times the distance to the nearest site, so that no bounded window is empty
_FLAT_WINDOW = 1e3  # ranges of the data: a width that gives the plain polynomial, for the least df= to be within reach
_WINDOWS_PER_DF = 3.5  # a Gaussian window's df is the range over 2.5 of its standard deviations; this leaves room
# A given width is followed closely, since it names one answer and needs one rule. A search needs dozens.
_GIVEN_KNOTS, _GROWN_KNOTS = 1.5, 0.7  # times the usual; the second is for a curve that has outgrown its first basis
_GIVEN_SITES = 1500  # in place of `least_sites`


class _Effort(NamedTuple):
    """For a fit that is held point by point."""

    least_cells: int
    exact_up_to: tuple[int, int]  # distinct points that are kept apart: the cells needed, within these limits


_GIVEN = _Effort(least_cells=1000, exact_up_to=(2500, MOST_SITES))
_CHOSEN = _Effort(least_cells=500, exact_up_to=(500, 1500))


class _Kernel(NamedTuple):
    shape: Callable[[Array], Array] | None  # of the squared distance over the bandwidth; None for a hard edge
    sd: float  # per unit of bandwidth
    knots: float  # that a spline needs per bandwidth to follow it
    is_bounded: bool = True  # it is zero beyond one bandwidth


def tricube(squares: Array) -> Array:
    inside = np.maximum(1 - squares * np.sqrt(squares), 0)
    return inside * inside * inside


# The Gaussian is cut off at exp(-100), since arithmetic on numbers that underflow is very slow.
_KERNELS = {
    "gaussian": _Kernel(lambda squares: np.exp(-0.5 * squares.clip(0, 200)), 1.0, 2, is_bounded=False),
    "epanechnikov": _Kernel(lambda squares: np.maximum(1 - squares, 0), 0.447, 12),
    "tricube": _Kernel(tricube, 0.380, 6),
    "uniform": _Kernel(None, 0.577, 10),
}
_OPTIONS = {"bw": one_or_more(POSITIVE), "df": POSITIVE, "degree": one_of(0, 1), "kernel": one_of(*_KERNELS)}


def _plan(request: Request) -> Plan:
    request.refuse_together("bw", "df")
    request = replace(request, sample=smoothing_sample(request, "bw", "df"))
    sample, keys = request.sample, request.keys
    if len(keys) == 2 and adapts(request, "bw", "df"):
        note_ridge(request, sample)
    name = request.option("kernel", "gaussian")
    kernel = _KERNELS[name]
    degree = int(request.option("degree", 1))
    df = request.checked_df(degree * len(keys))
    is_given = bool(request.given("bw"))
    scales = _given_bandwidths(request) if is_given else unit_scales(sample, keys)
    spread = max(sample.spread(key) / scale for key, scale in zip(keys, scales, strict=True))
    narrowest = 1.0 if is_given else _narrowest(request, spread, df) / kernel.sd
    finest = _Window(request, kernel, scales, narrowest, spread)
    layout = _layout(finest)

    def describe(width: float) -> str:
        if layout.warps:  # no one bw= would give this fit
            return "varying bw"
        return "bw=" + ", ".join(f"{width * scale:.3g}" for scale in scales)

    regression = LocalRegression(layout, partial(_weights, kernel, magnitude(request, scales)), degree, describe)
    title = f"{name} linear" if degree == 1 else f"{name} mean"
    if is_given:
        return regression.plan(title, np.ones(1))
    widest = 2 * spread / kernel.sd if df is None else _FLAT_WINDOW * np.ptp(layout.sites, axis=0).max()
    least_gap = (np.array([np.diff(sample.warp(key)(sample[key].values)).min() for key in keys]) / scales).min()
    next_finest = replace(finest, width=narrowest / 2 ** (1 / len(keys)))
    room = Room.of(fixed=False, complete=4 * narrowest < least_gap, at_limit=not next_finest.searchable)
    return regression.plan(title, candidate_widths(narrowest, widest), df, room)


def _weights(kernel: _Kernel, rounding: float, layout: Layout, width: float) -> Array:
    """The window, as (targets, sites). `rounding` is the variables' `magnitude`."""
    # Variances add, so a layout that blurs the rows needs a narrower window, though by no more than half.
    width = np.sqrt(max(width**2 - layout.blur / kernel.sd**2, width**2 / 4))
    if kernel.shape is not None and not kernel.is_bounded:  # relative to the nearest site, so that it never underflows
        return kernel.shape((layout.squares - layout.to_data) / width**2)
    radius = np.maximum(width + tie_tolerance(layout, width, rounding), _PAST_NEAREST * np.sqrt(layout.to_data))
    if kernel.shape is None:
        return (layout.squares <= radius**2).astype(float)
    return kernel.shape(layout.squares / radius**2)


def _given_bandwidths(request: Request) -> Array:
    widths = as_tuple(request.option("bw"))
    if len(widths) not in (1, len(request.keys)):
        raise request.formula_error(f"bw= has {len(widths)} values for {len(request.keys)} variable(s).")
    return np.broadcast_to(np.array(widths, float), len(request.keys))


def _narrowest(request: Request, spread: float, df: float | None) -> float:
    """The least standard deviation of the windows to try."""
    dimension = len(request.keys)
    resolution = _RESOLUTIONS[dimension]
    across: float = resolution.windows
    if df is not None:
        across = max(resolution.windows_for_df, _WINDOWS_PER_DF * df ** (1 / dimension))
    return spread / across / 2 ** (request.growth / dimension)


@dataclass(frozen=True, eq=False)
class _Window:
    """The narrowest window that a layout must hold. `width` and `spread` are in units of `scales`."""

    request: Request
    kernel: _Kernel
    scales: Array
    width: float
    spread: float

    @property
    def resolution(self) -> _Resolution:
        return _RESOLUTIONS[len(self.scales)]

    @property
    def given(self) -> bool:
        return bool(self.request.given("bw"))

    @property
    def cells_needed(self) -> float:
        return (self.spread / self.width * self.resolution.cells_per_width) ** len(self.scales)

    @property
    def n_cells(self) -> int:
        return max(int(self.cells_needed), (_GIVEN if self.given else _CHOSEN).least_cells)

    @property
    def exact_up_to(self) -> int:
        """The number of distinct points that are kept apart."""
        if self.n_cells > self.resolution.most_cells:
            return MOST_SITES
        return int(np.clip(self.n_cells, *(_GIVEN if self.given else _CHOSEN).exact_up_to))

    @property
    def searchable(self) -> bool:
        return self.cells_needed <= self.resolution.most_searched or self.even_breaks() is not None

    def even_breaks(self) -> list[Array] | None:
        """Breaks that follow the window everywhere, or None when a spline cannot."""
        if self.kernel.shape is None:
            return None
        sample, keys = self.request.sample, self.request.keys
        knots = self.kernel.knots / self.resolution.sparing
        if self.given:
            knots *= _GIVEN_KNOTS
        elif self.request.growth and len(keys) == 1:
            knots *= _GROWN_KNOTS
        spacing = min(self.width / knots, self.spread / self.resolution.least_intervals)
        breaks = [lattice_breaks(sample, key, spacing * scale) for key, scale in zip(keys, self.scales, strict=True)]
        return breaks if prod(len(at) + 2 for at in breaks) <= _MOST_FUNCTIONS else None

    def crowded_breaks(self, n_functions: int) -> list[Array]:
        """For a surface: breaks that follow the window where the rows are."""
        return [self.request.sample.breaks(key, isqrt(n_functions) - 2) for key in self.request.keys]

    def share_missed(self, breaks: list[Array]) -> float:
        """The largest share of the rows, along any axis, in intervals too wide to follow the window."""
        shares = []
        for key, at, scale in zip(self.request.keys, breaks, self.scales, strict=True):
            summary = self.request.sample[key]
            places = summary.values.searchsorted(at)
            inside = summary.rows[places[1:] - 1] - summary.rows[places[:-1]]
            wide = np.diff(at) > _WIDEST_INTERVAL * self.kernel.sd * self.width * scale
            shares.append(inside[wide].sum() / summary.rows[-1])
        return float(max(shares))


def _layout(window: _Window) -> Layout:
    """A spline if one can follow the window, and otherwise the fit at each site."""
    sample, keys = window.request.sample, window.request.keys
    breaks = window.even_breaks() or _uneven_breaks(window)
    if breaks is None:
        return site_layout(sample, keys, window.scales, window.n_cells, max(window.n_cells, window.exact_up_to))
    least_sites = _GIVEN_SITES if window.given else window.resolution.least_sites
    return spline_layout(sample, keys, window.scales, breaks, least_sites)


def _uneven_breaks(window: _Window) -> list[Array] | None:
    """For a surface on too many points to keep apart, whose cells would show as steps.

    A given width gets the largest spline where a smaller would miss it, and a note where that does too.
    """
    request, sample = window.request, window.request.sample
    if sample.count_distinct(request.keys, window.exact_up_to) <= window.exact_up_to:
        return None
    if window.n_cells > window.resolution.most_cells:
        raise request.data_error(
            f"the window is too narrow for {sample.n_rows:,} rows with this many distinct values. "
            "Widen it, round the variable, or use s()."
        )
    if len(request.keys) == 1:
        return None
    breaks = window.crowded_breaks(min(window.n_cells, _CROWDED_FUNCTIONS))
    if not window.given or window.share_missed(breaks) == 0:
        return breaks
    breaks = window.crowded_breaks(_MOST_FUNCTIONS)
    if (missed := window.share_missed(breaks)) > _FEW_ROWS:
        request.notes.append(Note("coarse_grid", term=request.term.label, share=missed))
    return breaks


KERNEL = Smoother(
    Signature((1, 2), _OPTIONS, (), REFUSED | {"k": "For a number of neighbours use knn()."}), _plan, local=True
)
