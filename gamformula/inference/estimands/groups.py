"""Each group's own random intercept and slopes."""

from collections.abc import Sequence
from math import prod

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.bases import Combinations, Mixed
from gamformula.bases.groups import factors_of
from gamformula.design import Term
from gamformula.errors import GamError
from gamformula.inference.model import FittedModel
from gamformula.linalg.arrow import entries


def group_effects(model: FittedModel, label: str | None, alpha: float) -> pd.DataFrame:
    terms = [term for term in (model.terms if label is None else model.find(label)) if term.is_iid]
    if not terms:
        subject = "The model has" if label is None else f"{label} has"
        raise GamError(f"{subject} no random intercepts or slopes, such as (1 | g). For a curve, use effect().")
    return pd.concat([effects_of(model, term, alpha) for term in terms], ignore_index=True)


def effects_of(model: FittedModel, term: Term, alpha: float) -> pd.DataFrame:
    """A row for each group and effect."""
    kinds, parts = model.recipe.kinds, list(factors_of(model.bases[term.pieces[0].basis]))
    keys = term.groups or [key for key in term.keys if kinds[key].is_factor]
    names = term.effects or [":".join(key for key in term.keys if key not in keys) or "Intercept"]
    to_effects = next((part.matrix[part.matrix.any(axis=1)] for part in parts if isinstance(part, Mixed)), np.eye(1))
    at = term.coefficients.reshape(-1, len(names))
    pairs = map(np.ravel, np.broadcast_arrays(at[:, :, None], at[:, None, :]))
    covariances = entries(model.covariance, *pairs).reshape(len(at), len(names), -1)
    estimate = (model.coefficients[at] @ to_effects.T).ravel()
    se = np.sqrt(np.maximum(np.einsum("ij,gjk,ik->gi", to_effects, covariances, to_effects), 0)).ravel()
    cells = next((part.cells for part in parts if isinstance(part, Combinations)), None)
    half = model.critical_value(alpha) * se
    return pd.DataFrame(
        {
            "term": term.label,
            "group": _group_names([kinds[key].levels for key in keys], cells).repeat(len(names)),
            "effect": np.tile(names, len(at)),
            "estimate": estimate,
            "se": se,
            "lower": estimate - half,
            "upper": estimate + half,
        }
    )


def _group_names(levels: Sequence[Sequence[str]], cells: Array | None) -> pd.Index:
    counts = [len(each) for each in levels]
    codes = np.unravel_index(np.arange(prod(counts)) if cells is None else cells, counts)
    first, *others = (pd.Index(names, dtype=str)[own] for names, own in zip(levels, codes, strict=True))
    return first.str.cat(others, sep=":") if others else first
