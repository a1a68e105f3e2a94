"""The numbers of several fits side by side."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gamformula.inference.coefficients import Coefficients
from gamformula.inference.comparison.comparability import aic_obstacle
from gamformula.inference.model import FittedModel


def side_by_side(models: Mapping[str, FittedModel]) -> pd.DataFrame:
    """One column per model, indexed by part ("coefficient", "smooth" or "fit"), term and quantity."""
    columns = {name: _numbers(model) for name, model in models.items()}
    best = np.nan if aic_obstacle(list(models.values())) else min(each["fit", "", "aic"] for each in columns.values())
    for numbers in columns.values():
        numbers["fit", "", "delta_aic"] = numbers["fit", "", "aic"] - best if np.isfinite(best) else np.nan
    keys = dict.fromkeys(key for numbers in columns.values() for key in numbers)
    ordered = [key for part in ("coefficient", "smooth", "fit") for key in keys if key[0] == part]
    index = pd.MultiIndex.from_tuples(ordered, names=["part", "term", "quantity"])
    return pd.DataFrame({name: [each.get(key, np.nan) for key in ordered] for name, each in columns.items()}, index)


def _numbers(model: FittedModel) -> dict[tuple[str, str, str], float]:
    coefficients = Coefficients(model)
    table = pd.DataFrame({"estimate": coefficients.params(), "se": coefficients.errors()})
    table["pvalue"] = model.pvalues(
        (table["estimate"] / table["se"].where(table["se"] > 0)).to_numpy(), model.coefficient_df
    )
    measures = {"nobs": model.nobs, "edf": model.edf, "llf": model.goodness.llf, "aic": model.aic, "bic": model.bic}
    measures |= {"deviance_explained": model.deviance_explained, "rsquared_adj": model.goodness.rsquared_adj}
    parts = {
        "coefficient": table,
        "smooth": model.smooth_table[["edf", "pvalue"]],
        "fit": pd.DataFrame([measures], [""]),
    }
    return {
        (part, term, quantity): value
        for part, frame in parts.items()
        for term, values in frame.iterrows()
        for quantity, value in values.items()
    }
