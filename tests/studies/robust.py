"""How often 5% tests reject a true null under a robust covariance. From tests/: `python -m studies.robust [RUNS]`."""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import gamformula as gf

CLUSTER = {"cov_type": "cluster", "cov_kwds": {"groups": "site"}}


def clustered(rng, count):
    """Sites of unequal size, each with its own level and curve. Nothing else bears on y."""
    sizes = np.ceil(600 / count * rng.lognormal(0, 0.6, count)).astype(int)
    site = np.repeat(np.arange(count), sizes)
    x, own = rng.random(len(site)), rng.normal(size=(3, count))[:, site]
    y = own[0] + 0.5 * own[1] * np.sin(5 * x) + rng.normal(size=len(site))
    levels = {"g": rng.choice(list("abcd"), len(site)), "item": pd.Categorical(rng.integers(0, 20, len(site)))}
    return pd.DataFrame({"site": site, "x": x, "z": own[2] + 0.3 * rng.normal(size=len(site)), "y": y, **levels})


def cluster_tests(count):
    def pvalues(rng):
        fit = gf.gam('y ~ z + g + s(x, k=6) + s(item, bs="re")', clustered(rng, count)).fit(**CLUSTER)
        table = fit.term_table()
        return [*table.pvalue, table.nonlinear_pvalue.iloc[2]]

    return pvalues, ["slope", "factor", "smooth", "random effect", "nonlinearity"]


def random_effect_test(levels, rows, other):
    """The weights are not the precisions. `other` adds a true random effect that is nested in the tested one."""

    def pvalues(rng):
        place = np.arange(levels * rows)
        data = {
            "g": pd.Categorical(place % levels),
            "h": pd.Categorical(place % (2 * levels)),
            "x": rng.random(len(place)),
        }
        data["y"] = rng.normal(size=len(place)) + other * rng.normal(size=2 * levels)[place % (2 * levels)]
        formula = 'y ~ s(g, bs="re") + x' + ' + s(h, bs="re")' * other
        fit = gf.gam(formula, data, weights=rng.lognormal(0, 0.7, len(place))).fit(cov_type="HC1")
        return [fit.smooth_table().pvalue.iloc[0]]

    return pvalues, ["random effect"]


def serial(rng, n=500):
    """The errors and `x` are each AR(1) with a correlation of 0.6. Nothing bears on y."""
    y, x = lfilter([0.8], [1, -0.6], rng.normal(size=(2, n + 50)))[:, 50:]
    return pd.DataFrame({"t": np.arange(n) / n, "x": x, "y": y})


def serial_tests(formula):
    def pvalues(rng):
        table = gf.gam(formula, serial(rng)).fit(cov_type="HAC", cov_kwds={"maxlags": 12}).term_table()
        return [*table.pvalue, table.nonlinear_pvalue.iloc[0]]

    return pvalues, ["smooth", "slope", "nonlinearity"]


SETTINGS = {
    "HAC, a trend": serial_tests("y ~ s(t) + x"),
    "HAC, a smooth of x": serial_tests("y ~ s(x) + t"),
    **{f"{count} clusters": cluster_tests(count) for count in (5, 10, 30, 100)},
    "HC1, 10 levels of 40 rows": random_effect_test(10, 40, False),
    "HC1, 50 levels of 4 rows": random_effect_test(50, 4, False),
    "HC1, 500 levels of 6 rows": random_effect_test(500, 6, False),
    "HC1, 30 levels around another effect": random_effect_test(30, 10, True),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    for name, (pvalues, tests) in SETTINGS.items():
        found = np.array([pvalues(np.random.default_rng(seed)) for seed in range(runs)])
        rates = ", ".join(f"{test} {rate:.1%}" for test, rate in zip(tests, np.mean(found < 0.05, axis=0), strict=True))
        print(f"{name}: {rates}; no test in {np.isnan(found).mean():.1%}", flush=True)
