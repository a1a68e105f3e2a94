"""Check decoded bases. The compiled kernels trust their sizes, and do not check an index."""

from collections.abc import Mapping, Sequence
from math import prod

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import (
    Basis,
    Combinations,
    Indicator,
    Level,
    Mixed,
    Nearest,
    Products,
    Radial,
    Spline,
    Tensor,
    Warp,
    Wide,
)
from gamformula.data import Kind
from gamformula.storage.faults import expect, require

MAX_FUNCTIONS = 100_000  # wide random effects aside, whose size is that of their levels
_MAX_DEGREE = 20
_MAX_MONOMIALS = 1_000_000


def check_bases(bases: Mapping[str, Basis], kinds: Mapping[str, Kind]) -> None:
    for name, basis in bases.items():
        expect(_is_sound(basis, kinds), f"the basis {name}")
    is_wide = [isinstance(basis, Wide) for basis in bases.values()]
    expect(is_wide == sorted(is_wide) and not is_wide[0], "the order of the bases")
    count = sum(basis.size for basis in bases.values() if not isinstance(basis, Wide))
    require(count <= MAX_FUNCTIONS, f"it has more basis functions than the limit of {MAX_FUNCTIONS:,}")


def is_finite(array: Array, *shape: int) -> bool:
    """Whether it is finite floats of this shape."""
    return array.shape == shape and array.dtype == float and bool(np.isfinite(array).all())


def _is_sound(basis: Basis, kinds: Mapping[str, Kind]) -> bool:
    match basis:
        case Indicator():
            return basis.size == len(kinds[basis.key].levels) > 0
        case Level():
            return 0 <= basis.code < len(kinds[basis.key].levels)
        case Products():
            columns = zip(basis.keys, basis.centres, basis.scales, strict=True)
            return all(_is_scaled(centres, scales, kinds[key].width or 1) for key, centres, scales in columns)
        case Spline():
            return _are_numbers([basis.key], kinds) and _has_knots(basis)
        case Radial():
            return _has_points(basis, basis.knots, kinds) and _is_thin_plate(basis)
        case Nearest():
            return _has_points(basis, basis.points, kinds) and bool((np.diff(basis.points[:, 0]) >= 0).all())
        case Tensor():
            return bool(basis.margins) and all(_is_sound(margin, kinds) for margin in basis.margins)
        case Combinations(keys, counts, cells):
            is_listed = cells.ndim == 1 and cells.dtype.kind == "i" and len(cells) > 0 and (np.diff(cells) > 0).all()
            is_crossed = len(keys) > 1 and counts == tuple(len(kinds[key].levels) for key in keys)
            return bool(is_listed and is_crossed and 0 <= cells[0] <= int(cells[-1]) < prod(counts) < 2**63)
        case Mixed(parts, matrix):
            is_sound = bool(parts) and all(_is_sound(part, kinds) for part in parts)
            return (
                is_sound and matrix.size > 0 and is_finite(matrix, sum(part.size for part in parts), matrix.shape[-1])
            )
        case Wide():
            return _is_sound(basis.basis, kinds)
    return True


def _are_numbers(keys: Sequence[str], kinds: Mapping[str, Kind]) -> bool:
    return all(not kinds[key].is_factor and kinds[key].width is None for key in keys)


def _is_scaled(centres: Array, scales: Array, count: int) -> bool:
    return is_finite(centres, count) and is_finite(scales, count) and bool((scales > 0).all())


def _has_knots(spline: Spline) -> bool:
    if not (0 <= spline.degree <= _MAX_DEGREE and is_finite(spline.knots, len(spline.knots))):
        return False
    return len(spline.breaks) > 1 and bool((np.diff(spline.knots) >= 0).all() and np.diff(spline.breaks).all())


def _has_points(basis: Radial | Nearest, points: Array, kinds: Mapping[str, Kind]) -> bool:
    count = len(basis.keys)
    is_placed = _are_numbers(basis.keys, kinds) and _is_scaled(basis.centres, basis.scales, count)
    is_warped = len(basis.warps) in (0, count) and all(map(_is_warp, basis.warps))
    return is_placed and is_warped and points.size > 0 and is_finite(points, len(points), count)


def _is_warp(warp: Warp) -> bool:
    return bool(np.isfinite(warp.centre)) and 0 < warp.width < np.inf and 0 <= warp.power <= 1


def _is_thin_plate(radial: Radial) -> bool:
    is_bounded = 0 <= radial.order <= _MAX_DEGREE and radial.order ** len(radial.keys) <= _MAX_MONOMIALS
    is_combined = is_finite(radial.combinations, len(radial.knots), radial.combinations.shape[-1])
    return (
        is_bounded
        and is_combined
        and (radial.reach is None or radial.reach > 0)
        and (radial.axes is None or is_finite(radial.axes, len(radial.keys), len(radial.keys)))
        and 0 < radial.power <= 2 * _MAX_DEGREE
    )
