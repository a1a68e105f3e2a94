"""The smoothness criterion of a finished fit, from its definition and in the units of `minima.R`."""

import numpy as np

import gamformula as gf
from gamformula.solver.fitting import _with_bases


def minimum_of(model):
    """The solver's last state, which has the observed Hessian."""
    made = gf.gam(model.formula, model.data, family=model.family, dialect="mgcv")
    return _with_bases(made._spec.to_fit(model.method, model.select, 1.0, 200, "nonrobust", None, "auto"), made._data)


def criterion_at(minimum):
    """As a negative log-likelihood (Wood 2011). REML's flat prior is on orthonormal unpenalised columns."""
    fit, columns = minimum.scoring, minimum.rows.columns
    family, method, scale = fit.likelihood.family, fit.criterion.method, fit.scale
    y, weights = columns["~y"], columns["~weights"]
    deviance = family.working(y, columns["~eta"], weights)[0]
    if method == "GCV":
        n, edf = len(y), minimum.edf.sum()
        return deviance / 2 + edf if family.known_scale else n / 2 * np.log(n * deviance / (n - edf) ** 2)
    penalty = fit.smoothness.penalty().diagonal
    free = penalty == 0
    hessian = fit.working.hessian + np.diag(penalty)
    value = (deviance + penalty @ fit.coefficients**2) / (2 * scale) - family.saturated_loglik(y, weights, scale)
    value -= np.log(penalty[~free]).sum() / 2
    if method == "ML":
        return value + _log_determinant(hessian, ~free) / 2
    unit_gram = fit.design.predictor.contract_both(fit.likelihood.first_pass.unit_gram)
    value += (np.linalg.slogdet(hessian)[1] - _log_determinant(unit_gram, free)) / 2
    return value - free.sum() / 2 * np.log(2 * np.pi * scale)


def on_likelihood_scale(score, minimum):
    """mgcv's `gcv.ubre`, in the units of `criterion_at`."""
    fit, n = minimum.scoring, minimum.rows.n_rows
    if fit.criterion.method != "GCV":
        return score
    return n * (score + 1) / 2 if fit.likelihood.known_scale else n / 2 * np.log(score)


def _log_determinant(matrix, kept):
    return np.linalg.slogdet(matrix[np.ix_(kept, kept)])[1]
