"""`k()`: kernel regression."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.formula import Signature
from gamformula.smoothers.local.fit import Layout, LocalFit, lattice
from gamformula.smoothers.local.layouts import MOST_SITES, lattice_breaks, site_layout, spline_layout, surface_layout
from gamformula.smoothers.local.neighbours import tie_tolerance
from gamformula.smoothers.local.plans import local_plan, magnitude, unit_scales
from gamformula.smoothers.options import POSITIVE, as_tuple, one_of, one_or_more
from gamformula.smoothers.protocol import Plan, Request, Smoother

_MOST_FUNCTIONS = 2200
_FINEST_SURFACE = 7500  # the cells that a window would need, up to which uneven breaks follow it where the rows are


class _Kernel(NamedTuple):
    shape: Callable[[Array], Array] | None  # of the squared distance over the bandwidth; None for a hard edge
    sd: float  # per unit of bandwidth
    knots: float  # that a spline needs per bandwidth to follow it


def tricube(squares: Array) -> Array:
    inside = np.maximum(1 - squares * np.sqrt(squares), 0)
    return inside * inside * inside


_KERNELS = {
    "gaussian": _Kernel(lambda squares: np.exp(-0.5 * squares.clip(0, 200)), 1.0, 2),
    "epanechnikov": _Kernel(lambda squares: np.maximum(1 - squares, 0), 0.447, 12),
    "tricube": _Kernel(tricube, 0.380, 6),
    "uniform": _Kernel(None, 0.577, 10),
}
_OPTIONS = {"bw": one_or_more(POSITIVE), "df": POSITIVE, "degree": one_of(0, 1), "kernel": one_of(*_KERNELS)}


def _plan(request: Request) -> Plan:
    request.refuse_together("bw", "df")
    name, degree = request.option("kernel", "gaussian"), int(request.option("degree", 1))
    kernel, df = _KERNELS[name], request.checked_df(degree * len(request.keys))
    title = f"{name} {('mean', 'linear')[degree]}"
    fixed = bool(request.given("bw"))
    scales = _given_bandwidths(request) if fixed else unit_scales(request)
    spread = max(request.sample.spread(key) / scale for key, scale in zip(request.keys, scales, strict=True))
    narrowest = 1.0 if fixed else _narrowest(request, spread, df) / kernel.sd
    layout = _layout(request, kernel, scales, narrowest, spread, fixed)
    if layout is None:
        raise request.data_error(
            f"the window is too narrow for {request.sample.n_rows:,} rows with this many distinct values. "
            "Widen it, round the variable, or use s()."
        )
    rounding = magnitude(request, scales)

    def window(layout: Layout, width: float) -> Array:
        width = np.sqrt(max(width**2 - layout.blur / kernel.sd**2, width**2 / 4))
        if name == "gaussian":  # measured from the nearest data, so that it never underflows
            return kernel.shape((layout.squares - layout.to_data) / width**2)  # type: ignore[misc]
        radius = np.maximum(width + tie_tolerance(layout, width, rounding), 1.01 * np.sqrt(layout.to_data))
        return kernel.shape(layout.squares / radius**2) if kernel.shape else (layout.squares <= radius**2) * 1.0

    def describe(width: float) -> str:
        return "bw=" + ", ".join(f"{width * scale:.3g}" for scale in scales)

    widest = 2 * spread / kernel.sd if df is None else 1e3 * np.ptp(layout.sites, axis=0).max()
    block = LocalFit(layout, window, degree, describe).block(np.ones(1) if fixed else lattice(narrowest, widest), df)
    gaps = min(np.diff(request.sample[key].values).min() / s for key, s in zip(request.keys, scales, strict=True))
    exhausted = fixed or not _affordable(request, kernel, scales, narrowest / 2 ** (1 / len(scales)), spread)
    return local_plan(title, layout, block, automatic=not fixed, at_limit=exhausted, complete=4 * narrowest < gaps)


def _given_bandwidths(request: Request) -> Array:
    widths = as_tuple(request.option("bw"))
    if len(widths) not in (1, len(request.keys)):
        raise request.formula_error(f"bw= has {len(widths)} values for {len(request.keys)} variable(s).")
    return np.broadcast_to(np.array(widths, float), len(request.keys))


def _narrowest(request: Request, spread: float, df: float | None) -> float:
    """The least standard deviation of the windows to try."""
    dimension = len(request.keys)
    across = (32, 12)[dimension - 1] if df is None else max((20, 7)[dimension - 1], 3.5 * df ** (1 / dimension))
    return spread / across / 2 ** (request.growth / dimension)


def _breaks(request: Request, kernel: _Kernel, scales: Array, width: float, spread: float) -> list[Array] | None:
    """Breaks that resolve a window of this width, or None when a spline cannot."""
    if kernel.shape is None:
        return None
    dimension = len(request.keys)
    knots = kernel.knots / (1, 1.7)[dimension - 1]
    if request.given("bw"):
        knots *= 1.5
    elif request.growth and dimension == 1:  # a width that the data chose need not be followed so closely
        knots *= 0.7
    spacing = min(width / knots, spread / (64, 16)[dimension - 1])
    breaks = [lattice_breaks(request.sample, key, spacing * s) for key, s in zip(request.keys, scales, strict=True)]
    return breaks if prod(len(at) + 2 for at in breaks) <= _MOST_FUNCTIONS else None


def _sites_needed(request: Request, width: float, spread: float) -> float:
    return (spread / width * (10, 2.5)[len(request.keys) - 1]) ** len(request.keys)


def _affordable(request: Request, kernel: _Kernel, scales: Array, width: float, spread: float) -> bool:
    most = (2000, _FINEST_SURFACE)[len(request.keys) - 1]
    return _sites_needed(request, width, spread) <= most or _breaks(request, kernel, scales, width, spread) is not None


def _layout(
    request: Request, kernel: _Kernel, scales: Array, width: float, spread: float, fixed: bool
) -> Layout | None:
    sample, keys = request.sample, request.keys
    if (breaks := _breaks(request, kernel, scales, width, spread)) is not None:
        return spline_layout(sample, keys, scales, breaks, 1500 if fixed else (300, 1000)[len(keys) - 1])
    needed = _sites_needed(request, width, spread)
    n_sites = max(int(needed), 1000 if fixed else 500)
    if len(keys) == 2 and needed <= _FINEST_SURFACE:
        # A given width stays exact for as many points as the site layouts below would keep it so.
        exact_up_to = (2500 if needed <= MOST_SITES else MOST_SITES) if fixed else min(n_sites, 1500)
        if sample.count_distinct(keys, exact_up_to) > exact_up_to:
            return surface_layout(sample, keys, scales, n_sites)
    if needed <= MOST_SITES:
        return site_layout(sample, keys, scales, n_sites, 2500 if fixed else n_sites)
    if sample.count_distinct(keys, MOST_SITES) <= MOST_SITES:
        return site_layout(sample, keys, scales, MOST_SITES, MOST_SITES)
    return None


KERNEL = Smoother(Signature((1, 2), _OPTIONS, (), {"k": "For a number of neighbours use knn()."}), _plan, local=True)
