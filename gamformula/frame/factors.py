"""The functions that make or rearrange factors.

At prediction they only have to get each row's label right: the recipe then matches labels to the fitted levels.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from gamformula.arrays import Array
from gamformula.errors import DataError
from gamformula.frame.levels import as_factor, find_level, label, merge_repeats, require_levels, with_levels
from gamformula.frame.step import Step
from gamformula.frame.vectors import Vector


def factor(step: Step) -> Vector:
    vector = as_factor(step.operands[0], step.names[0])
    if "levels" in step.options:
        vector = with_levels(vector, map(label, step.vector("levels")))
    elif "labels" in step.options:
        vector = require_levels(vector, step.learn(lambda: tuple(vector.present_levels())), step.names[0])
    elif step.operands[0].type in ("factor", "logical"):  # the others have no unused levels
        vector = with_levels(vector, vector.present_levels())
    if "labels" in step.options:
        vector = _relabel(vector, step)
    return replace(vector, ordered=step.options.get("ordered", vector.ordered))


def ordered(step: Step) -> Vector:
    return replace(factor(step), ordered=True)


def relevel(step: Step) -> Vector:
    vector = as_factor(step.operands[0], step.names[0])
    if not step.memory.is_fitting:
        return vector
    if vector.ordered:
        raise DataError(f"{step.text} cannot reorder an ordered factor. Use factor({step.names[0]}, ordered=FALSE).")
    reference = find_level(step.options["ref"], vector.levels, step.text, by_position=True)
    if reference not in vector.present_levels():
        raise DataError(f"{step.text} asks for the level {reference!r}, which no row has. Choose another.")
    return with_levels(vector, (reference, *vector.levels))


def with_contrast(step: Step) -> Vector:
    """Evaluate C(g, contrast)."""
    vector = factor(step)
    if "contr" not in step.options or not step.memory.is_fitting:
        return vector
    name, reference = step.options["contr"]
    if reference is not None:
        reference = find_level(reference, vector.levels, step.text)
    return replace(vector, contrast=(name, reference))


def interaction(step: Step) -> Vector:
    """Combine factors, with the first varying fastest. Only combinations that occur are made."""
    separator = step.options.get("sep", ".")
    combined, *others = map(as_factor, step.operands, step.names)
    for other in others:
        size = len(combined.levels)
        present = (combined.values >= 0) & (other.values >= 0)
        codes = np.full(len(present), -1, dtype=np.int32)
        cells, codes[present] = np.unique(
            (other.values.astype(np.int64) * size + combined.values)[present], return_inverse=True
        )
        levels = tuple(combined.levels[cell % size] + separator + other.levels[cell // size] for cell in cells.tolist())
        if len(set(levels)) < len(levels):
            raise DataError(f'{step.text} gives different combinations the same name. Use another sep=, such as "|".')
        combined = Vector("factor", codes, levels)
    return combined


def cut(step: Step) -> Vector:
    values = step.numbers()
    breaks = step.learn(lambda: _breaks(values, step))
    right, lowest = step.options.get("right", True), step.options.get("include.lowest", False)
    codes = np.searchsorted(breaks, values, side="left" if right else "right").astype(np.int32) - 1
    codes[codes == len(breaks) - 1] = -1  # NaN sorts last, so it lands here too
    if lowest:
        codes[values == breaks[0 if right else -1]] = 0 if right else len(breaks) - 2
    if step.options.get("labels") is False:
        return Vector("number", np.where(codes < 0, np.nan, codes + 1))
    levels = _interval_names(breaks, right, lowest, step.options.get("dig.lab", 3))
    vector = Vector("factor", codes, levels, step.options.get("ordered_result", False))
    return _relabel(vector, step) if "labels" in step.options else vector


def _breaks(values: Array, step: Step) -> Array:
    breaks = step.options["breaks"]
    if isinstance(breaks, tuple):
        return np.sort(np.array(breaks, dtype=float))
    finite = step.finite(values)
    points = np.linspace(finite.min(), finite.max(), breaks + 1)
    if not (np.diff(points) > 0).all():
        raise DataError(f"{step.names[0]} is constant, so {step.text} cannot divide it. Remove the term.")
    # R moves the ends out by a thousandth of the range, so that the extremes fall inside.
    points[[0, -1]] += np.ptp(finite) * np.array([-1e-3, 1e-3])
    return points


def _interval_names(breaks: Array, right: bool, lowest: bool, least_digits: int) -> tuple[str, ...]:
    for digits in range(least_digits, 18):
        ends = [f"{point + 0:.{digits}g}".replace("inf", "Inf") for point in breaks]
        if len(set(ends)) == len(ends):
            break
    names = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(ends)]
    if lowest and right:
        names[0] = "[" + names[0][1:]
    elif lowest:
        names[-1] = names[-1][:-1] + "]"
    return tuple(names)


def _relabel(vector: Vector, step: Step) -> Vector:
    labels = tuple(map(label, step.vector("labels")))
    if len(labels) != len(vector.levels):
        raise DataError(f"{step.text} has {len(labels)} labels for {len(vector.levels)} levels.")
    return merge_repeats(replace(vector, levels=labels))
