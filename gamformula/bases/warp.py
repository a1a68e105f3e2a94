"""A smooth, increasing re-expression of a variable, which draws in its long tails."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gamformula.arrays import Array


@dataclass(frozen=True)
class Warp:
    """sinh(p asinh(t)) / p, where t is the distance from `centre` in `width`s and p the `power`.

    It has a slope of 1 at the centre, and far from there grows as |t|^p. So a power of 1 changes nothing, and one of 0
    gives asinh(t), a logarithm that passes through zero.
    """

    centre: float = 0.0
    width: float = 1.0
    power: float = 1.0

    @property
    def is_identity(self) -> bool:
        return self.power == 1

    def __call__(self, x: Array) -> Array:
        if self.is_identity:
            return x
        logs = np.arcsinh((x - self.centre) / self.width)
        return self.centre + self.width * (np.sinh(self.power * logs) / self.power if self.power else logs)

    def inverse(self, warped: Array) -> Array:
        if self.is_identity:
            return warped
        offsets = (warped - self.centre) / self.width
        logs = np.arcsinh(self.power * offsets) / self.power if self.power else offsets
        return self.centre + self.width * np.sinh(logs)

    def standardised(self, centre: float, scale: float) -> Warp:
        """The same warp, for (x - centre) / scale."""
        return Warp(float((self.centre - centre) / scale), float(self.width / scale), self.power)


IDENTITY = Warp()


def warped(points: Array, warps: Sequence[Warp]) -> Array:
    """(points, variables), with one warp for each variable, or with none at all."""
    return np.column_stack([warp(x) for warp, x in zip(warps, points.T, strict=True)]) if warps else points
