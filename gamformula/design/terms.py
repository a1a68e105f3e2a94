"""A term of a model, as tests, plots and saved files see it."""

from dataclasses import dataclass, field

import numpy as np

from gamformula.arrays import Array
from gamformula.design.predictor import Piece


@dataclass(frozen=True, eq=False)
class Term:
    """A parametric term or a smooth; a smooth with a factor `by` is one of these per level."""

    label: str
    source: str  # the label of the formula's term
    kind: str  # "parametric", "smooth" or "random"
    keys: tuple[str, ...]
    pieces: tuple[Piece, ...]  # its centred contribution to the linear predictor
    coefficients: Array  # positions among the model's for a smooth, among the named ones for a parametric term
    smoother: str = ""
    by: str | None = None
    level: int | None = None
    aliased: bool = False
    cyclic: tuple[str, ...] = ()
    centred: bool = True
    lower_keys: tuple[str, ...] = ()  # the variables of the lower-order terms that it leaves out
    is_linear: bool = True  # False for a user's regressor or function
    is_local: bool = False  # its smoothness is the width of a window, not a penalty
    is_iid: bool = False  # a random intercept or slopes for each group, rather than a curve
    groups: tuple[str, ...] = ()  # of a term in lme4's spelling: the factors after the bar
    effects: tuple[str, ...] = ()  # and the names of what stands before it
    # What the fit adds
    smoothness: str = ""  # as the option that would give it again, such as "sp=0.3" or "bw=2.5", where there is one
    sp: Array = field(default_factory=lambda: np.empty(0))
    variances: Array = field(default_factory=lambda: np.empty(0))  # of a random effect's components
    is_interaction: bool = False  # it leaves its main effects to lower-order terms

    @property
    def is_curve(self) -> bool:
        """Whether it is a smooth function of numeric variables, which has a basis and a range."""
        return self.kind != "parametric" and not self.is_iid and bool(self.pieces)

    @property
    def all_keys(self) -> tuple[str, ...]:
        """Every variable that it reads."""
        by = () if self.by is None else (self.by,)
        return tuple(dict.fromkeys(self.keys + by + self.lower_keys))
