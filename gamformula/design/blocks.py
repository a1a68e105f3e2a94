"""The blocks of coefficients that the solver fits, and the design that lists them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from gamformula.arrays import Array
from gamformula.design.predictor import Piece, Predictor
from gamformula.design.terms import Term
from gamformula.linalg.decompositions import least_squares
from gamformula.notes import Note
from gamformula.rows import Chunk
from gamformula.smoothers import Local, Penalised


@dataclass(frozen=True, eq=False)
class PenalisedBlock:
    """A smooth's penalised coefficients, with their place in the model."""

    spec: Penalised
    coefficients: slice
    parameters: slice  # among the model's smoothing parameters; linked blocks have the same
    centred: bool
    label: str = ""  # of its smooth
    pieces: tuple[Piece, ...] = ()  # its columns of T, counted from its first coefficient; its own basis comes first
    link: str | None = None  # its term's `id`
    inflation: float = 1.0  # of the noise that its smoothness is judged against

    @property
    def size(self) -> int:
        return len(self.spec.penalties)

    def restricted(self, kept: Array) -> PenalisedBlock:
        """With only the marked coefficients."""
        if kept.all():
            return self
        spec = replace(
            self.spec, transform=self.spec.transform[:, kept], penalties=self.spec.penalties[kept], to_mgcv=None
        )
        pieces = tuple(replace(piece, matrix=piece.matrix[:, kept]) for piece in self.pieces)
        return replace(self, spec=spec, pieces=pieces)


@dataclass(frozen=True, eq=False)
class LocalBlock:
    """A local smoother's own coefficients, followed by those that take lower-order terms back out of its fit."""

    spec: Local
    coefficients: slice
    by: str | None
    level: int | None  # of a factor `by`
    means: Array | None  # of its basis functions, if it is centred
    left_out: Array  # (functions, polynomials) that other terms fit
    overlap: Array  # (lower-order functions, functions): the share of each of those in each of its own
    label: str = ""  # of its smooth
    pieces: tuple[Piece, ...] = ()  # its columns of T, counted from its first coefficient; its own basis comes first
    inflation: float = 1.0  # of the noise that its smoothness is judged against

    @property
    def size(self) -> int:
        return sum(self.overlap.shape)

    def rule(self, width: float, site_weights: Array, gram: Array, anchor: float, draft: bool) -> Array:
        """The matrix that takes the block's weighted sums of a partial residual to its coefficients."""
        n_lower, n_own = self.overlap.shape
        own_gram = gram[:n_own, :n_own]
        smoother = self.spec.rule.draft if draft else self.spec.rule.matrix
        rule = smoother(width, site_weights, own_gram, anchor)
        if self.left_out.size:  # R - P (P'GP)^-1 P'G R, for the polynomials P
            sums = self.left_out.T @ own_gram
            rule -= self.left_out @ least_squares(sums @ self.left_out, sums @ rule)
        if self.means is not None:  # the functions add up to 1, so this subtracts the fit's mean
            rule -= self.means @ rule
        if n_lower == 0:
            return rule
        return np.pad(np.vstack([rule, -self.overlap @ rule]), [(0, 0), (0, n_lower)])


AnyBlock = PenalisedBlock | LocalBlock


@dataclass(frozen=True, eq=False)
class Design:
    """The parametric coefficients come first, then penalised ones, local smoothers', and wide random effects'."""

    predictor: Predictor
    terms: tuple[Term, ...]  # in formula order
    names: tuple[str, ...]  # of the parametric coefficients
    to_named: Array  # (names, leading coefficients): the named ones from the orthogonal ones fitted; NaN if aliased
    constant: Array | None  # the coefficients of the function 1, if the model can express it
    penalised: tuple[PenalisedBlock, ...]
    local: tuple[LocalBlock, ...]
    blocks: dict[str, tuple[AnyBlock, ...]]  # by label
    linear_parts: dict[str, Piece]  # by label: the constant and the lines of each smooth, in its basis
    notes: tuple[Note, ...]

    @cached_property
    def joint(self) -> Array:
        """Marks the parametric and penalised coefficients, which are solved for together."""
        joint = np.ones(self.predictor.n_coefficients, bool)
        for block in self.local:
            joint[block.coefficients] = False
        return joint

    @cached_property
    def penalties(self) -> Array:
        """(coefficients, smoothing parameters): the diagonal of each penalty."""
        n_parameters = max((block.parameters.stop for block in self.penalised), default=0)
        penalties = np.zeros((self.predictor.n_coefficients, n_parameters))
        for block in self.penalised:
            penalties[block.coefficients, block.parameters] = block.spec.penalties
        return penalties

    @cached_property
    def is_logarithm(self) -> Array:
        """Marks the parameters that are logarithms of a penalty's multiple. The others set correlations."""
        return self.penalties.any(axis=0)

    @property
    def inflation(self) -> Array:
        """Each coefficient's block's."""
        inflation = np.ones(self.predictor.n_coefficients)
        for block in chain.from_iterable(self.blocks.values()):
            inflation[block.coefficients] = block.inflation
        return inflation

    @property
    def n_unpenalised(self) -> int:
        return int(np.count_nonzero(self.joint & ~self.penalties.any(axis=1)))

    def site_tally(self) -> Callable[[Chunk, Array], list[Array]]:
        """A function that adds up a chunk's weights at the sites of each local block."""
        # Dask sends the function to its workers, so it must not hold the blocks themselves.
        blocks = [(block.spec.find_sites, block.spec.n_sites, block.by, block.level) for block in self.local]

        def tally(chunk: Chunk, weights: Array) -> list[Array]:
            totals = []
            for find_sites, n_sites, by, level in blocks:
                total = np.bincount(find_sites(chunk), _weights_under_by(chunk, weights, by, level), n_sites)
                totals.append(total[:n_sites])  # rows of other levels may fall past the last site, with no weight
            return totals

        return tally


def _weights_under_by(chunk: Chunk, weights: Array, by: str | None, level: int | None) -> Array:
    """Fitting z f(x) to r with weights w is smoothing r / z with weights w z^2. For a level, z is its indicator."""
    if by is None:
        return weights
    if level is None:
        return weights * chunk.columns[by] ** 2
    return np.where(chunk.columns[by] == level, weights, 0)
