"""Time everything else that users call, on skewed, tied and correlated data.

From tests/: `python -m benchmarks.features [ROWS ...]`.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from simulate import additive

import gamformula as gf

TERMS = [
    "s(skewed)", "s(tied, df=4)", "s(skewed, k=10)", 's(a, shape="increasing")', "k(skewed)", "k(skewed, df=5)",
    'k(a, kernel="uniform")', "knn(skewed)", "lo(skewed)", "s(a, skewed)", "s(a, skewed, k=30)", "s(a, b, skewed)",
    "te(a, skewed)", "k(a, b)", "knn(a, b)", "lo(a, b)", "s(skewed, by=g) + g", "k(skewed, by=g) + g",
    's(a, twenty, bs="fs", k=6)', "many", 's(many, bs="re")',
]  # fmt: skip
FAMILIES = {
    "event": ["binomial", "binomial(probit)"],
    "count": ["poisson", "quasipoisson", "nb", "tw"],
    "amount": ["Gamma(log)", "inverse.gaussian(log)"],
    "share": ["betar"],
    "y": ["scat"],
}


def awkward(n):
    data, rng = additive(n, 0.5), np.random.default_rng(1)
    groups = {name: pd.Categorical(rng.integers(count, size=n)) for name, count in (("twenty", 20), ("many", 500))}
    return data.assign(skewed=-np.log(data.d), tied=data.c.round(1), share=data.amount / (1 + data.amount), **groups)


def seconds(call):
    """The better of two runs, since the first may load kernels, or one very slow one."""
    times = []
    while len(times) < 2 and sum(times) < 3:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def calls(data, folder):
    def fit(formula, family="gaussian"):
        return lambda: gf.gam(formula, data, family=family).fit()

    yield from ((f"fit s(b) + {term}", fit(f"y ~ {'s(c)' if ', b' in term else 's(b)'} + {term}")) for term in TERMS)
    for response, families in FAMILIES.items():
        yield from (
            (f"fit three splines, {each}", fit(f"{response} ~ s(a) + s(b) + s(skewed)", each)) for each in families
        )
    headline, path = fit("y ~ s(a, df=4) + k(b) + lin(skewed) + s(a, b)"), Path(folder, "model.gam")
    fitted, splines, row = headline(), fit("y ~ s(a) + s(b) + s(c) + s(skewed)")(), data[:1]
    yield "fit headline", headline
    yield "fit headline and summary", lambda: str(headline().summary())
    yield "plot", lambda: fitted.plot(pyplot=False).savefig(Path(folder, "plot.png"))
    yield "check", lambda: str(fitted.check())
    yield "simultaneous band", lambda: fitted.effect("b", simultaneous=True)
    yield "save", lambda: fitted.save(path)
    yield "load", lambda: gf.load(path)
    for name, model in (("four splines", splines), ("headline", fitted)):
        yield f"predict with errors, {name}", lambda model=model: model.get_prediction(data).summary_frame()
        yield f"one row with errors, {name}", lambda model=model: model.get_prediction(row).summary_frame()
    counts = fit("count ~ s(a) + s(b)", "poisson")()
    yield "predict with errors, Poisson", lambda: counts.get_prediction(data).summary_frame()


if __name__ == "__main__":
    warnings.simplefilter("ignore", gf.GamWarning)
    for n in map(int, sys.argv[1:] or (1000, 100_000, 1_000_000)):
        with tempfile.TemporaryDirectory() as folder:
            for name, call in calls(awkward(n), folder):
                print(f"{n:>9,} {seconds(call) * 1000:9.1f} ms  {name}", flush=True)
