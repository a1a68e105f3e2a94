"""How often tests reject and bands cover under an informative cluster sample, by simulation.

From tests/: `python -m studies.surveys RUNS [SETTING ...]`, where a setting is its number in the output.
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr
from studies.scenarios import GRID

import gamformula as gf

DESIGN = gf.Survey(weights="weight", strata="stratum", psu="psu")


def curve(x):
    """That of the calibration study."""
    return np.sin(4 * x + 0.3) + 0.5 * x


def sample(rng, n_strata, n_psus, size, binary=False, area_curve=0.0):
    """Both stages favour high responses, and the second more so as `a` rises, which bends an unweighted curve.

    In the population, the mean (or logit) has the terms curve(a), c / 2 and area_curve * curve(area), and no others.
    `area` and `treated` are the same throughout a PSU. A PSU's rows have correlated errors.
    """
    count = n_strata * n_psus
    stratum = np.repeat(np.arange(n_strata), n_psus)
    # Drawing with a chance proportional to exp(t u) shifts a standard normal u by t.
    level = rng.normal(0.3, 1, count)
    psu = np.repeat(np.arange(count), rng.poisson(2 * size, count))
    a, c, d = rng.random((3, len(psu)))
    area, treated = rng.random(count)[psu], rng.normal(size=count)[psu]
    error = np.sqrt(0.15) * level[psu] + np.sqrt(0.85) * rng.normal(size=len(psu))
    eta = curve(a) + c / 2 + area_curve * (curve(area) - 0.5) - 0.8
    chance = 0.2 + 0.6 * expit(3 * a * error)
    data = {
        "y": ndtr(-error) < expit(eta) if binary else eta + error,
        "weight": np.exp(-0.3 * level[psu]) * (1 + stratum[psu] % 2 / 2) / chance,
        "g": rng.choice(list("pqrs"), len(psu)),
    }
    columns = dict(a=a, c=c, d=d, area=area, treated=treated, psu=psu, stratum=stratum[psu], **data)
    return pd.DataFrame(columns)[rng.random(len(psu)) < chance]


class Setting(NamedTuple):
    n_strata: int
    n_psus: int  # in each
    size: int  # rows in a PSU, on average
    family: str = "gaussian"
    smoother: str = "s"
    area_curve: float = 0.0
    design: gf.Survey | None = DESIGN


SETTINGS = [
    Setting(15, 2, 40),
    Setting(30, 2, 20),
    Setting(10, 10, 12),
    Setting(30, 2, 30, "binomial"),
    Setting(30, 2, 20, area_curve=0.5),
    Setting(30, 2, 20, smoother="k"),
    Setting(30, 2, 20, design=None),
]


def one_run(setting, run):
    data = sample(np.random.default_rng(run), *setting[:3], setting.family == "binomial", setting.area_curve)
    smooths = {name: f"{setting.smoother}({name})" for name in ("a", "c", "d", "area")}
    formula = f"y ~ {' + '.join(smooths.values())} + g + treated"
    fit = gf.gam(formula, data, family=setting.family, survey=setting.design).fit()
    table = fit.term_table()
    rejected = table[["pvalue", "nonlinear_pvalue"]].lt(0.05)
    outcome = {
        "no effect": rejected.loc[smooths["d"], "pvalue"],
        "linear": rejected.loc[smooths["c"], "nonlinear_pvalue"],
        "factor": rejected.loc["g", "pvalue"],
        "PSU's smooth": rejected.loc[smooths["area"], "pvalue"],
        "PSU's slope": rejected.loc["treated", "pvalue"],
        "power": rejected.loc[smooths["c"], "pvalue"],
    }
    for name, height in ("a", 1), ("area", setting.area_curve):
        band = fit.effect(name, GRID)
        truth = height * (curve(GRID) - curve(data[name]).mean())
        outcome[f"band of {name}"] = np.mean((band["lower"] <= truth) & (truth <= band["upper"]))
        outcome[f"error of {name}"] = np.sqrt(np.mean((band["estimate"] - truth) ** 2))
    return outcome


if __name__ == "__main__":
    warnings.simplefilter("ignore", gf.GamWarning)
    for place in map(int, sys.argv[2:] or range(len(SETTINGS))):
        setting = SETTINGS[place]
        rates = pd.DataFrame([one_run(setting, run) for run in range(int(sys.argv[1]))]).mean()
        percentages = ", ".join(f"{name} {100 * rate:.1f}" for name, rate in rates.items())
        print(place, *setting[:-1], "design" if setting.design else "ignored", percentages, flush=True)
