import numpy as np
import pytest
from reference.agreement import gaps, kind_of, recorded
from reference.cases import CASES
from scipy.optimize import minimize_scalar

import gamformula as gf

RECORDED = recorded()
MGCV = {
    "link": 0.005, "deviance": 0.002, "null_deviance": 1e-4, "df_resid": 0.05, "aic": 0.3, "link_se": 0.01,
    "params": 0.02, "bse": 0.01, "scale": 0.005, "edf": 0.05, "statistic": 0.03, "log10_pvalue": 0.1,
}  # fmt: skip
LIMITS = {
    "glm": dict.fromkeys(MGCV, 1e-6),
    "gam": MGCV,
    "mgcv": MGCV,
    # R interpolates loess over a k-d tree.
    "gam, loess": MGCV | {"link": 0.15, "deviance": 0.015, "df_resid": 0.3, "aic": 1.5, "statistic": 0.25},
    # Shuffling the rows moves R's own edf, intercept and test by about this much.
    "mgcv, fs/cs": MGCV | {"link": 0.02, "df_resid": 0.4, "edf": 0.4, "params": 0.08, "bse": 0.15, "statistic": 0.5},
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_numbers_are_rs(case):
    found, limits = gaps(case, RECORDED[case.name]), LIMITS[kind_of(case)]
    if case.family == "scat":  # R stops short of the best constant: the next test holds ours to it
        del found["null_deviance"]
    assert {name: gap for name, gap in found.items() if not gap <= limits[name]} == {}


def test_null_deviance_of_a_heavy_tailed_fit_is_that_of_the_best_constant():
    (case,) = (case for case in CASES if case.family == "scat")
    fit, y = gf.gam(case.formula, case.frame(), family="scat").fit(), case.frame()["accel"].to_numpy()
    df, sd = fit.family.theta
    best = minimize_scalar(lambda mean: ((df + 1) * np.log1p(((y - mean) / sd) ** 2 / df)).sum())
    assert fit.null_deviance == pytest.approx(best.fun)
