"""A formula's smooth terms as functions to fit: each with its smoother's basis, multiplied by any `by`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Basis, Constant, Indicator, Level, Products, Tensor
from gamformula.data import Kind
from gamformula.design.blocks import AnyBlock, LocalBlock, PenalisedBlock
from gamformula.design.predictor import Piece, Predictor
from gamformula.dialects import Dialect
from gamformula.formula import RandomTerm, SmoothTerm
from gamformula.linalg import Square
from gamformula.notes import Note
from gamformula.smoothers import Block, Local, Plan, Request, Sample, Smoother
from gamformula.smoothers.links import LinkedTerm
from gamformula.smoothers.pooling import pooled_sample

_LEAST_KNOTS = 3  # with two, a spline is a line
_FEW_VALUES = 4  # below which a user who asks for a curve should hear how little it can bend
_LEAST_SPREAD = 1e-3  # of a level's distance from the centre of all rows; below it, sums of squares lose its slope
_ROUNDING = 1e-10  # of a sum of squares, when its terms cancel
_UNPLACED = slice(0, 0)  # a block gets its place last, when its size is known


@dataclass(frozen=True, eq=False)
class Smooth:
    """One function to fit: a term, or one level of a term with a factor `by`."""

    label: str
    term: SmoothTerm
    keys: tuple[str, ...]
    plan: Plan
    basis_name: str
    basis: Basis  # the plan's times `by`; levels may share it
    row: int = 0  # where the plan's functions start in it
    level: int | None = None
    multiplier: str | None = None  # a numeric `by`
    n_rows: int | None = None  # that the plan saw, if only one level's
    notes: tuple[Note, ...] = ()
    local: bool = False
    pooled_means: Array | None = None  # of the plan's functions, over the variables of all the terms linked to it

    @property
    def by(self) -> str | None:
        """The key of the term's `by` variable."""
        return None if self.term.by is None else self.term.by.text

    @property
    def all_keys(self) -> tuple[str, ...]:
        return self.keys if self.by is None else (*self.keys, self.by)

    @property
    def centred(self) -> bool:
        return self.multiplier is None and self.plan.constant is not None

    def piece(self, coefficients: Array) -> Piece:
        """The functions that have these coefficients in the plan's basis."""
        return Piece(self.basis_name, coefficients, self.row)

    def blocks(self, bases: Predictor, gram: Square) -> list[AnyBlock]:
        """As they would be if it were the only term. `gram` is B'B for `bases`, whose first function is 1.

        A level that lies too far from the centre of all the rows is centred over its own.
        """
        own = bases.functions(self.piece(np.ones(self.plan.basis.size)))
        means = self._means(own.start - self.row, gram) if self.centred else None
        own_gram = cast(Array, gram[own, own])  # a wide random effect's is not dense, and it does not read it
        specs = self.plan.blocks(own_gram, means)
        if self.level is not None and self.n_rows is None and (constant := self.plan.constant) is not None:
            sums = gram[0, own]
            if (count := sums @ constant) > 0 and _hides_slope(specs, constant, sums / count, own_gram / count):
                means = sums / count
                specs = self.plan.blocks(own_gram, means)
        return [self._block(spec, means) for spec in specs]

    def _means(self, start: int, gram: Square) -> Array:
        """Levels that share a basis are centred over all rows, as in mgcv, and those with their own over their own."""
        if self.pooled_means is not None:
            return self.pooled_means
        sums_by_level = gram[0, start : start + self.basis.size].reshape(-1, self.plan.basis.size)
        return sums_by_level.sum(axis=0) / (self.n_rows or gram[0, 0])

    def _block(self, spec: Block, means: Array | None) -> AnyBlock:
        if isinstance(spec, Local):
            size = self.plan.basis.size
            left_out = spec.polynomials if spec.leaves_polynomials else spec.polynomials[:, :0]
            pieces, no_overlap = (self.piece(np.ones(size)),), np.zeros((0, size))
            return LocalBlock(spec, _UNPLACED, self.by, self.level, means, left_out, no_overlap, self.label, pieces)
        spec = spec.with_penalties(np.array([sp != 0 for sp in spec.given], bool))
        link = self.term.link if isinstance(self.term, LinkedTerm) else None
        return PenalisedBlock(spec, _UNPLACED, _UNPLACED, self.centred, self.label, (self.piece(spec.transform),), link)


def _hides_slope(specs: Sequence[Block], constant: Array, means: Array, products: Array) -> bool:
    """Whether an unpenalised function varies over a level's rows, but far less than the constant that centring added.

    `means` and `products` are the level's own means of the basis functions and of their products.
    """
    for spec in specs:
        if not isinstance(spec, Local) and (spec.scan or spec.df is not None):  # mgcv's bases keep R's coefficients
            free = spec.transform[:, spec.unpenalised]
            offsets = means @ free
            centred = free - np.outer(constant, offsets)
            variances = np.einsum("ij,ij->j", centred, products @ centred)
            does_vary = variances > _ROUNDING * (products.diagonal() @ centred**2)
            if (does_vary & (variances < (_LEAST_SPREAD * offsets) ** 2)).any():
                return True
    return False


def plan_smooths(
    term: SmoothTerm,
    smoother: Smoother,
    sample: Sample,
    kinds: Mapping[str, Kind],
    dialect: Dialect,
    n_terms: int,
    growth: int,
) -> list[Smooth]:
    """The term's one smooth, or one for each level of a factor `by`. The model has `n_terms` smooth terms."""
    keys = tuple(variable.text for variable in term.variables)
    by = None if term.by is None else term.by.text
    n_levels = len(kinds[by].levels) if by is not None and kinds[by].is_factor else 1
    # Each term and the residual get an equal share of a level's rows. A spline has two more functions than knots.
    budget = max(_LEAST_KNOTS, sample.n_rows // n_levels // (n_terms + 1) - 2)
    request = Request(term, keys, sample, dialect, budget, growth)
    for key in keys if by is None else (*keys, by):
        if kinds[key].width is not None:
            raise request.formula_error(f"{key} has several columns, and a smooth takes variables of one.")
    if isinstance(term, LinkedTerm) and term.is_pooled:
        request = _pooled(request, term)
    if by is None:
        return [_plan(request, smoother)]
    if kinds[by].is_factor:
        return _by_factor(request, smoother, by, kinds[by])
    return [_by_number(request, smoother, by)]


def _pooled(request: Request, term: LinkedTerm) -> Request:
    """The request with the variables of all the linked terms in place of its own."""
    sample = request.sample
    for key in request.keys:
        if key not in sample.levels and sample[key].n_distinct == 1 and request.option("bs") != "re":
            raise request.data_error(f"{key} is constant, so it cannot share a basis. Leave the term out.")
    for other_keys in term.pooled_keys:
        for key, other in zip(request.keys, other_keys, strict=True):
            if key in sample.levels and other not in sample.levels:
                raise request.data_error(
                    f"{key} is a factor, but {other}, in its place in a term with the same id, is numeric. "
                    f"Write the variables in the same order, or write factor({other})."
                )
    if term.ignored:
        names = " or ".join(f"{name}=" for name in term.ignored)
        request.notes.append(Note("linked_options", term=term.label, first=term.first_label, names=names))
    return replace(request, sample=pooled_sample(sample, request.keys, term.pooled_keys))


def _by_number(request: Request, smoother: Smoother, by: str) -> Smooth:
    smooth, values = _plan(request, smoother), request.sample[by].values
    # As in mgcv, a constant multiplier leaves the smooth centred, since the intercept then has its level.
    # A local rule centres on the premise that its functions add up to 1, so there the constant must be 1.
    stays_centred = len(values) == 1 and (values[0] == 1 or not smoother.local)
    basis = Tensor((Products.unchanged(by), smooth.basis))
    return replace(smooth, basis=basis, multiplier=None if stays_centred else by)


def _by_factor(request: Request, smoother: Smoother, by: str, kind: Kind) -> list[Smooth]:
    labels = {code: f"{request.term.label}:{level}" for code, level in enumerate(kind.levels)}
    if kind.ordered:  # the first level is the reference, and the others' smooths are differences from it
        del labels[0]
    if smoother.local:
        return [_on_own_rows(request, smoother, label, by, code) for code, label in labels.items()]
    shared = _plan(request, smoother)
    if request.given("df"):  # each level must have the points for it, and not only all of them together
        for code, label in labels.items():
            _for_level(request, label, by, code).checked_df()
    basis = Tensor((Indicator(by, len(kind.levels)), shared.basis))
    return [
        replace(shared, label=label, basis=basis, row=code * shared.basis.size, level=code)
        for code, label in labels.items()
    ]


def _for_level(request: Request, label: str, by: str, code: int) -> Request:
    return replace(request, term=replace(request.term, label=label), sample=request.sample.where(by, code), notes=[])


def _on_own_rows(request: Request, smoother: Smoother, label: str, by: str, code: int) -> Smooth:
    own = _for_level(request, label, by, code)
    smooth = _plan(own, smoother)
    basis = Tensor((Level(by, code), smooth.basis))
    return replace(smooth, term=request.term, basis=basis, level=code, n_rows=own.sample.n_rows)


def _plan(request: Request, smoother: Smoother) -> Smooth:
    """The smooth before any `by`, and without any variable that never changes."""
    sample, keys, label = request.sample, request.keys, request.term.label
    constant = [key for key in keys if key not in sample.levels and sample[key].n_distinct == 1]
    varying = tuple(key for key in keys if key not in constant)
    has_options_by_variable = any(isinstance(value, tuple) for _, value in request.term.options)
    if request.option("bs") == "re" or isinstance(request.term, RandomTerm) or not constant:
        plan = smoother.plan(request)
        if plan.automatic and len(keys) == 1 and (count := sample[keys[0]].n_distinct) < _FEW_VALUES:
            request.notes.append(Note("few_values", term=label, df=count - 1, name=keys[0], count=count))
    elif not varying:
        plan = Plan("constant", Constant(), lambda gram, means: [], np.ones(1))
        request.notes.append(Note("constant_smooth", term=label, name=constant[0]))
    elif has_options_by_variable or request.option("bs") == "fs":
        raise request.data_error(f"{constant[0]} is constant. Leave it out of the term.")
    else:
        plan = smoother.plan(replace(request, keys=varying))
        request.notes.append(Note("constant_margin", term=label, varying=" and ".join(varying), name=constant[0]))
    smooth = Smooth(
        label, request.term, keys, plan, label, plan.basis, notes=tuple(request.notes), local=smoother.local
    )
    if isinstance(request.term, LinkedTerm) and request.term.is_pooled and plan.constant is not None:
        # As in mgcv, linked terms share one constraint, which makes their penalties the same matrices.
        return replace(smooth, pooled_means=sample.moments(plan.basis)[0])
    return smooth
