"""A column or an intermediate result, while missing values are still in place."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from gamformula.arrays import Array


@dataclass(frozen=True, eq=False)
class Vector:
    """Values of one `type`.

    "number", "logical", "date" and "duration" are float64 with NaN for missing. "text" and "factor" are codes into
    `levels` with -1 for missing; a factor is what the user declared to be one, and text may yet be numbers.
    `exact` keeps the original of a numeric column, whose labels float64 could blur (long identifiers, float32).
    `from_logical` says that the levels spell truth values, which R writes TRUE and FALSE.
    """

    type: str
    values: Array
    levels: tuple[str, ...] = ()
    ordered: bool = False
    contrast: tuple[str, str | None, int | None] | None = None  # its name, reference level and how.many
    zone: str | None = None
    exact: Array | None = None
    from_logical: bool = False

    @property
    def has_levels(self) -> bool:
        return self.type in ("text", "factor")

    @property
    def is_time(self) -> bool:
        return self.type in ("date", "duration")

    def missing(self) -> Array:
        if self.has_levels:
            return self.values < 0
        return _in_any_column(np.isnan(self.values))

    def unusable(self) -> Array | None:
        """Return a mask of the rows that are missing or infinite, or None when there are none."""
        usable = self.values >= 0 if self.has_levels else np.isfinite(self.values)
        if usable.all():
            return None
        return _in_any_column(~usable)

    def take(self, rows: Array | slice | None) -> Vector:
        if rows is None:
            return self
        return replace(self, values=self.values[rows], exact=None if self.exact is None else self.exact[rows])

    def present_levels(self) -> list[str]:
        counts = np.bincount(self.values + 1, minlength=len(self.levels) + 1)[1:]
        return [level for level, count in zip(self.levels, counts.tolist(), strict=True) if count]

    def per_level(self, values: Iterable[object], missing: object, dtype: DTypeLike) -> Array:
        """Give each row the entry of `values` for its level."""
        # The code -1 picks the last entry.
        return np.array([*values, missing], dtype=dtype)[self.values]


def _in_any_column(mask: Array) -> Array:
    return mask if mask.ndim == 1 else np.asarray(mask.any(axis=1))
