"""Whether fits can be compared at all: the same rows, response, weights and kind of likelihood."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gamformula.arrays import Array
from gamformula.data.model_data import ModelData
from gamformula.errors import DataError, GamError
from gamformula.families import Family
from gamformula.inference.model import FittedModel
from gamformula.inference.training import has_rows, training_of

_ROUNDING = 1e-12  # a column that was computed in two ways, or written as text, may differ by so much


def aic_obstacle(fits: Sequence[FittedModel]) -> str | None:
    """Why the AICs of these fits cannot be compared, if they cannot."""
    for first, second in pairwise(fits):
        if difference := _row_difference(first, second):
            return difference
    if any(model.survey is not None for model in fits):
        return "a survey's design has no likelihood"
    families = [model.family for model in fits]
    if not all(family.has_likelihood for family in families):
        return "a quasi family has no likelihood"
    if len({family.is_count or family.is_binomial for family in families}) > 1:
        return "the likelihood of a count is a probability, and that of a continuous response is a density"
    return None


def require_same_family(first: Family, second: Family, place: int) -> None:
    both_estimated = len(first.parameters) > 0 and len(second.parameters) > 0
    if first != second and not (both_estimated and (type(first), first.link) == (type(second), second.link)):
        raise GamError(
            f"Models {place} and {place + 1} differ in family, variance or link: {_family_label(first)}, and "
            f"{_family_label(second)}. Neither is nested in the other, so use compare() for their AIC."
        )


def _family_label(family: Family) -> str:
    estimated = "estimated, " if len(family.parameters) else ""
    return f"{family.label} ({estimated}{family.link.name} link)"


def require_same_rows(first: FittedModel, second: FittedModel, place: int) -> None:
    if difference := _row_difference(first, second):
        raise DataError(f"Models {place} and {place + 1} cannot be compared: {difference}.")


def _row_difference(first: FittedModel, second: FittedModel) -> str | None:
    """What differs between the rows of two fits, as far as can be seen where one was saved without them."""
    rows = [training_of(model, "Comparison") for model in (first, second) if has_rows(model)]
    if first.nobs != second.nobs or len(rows) == 2 and not _same_places(*(each.data for each in rows)):
        return f"they were fitted to different rows ({first.nobs:,} and {second.nobs:,}){_missing_cause(first, second)}"
    same_name = first.response == second.response
    same_response = same_name
    same_weights = first.weighted == second.weighted
    if len(rows) == 2:
        same_response = same_values(*(each.y for each in rows))
        same_weights = same_values(*(each.weights for each in rows))
    if not same_response:
        names = f"{first.response} has different values" if same_name else f"{first.response} and {second.response}"
        return f"their responses differ ({names})"
    if not same_weights:
        return "their weights differ"
    return None


def _same_places(first: ModelData, second: ModelData) -> bool:
    if first.used is not None and second.used is not None and first.used.shape == second.used.shape:
        return np.array_equal(first.used, second.used) and first.index.equals(second.index)  # labels may repeat
    return first.index.equals(second.index)


def same_values(first: Array, second: Array) -> bool:
    return np.allclose(first, second, rtol=_ROUNDING, atol=0)


def _missing_cause(first: FittedModel, second: FittedModel) -> str:
    columns = [name for name in first.missing | second.missing if first.missing.get(name) != second.missing.get(name)]
    if columns:
        return f" because of missing values in {', '.join(columns)}. Refit both to data.dropna(subset={columns!r})"
    if first.n_outside_subset != second.n_outside_subset:
        return " because their subsets differ. Give both the same subset="
    if first.n_zero_weight != second.n_zero_weight:
        return " because their weights are zero in different rows"
    return ". Refit both to the same data frame, with its rows in the same order"
