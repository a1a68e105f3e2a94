"""A random effect's levels, as a normal QQ plot."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gamformula.arrays import Array
from gamformula.inference.diagnostics.residuals import normal_scores
from gamformula.inference.estimands.groups import effects_of
from gamformula.report.plots import style
from gamformula.report.plots.view import View

_MOST_INTERVALS = 100


def random_effects(view: View) -> list[RandomEffects]:
    """A panel for each of the effects that a group has."""
    frames = [effects_of(view.model, term, view.options.alpha) for term in view.terms]
    names = frames[0]["effect"].unique()
    return [RandomEffects(view, name, [frame[frame["effect"] == name] for frame in frames]) for name in names]


class RandomEffects:
    def __init__(self, view: View, name: str, frames: list[pd.DataFrame]) -> None:
        self.view, self._name = view, name
        # A combination of levels that has no rows keeps its prior mean, exactly.
        frames = [frame[frame["estimate"] != 0] if frame["estimate"].any() else frame for frame in frames]
        self._frames = [frame.sort_values("estimate") for frame in frames]

    def draw(self, ax: Axes) -> None:
        view = self.view
        handles = []
        for frame, colour in zip(self._frames, style.colours(len(self._frames)), strict=True):
            estimate, lower, upper = frame[["estimate", "lower", "upper"]].to_numpy().T
            count = len(estimate)
            scores = normal_scores(np.arange(1, count + 1), count)
            few = count <= _MOST_INTERVALS
            if few:
                ax.vlines(scores, lower, upper, colors=[colour], alpha=0.35, linewidth=1, gid="band")
            _through_quartiles(ax, scores, estimate)
            handles += ax.plot(scores, estimate, "o", color=colour, markersize=4 if few else 2, gid="estimate")
        per_unit = "" if self._name == "Intercept" else f" per unit of {self._name.replace(':', ' × ')}"
        style.number_ticks(ax.yaxis)
        style.label(ax, view.title(view.terms), "Normal quantile", view.quantity + per_unit)
        if len(handles) > 1:
            by = view.groups[-1]
            style.legend(ax, handles, [view.cell_name({by: term.level or 0}) for term in view.terms], by)


def _through_quartiles(ax: Axes, scores: Array, values: Array) -> None:
    if len(scores) > 1:
        line = np.polyfit(np.quantile(scores, [0.25, 0.75]), np.quantile(values, [0.25, 0.75]), 1)
        ax.plot(scores[[0, -1]], np.polyval(line, scores[[0, -1]]), color=style.GREY, linewidth=0.8, gid="reference")
