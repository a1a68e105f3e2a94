"""`plot()`: choose each term's panels, put them on common scales, and draw them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gamformula.design import Term
from gamformula.errors import GamError
from gamformula.inference.model import FittedModel, check_alpha
from gamformula.inference.training import training_of
from gamformula.report.plots import style
from gamformula.report.plots.canvas import canvas
from gamformula.report.plots.limits import can_share, limits
from gamformula.report.plots.options import Options
from gamformula.report.plots.random_effects import RandomEffects, random_effects
from gamformula.report.plots.series import Curves, Points, SeriesPanel
from gamformula.report.plots.surfaces import Surface, share_colours, surfaces
from gamformula.report.plots.view import Level, View

_LEAST_COLOUR = 0.25  # of the largest effect in the other panels
_UNKNOWN = "It cannot be estimated from these data."


@dataclass(frozen=True)
class Notice:
    """Stands in for a term that cannot be drawn."""

    title: str
    reason: str

    def draw(self, ax: Axes) -> None:
        style.label(ax, self.title, "", "")
        ax.text(0.5, 0.5, style.wrapped(self.reason), ha="center", va="center", transform=ax.transAxes, **style.LITERAL)
        ax.set_axis_off()


Panel = SeriesPanel | Surface | RandomEffects | Notice


def plot_terms(model: FittedModel, terms: str | Collection[str] | None = None, **options: Any) -> Figure:
    """Draw each term, or those named, with its band.

    Parameters
    ----------
    scale : {"link", "response"}
        The term's centred contribution, or the mean response with the other terms at their averages.
    residuals : bool
        Add partial residuals.
    rug : bool, optional
        Mark where the rows are; by default, if the fit has them.
    simultaneous : bool
        Make each band hold along its whole curve at once.
    alpha : float
        The bands have level 1 - alpha.
    sharey : bool
        Give the panels one vertical scale, but for any whose extreme rows would flatten the others.
    ax : Axes or several, optional
        Where to draw, one for each panel.
    ncols, figsize : optional
        The layout of a new figure.
    pyplot : bool
        Register a new figure with pyplot, so that `plt.show()` shows it. Servers and reports should pass False.
    """
    chosen = Options.of(options)
    check_alpha(chosen.alpha)
    for name in ("residuals", "rug"):
        if getattr(chosen, name):
            training_of(model, f"{name}=True")
    level = Level.of(model)
    groups = [_panels(model, group, level, chosen) for group in _by_source(model, terms)]
    panels = [panel for group in groups for panel in group]
    # A slope is in other units than an effect, so it keeps a scale of its own.
    alike = [panel for panel in panels if isinstance(panel, SeriesPanel) and not panel.view.multiplier]
    alike = alike if chosen.sharey else []
    shared = list(compress(alike, can_share([panel.heights for panel in alike])))
    common = limits([panel.heights for panel in shared]) if shared else None
    largest = max((panel.heights.largest_effect for panel in shared), default=0)
    for group in groups:
        if maps := [panel for panel in group if isinstance(panel, Surface)]:
            share_colours(maps, 0 if maps[0].view.multiplier else _LEAST_COLOUR * largest)

    figure, axes = canvas(len(panels), chosen.ax, chosen.ncols, chosen.figsize, chosen.pyplot)
    for panel, ax in zip(panels, axes, strict=True):
        panel.draw(ax)
        if isinstance(panel, SeriesPanel):
            panel.set_limits(ax, common if panel in shared else limits([panel.heights]))
            if panel in alike and panel not in shared:
                ax.set_ylabel(f"{ax.get_ylabel()}\n(own scale)", **style.LITERAL)
    return figure


def _by_source(model: FittedModel, labels: str | Collection[str] | None) -> list[list[Term]]:
    """The terms to draw, with the levels of a factor `by` together."""
    groups = dict[str, list[Term]]()
    terms: Collection[Term] = model.terms
    if labels is not None:
        listed = labels if isinstance(labels, Collection) and not isinstance(labels, str) else [labels]
        terms = dict.fromkeys(term for label in listed for term in model.find(label))
    if not terms:
        raise GamError("There is no term to plot.")
    for term in terms:
        groups.setdefault(term.source, []).append(term)
    return list(groups.values())


def _panels(model: FittedModel, terms: Sequence[Term], level: Level, options: Options) -> Sequence[Panel]:
    first = terms[0]
    if all(not term.pieces or term.aliased and term.kind == "parametric" for term in terms):
        return [Notice(first.source, _UNKNOWN)]
    try:
        view = View(model, terms, level, options)
    except GamError as error:
        return [Notice(first.source, str(error))]
    if first.is_iid:
        return random_effects(view)
    if len(view.numerics) > 1:
        return [panel if panel.estimate.count() else Notice(panel.title, _UNKNOWN) for panel in surfaces(view)]
    series = Curves(view) if view.numerics else Points(view)
    return [series if len(series.heights.everything) else Notice(first.source, _UNKNOWN)]
