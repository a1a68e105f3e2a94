"""How often tests reject and bands cover, by simulation.

From tests/: `python -m studies.calibration RUNS [MODEL ...]`, where a model is splines, kernels, headline or mgcv.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from studies.rival import mgcv_fits
from studies.scenarios import GRID, MODELS, SETTINGS

import gamformula as gf


def one_run(setting, model, run):
    data = setting.data(run)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gf.GamWarning)
        fit = gf.gam(MODELS[model], data, family=setting.family).fit()
        band = fit.effect("a", GRID, simultaneous=True)
    rejected = fit.term_table()[["pvalue", "nonlinear_pvalue"]].lt(0.05)
    rejected.index = [label.partition("(")[2].partition(", df")[0].strip(")") or label for label in rejected.index]
    truth = setting.curve(GRID) - setting.curve(data["a"]).mean()
    outcome = {
        "no effect": rejected.loc["d", "pvalue"],
        "linear": rejected.loc["d" if model == "headline" else "c", "nonlinear_pvalue"],
        "power": rejected.loc["b", "pvalue"],
        "pointwise": _covered(band["estimate"], band["se"], truth),
        "simultaneous": ((band["lower"] <= truth) & (truth <= band["upper"])).all(),
        "converged": fit.converged,
    }
    others = {"a, b": "no interaction", 'group, bs="re"': "random effect", "g": "factor"}
    return outcome | {name: rejected.loc[label, "pvalue"] for label, name in others.items() if label in rejected.index}


def rates(setting, model, runs):
    if model != "mgcv":
        return pd.DataFrame([one_run(setting, model, run) for run in range(runs)]).mean()
    frames = [setting.data(run) for run in range(runs)]
    formula = "y ~ " + " + ".join(f's({name}, bs="cr")' for name in "abcd")
    fits = mgcv_fits(frames, [*"abcd", "y"], formula, setting.family, GRID)
    truth = np.array([setting.curve(GRID) - setting.curve(frame["a"]).mean() for frame in frames])
    _, power, _, size = (fits.pvalues < 0.05).mean(axis=0)
    return pd.Series({"no effect": size, "power": power, "pointwise": _covered(fits.curve, fits.se, truth)})


def _covered(estimate, se, truth):
    return float(np.mean(np.abs(estimate - truth) <= 1.96 * se))


if __name__ == "__main__":
    for model in sys.argv[2:] or [*MODELS, "mgcv"]:
        for setting in SETTINGS:
            percentages = ", ".join(
                f"{name} {100 * rate:.1f}" for name, rate in rates(setting, model, int(sys.argv[1])).items()
            )
            print(model, *setting, percentages, flush=True)
