"""A quick version of studies/calibration.py. With few runs the bounds are wide: they catch a test that breaks."""

import pandas as pd
import pytest
from simulate import additive, rms
from studies.calibration import rates
from studies.scenarios import MODELS, Setting
from studies.shapes import GRID, SHAPES

import gamformula as gf


@pytest.mark.parametrize("model", MODELS)
def test_tests_hold_their_level_and_bands_cover(model):
    settings = [Setting("gaussian", 200, 0.7), Setting("binomial", 200, 0.0), Setting("poisson", 200, 0.7)]
    found = pd.concat([rates(setting, model, 30) for setting in settings], axis=1).mean(axis=1)
    assert 0.01 < found.drop(["power", "pointwise", "simultaneous", "converged"]).mean() < 0.11
    assert found["power"] > 0.25
    assert 0.92 < found["pointwise"] < 0.99
    assert found["simultaneous"] > 0.88
    assert found["converged"] == 1


def test_a_correlated_bystander_is_judged_alike_wherever_it_is_written():
    data = additive(300, correlation=0.9)
    first, last = (
        gf.gam(f"y ~ {right}", data, dialect="gam").fit().term_table()
        for right in ("s(d) + s(a) + s(b)", "s(b) + s(a) + s(d)")
    )
    assert first.loc["s(d)"].to_numpy() == pytest.approx(last.loc["s(d)"])


def test_the_default_spline_is_as_good_as_a_small_basis_on_a_smooth_curve():
    errors = []
    for seed in range(15):
        data = additive(2000, seed=seed).assign(y=lambda d: SHAPES["two sines"](d.a) + 0.5 * d.noise)
        fits = [gf.gam(formula, data).fit() for formula in ("y ~ s(a)", 'y ~ s(a, k=10, bs="tp")')]
        errors.append([rms(fit.predict({"a": GRID[1:-1]}) - SHAPES["two sines"](GRID[1:-1])) for fit in fits])
    ours, small = pd.DataFrame(errors).mean()
    assert ours < 1.05 * small
