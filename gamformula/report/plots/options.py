"""The options of `plot()`, checked."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

import numpy as np

from gamformula.errors import GamError, near_miss


@dataclass(frozen=True)
class Options:
    scale: str = "link"
    residuals: bool = False
    rug: bool | None = None  # None draws it if the fit has its rows
    simultaneous: bool = False
    alpha: float = 0.05
    sharey: bool = True
    ax: Any = None
    ncols: int | None = None
    figsize: tuple[float, float] | None = None
    pyplot: bool = True

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Options:
        names = [field.name for field in fields(cls)]
        for name in given:
            if name not in names:
                raise GamError(f"plot() has no option {name!r}.{near_miss(name, names)} It has: {', '.join(names)}.")
        return cls(**given)

    def __post_init__(self) -> None:
        if not isinstance(self.scale, str) or self.scale not in ("link", "response"):
            raise GamError(f"scale must be 'link' or 'response', not {self.scale!r}.")
        for name in ("residuals", "rug", "simultaneous", "sharey", "pyplot"):
            value = getattr(self, name)
            if not (isinstance(value, bool | np.bool_) or name == "rug" and value is None):
                raise GamError(f"{name} must be True or False, not {value!r}.")
        if self.ncols is not None and not (isinstance(self.ncols, Integral) and self.ncols > 0):
            raise GamError(f"ncols must be a positive whole number, not {self.ncols!r}.")
        if self.figsize is not None and np.shape(self.figsize) != (2,):
            raise GamError(f"figsize must be a width and a height in inches, not {self.figsize!r}.")
        if self.ax is not None and (self.ncols is not None or self.figsize is not None):
            raise GamError("ncols= and figsize= lay out a new figure, so they cannot go with ax=.")

    @property
    def on_response(self) -> bool:
        return self.scale == "response"
