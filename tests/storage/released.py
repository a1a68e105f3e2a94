"""Files written by released versions, and the numbers that they must go on giving."""

import hashlib
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import gamformula as gf

VERSION_1 = Path(__file__).with_name("version1")
VERSION_2 = Path(__file__).with_name("version2")
DEPENDENT = Path(__file__).with_name("version2_dependent")
UNEVEN = Path(__file__).with_name("version2_uneven")


def digest(folder):
    """Of every file's name and bytes."""
    parts = (path.name.encode() + hashlib.sha256(path.read_bytes()).digest() for path in sorted(folder.iterdir()))
    return hashlib.sha256(b"".join(parts)).hexdigest()


def new_rows():
    """Written out, so that they do not depend on a random generator."""
    numbers = {name: [0.2, 0.5, 0.8] for name in ("a", "b", "c", "d", "noise", "truth", "coarse", "gaps", "größe (cm)")}
    numbers |= {"w": [1.0, 1.5, 2.5], "other": [0.0, 1.0, 2.0], "dose": [0, 2, 3]}
    labels = {
        "g": ["p", "q", "r"],
        "flag": [True, False, True],
        "person": ["p0", "p7", "p300"],
        "grade": ["low", "mid", "top"],
        "band": ["≤18", "19-64", "≥65"],
    }
    times = {
        "when": pd.to_datetime(["2020-02-01", "2020-07-01", "2020-12-01"], utc=True),
        "wait": pd.to_timedelta([10, 30, 50], "min"),
    }
    return pd.DataFrame(numbers | labels | times)


def numbers_of(fit):
    """By name, as arrays."""
    with warnings.catch_warnings(action="ignore", category=gf.ExtrapolationWarning):
        terms = fit.predict(new_rows(), "terms")
        tables = {"intervals": fit.get_prediction(new_rows()).summary_frame(), "terms": terms}
    tables["coefficients"] = pd.concat([fit.params, fit.bse, fit.pvalues, fit.conf_int()], axis=1)
    tests = ["edf", "ref_df", "statistic", "pvalue", "nonlinear_statistic", "nonlinear_pvalue"]
    tables["tests"] = fit.term_table()[tests]
    tables["statistics"] = [fit.aic, fit.bic, fit.scale, fit.deviance, fit.null_deviance, fit.edf, fit.df_resid]
    tables["variances"] = fit.variance_components()[["variance", "sd"]]
    for label in terms:
        effect = fit.effect(label)[["estimate", "se", "lower"]]
        tables[f"effect of {label}"] = effect.iloc[:: 1 + len(effect) // 4]
    return {name: np.asarray(table, float) for name, table in tables.items()}


def recorded(path):
    return json.loads(path.with_suffix(".json").read_text("utf-8"))
