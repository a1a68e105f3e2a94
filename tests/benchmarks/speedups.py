"""What each hand-written speed-up saves on a whole call, against the plain way that it replaces.

One stays only while the plain way takes over 15% longer.
From tests/: `OMP_NUM_THREADS=1 python -m benchmarks.speedups [WORD ...]`, for the names with any of the words.
"""

import sys
import time
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import special
from simulate import HEADLINE, additive

import gamformula as gf
from gamformula.bases import nearest, radial
from gamformula.families import beta, interpolation, negative_binomial, tweedie
from gamformula.families.distributions import ScipyDistribution, SearchedCounts
from gamformula.linalg import matrix
from gamformula.rows import quantiles, source
from gamformula.smoothers import tabulation

REPEATS = 7
NEVER = 10**9
FOUR_SPLINES = "y ~ s(a) + s(b) + s(c) + s(d)"


def fit(formula, data, family="gaussian"):
    return lambda: gf.gam(formula, data, family=family).fit()


def intervals(fitted, data):
    return lambda: fitted.get_prediction(data).summary_frame()


def comparisons():
    """Each is a name, the replacement that undoes a speed-up, and a call."""
    large = additive(100_000)
    small = large[:30_000]
    shares = fit("I(amount / (1 + amount)) ~ s(a) + s(b) + s(c)", small[:2000], "betar")
    yield "trigamma: betar", (beta, "trigamma", lambda x: special.zeta(2, x)), shares
    yield "tetragamma: betar", (beta, "tetragamma", lambda x: -2 * special.zeta(3, x)), shares
    for response, family in [("count", "poisson"), ("event", "binomial")]:
        call = intervals(fit(f"{response} ~ s(a) + s(b)", large, family)(), large)
        yield f"count quantile: {family} intervals", (SearchedCounts, "ppf", ScipyDistribution.ppf), call
    unpooled = negative_binomial, "pooled_counts", lambda y, weights: (y, weights)
    yield "pooled counts: nb", unpooled, fit("count ~ s(a) + s(b)", large, "nb")
    direct = interpolation, "_ROWS_PER_GRID_POINT", NEVER
    yield "interpolated series: tw", direct, fit("I(amount * count) ~ s(a) + s(b)", large, "tw")
    yield "interpolated gamma functions: betar", direct, fit("I(amount / (1 + amount)) ~ s(a) + s(b)", large, "betar")
    for family, module in [("tw", tweedie), ("nb", negative_binomial)]:
        yield f"formulas for the log link: {family}", (module, "LOG", None), fit("count ~ s(a) + s(b)", large, family)

    levels = small.assign(m=pd.Categorical(np.arange(len(small)) % 350))
    yield "sparse matrix: 350 levels", (matrix, "_DENSE_UP_TO", NEVER), fit("count ~ s(a) + m", levels, "poisson")
    yield "dense matrix: four splines", (matrix, "_DENSE_UP_TO", 0), fit(FOUR_SPLINES, small)
    headline = fit(HEADLINE, small)()
    yield "one triangle: intervals", (matrix, "_FEW_ROWS", NEVER), intervals(headline, small)
    yield "both triangles: one interval", (matrix, "_FEW_ROWS", 0), intervals(headline, small[:1])
    yield "kept matrices: binomial", (source, "_KEEP_UP_TO", 0), fit("event ~ s(a) + s(b) + s(c)", small, "binomial")
    yield "distances in cache", (radial, "_CELLS_AT_ONCE", NEVER), fit("y ~ s(a, b, c, k=30)", small[:8000])
    skewed = large.assign(b=np.log(large.b))
    with patch.object(tabulation, "_MOST_BREAKS", 16):  # so that no table is close enough
        yield "panels: thin plate", (radial, "_PANELS_FROM_KNOTS", NEVER), fit("y ~ s(a, b, k=30)", skewed)
    yield "deflation: three variables", (tabulation, "_DEFLATED_FROM", NEVER), fit("y ~ s(a, b, c, df=60)", small)
    yield "merged runs: four splines", (quantiles, "_in_order", np.unique), fit(FOUR_SPLINES, large)
    neighbours = fit("y ~ knn(a)", small[:3000])()
    unsorted = nearest, "locate", lambda breaks, x, compiled: breaks.searchsorted(x, "right")
    yield "sorted search: knn predictions", unsorted, lambda: neighbours.predict(small)


def cpu_seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def both_ways(call, replacement):
    ours = cpu_seconds(call)
    with patch.object(*replacement):
        return ours, cpu_seconds(call)


if __name__ == "__main__":
    warnings.simplefilter("ignore", gf.GamWarning)
    for name, replacement, call in comparisons():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        # Alternating the two spreads any drift in the machine's speed over both.
        pairs = [both_ways(call, replacement) for _ in range(REPEATS)]
        ours, plain = map(min, zip(*pairs, strict=True))
        print(f"{ours * 1000:7.0f} ms {plain * 1000:7.0f} ms {plain / ours - 1:+6.0%}  {name}", flush=True)
