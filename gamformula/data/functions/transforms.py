"""The implementation of each built-in function, by its main name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from gamformula.arrays import Array
from gamformula.data.columns.levels import as_factor, require_levels, with_levels
from gamformula.data.columns.text import as_numbers, is_number, mostly_numbers
from gamformula.data.columns.times import parse_dates, read_dates, restore_times
from gamformula.data.columns.vectors import Vector
from gamformula.data.functions import factors, splines
from gamformula.data.functions.step import Step
from gamformula.errors import DataError
from gamformula.formula.maths import ARITHMETIC, ELEMENTWISE
from gamformula.notes import Note

_SUMMARIES: dict[str, Callable[[Array], float]] = {
    "mean": np.mean,
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "var": lambda values: _mean_square(values - values.mean()),
    "sd": lambda values: _mean_square(values - values.mean()) ** 0.5,
}


def _mean_square(values: Array) -> float:
    return float(values @ values) / max(len(values) - 1, 1)


def _apply(function: Callable[..., Array], step: Step) -> Vector:
    return Vector("number", function(*map(step.numbers, range(len(step.operands)))))


def _log(step: Step) -> Vector:
    values = np.log(step.numbers())
    return Vector("number", values / np.log(step.options["base"]) if "base" in step.options else values)


def _round(step: Step) -> Vector:
    """As in R, take the nearer neighbour as stored (0.15 gives 0.1), and the even one in a tie."""
    values = step.numbers()
    power = 10.0 ** step.options.get("digits", 0)
    below = np.floor(values * power)
    down, up = below / power, np.ceil(values * power) / power
    is_down = (values - down < up - values) | ((values - down == up - values) & (below % 2 == 0))
    return Vector("number", np.where(is_down, down, up))


def _summary(function: Callable[[Array], float], step: Step) -> Vector:
    """The summary of the rows fitted, so that I(x - mean(x)) means the same thing at prediction."""
    values = step.numbers()
    operand = step.operands[0]
    if step.memory.is_fitting and np.isinf(values).any():
        raise DataError(
            f"{step.names[0]} has infinite values, in {step.text}. Drop those rows or change the transform."
        )
    summary = np.full(len(values), step.learn(lambda: float(function(step.finite(values)))))
    if operand.is_time and function not in (_SUMMARIES["var"], _SUMMARIES["sd"]):
        return Vector(operand.type, summary, zone=operand.zone)
    return Vector("number", summary)


def _scale(step: Step) -> Vector:
    values = step.numbers()
    centre, spread = step.learn(lambda: _centre_and_spread(step.finite(values), step))
    return Vector("number", (values - centre) / spread)


def _centre_and_spread(values: Array, step: Step) -> tuple[float, float]:
    centre = step.options.get("center", True)
    spread = step.options.get("scale", True)
    if centre is True:
        # The mean of a constant can round, and scaling would blow that up to order one.
        centre = values.mean() if np.ptp(values) else values[0]
    if isinstance(spread, bool):
        deviation = _mean_square(values - centre) ** 0.5 if spread else 1
        spread = deviation or 1  # a constant is left unscaled
    return float(centre), float(spread)


def _as_numeric(step: Step) -> Vector:
    """As in R, a factor gives the positions of its levels, and text the numbers that it spells."""
    vector = step.operands[0]
    name = step.names[0]
    levels = step.learn(lambda: vector.levels if vector.type == "factor" else None)
    if levels is None:
        return Vector("number", as_numbers(vector, name))
    if all(map(is_number, levels)) and [float(level) for level in levels] != list(range(1, len(levels) + 1)):
        advice = f"For the numbers they spell, use as.numeric(as.character({name}))."
        step.memory.notes.append(Note("level_positions", call=step.text, advice=advice))
    codes = require_levels(vector, levels, name).values
    return Vector("number", np.where(codes < 0, np.nan, codes + 1))


def _as_character(step: Step) -> Vector:
    vector = as_factor(step.operands[0], step.names[0])
    return Vector("text", vector.values, vector.levels, from_logical=vector.from_logical)


def _as_date(step: Step) -> Vector:
    """Text gives the day that it spells, and a time with a zone its day in the zone `tz`."""
    vector = step.operands[0]
    if step.memory.is_fitting:
        _refuse_idle_date_options(vector, step)
    if vector.has_levels:
        vector = parse_dates(vector, step.text, step.options.get("format", "ISO8601"))
    elif vector.type != "date" and not vector.missing().all():
        raise DataError(f"{step.text} needs text or dates. Convert the column with pd.to_datetime.")
    elif vector.zone is not None:
        vector = replace(vector, zone=step.options.get("tz", vector.zone))
    local = read_dates(restore_times(vector.values, "date", vector.zone).tz_localize(None), step.text)
    return Vector("date", np.floor(local.values))


def _refuse_idle_date_options(vector: Vector, step: Step) -> None:
    # For times, R's second argument is the zone.
    if vector.type == "date" and "%" not in step.options.get("format", "%"):
        raise DataError(f"{step.text} is given dates, which need no format. For a time zone, write tz=.")
    if vector.zone is None and step.options["tz"] != "UTC":
        raise DataError(f"{step.text} has tz=, but {step.names[0]} has no time zone. Use .dt.tz_localize first.")


def _ifelse(step: Step) -> Vector:
    test = step.numbers(0)
    _, yes, no = step.operands
    _note_labels_for_positions(step)
    # A branch that is only NA has no type of its own.
    types = {each.type for each in (yes, no) if not each.missing().all()}
    has_words = any(each.levels and not mostly_numbers(each.levels) for each in (yes, no))
    if step.learn(lambda: has_words or (bool(types) and types <= {"text", "factor"})):
        yes, no = as_factor(yes, step.names[1]), as_factor(no, step.names[2])
        yes, no = (with_levels(each, yes.levels + no.levels) for each in (yes, no))
        codes = np.where(np.isnan(test), -1, np.where(test, yes.values, no.values))
        return Vector("text", codes, yes.levels, from_logical=yes.from_logical or no.from_logical)
    values = np.where(np.isnan(test), np.nan, np.where(test, step.numbers(1), step.numbers(2)))
    is_logical = "logical" in (yes.type, no.type) and types <= {"logical"}
    return Vector("logical" if is_logical else "number", values)


def _cbind(step: Step) -> Vector:
    _note_labels_for_positions(step)
    return _apply(lambda *columns: np.column_stack(columns), step)


def _note_labels_for_positions(step: Step) -> None:
    step.memory.notes.extend(
        Note("level_labels", call=step.text, name=name)
        for name, operand in zip(step.names, step.operands, strict=True)
        if operand.type == "factor"
    )


def _cumsum(step: Step) -> Vector:
    """Its state, if it has one, is the sum over the earlier partitions of a Dask frame."""
    values = step.numbers()
    if np.isnan(values).any():
        raise DataError(f"{step.names[0]} has missing values, after which {step.text} is unknown. Fill them in.")
    return Vector("number", step.memory.states.get(step.text, 0.0) + np.cumsum(values))


def _parallel(keeping_missing: np.ufunc, skipping_missing: np.ufunc, step: Step) -> Vector:
    function = skipping_missing if step.options.get("na.rm") else keeping_missing
    return _apply(lambda *columns: reduce(function, columns), step)


TRANSFORMS: dict[str, Callable[[Step], Vector]] = {
    **{name: partial(_apply, function) for name, function in ELEMENTWISE.items()},
    **{name: partial(_summary, function) for name, function in _SUMMARIES.items()},
    "I": lambda step: step.operands[0],
    "log": _log,
    "round": _round,
    "np.round": lambda step: Vector("number", np.round(step.numbers(), step.options.get("decimals", 0))),
    "atan2": partial(_apply, np.arctan2),
    "np.power": partial(_apply, ARITHMETIC["^"]),
    "np.clip": partial(_apply, np.clip),
    "pmin": partial(_parallel, np.minimum, np.fmin),
    "pmax": partial(_parallel, np.maximum, np.fmax),
    "cbind": _cbind,
    "cumsum": _cumsum,
    "is.na": lambda step: Vector("logical", step.operands[0].missing().astype(float)),
    "ifelse": _ifelse,
    "scale": _scale,
    "center": lambda step: _scale(replace(step, options={"scale": False})),
    "as.numeric": _as_numeric,
    "as.integer": lambda step: Vector("number", np.trunc(_as_numeric(step).values)),
    "as.character": _as_character,
    "as.Date": _as_date,
    "factor": factors.factor,
    "as.factor": factors.keep_factor,
    "ordered": factors.ordered,
    "relevel": factors.relevel,
    "C": factors.with_contrast,
    "interaction": factors.interaction,
    "cut": factors.cut,
    "poly": splines.poly,
    "ns": splines.ns,
    "bs": splines.bs,
}
