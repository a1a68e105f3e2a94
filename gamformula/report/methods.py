"""A paragraph that says how a model was fitted, for the methods section of a paper."""

import platform
from importlib.metadata import PackageNotFoundError, version

from gamformula.inference.model import FittedModel
from gamformula.report.summary import correlation_notes, dependence_notes, response_label, row_notes
from gamformula.report.terms import interaction_notes

_PACKAGES = ("gamformula", "numpy", "scipy", "pandas", "formulaic", "statsmodels", "matplotlib")
_CRITERIA = {"REML": "restricted maximum likelihood (REML)", "ML": "maximum likelihood", "AICc": "corrected AIC"}
_COVARIANCES = {
    "HC0": "Standard errors are robust to heteroscedasticity (HC0).",
    "HC1": "Standard errors are robust to heteroscedasticity (HC1).",
    "sampling": "Standard errors make no allowance for smoothing bias.",
}


def methods_paragraph(model: FittedModel, alpha: float) -> str:
    family = model.family
    rows = "weighted rows" if model.weighted else "rows"
    sentences = [
        f"We modelled {response_label(model)} in {model.nobs:,} {rows} "
        f"by the generalised additive model {model.formula}, with the {family.label} family and the "
        f"{family.link.name} link.",
        *row_notes(model),
        *_smoothing(model),
        *_dependence(model),
        f"The fit {'converged' if model.converged else 'did not converge'} by cycle {len(model.history)}.",
        *_tests(model),
        *_covariance(model),
        f"Intervals and pointwise bands have level {100 * (1 - alpha):.10g}%.",
        f"This report was written with {', '.join(_versions())} and Python {platform.python_version()}.",
    ]
    return " ".join(sentences)


def _dependence(model: FittedModel) -> list[str]:
    sentences = []
    if model.random_effects and model.method in ("REML", "ML") and not model.family.is_least_squares:
        sentences.append("The random effects were integrated out by Laplace's approximation.")
    if model.correlation is not None:
        sentences.append(f"The errors were taken to be autoregressive, as {model.correlation}.")
    return sentences + correlation_notes(model)


def _covariance(model: FittedModel) -> list[str]:
    cov_type, count = model.cov_type, model.n_clusters
    if count is not None:
        return [f"Standard errors come from the jackknife over {count:,} clusters, and tests have {count - 1:,} df."]
    if model.survey is not None:
        return [*dependence_notes(model), f"Tests and intervals have {model.survey.test_df:,g} degrees of freedom."]
    return [_COVARIANCES[cov_type]] if cov_type in _COVARIANCES else dependence_notes(model)


def _smoothing(model: FittedModel) -> list[str]:
    smoothers = [f"{term.label}: {term.smoother}" for term in model.terms if term.kind != "parametric"]
    if not smoothers:
        return []
    return [f"The smoothers were {'; '.join(smoothers)}.", *_selection(model)]


def _selection(model: FittedModel) -> list[str]:
    if model.method is None:
        return ["The formula fixed the smoothness of every term."]
    prediction_error = "UBRE" if model.family.known_scale else "generalised cross-validation (GCV)"
    criterion = _CRITERIA.get(model.method, prediction_error)
    if model.method in ("REML", "ML") and any(term.is_local for term in model.smooths):
        criterion += " for penalised terms, and by corrected AIC for local smoothers"
    sentences = [f"Smoothness not fixed by the formula was chosen by {criterion}."]
    if model.survey is not None:
        sentences.append("In that choice the weighted log-likelihood was divided by each smooth's design effect.")
    if model.select:
        sentences.append("Linear parts were penalised too, so that a spline could vanish.")
    if model.gamma != 1:
        sentences.append(f"Each degree of freedom was counted {model.gamma:g} times.")
    return sentences


def _tests(model: FittedModel) -> list[str]:
    kind = "F" if model.use_t else "chi-squared"
    sentences = ["Parametric terms have Wald tests."]
    if model.smooths:
        sentences.append(
            f"Given the other terms, each smooth has an approximate {kind} test of any effect and, where it applies, "
            "one of departure from a straight line"
            + (" (the score test of R's gam package)." if model.dialect == "gam" else ".")
        )
    if model.random_effects:
        sentences.append("The tests of random effects allow for a variance at its boundary of zero.")
    return sentences + interaction_notes(model)


def _versions() -> list[str]:
    found = []
    for name in _PACKAGES:
        try:
            found.append(f"{name} {version(name)}")
        except PackageNotFoundError:  # run from a source folder
            found.append(name)
    return found
