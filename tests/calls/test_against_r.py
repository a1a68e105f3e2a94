"""Whole calls against what R made of the same text, and against the Python that is printed for them."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gamformula as gf

HERE = Path(__file__).parent
CASES = [json.loads(line) for line in (HERE / "recorded.jsonl").read_text().splitlines()]
DATA = pd.read_csv(HERE / "rows.csv")
CONTEXT = {"ks": [5, 7], "ends": {"x": np.array([0, 1])}}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["call"])
def test_a_call_and_its_translation_give_rs_fit(case):
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit = gf.from_r(case["call"], DATA, CONTEXT)
        copy = eval(gf.translate(case["call"], CONTEXT), {"gf": gf, "data": DATA, "context": CONTEXT})
    link = fit.family.link(fit.fittedvalues.to_numpy())
    assert fit.nobs == case["nobs"]
    assert np.abs(link[:12] - case["link"]).max() < case["tolerance"] * case["sd"]
    assert any("R" in str(each.message) or "mgcv" in str(each.message) for each in caught) == case["warns"]
    assert copy.fittedvalues.equals(fit.fittedvalues) and copy.bse.equals(fit.bse)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("s(x, k=2)", "k must be at least 3"),
        ("s(x, k=4.5)", "k must be a positive whole number"),
        ("te(x, z, k=0)", "k must be a positive whole number"),
        ('s(x, bs="cr", m=1)', "m= has no meaning"),
        ('s(site, bs="re", k=3)', "k= has no meaning"),
        ('s(x, z, bs=c("tp", "tp"))', "has one basis"),
        ("te(x, z, k=c(4, 4, 4))", "3 values for 2 margins"),
    ],
)
def test_nothing_is_mended_without_the_dialect(term, message):
    with pytest.raises(gf.FormulaError, match=message):
        gf.gam(f"y ~ {term}", DATA).fit()


def test_a_factor_is_not_mended_into_a_number():
    with pytest.raises(gf.FormulaError, match="3 values for 2 margins"):
        gf.gam('y ~ te(x, site, bs=c("cr", "re", "cr"))', DATA, dialect="mgcv").fit()


def test_scams_bases_keep_their_shapes():
    fit = gf.from_r('scam(y ~ s(x, bs="mdcx", k=8, m=2) + s(z, bs="mpi"))', DATA.assign(y=DATA.z - DATA.x + DATA.u))
    grid = np.linspace(0.05, 0.95, 30)
    along_x, along_z = (
        np.diff(fit.predict({"x": x, "z": z})) for x, z in ((grid, grid * 0 + 0.5), (grid * 0 + 0.5, grid))
    )
    assert along_x.max() < 1e-9 and np.diff(along_x).min() > -1e-9 and along_z.min() > -1e-9
    assert along_x.sum() < -0.5 and along_z.sum() > 0.5
