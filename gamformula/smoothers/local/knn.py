"""`knn()`: the mean of the nearest rows."""

from functools import cache, partial

import numpy as np

from gamformula.arrays import Array
from gamformula.formula import Signature
from gamformula.smoothers.local.layouts import MOST_SITES, Layout, site_layout, unit_scales
from gamformula.smoothers.local.neighbours import magnitude, rows_nearer
from gamformula.smoothers.local.regression import REFUSED, LocalRegression, candidate_widths
from gamformula.smoothers.options import COUNT
from gamformula.smoothers.protocol import Plan, Request, Room, Smoother
from gamformula.smoothers.resolution import adapts, smoothing_sample
from gamformula.smoothers.ridges import note_ridge

# Where the points are too many, they are merged into sites.
_FIRST_SITES = 500  # for a k that is chosen, which takes a rule for each of dozens of candidates
_MOST_DOUBLINGS = 2  # of those, if the chosen k is the least that they can hold
_SITES_PER_WINDOW, _LEAST_SITES = 40, 1000  # for a given k, which takes one rule and is followed closely
_EXACT_UP_TO = 2500  # distinct points, for a given k
_LEAST_SITES_PER_WINDOW = 5  # with fewer, the fit is that of the cells and not of the neighbours
_LEAST_K = 3  # that a search tries: the row itself and one on each side


def _plan(request: Request) -> Plan:
    keys, n_rows = request.keys, request.sample.n_rows
    sample = smoothing_sample(request, "k") if len(keys) > 1 else request.sample  # on a line, k rows adapt already
    if len(keys) == 2 and adapts(request, "k"):
        note_ridge(request, sample)
    k = request.option("k")
    scales = unit_scales(sample, keys)
    if k is None:
        n_sites = _FIRST_SITES * 2 ** min(request.growth, _MOST_DOUBLINGS)
        exact_up_to = n_sites
    elif k > n_rows:
        raise request.data_error(f"k={k:g} is more than the {n_rows} rows. Lower k.")
    else:
        n_sites = int(np.clip(_SITES_PER_WINDOW * n_rows / k, _LEAST_SITES, MOST_SITES))
        exact_up_to = max(n_sites, _EXACT_UP_TO)
    is_merged = sample.count_distinct(keys, exact_up_to) > exact_up_to
    least = _LEAST_SITES_PER_WINDOW * n_rows / n_sites if is_merged else 1
    if k is not None and k < least:
        raise request.data_error(
            f"with {n_rows:,} rows and over {MOST_SITES:,} distinct values, k must be at least {np.ceil(least):.0f}. "
            "Raise k, round the variable, or use s()."
        )
    layout = site_layout(sample, keys, scales, n_sites, exact_up_to)
    nearer = cache(partial(rows_nearer, magnitude=magnitude(request, scales)))
    # A site of tied rows is taken whole; one of merged rows, in proportion.
    shared = np.maximum(np.where(layout.distinct > 1, layout.counts, 1), 1)

    def window(batch: Layout, count: float) -> Array:
        return ((count - nearer(batch)) / shared).clip(0, 1)

    if k is None:
        candidates = candidate_widths(max(least, _LEAST_K), 2 * n_rows)  # past all the rows, so as to end on them
        counts = np.unique(np.minimum(np.ceil(candidates), n_rows))
    else:
        counts = np.array([k])
    room = Room.of(fixed=k is not None, complete=not layout.merged, at_limit=request.growth >= _MOST_DOUBLINGS)
    regression = LocalRegression(layout, window, 0, lambda count: f"k={count:.0f}")
    return regression.plan("nearest neighbours", counts, room=room)


NEAREST_NEIGHBOURS = Smoother(Signature((1, 2), {"k": COUNT}, ("k",), REFUSED), _plan, local=True)
