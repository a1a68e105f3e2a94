"""Results from a saved model."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gamformula.results import GamResults


@dataclass(frozen=True)
class SavedModel:
    """What is left of a model without its data: the names that statsmodels' tables look for."""

    formula: str
    endog_names: str
    exog_names: list[str]


def load(path: str | os.PathLike[str], *, context: Mapping[str, Any] | None = None) -> GamResults:
    """Read a model written by `GamResults.save`. No code in the file is ever run.

    Parameters
    ----------
    path : str or Path
    context : dict, optional
        The functions that the formula calls, as given to `gam`. Constants are in the file.

    Returns
    -------
    Results that predict, summarise and plot as the original did. What needs the rows raises a `GamError`.

    Raises
    ------
    GamError
        If the file is cut short, damaged, not a model or of a newer format, or if a function is not given.
    """
    from gamformula.storage import read

    fitted = read(path, context)
    description = fitted.description
    return GamResults(fitted, SavedModel(description.formula, description.response, list(fitted.estimates.names)))
