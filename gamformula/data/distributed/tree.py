"""One pass over the partitions, whose results are merged on the workers."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import dask
import pandas as pd

_FAN_IN = 4  # a merge holds this many results, each of which may be a large Gram matrix


def tree_reduce[T](
    parts: Sequence[Any],
    summarise: Callable[[pd.DataFrame], T],
    merge: Callable[[T, T], T],
    finish: Callable[[T], Any] | None = None,
) -> Any:
    """Only the last result reaches the client. Merges keep the partitions' order, so that sums repeat exactly."""
    leaf = dask.delayed(summarise, pure=False)
    branch = dask.delayed(lambda *results: reduce(merge, results), pure=False)
    level = [leaf(part) for part in parts]
    while len(level) > 1:
        level = [branch(*level[start : start + _FAN_IN]) for start in range(0, len(level), _FAN_IN)]
    return (level[0] if finish is None else dask.delayed(finish, pure=False)(level[0])).compute()
