"""Local bases: sets of functions of which only a few are non-zero on any row."""

from gamformula.bases.basis import Basis, Columns
from gamformula.bases.groups import Combinations, Mixed, Wide
from gamformula.bases.nearest import Nearest
from gamformula.bases.plain import Constant, Indicator, Level, Products
from gamformula.bases.radial import Radial
from gamformula.bases.spline import Spline
from gamformula.bases.tensor import Tensor
from gamformula.bases.warp import Warp

__all__ = [
    "Basis",
    "Columns",
    "Combinations",
    "Constant",
    "Indicator",
    "Level",
    "Mixed",
    "Nearest",
    "Products",
    "Radial",
    "Spline",
    "Tensor",
    "Warp",
    "Wide",
]
