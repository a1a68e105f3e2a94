"""What automatic terms find in the noise, and how their bands and tests then hold: `python -m studies.noise RUNS`."""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit
from studies.dependence import autoregressive
from studies.surveys import GRID, curve

import gamformula as gf

CODES = {"shared_noise", "serial_noise", "extra_dispersion"}


def rows(rng, a, noise=None, family="gaussian", other=None):
    """The truth is curve(a) + c / 2. `other` has no effect."""
    data = pd.DataFrame({"a": a, "c": rng.random(len(a)), "other": rng.normal(size=len(a)) if other is None else other})
    eta = curve(data.a) + data.c / 2 + (0 if noise is None else noise)
    draw = {
        "gaussian": lambda: eta,
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "binomial": lambda: rng.random(len(a)) < expit(eta),
    }
    return data.assign(y=draw[family]()).sample(frac=1, random_state=0), family


def subjects(rng, count, visits, family="gaussian"):
    """Each has from one visit to twice the mean."""
    who = np.repeat(np.arange(count), rng.integers(1, 2 * visits, count))
    noise = 0.7 * rng.normal(size=count)[who] + (family == "gaussian") * 0.7 * rng.normal(size=len(who))
    return rows(rng, rng.random(count)[who], noise, family, rng.normal(size=count)[who])


def series(rng, n, phi):
    return rows(rng, np.arange(n) / (n - 1), autoregressive(rng, phi, (1, n)), other=autoregressive(rng, 0.8, (1, n)))


INDEPENDENT = {
    "Normal, 100 rows": lambda rng: rows(rng, rng.random(100), rng.normal(size=100)),
    "Normal, 1,000 rows": lambda rng: rows(rng, rng.random(1000), rng.normal(size=1000)),
    "t on 3 df, with unequal variances": lambda rng: rows(
        rng, a := rng.random(1000), rng.standard_t(3, 1000) * (0.1 + a)
    ),
    "Skewed, on 100 repeated values": lambda rng: rows(
        rng, rng.choice(rng.random(100), 1000), rng.exponential(size=1000)
    ),
    "Precise, on 15 uneven doses": lambda rng: rows(
        rng, np.repeat(np.linspace(0, 1, 15) ** 2, 20), rng.normal(0, 0.1, 300)
    ),
    "Poisson": lambda rng: rows(rng, rng.random(500), family="poisson"),
    "Binary, on 100 repeated values": lambda rng: rows(rng, rng.choice(rng.random(100), 1000), family="binomial"),
}
DEPENDENT = {
    "AR(1) of 0.3, 300 rows": lambda rng: series(rng, 300, 0.3),
    "AR(1) of 0.6, 1,000 rows": lambda rng: series(rng, 1000, 0.6),
    "AR(1) of 0.6, 10,000 rows": lambda rng: series(rng, 10_000, 0.6),
    "25 subjects": lambda rng: subjects(rng, 25, 10),
    "200 subjects": lambda rng: subjects(rng, 200, 4),
    "200 subjects, counts": lambda rng: subjects(rng, 200, 4, "poisson"),
    "Overdispersed counts": lambda rng: rows(rng, rng.random(500), rng.normal(0, 0.7, 500), "poisson"),
}


def one_run(make, run):
    data, family = make(np.random.default_rng(run))
    fit, yardstick = (
        gf.gam("y ~ s(a) + s(c) + other", data, family=family, dialect=dialect).fit(method="REML")
        for dialect in (None, "mgcv")
    )
    grid = GRID[(data.a.min() <= GRID) & (data.a.max() >= GRID)]
    truth, band = curve(grid) - curve(data.a).mean(), fit.effect("a", grid)
    return {
        "found": any(note.code in CODES for note in fit.notes),
        "band": np.mean((band.lower <= truth) & (truth <= band.upper)),
        "slope": fit.pvalues["other"] < 0.05,
        "linear": fit.smooth_table().nonlinear_pvalue["s(c)"] < 0.05,
        "error": np.mean((band.estimate - truth) ** 2),
        "mgcv's": np.mean((yardstick.effect("a", grid).estimate - truth) ** 2),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", gf.GamWarning)
    for name, make in (INDEPENDENT | DEPENDENT).items():
        if all(word in name for word in sys.argv[2:]):
            rates = pd.DataFrame([one_run(make, run) for run in range(int(sys.argv[1]))]).mean()
            shares = ", ".join(f"{each} {100 * rate:.1f}" for each, rate in rates.iloc[:4].items())
            print(f"{name}: {shares}, error ratio {np.sqrt(rates.error / rates.iloc[-1]):.2f}", flush=True)
