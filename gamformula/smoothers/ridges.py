"""Nearly collinear variables, whose rows lie along a ridge that is too thin for a surface to bend across."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.bases.warp import warped
from gamformula.notes import Note
from gamformula.rows import Chunk
from gamformula.smoothers.evening import occupied_length
from gamformula.smoothers.protocol import Request
from gamformula.smoothers.sample import Sample

# A ridge's length over its width, down to which it is widened: that of two normal variables with r = 0.92. To make it
# round would cost the many surfaces that hardly bend across it.
_THIN = 5.0
_FLAT = 1e6  # the same ratio, beyond which the width may be only rounding error
_FILLED = 0.25  # of a coarse grid along the ridge: a curve, such as x against log(x), crosses fewer cells
_BULK = np.array([0.01, 0.99])  # quantiles, beyond which rows could set the direction on their own


class Ridge(NamedTuple):
    sample: Sample  # with the rows' places along its principal directions...
    keys: tuple[str, ...]  # ...as these variables
    directions: Array  # (variables, directions)
    stretches: Array  # that widen it

    @property
    def axes(self) -> Array:
        return self.directions * self.stretches


def find_ridge(sample: Sample, keys: tuple[str, ...], place: Callable[[Array], Array]) -> Ridge | None:
    """`place` standardises (points, variables). Round clusters that happen to lie in a row are no ridge."""
    variances, directions = np.linalg.eigh(_bulk_covariance(sample, keys, place))
    if variances[-1] <= _THIN**2 * variances[0]:
        return None
    directions *= np.where(directions[0] < 0, -1, 1)
    rows, names = sample.rows, tuple(f"~direction {index}" for index in range(len(keys)))
    for name, direction in zip(names, directions.T, strict=True):
        rows = rows.with_column(name, partial(_along, keys, place, direction))
    rotated = Sample(rows, sample.levels)
    rotated.prepare(names)
    lengths = np.array([occupied_length(rotated[name]) for name in names])
    if lengths.max() >= _FLAT * lengths.min() or rotated.share_filled(names) < _FILLED:
        return None
    stretches = np.maximum(lengths.max() / lengths / _THIN, 1)
    return Ridge(rotated, names, directions, stretches) if stretches.max() > 1 else None


def note_ridge(request: Request, sample: Sample) -> None:
    """For a local surface, whose window is round and so spans a ridge. `sample` is the one that it smooths."""
    keys = request.keys
    centres, scales = sample.robust_standardisation(keys)
    warps = sample.warps(keys, centres, scales)
    if find_ridge(sample, keys, lambda points: warped((points - centres) / scales, warps)) is not None:
        request.notes.append(Note("window_spans_ridge", term=request.term.label, names=", ".join(keys)))


def _bulk_covariance(sample: Sample, keys: tuple[str, ...], place: Callable[[Array], Array]) -> Array:
    low, high = place(np.column_stack([sample[key].quantiles(_BULK) for key in keys]))

    def add_up(chunk: Chunk) -> list[Array]:
        points = place(_points(keys, chunk)).clip(low, high)
        return [points.sum(axis=0), points.T @ points]

    sums, products = sample.rows.total(add_up)
    return products - np.outer(sums, sums) / sample.n_rows


def _along(keys: tuple[str, ...], place: Callable[[Array], Array], direction: Array, chunk: Chunk) -> Array:
    return place(_points(keys, chunk)) @ direction


def _points(keys: tuple[str, ...], chunk: Chunk) -> Array:
    return np.array([chunk.columns[key] for key in keys]).T
