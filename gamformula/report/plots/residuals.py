"""The panels of `check()`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gamformula.arrays import Array
from gamformula.inference.diagnostics.residuals import Diagnostics, some_rows
from gamformula.report.plots import style
from gamformula.report.plots.canvas import canvas
from gamformula.report.plots.view import MOST_DOTS

_EXTREMES = 20  # rows at each end of each axis, which thinning must not lose
_NAMED = 3


def plot_checks(diagnostics: Diagnostics, response: str, residual: str, ax: Any, pyplot: bool) -> Figure:
    """`response` and `residual` are the names of those axes."""
    lags = diagnostics.autocorrelation
    figure, axes = canvas(6 if len(lags) else 4, ax, 2, None, pyplot)
    rows = diagnostics.rows
    _qq(axes[0], diagnostics.qq())
    style.label(axes[0], "Normal QQ plot", "Normal quantile", residual)
    _cloud_and_means(axes[1], rows["linear_predictor"].to_numpy(), rows["residual"].to_numpy())
    style.reference_line(axes[1], 0)
    style.label(axes[1], "Residuals, with binned means", "Linear predictor", residual)
    _cloud_and_means(axes[2], rows["fitted"].to_numpy(), rows["response"].to_numpy())
    _diagonal(axes[2], rows["fitted"].to_numpy())
    style.label(axes[2], "Response, with binned means", "Fitted value", response)
    _influence(axes[3], rows, diagnostics.most_influential(_NAMED))
    style.label(axes[3], "Influence", "Leverage", "Cook's distance")
    for panel, when in zip(axes[4:], ("before", "after"), strict=False):
        _autocorrelation(panel, lags, when)
        style.label(panel, f"Residuals {when} whitening", "Lag", "Autocorrelation")
    for each in axes:
        style.number_ticks(each.xaxis)
        style.number_ticks(each.yaxis)
    return figure


def _qq(ax: Axes, qq: pd.DataFrame) -> None:
    x = qq["theoretical"].to_numpy()
    if qq["lower"].notna().any():
        ax.fill_between(x, qq["lower"], qq["upper"], color=style.GREY, alpha=0.2, linewidth=0, gid="band")
    _diagonal(ax, x)
    ax.plot(x, qq["residual"], "o", color=style.BLUE, markersize=2.5, markeredgewidth=0, gid="residuals")


def _autocorrelation(ax: Axes, lags: pd.DataFrame, when: str) -> None:
    limit = np.minimum(lags["limit"], 1)
    ax.fill_between(lags.index, -limit, limit, color=style.GREY, alpha=0.2, linewidth=0, step="mid", gid="band")
    style.reference_line(ax, 0)
    ax.vlines(lags.index, 0, lags[when], colors=[style.BLUE], gid="autocorrelation")
    ax.plot(lags.index, lags[when], "o", color=style.BLUE, markersize=3)
    both = lags[["before", "after", "limit"]].to_numpy()
    ax.set_ylim(min(both.min(), -limit.max()) - 0.05, max(both[:, :2].max(), limit.max()) + 0.05)


def _diagonal(ax: Axes, x: Array) -> None:
    ends = [x.min(), x.max()]
    ax.plot(ends, ends, color=style.GREY, linewidth=0.8, gid="reference")


def _cloud(ax: Axes, x: Array, y: Array) -> None:
    kept = [some_rows(len(x), MOST_DOTS)]
    if len(x) > MOST_DOTS:
        kept += [np.argpartition(values, _EXTREMES)[:_EXTREMES] for values in (x, -x, y, -y)]
    rows = np.unique(np.concatenate(kept))
    style.dots(ax, x[rows], y[rows], style.BLUE, "residuals")


def _cloud_and_means(ax: Axes, x: Array, y: Array) -> None:
    """The means are of all the rows, in bins of equal count. They show a trend that binary data would hide."""
    _cloud(ax, x, y)
    count = int(np.clip(np.sqrt(len(x)) / 3, 2, 30))
    edges = np.quantile(x[some_rows(len(x), MOST_DOTS)], np.linspace(0, 1, count + 1)[1:-1])
    bins = edges.searchsorted(x)
    sizes = np.bincount(bins)
    means = [np.bincount(bins, values)[sizes > 0] / sizes[sizes > 0] for values in (x, y)]
    ax.plot(*means, "o-", color=style.RED, markersize=3, linewidth=1.2, gid="means")


def _influence(ax: Axes, rows: pd.DataFrame, named: Array) -> None:
    x, y = rows["leverage"].to_numpy(), rows["cooks_distance"].to_numpy()
    _cloud(ax, x, y)
    named = named[np.isfinite(y[named])]
    ax.plot(x[named], y[named], "o", color=style.RED, markersize=4, gid="influential")
    ax.margins(0.08)
    for place, row in enumerate(named):
        side = 1 if place % 2 else -1  # neighbours in rank are often neighbours on the page
        where: dict[str, Any] = {"textcoords": "offset points", "ha": "left" if side > 0 else "right", "va": "center"}
        name = style.shortened(str(rows.index[row : row + 1].tolist()[0]))
        ax.annotate(name, (x[row], y[row]), (5 * side, 0), fontsize="small", **where, **style.LITERAL)
