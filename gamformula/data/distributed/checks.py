"""What is settled about a Dask frame before any partition is read: its columns, and whether its rows have an order."""

from collections.abc import Collection
from numbers import Real
from typing import Any

from dask.dataframe.dask_expr._expr import are_co_aligned
from dask.dataframe.dask_expr._merge import BroadcastJoin, HashJoinP2P
from dask.dataframe.dask_expr._repartition import RepartitionSize
from dask.dataframe.dask_expr._shuffle import BaseSetIndexSortValues, ShuffleBase

from gamformula.errors import DataError
from gamformula.formula import Expression

_MOVING_ROWS = (ShuffleBase, BaseSetIndexSortValues, HashJoinP2P, BroadcastJoin, RepartitionSize)


def only_columns(data: Any, names: Collection[str]) -> Any:
    """Selecting them lets Dask leave the other columns of a Parquet file unread."""
    return data[[key for key in data.columns if str(key) in names] or list(data.columns[:1])]


def require_names(**arguments: Any) -> None:
    for role, argument in arguments.items():
        if not isinstance(argument, str | Expression | Real | None):
            raise DataError(
                f"With a Dask frame, {role}= must be the name of a column. "
                f'Add one with data.assign({role}=...), and pass {role}="{role}".'
            )


def require_fixed_order(data: Any) -> None:
    """Dask may run a frame's steps once for each selection of its columns, and then pairs the results by position.

    A shuffle orders rows as they happen to arrive, so a Series made from it does not line up with the frame itself.
    A frame that is not aligned with itself, having several sources, is shuffled by `assign`.
    """
    # Lowering shows which merges and groupings shuffle. It comes last, because to lower a sort Dask reads the data.
    if _moves_rows(data.expr) or not are_co_aligned(data.expr) or _moves_rows(data.expr.lower_completely()):
        raise DataError(
            "The rows of this Dask frame have no fixed order, as after set_index, sort_values, shuffle or merge, "
            "so separate predictions could land on the wrong rows. Use fit.augment(data), which returns the frame "
            "with its predictions (and with intervals=True, their intervals), or call data.persist() first."
        )


def _moves_rows(plan: Any) -> bool:
    return any(isinstance(step, _MOVING_ROWS) for step in plan.walk())
