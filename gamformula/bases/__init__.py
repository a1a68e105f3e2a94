"""Local bases, and the passes over the rows that evaluate them."""

from gamformula.bases.basis import Band, Basis, Columns
from gamformula.bases.nearest import Nearest
from gamformula.bases.plain import Constant, Indicator, Level, Products
from gamformula.bases.predictor import Piece, Predictor
from gamformula.bases.radial import Radial
from gamformula.bases.rows import Chunk, Rows
from gamformula.bases.spline import Spline
from gamformula.bases.tensor import Tensor

__all__ = [
    "Band",
    "Basis",
    "Chunk",
    "Columns",
    "Constant",
    "Indicator",
    "Level",
    "Nearest",
    "Piece",
    "Predictor",
    "Products",
    "Radial",
    "Rows",
    "Spline",
    "Tensor",
]
