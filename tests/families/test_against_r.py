"""Straight-line fits by glm and mgcv, recorded by record.R."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gamformula.families import resolve_family

ROWS = pd.read_csv(Path(__file__).with_name("r_rows.csv"))
FITS = list(pd.read_csv(Path(__file__).with_name("r_fits.csv")).itertuples())
DESIGN = np.column_stack([np.ones(len(ROWS)), ROWS["x"]])


def cases(keep=lambda fit: True):
    chosen = [fit for fit in FITS if keep(fit)]
    return pytest.mark.parametrize("fit", chosen, ids=lambda fit: f"{fit.tool}-{fit.spelling}-{fit.weighted}")


def rebuild(fit):
    family = resolve_family(fit.spelling)
    if len(family.parameters):
        family = replace(family, theta=(fit.theta1, fit.theta2)[: len(family.parameters)])
    values = ROWS[["successes", "failures"] if fit.response == "pair" else fit.response].to_numpy(float)
    response = family.prepare(values, ROWS["prior"].to_numpy(float) if fit.weighted else None, "y")
    return family, response, family.link.inverse(DESIGN @ [fit.intercept, fit.slope])


@cases()
def test_scoring_from_the_starting_means_reaches_r_coefficients(fit):
    family, response, _ = rebuild(fit)
    eta = family.link(family.start(response.y, response.weights))
    for _ in range(60):
        _, score, weight = family.working(response.y, eta, response.weights)
        coefficients = np.linalg.solve(DESIGN.T * weight @ DESIGN, DESIGN.T @ (weight * eta + score))
        eta = DESIGN @ coefficients
    np.testing.assert_allclose(coefficients, [fit.intercept, fit.slope], atol=1e-5)


@cases()
def test_deviance_and_pearson_statistic(fit):
    family, response, mu = rebuild(fit)
    y, weights = response.y, response.weights
    assert family.reported_deviance(y, mu, weights).sum() == pytest.approx(fit.deviance, rel=1e-7)
    # mgcv leaves the weights out of betar's Pearson residuals, and of no other family's.
    weights = 1.0 if family.name == "betar" else weights
    assert np.sum(weights * (y - mu) ** 2 / family.variance(mu)) == pytest.approx(fit.pearson, rel=1e-7)


@cases()
def test_aic(fit):
    family, response, mu = rebuild(fit)
    deviance = family.unit_deviance(response.y, mu, response.weights).sum()
    scale = family.loglik_scale(deviance, len(mu), response.weights.sum(), fit.scale, fit.tool == "mgcv")
    loglik = family.loglik(response, mu, scale)
    assert -2 * loglik + 2 * (2 + family.n_extra) == pytest.approx(fit.aic, rel=1e-7, nan_ok=True)


# mgcv splits betar's likelihood differently between this and the deviance, which leaves the criterion unchanged.
@cases(lambda fit: not fit.spelling.startswith("betar"))
def test_saturated_loglik(fit):
    family, response, _ = rebuild(fit)
    assert family.saturated_loglik(response.y, response.weights, 0.7) == pytest.approx(fit.saturated, abs=1e-8)
