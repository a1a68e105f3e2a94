"""Whole scripts, first compilation, ten million rows and a very wide random effect. Linux only.

From tests/: `python -m benchmarks.scaling`.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.models import Model
from benchmarks.tools import time_python

import gamformula as gf

SCRIPT = """import gamformula as gf
data = gf.datasets.blood_pressure()
print(gf.gam("sbp ~ s(age, df=4) + k(weight) + lin(cholesterol) + s(age, weight)", data).fit().summary())"""
R_SCRIPT = """library(mgcv); data <- read.csv("{}")
print(summary(gam(sbp ~ s(age) + s(weight) + cholesterol + ti(age, weight), data = data, method = "REML")))"""
LARGE_SCRIPT = """import gamformula as gf, numpy as np
data = dict(zip("xy", np.random.default_rng(0).uniform(size=(2, 60_000))))
gf.gam("I(y > x) ~ s(x)", data, family="binomial").fit().get_prediction()"""


def script_seconds(command, repeats=5, **environment):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
        times.append(time.perf_counter() - start)
    return np.median(times)


def wide_effect(n, levels):
    data, rng = Model("splines", n, 0).data(), np.random.default_rng(0)
    groups = rng.integers(levels, size=n)
    data = data.assign(g=pd.Categorical(groups), y=data.y + rng.normal(size=levels)[groups])
    start = time.perf_counter()
    fit = gf.gam('y ~ s(x0) + s(x1) + s(x2) + s(x3) + s(g, bs="re")', data).fit()
    fitted = time.perf_counter()
    str(fit.summary())
    return fitted - start, time.perf_counter() - fitted, fit.variance_components()["sd"].iloc[0]


if __name__ == "__main__":
    print(f"whole script: {script_seconds([sys.executable, '-c', SCRIPT]):.2f} s")
    if shutil.which("Rscript"):
        source = next(Path(gf.datasets.__file__).parent.glob("*.csv"))
        print(f"the same with mgcv: {script_seconds(['Rscript', '-e', R_SCRIPT.format(source)]):.2f} s")
    with tempfile.TemporaryDirectory() as cache:
        for name in ("first ever", "cached"):
            seconds = script_seconds([sys.executable, "-c", LARGE_SCRIPT], 1, NUMBA_CACHE_DIR=cache)
            print(f"large script, {name}: {seconds:.1f} s")
    for n in (10**6, 10**7):
        seconds, peak, _ = time_python(Model("splines", n, 0), "gamformula")
        print(f"{n:,} rows: {seconds:.2f} s, peak memory {peak / (5 * 8 * n / 2**20):.2f} times the columns used")
    print(
        "20,000 levels, 200,000 rows: fit {:.1f} s, summary {:.1f} s, sd {:.3f} for a true 1".format(
            *wide_effect(200_000, 20_000)
        )
    )
