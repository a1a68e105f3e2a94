"""Formula text to frozen term objects that hold no data."""

from gamformula.formula.parser import parse
from gamformula.formula.signatures import Option, Signature
from gamformula.formula.terms import Expression, Formula, ParametricTerm, RandomTerm, SmoothTerm

__all__ = ["Expression", "Formula", "Option", "ParametricTerm", "RandomTerm", "Signature", "SmoothTerm", "parse"]
