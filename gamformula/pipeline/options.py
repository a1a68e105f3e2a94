"""Checks of the arguments of `fit()`."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from gamformula.arrays import Array
from gamformula.engine import Settings
from gamformula.errors import DataError, GamError, near_miss
from gamformula.frame.inputs import columns_of
from gamformula.frame.levels import as_factor
from gamformula.frame.tables import read_argument, read_table
from gamformula.inference.training import Training

_METHODS = {"REML": "REML", "fREML": "REML", "ML": "ML", "GCV": "GCV", "GCV.Cp": "GCV"}
_COV_TYPES = ("nonrobust", "sampling", "HC0", "HC1", "cluster")


def check_fit_options(method: Any, select: Any, gamma: Any, max_cycles: Any, cov_type: Any) -> Settings:
    for name, value, allowed in (("method", method, tuple(_METHODS)), ("cov_type", cov_type, _COV_TYPES)):
        if not isinstance(value, str) or value not in allowed:
            raise GamError(
                f"{name} must be one of {', '.join(allowed)}, not {value!r}.{near_miss(str(value), allowed)}"
            )
    if not isinstance(select, bool | np.bool_):
        raise GamError(f"select must be True or False, not {select!r}.")
    if not (isinstance(gamma, Real) and 0 < float(gamma) < np.inf):
        raise GamError(f"gamma must be a positive number, not {gamma!r}.")
    if not (isinstance(max_cycles, Integral) and int(max_cycles) > 0):
        raise GamError(f"max_cycles must be a positive whole number, not {max_cycles!r}.")
    return Settings(_METHODS[method], bool(select), float(gamma), int(max_cycles))


def cluster_codes(
    cov_type: str, cov_kwds: Mapping[str, Any] | None, data: Any, training: Training | None
) -> Array | None:
    """The cluster of each row used, numbered from 0."""
    wanted = {"groups"} if cov_type == "cluster" else set()
    if not isinstance(cov_kwds, Mapping | None) or set(cov_kwds or ()) != wanted:
        raise GamError('cov_type="cluster" goes with cov_kwds={"groups": column or array}, and takes nothing else.')
    if not cov_kwds:
        return None
    if training is None or data is None:
        raise GamError('cov_type="cluster" needs the data in memory.')
    groups = cov_kwds["groups"]
    table = read_table(data, columns_of([], groups))
    codes = as_factor(read_argument(groups, "groups", table).take(training.used), "groups").values
    if (codes < 0).any():
        raise DataError(
            f"groups is missing in {(codes < 0).sum():,} of the rows used. Fill them in, or drop those rows."
        )
    return np.unique(codes, return_inverse=True)[1]
