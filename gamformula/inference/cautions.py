"""What a fit should warn about, beyond its design."""

import numpy as np

from gamformula.inference.conclusion import Conclusion
from gamformula.inference.training import Training

_STRONG_DISPERSION = 2.0  # standard errors are then too small by a factor of 1.4


def cautions(conclusion: Conclusion, training: Training, response: str) -> list[str]:
    estimates, y = conclusion.estimates, training.response.y
    notes = list(conclusion.separation.notes)
    if y.min() == y.max():
        return [f"The response {response} is constant, so there is nothing to explain and no valid test."]
    if estimates.df_resid < 1 and not estimates.family.known_scale:
        notes.append("The model has as many degrees of freedom as rows, so its noise cannot be estimated. Simplify it.")
    counted = estimates.family.name == "poisson" or estimates.family.name == "binomial" and ((y > 0) & (y < 1)).any()
    if counted and estimates.df_resid >= 1 and conclusion.evidence.meat is None:
        dispersion = conclusion.misfit.pearson / estimates.df_resid
        # The deviance must agree, since one rare event can inflate Pearson's statistic by itself.
        threshold = max(_STRONG_DISPERSION, 1 + 6 * np.sqrt(2 / estimates.df_resid))
        if dispersion > threshold and conclusion.misfit.deviance > estimates.df_resid:
            remedy = '"nb" or "quasipoisson"' if estimates.family.name == "poisson" else '"quasibinomial"'
            notes.append(
                f"Overdispersion: {response} varies {dispersion:.1f} times as much as the {estimates.family.name} "
                f"family allows, so the standard errors and p-values are too small. Use family={remedy}."
            )
    return notes
