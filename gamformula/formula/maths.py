"""The arithmetic that a formula may do, on constants and on columns alike."""

from collections.abc import Callable

import numpy as np

from gamformula.arrays import Array


def _power(base: Array, exponent: Array) -> Array:
    # NumPy makes NaN^0 and 1^NaN equal to 1, which would hide a missing value.
    return np.where(np.isnan(base) | np.isnan(exponent), np.nan, np.power(base, exponent))


ARITHMETIC: dict[str, Callable[[Array, Array], Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": _power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}

ELEMENTWISE: dict[str, Callable[[Array], Array]] = {
    "abs": np.abs,
    "sign": np.sign,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "floor": np.floor,
    "ceiling": np.ceil,
    "trunc": np.trunc,
    "plogis": lambda x: 1 / (1 + np.exp(-x)),
    "qlogis": lambda p: np.log(p) - np.log1p(-p),
    "np.square": np.square,
    "np.cbrt": np.cbrt,
}

# For constants only: of a column, these would depend on which rows are passed together.
OF_VECTORS: dict[str, Callable[[Array], Array]] = {
    "min": np.min,
    "max": np.max,
    "range": lambda x: np.array([x.min(), x.max()]),
    "sum": np.sum,
    "prod": np.prod,
    "mean": np.mean,
    "median": np.median,
    "sort": np.sort,
    "as.numeric": np.asarray,
    "as.integer": np.trunc,
}
