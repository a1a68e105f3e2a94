"""The values of `bs=`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gamformula.arrays import Array
from gamformula.formula import Option
from gamformula.smoothers.classical.cubic import cubic, cyclic_cubic, shrinking_cubic
from gamformula.smoothers.classical.margin import Margin, MarginRequest
from gamformula.smoothers.classical.pspline import cyclic_pspline, pspline
from gamformula.smoothers.classical.random_effects import random_margin
from gamformula.smoothers.classical.thin_plate import shrinking_thin_plate, thin_plate
from gamformula.smoothers.options import as_tuple, is_number, is_whole
from gamformula.smoothers.protocol import Request

MARGINS: dict[str, Callable[[MarginRequest], Margin]] = {
    "tp": thin_plate,
    "ts": shrinking_thin_plate,
    "cr": cubic,
    "cs": shrinking_cubic,
    "cc": cyclic_cubic,
    "ps": pspline,
    "cp": cyclic_pspline,
    "re": random_margin,
}

REFUSED = {"pc": "Point constraints are not supported; fit.contrast() gives effects relative to a point."}


def _nested_numbers(value: object) -> bool:
    parts = [part for part in as_tuple(value) if part is not None]
    return all(number is None or is_number(number) for part in parts for number in as_tuple(part))


# Any number gets past the parser, which does not know whether the dialect will mend it.
SIZE = Option("a positive whole number", lambda value: value is None or is_number(value))
NUMBERS = Option("numbers, as c(...), or a list() of such", _nested_numbers)


def given_size(request: Request, k: float | None) -> int | None:
    """mgcv's -1 asks for the default."""
    if k is None or k == -1:
        return None
    if not is_whole(k) or k < 1:
        raise request.formula_error(f"k must be {SIZE.expected}, not {k:g}.")
    return int(k)


def given_knots(request: Request, knots: Any) -> Array | None:
    """One variable's knots, sorted, or several variables' as (knots, variables)."""
    if knots is None:
        return None
    parts = as_tuple(knots)
    if all(isinstance(part, tuple) and None not in part for part in parts) and len(set(map(len, parts))) == 1:
        return np.array(parts, float).T if len(parts) > 1 else given_knots(request, parts[0])
    if not all(map(is_number, parts)) or len(set(parts)) < max(len(parts), 2):
        raise request.formula_error("knots= needs two or more different numbers.")
    return np.sort(np.array(parts, float))
