"""Additive models from R-style formulas."""

from gamformula import datasets, families
from gamformula.comparing import anova, compare
from gamformula.errors import (
    ConvergenceWarning,
    DataError,
    DataWarning,
    ExtrapolationWarning,
    FormulaError,
    GamError,
    GamWarning,
)
from gamformula.model import Gam, gam
from gamformula.r import from_r, translate
from gamformula.results import GamResults, load
from gamformula.smoothers.vocabulary import parse
from gamformula.spec import Survey

__version__ = "0.1.0"

__all__ = [
    "ConvergenceWarning",
    "DataError",
    "DataWarning",
    "ExtrapolationWarning",
    "FormulaError",
    "Gam",
    "GamError",
    "GamResults",
    "GamWarning",
    "Survey",
    "anova",
    "compare",
    "datasets",
    "families",
    "from_r",
    "gam",
    "load",
    "parse",
    "translate",
]
