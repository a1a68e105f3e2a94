"""The figure and the axes to draw on."""

from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
lazy from matplotlib import pyplot as plt

from gamformula.errors import GamError

_PANEL_WIDTH, _PANEL_HEIGHT = 4.3, 3.3  # inches
_SINGLE_PANEL = (5.1, 3.7)


def canvas(
    count: int, ax: Any, ncols: int | None, figsize: tuple[float, float] | None, pyplot: bool
) -> tuple[Figure, list[Axes]]:
    """`count` axes: the first of those given, or those of a new figure."""
    if ax is not None:
        return _given(count, ax)
    ncols = min(ncols or (2 if count == 4 else 3), count)
    nrows = ceil(count / ncols)
    if not figsize:
        figsize = _SINGLE_PANEL if count == 1 else (_PANEL_WIDTH * ncols, _PANEL_HEIGHT * nrows)
    layout = ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.1)
    figure = plt.figure(figsize=figsize, layout=layout) if pyplot else Figure(figsize=figsize, layout=layout)
    axes = [figure.add_subplot(nrows, ncols, place + 1) for place in range(count)]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _given(count: int, ax: Any) -> tuple[Figure, list[Axes]]:
    axes = list(np.ravel(np.array(ax, dtype=object)))
    if not all(isinstance(each, Axes) for each in axes):
        raise GamError(f"ax must be a matplotlib Axes, or a list or array of them, not {type(ax).__name__}.")
    if len(axes) < count:
        raise GamError(f"There are {count} panels to draw, but ax= has {len(axes)}. Give {count} Axes.")
    return axes[0].figure.figure, axes[:count]  # the second step leads out of a subfigure
