"""Local bases, and the passes over the rows that evaluate them."""

from gamformula.bases.arrow import Arrow, Square
from gamformula.bases.basis import Band, Basis, Columns
from gamformula.bases.marginal import Marginal
from gamformula.bases.nearest import Nearest
from gamformula.bases.plain import Constant, Indicator, Level, Products, Wide
from gamformula.bases.predictor import Piece, Predictor
from gamformula.bases.radial import Radial
from gamformula.bases.rows import Chunk, Rows, Source
from gamformula.bases.spline import Spline
from gamformula.bases.tallies import CellSums, Span
from gamformula.bases.tensor import Tensor

__all__ = [
    "Arrow",
    "Band",
    "Basis",
    "CellSums",
    "Chunk",
    "Columns",
    "Constant",
    "Indicator",
    "Level",
    "Marginal",
    "Nearest",
    "Piece",
    "Predictor",
    "Products",
    "Radial",
    "Rows",
    "Source",
    "Span",
    "Spline",
    "Square",
    "Tensor",
    "Wide",
]
