"""Compare fitted models."""

from collections.abc import Iterable, Sequence
from typing import Any

from gamformula.errors import GamError
from gamformula.inference.model import FittedModel
from gamformula.model import Gam
from gamformula.results import GamResults
lazy from gamformula.report.comparison import deviance_document, side_by_side_document, term_document
lazy from gamformula.report.document import FramedDocument


def anova(*fits: GamResults, test: str | None = None) -> FramedDocument:
    """The analysis of deviance of nested models, each against the one before it; of one model, its tests of terms.

    Parameters
    ----------
    *fits : results of `fit()`
        Fitted to the same rows, with the same family and link.
    test : {"F", "Chisq"}, optional
        By default F where the scale is estimated, and otherwise chi-squared.

    Returns
    -------
    A table that prints and exports as a summary does. Its `frame` has a row per model, with `resid_df`,
    `resid_deviance`, `df`, `deviance`, `statistic` and `pvalue`; for one model it is `term_table()`.
    """
    models = _models(fits, "anova")
    if len(fits) > 1:
        return deviance_document(models, test)
    if test is not None:
        raise GamError("test= is for comparing two or more models. Leave it out for one model's tests of terms.")
    return term_document(models[0], fits[0].term_table())


def compare(*fits: GamResults, names: Iterable[str] | None = None) -> FramedDocument:
    """Set models side by side: their coefficients, smooths and measures of fit. They need not be nested.

    Parameters
    ----------
    *fits : results of `fit()`
    names : list of str, optional
        The heading of each model's column; by default "Model 1", "Model 2" and so on.

    Returns
    -------
    A table that prints and exports as a summary does. Its `frame` has a column per model.
    """
    models = _models(fits, "compare")
    if names is None:
        names = [f"Model {place}" for place in range(1, len(fits) + 1)]
    headings = [*map(str, names)] if isinstance(names, Iterable) and not isinstance(names, str) else []
    if not len(headings) == len(set(headings)) == len(fits):
        raise GamError(f"names must be a list of {len(fits)} different names, one per model, not {names!r}.")
    return side_by_side_document(dict(zip(headings, models, strict=True)))


def _models(fits: Sequence[Any], function: str) -> list[FittedModel]:
    if not fits:
        raise GamError(f"{function}() needs at least one fitted model.")
    for place, fit in enumerate(fits, 1):
        if isinstance(fit, Gam):
            raise GamError(f"Model {place} has not been fitted. Call .fit() on it first.")
        if not isinstance(fit, GamResults):
            hint = f" Unpack it: {function}(*fits)." if isinstance(fit, list | tuple) else ""
            raise GamError(f"{function}() takes fitted models, but argument {place} is a {type(fit).__name__}.{hint}")
    return [fit._fitted for fit in fits]
