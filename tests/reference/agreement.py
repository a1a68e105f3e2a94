"""How far our numbers are from R's. `python -m reference.agreement`, from tests/, prints the largest gaps."""

import json
import warnings

import numpy as np
import pandas as pd
from reference.cases import CASES
from reference.record import RECORDED

import gamformula as gf


def recorded():
    return dict(map(json.loads, RECORDED.read_text().splitlines()))


def kind_of(case):
    if "lo(" in case.formula:
        return "gam, loess"
    # These penalties depend on eigenvectors of a null space, which in mgcv are settled by rounding error.
    return "mgcv, fs/cs" if '"fs"' in case.formula or '"cs"' in case.formula else case.tool


def gaps(case, numbers):
    want = {name: np.array(values, float) for name, values in numbers.items()}
    data, dialect = case.frame(), None if case.tool == "glm" else case.tool
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gf.DataWarning)
        warnings.simplefilter("ignore", gf.ExtrapolationWarning)
        fit = gf.gam(case.formula, data, family=case.family, weights=case.weights, dialect=dialect).fit(**case.options)
        predicted = fit.get_prediction(case.new_rows(data), type="link")
    assert fit.nobs == want["nobs"]

    def absolute(name, value):
        return np.abs(np.asarray(value) - want[name]).max()

    def relative(name, value):
        return np.abs(np.asarray(value) / want[name] - 1).max()

    found = {
        "link": absolute("link", predicted.predicted_mean) / want["link_sd"][0],
        "deviance": relative("deviance", fit.deviance),
        "df_resid": absolute("df_resid", fit.df_resid),
    }
    if np.isfinite(want["aic"]).all() or np.isfinite(fit.aic):
        found["aic"] = absolute("aic", fit.aic)
    if np.isfinite(want["null_deviance"]).all():
        found["null_deviance"] = relative("null_deviance", fit.null_deviance)
    table = fit.smooth_table()
    if case.tool == "gam":
        statistics = want["nonlinear_statistic"]
        return found | {"statistic": np.max(np.abs(table["nonlinear_statistic"] - statistics) / (1 + statistics))}
    found |= {
        "link_se": relative("link_se", predicted.se_mean),
        "params": np.max(np.abs(fit.params.to_numpy() - want["params"]) / want["bse"]),
        "bse": relative("bse", fit.bse),
        "scale": relative("scale", fit.scale),
    }
    if case.tool == "mgcv":
        ours, theirs = (np.log10(np.maximum(p, 1e-4)) for p in (table["pvalue"].to_numpy(), want["pvalue"]))
        found |= {
            "edf": absolute("edf", table["edf"]),
            "statistic": np.max(np.abs(table["statistic"] - want["statistic"]) / (1 + want["statistic"])),
            "log10_pvalue": np.abs(ours - theirs).max(),
        }
    return found


if __name__ == "__main__":
    numbers = recorded()
    table = pd.DataFrame([{"kind": kind_of(case)} | gaps(case, numbers[case.name]) for case in CASES])
    print(table.groupby("kind").max().T.to_string(float_format="{:.1g}".format), table["kind"].value_counts(), sep="\n")
