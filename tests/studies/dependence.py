"""Tests and bands under correlated errors and random slopes: `python -m studies.dependence RUNS [SETTING ...]`."""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit
from studies.surveys import GRID, curve

import gamformula as gf


def autoregressive(rng, phi, shape):
    burnt = lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=(shape[0], shape[1] + 100)))
    return burnt[:, 100:].ravel()


def variables(rng, n_groups, length):
    """`a` is time. `d` and `treated` change slowly or not at all within a group, and neither has any effect."""
    group, step = np.divmod(np.arange(n_groups * length), length)
    slow = autoregressive(rng, 0.8, (n_groups, length))
    d = expit(slow) if n_groups == 1 else rng.random(n_groups)[group]
    treated = autoregressive(rng, 0.8, (1, length)) if n_groups == 1 else group % 2
    columns = {"group": group, "step": step, "a": step / (length - 1), "c": rng.random(len(group)), "d": d}
    data = pd.DataFrame(columns | {"treated": treated, "g": rng.choice(list("pqrs"), len(group))})
    return data, curve(data["a"]) + data["c"] / 2


def serial(rng, n_groups, length):
    data, eta = variables(rng, n_groups, length)
    data["y"] = eta + autoregressive(rng, 0.6, (n_groups, length))
    return data, "", {"correlation": "corAR1(form=~step|group)"}


def slopes(rng, n_groups, length, family="gaussian"):
    data, eta = variables(rng, n_groups, length)
    own = rng.multivariate_normal([0, 0], [[0.5, -0.2], [-0.2, 1]], n_groups)[data["group"]]
    eta += own[:, 0] + own[:, 1] * data["a"]
    data["y"] = eta + rng.normal(size=len(eta)) if family == "gaussian" else rng.random(len(eta)) < expit(eta)
    return data, " + (a | group)", {"family": family}


SETTINGS = {
    "AR(1), one series of 500": partial(serial, n_groups=1, length=500),
    "AR(1), 30 series of 15": partial(serial, n_groups=30, length=15),
    "Random slopes, 15 groups of 20": partial(slopes, n_groups=15, length=20),
    "Random slopes, 60 groups of 10": partial(slopes, n_groups=60, length=10),
    "Random slopes, 60 groups of 20, binary": partial(slopes, n_groups=60, length=20, family="binomial"),
}


def one_run(make, run):
    data, random, arguments = make(np.random.default_rng(run))
    fit = gf.gam("y ~ s(a) + s(c) + s(d) + g + treated" + random, data, **arguments).fit()
    rejected = fit.term_table()[["pvalue", "nonlinear_pvalue"]].lt(0.05)
    band, truth = fit.effect("s(a)", GRID), curve(GRID) - curve(data["a"]).mean()
    return {
        "no effect": rejected.loc["s(d)", "pvalue"],
        "linear": rejected.loc["s(c)", "nonlinear_pvalue"],
        "factor": rejected.loc["g", "pvalue"],
        "slope": rejected.loc["treated", "pvalue"],
        "band": np.mean((band["lower"] <= truth) & (truth <= band["upper"])),
        "converged": fit.converged,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", gf.GamWarning)
    for place in map(int, sys.argv[2:] or range(len(SETTINGS))):
        name, make = list(SETTINGS.items())[place]
        rates = pd.DataFrame([one_run(make, run) for run in range(int(sys.argv[1]))]).mean()
        print(name, ", ".join(f"{each} {100 * rate:.1f}" for each, rate in rates.items()), flush=True)
