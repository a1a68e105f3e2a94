"""Data to checked columns, with one row mask and a recipe for doing the same to new data."""

from gamformula.frame.coding import TermCoding, code_terms
from gamformula.frame.reader import Frame, read_frame
from gamformula.frame.recipe import Recipe, Rows
from gamformula.frame.tables import column_names
from gamformula.frame.variables import Factor, Kind, Numeric

__all__ = [
    "Factor",
    "Frame",
    "Kind",
    "Numeric",
    "Recipe",
    "Rows",
    "TermCoding",
    "code_terms",
    "column_names",
    "read_frame",
]
