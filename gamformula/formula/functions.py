"""The built-in functions of columns: their names, their arguments and the ones refused."""

import math
import zoneinfo
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeGuard

from gamformula.formula.maths import ELEMENTWISE
from gamformula.formula.signatures import Option


@dataclass(frozen=True)
class Function:
    """`operands` are the arguments that are columns (None for any number of them); `options` are constants.

    `usage` is R's argument list, if that is not simply the operands and then the options.
    """

    operands: tuple[str, ...] | None = ("x",)
    options: Mapping[str, Option] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    usage: str = ""

    @property
    def supported(self) -> tuple[str, ...]:
        return *(self.operands or ()), *self.options

    @property
    def arguments(self) -> tuple[str, ...]:
        return tuple(self.usage.split()) or self.supported


def _is_number(value: object) -> TypeGuard[float]:
    return type(value) in (int, float)


def _is_finite(value: object) -> TypeGuard[float]:
    return _is_number(value) and math.isfinite(value)


def _items(value: object) -> tuple[object, ...]:
    return value if isinstance(value, tuple) else (value,)


def _whole(low: int, high: int) -> Option:
    return Option(f"a whole number from {low} to {high}", lambda value: type(value) is int and low <= value <= high)


def _are_breaks(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_number, value)) and 2 <= len(set(value)) == len(value)
    return _whole(2, 1000).accepts(value)


def _is_range(value: object) -> bool:
    return isinstance(value, tuple) and len(value) == 2 and all(map(_is_finite, value)) and value[0] < value[1]


def _is_zone(value: object) -> bool:
    return value == "UTC" or value in zoneinfo.available_timezones()


_FLAG = Option("TRUE or FALSE", lambda value: isinstance(value, bool))
_TEXT = Option("text in quotes", lambda value: isinstance(value, str))
_LEVEL = Option("a level", lambda value: isinstance(value, str | int | float))
_LABELS = Option("a vector of values", lambda value: all(map(_LEVEL.accepts, _items(value))) and value != ())
_LEVELS = Option(
    "a vector of distinct values",
    lambda value: _LABELS.accepts(value) and len(set(_items(value))) == len(_items(value)),
)
_FLAG_OR_NUMBER = Option("TRUE, FALSE or a number", lambda value: isinstance(value, bool) or _is_finite(value))
_KNOTS = Option("a vector of numbers", lambda value: all(map(_is_finite, _items(value))) and len(_items(value)) <= 1000)
_SPLINE_ENDS = {"intercept": _FLAG, "Boundary.knots": Option("two increasing numbers", _is_range)}
_NA_RM = {"na.rm": Option("TRUE (missing values are always left out)", lambda value: value is True)}
_POSITION = _whole(1, 10_000)
_ZONE = Option('the name of a time zone, such as "Europe/Paris"', _is_zone)

FUNCTIONS: dict[str, Function] = {
    **dict.fromkeys(ELEMENTWISE, Function()),
    **dict.fromkeys(("I", "as.numeric", "as.integer", "as.character", "as.factor", "is.na", "center"), Function()),
    "cumsum": Function(),
    **dict.fromkeys(("median", "sd"), Function(options=_NA_RM)),
    **dict.fromkeys(("min", "max"), Function(options=_NA_RM, usage="x ... na.rm")),
    **dict.fromkeys(("pmin", "pmax"), Function(None, {"na.rm": _FLAG}, usage="... na.rm")),
    "mean": Function(options=_NA_RM, usage="x trim na.rm"),
    "var": Function(options=_NA_RM, usage="x y na.rm use"),
    "cbind": Function(None, usage="... deparse.level"),
    "plogis": Function(("q",), usage="q location scale lower.tail log.p"),
    "qlogis": Function(("p",), usage="p location scale lower.tail log.p"),
    "log": Function(options={"base": Option("a positive number", lambda value: _is_finite(value) and value > 0)}),
    "round": Function(options={"digits": _whole(-15, 15)}),
    "np.round": Function(options={"decimals": _whole(-15, 15)}),
    "atan2": Function(("y", "x")),
    "np.power": Function(("x1", "x2")),
    "np.clip": Function(("a", "a_min", "a_max")),
    "ifelse": Function(("test", "yes", "no")),
    "as.Date": Function(options={"format": _TEXT, "tz": _ZONE}, usage="x format tryFormats optional ... tz"),
    "factor": Function(
        options={"levels": _LEVELS, "labels": _LABELS, "ordered": _FLAG}, usage="x levels labels exclude ordered nmax"
    ),
    "ordered": Function(options={"levels": _LEVELS, "labels": _LABELS}, usage="x levels labels exclude nmax"),
    "relevel": Function(options={"ref": _LEVEL}, required=("ref",)),
    "interaction": Function(None, {"drop": _FLAG, "sep": _TEXT, "lex.order": _FLAG}, usage="... drop sep lex.order"),
    "C": Function(
        ("object",),
        {
            "contr": Option("a contrast", lambda _: True),
            "how.many": _POSITION,
            "n": _POSITION,
            "base": _POSITION,
            "levels": _LEVELS,
        },
        usage="object contr how.many ... n base scores levels",
    ),
    "cut": Function(
        options={
            "breaks": Option("a number of intervals from 2 to 1000, or distinct cut points", _are_breaks),
            "labels": _LABELS,
            "include.lowest": _FLAG,
            "right": _FLAG,
            "dig.lab": _whole(1, 15),
            "ordered_result": _FLAG,
        },
        required=("breaks",),
    ),
    "scale": Function(options={"center": _FLAG_OR_NUMBER, "scale": _FLAG_OR_NUMBER}),
    # R takes a lone number in poly's ... for the degree.
    "poly": Function(options={"degree": _whole(1, 30), "raw": _FLAG}, usage="x degree ... coefs raw simple"),
    "ns": Function(options={"df": _whole(1, 1000), "knots": _KNOTS, **_SPLINE_ENDS}),
    "bs": Function(
        options={"df": _whole(1, 1000), "knots": _KNOTS, "degree": _whole(1, 10), **_SPLINE_ENDS},
        usage="x df knots degree intercept Boundary.knots warn.outside",
    ),
}

ALIASES = {
    **{f"np.{name}": name for name in ELEMENTWISE if name not in ("ceiling", "plogis", "qlogis") and "." not in name},
    **{f"np.arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{f"np.{name}": name for name in ("mean", "median", "min", "max")},
    "np.ceil": "ceiling",
    "np.absolute": "abs",
    "np.minimum": "pmin",
    "np.maximum": "pmax",
    "np.where": "ifelse",
    "np.isnan": "is.na",
    "as.ordered": "ordered",
    "as.double": "as.numeric",
}

CONTRASTS = {
    spelling: name
    for name in ("treatment", "sum", "helmert", "poly", "diff", "SAS")
    for spelling in (name, f"contr.{name}", name.capitalize())
}

_AS_COLUMN = "It depends on the other rows: compute it as a column first."
REFUSED = {
    "t2": "Use te(), or ti() with the main effects.",
    "cr": 'Use ns(), or s(x, bs="cr").',
    "cs": 'Use s(x, df=), or s(x, bs="cs").',
    "cc": 'Use s(x, bs="cc").',
    "rcs": "Use ns().",
    "pb": 'Use s(x, bs="ps").',
    "pspline": 'Use s(x, bs="ps").',
    "loess": "Use lo().",
    "smooth.spline": "Use s().",
    "random": "Use (1 | g).",
    "re": "Use (1 | g).",
    "Error": "Use (1 | g).",
    "polym": "Use poly(x, 2) * poly(z, 2).",
    "standardize": "Use scale().",
    "Surv": "Survival responses cannot be fitted.",
    "strata": "Use a factor, or by= in a smooth.",
    "weights": "Pass weights= to gam().",
    "ln": "Use log().",
    "logit": "Use qlogis().",
    "paste": "Use interaction().",
    "if_else": "Use ifelse().",
    "cumsum": f"{_AS_COLUMN} Only the form of correlation= takes it, since a prediction never needs that.",
    "droplevels": "Leave it out: unused levels are always dropped.",
    "quantile": "Give the numbers themselves, in the formula or through context=.",
    **dict.fromkeys(("lag", "diff", "rank", "sum", "length", "rev", "sort"), _AS_COLUMN),
}
