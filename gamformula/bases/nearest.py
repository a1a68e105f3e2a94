"""The basis of smoothers whose fit jumps, so that no spline can follow it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.spatial import KDTree

from gamformula.arrays import Array
from gamformula.bases.basis import Columns, locate
from gamformula.bases.warp import Warp, warped
from gamformula.linalg.band import Band


@dataclass(frozen=True, eq=False)
class Nearest:
    """One indicator per point: 1 on the rows that are nearer to it than to any other."""

    keys: tuple[str, ...]
    centres: Array
    scales: Array
    points: Array  # (points, variables), centred, scaled and sorted
    warps: tuple[Warp, ...] = ()  # of a surface's centred and scaled variables, along which distance is measured

    @property
    def size(self) -> int:
        return len(self.points)

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        if len(self.keys) == 1:
            middles = self.centres + self.scales * (self.points[1:, 0] + self.points[:-1, 0]) / 2
            nearest = locate(middles, columns[self.keys[0]], compiled)
        else:
            rows = (np.column_stack([columns[key] for key in self.keys]) - self.centres) / self.scales
            nearest = self._tree.query(warped(rows, self.warps))[1]
        return Band(nearest.astype(np.int32)[None], np.ones((1, 1, n_rows)))

    @cached_property
    def _tree(self) -> Any:
        return KDTree(warped(self.points, self.warps))
