"""The likelihood of independent rows with one linear predictor, whatever their family.

A pass adds up products of the local bases B, and the predictor's map T then takes them to the coefficients.
Each pass's function holds only what it needs, since it may be sent to other processes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gamformula.arrays import Array
from gamformula.data.model_data import ETA, OFFSET, WEIGHTS, Y
from gamformula.design import Design, Predictor
from gamformula.families import Family
from gamformula.linalg import Square
from gamformula.linalg.arrow import with_ridge
from gamformula.rows import Chunk, Source
from gamformula.solver.likelihood import Likelihood, RowWeights, WorkingModel

# Separation: the best fit sends some rows' linear predictors to infinity, and their weights to zero.
STILL_MOVING = 0.02  # a change in a row's linear predictor that shows it; a converged row's is below 1e-4
RUNNING = 0.5  # under a canonical link, such a row moves by about 1 in every cycle
_LEAST_WEIGHT = 1e-11  # of the mean weight at the start. It is added to every row's, so that H stays invertible
_FAR = 50.0  # on the link's scale. That weight stops a separated row before here, so a row beyond is an outlier
_RIDGE = 1e-14  # of the size of rounding error. It keeps H invertible when separation takes whole regions beyond that


def baseline(chunk: Chunk, shift: float) -> Array | float:
    """The part of the linear predictor that has no coefficient."""
    return shift + chunk.columns[OFFSET] if OFFSET in chunk.columns else shift


def at_last_fit(chunk: Chunk, family: Family) -> tuple[Array, Array, Array]:
    """Each row's linear predictor, score and weight: at the last fit, or else at the family's guess."""
    y, prior = chunk.columns[Y], chunk.columns[WEIGHTS]
    eta = chunk.columns[ETA] if ETA in chunk.columns else family.link(family.start(y, prior))
    return eta, *family.working(y, eta, prior)[1:]


@dataclass(frozen=True, eq=False)
class FirstPass:
    """Sums over the local bases at the first guess. The design is made from them, so they cannot need it."""

    unit_gram: Square  # B'B
    gram: Square  # B'WB
    sums: Array  # B'Wz
    total: float  # z'Wz

    @classmethod
    def of(cls, rows: Source, family: Family, shift: float) -> FirstPass:
        def add_up(chunk: Chunk) -> list[Any]:
            matrix = chunk.matrix()
            eta, score, weights = at_last_fit(chunk, family)
            unit = matrix.gram(np.ones(chunk.n_rows))
            weighted_z = weights * (eta - baseline(chunk, shift)) + score
            low, high = weights.min(), weights.max()
            if low == high == 1:  # one matrix then serves twice, and is added up once
                return [unit, 0.0, 0.0, matrix.sums(weighted_z), weighted_z @ weighted_z]
            weighted = unit * high if high - low <= 1e-14 * high else matrix.gram(weights)
            z = weighted_z / np.maximum(weights, np.finfo(float).tiny)
            return [0.0, unit, weighted, matrix.sums(weighted_z), weighted_z @ z]

        shared, unit, weighted, sums, total = rows.total(add_up)
        return cls(shared + unit, shared + weighted, sums, total)


@dataclass(frozen=True, eq=False)
class IndependentRows(Likelihood):
    rows: Source  # with the predictor's bases
    predictor: Predictor
    family: Family
    shift: float  # a constant kept out of the coefficients, so that a large mean costs no digits
    first_pass: FirstPass
    tally_sites: Callable[[Chunk, Array], list[Array]] | None  # adds up weights for the local smoothers
    typical_mean: float = 1.0  # of the response, at which `weight_ratios` are taken

    @classmethod
    def of(cls, rows: Source, design: Design, family: Family, shift: float, first_pass: FirstPass) -> IndependentRows:
        mean = 1.0
        # Only penalties that are chosen can follow the weights. A mean of 1 makes every ratio 1.
        all_chosen = all(sp is None and block.spec.df is None for block in design.penalised for sp in block.spec.given)
        if len(family.parameters) and not family.known_scale and all_chosen:
            mean = rows.total(lambda chunk: [chunk.columns[Y].sum()])[0] / rows.n_rows
        return cls(
            rows, design.predictor, family, shift, first_pass, design.site_tally() if design.local else None, mean
        )

    @property
    def n_rows(self) -> int:
        return self.rows.n_rows

    @property
    def is_quadratic(self) -> bool:
        return self.family.is_least_squares

    @property
    def is_canonical(self) -> bool:
        return self.family.canonical

    @property
    def known_scale(self) -> bool:
        return self.family.known_scale

    def start(self) -> WorkingModel:
        family, tally, first = self.family, self.tally_sites, self.first_pass
        by_site = self.rows.total(lambda chunk: tally(chunk, at_last_fit(chunk, family)[2])) if tally else []
        at = np.zeros(self.predictor.n_coefficients)
        return self._contracted(at, first.total, first.sums, first.gram, None, None, by_site)

    def expand(
        self, at: Array, observed: bool = True, trace_of: Square | None = None, trace_fisher: bool = False
    ) -> WorkingModel:
        family, shift, tally = self.family, self.shift, self.tally_sites
        observed = observed and not family.canonical
        coefficients = self.predictor.expand(at)
        form = None if trace_of is None else self.predictor.expand_both(trace_of)
        mean_weight = float(self.first_pass.gram[0, 0]) / self.n_rows
        least_weight = _LEAST_WEIGHT * mean_weight if family.can_separate else 0.0

        def add_up(chunk: Chunk) -> list[Any]:
            matrix = chunk.matrix()
            y, prior = chunk.columns[Y], chunk.columns[WEIGHTS]
            eta = matrix.times(coefficients) + baseline(chunk, shift)
            deviance, score, weights = family.working(y, eta, prior)
            weights += _least_weights(least_weight, eta, shift)
            hessian: Square | float = 0.0
            trace_gradient: Array | float = 0.0
            if np.isfinite(deviance) and observed:
                curvature, slope = family.observed(y, eta, prior)
                hessian = matrix.gram(curvature)
            if np.isfinite(deviance) and form is not None:
                slope = slope if observed and not trace_fisher else family.expected_slope(eta, prior)
                trace_gradient = matrix.sums(matrix.quadratic(form) * slope)  # B'(diag(BMB') dw/deta)
            by_site = tally(chunk, weights) if tally else []
            return [deviance, matrix.sums(score), matrix.gram(weights), hessian, trace_gradient, *by_site]

        deviance, score, expected, hessian, trace_gradient, *by_site = self.rows.total(add_up)
        if not np.isfinite(deviance):
            return replace(self._contracted(at, 0.0, score, expected, None, None, by_site), deviance_at=np.inf)
        hessian = hessian if observed else None
        trace_gradient = None if form is None else trace_gradient
        return self._contracted(at, deviance, score, expected, hessian, trace_gradient, by_site)

    def saturated(self, scale: float) -> float:
        family = self.family
        return self.rows.total(
            lambda chunk: [family.saturated_loglik(chunk.columns[Y], chunk.columns[WEIGHTS], scale)]
        )[0]

    def fitted(self, coefficients: Array) -> Source:
        """The rows with their linear predictor."""
        expanded, shift = self.predictor.expand(coefficients), self.shift
        return self.rows.with_column(ETA, lambda chunk: chunk.matrix().times(expanded) + baseline(chunk, shift))

    def innovations(self, coefficients: Array, fitted: Source) -> tuple[Source, Callable[[Chunk], Array]]:
        """Rows, and residuals of theirs that are uncorrelated under the model. `fitted` has the linear predictor."""
        family = self.family
        return fitted, lambda chunk: at_last_fit(chunk, family)[1]

    @property
    def can_separate(self) -> bool:
        return self.family.can_separate

    def is_separating(self, step: Array) -> bool:
        limit = RUNNING if self.family.canonical else STILL_MOVING
        return self.can_separate and self.predictor.squared_size(step, self.first_pass.unit_gram) >= limit**2

    @property
    def parameters(self) -> Array:
        return self.family.parameters

    @property
    def parameter_bounds(self) -> tuple[Array, Array]:
        return self.family.parameter_bounds

    def with_parameters(self, parameters: Array) -> Self:
        return replace(self, family=self.family.with_parameters(parameters))

    def relaxed(self) -> Self | None:
        family = self.family.relaxed()
        return None if family == self.family else replace(self, family=family)

    def weight_ratios(self, parameters: Array) -> Array:
        if self.known_scale or not parameters.size:
            return super().weight_ratios(parameters)
        mean = np.array([self.typical_mean])
        variances = [self.family.with_parameters(each).variance(mean)[0] for each in parameters]
        return self.family.variance(mean)[0] / np.array(variances)

    def along_parameters(
        self, at: Array, parameters: Array, scales: Array, trace_of: Square | None, direction: Array | None
    ) -> tuple[Array, Array, Array]:
        families = [self.family.with_parameters(each) for each in parameters]
        coefficients, shift, link = self.predictor.expand(at), self.shift, self.family.link
        form = None if trace_of is None else self.predictor.expand_both(trace_of)
        along = None if direction is None else self.predictor.expand(direction)

        def add_up(chunk: Chunk) -> list[Array]:
            y, prior = chunk.columns[Y], chunk.columns[WEIGHTS]
            pairs = zip(families, scales, strict=True)
            saturated = np.array([family.saturated_loglik(y, prior, scale) for family, scale in pairs])
            deviance, trace = np.zeros((2, len(families)))
            if not parameters.size:
                return [saturated, deviance, trace]
            matrix = chunk.matrix()
            eta = matrix.times(coefficients) + baseline(chunk, shift)
            if form is None or along is None:
                mu = link.inverse(eta)
                for family in set(families):
                    deviance[[each == family for each in families]] = family.unit_deviance(y, mu, prior).sum()
                return [saturated, deviance, trace]
            leverages, moves = matrix.quadratic(form), matrix.times(along)
            for family in set(families):  # points that differ only in the scale share these
                same = [each == family for each in families]
                deviance[same], score, _ = family.working(y, eta, prior)
                trace[same] = (leverages * family.observed(y, eta, prior)[0] + moves * score).sum()
            return [saturated, deviance, trace]

        saturated, deviance, trace = self.rows.total(add_up)
        return saturated, deviance, trace

    def _contracted(
        self,
        at: Array,
        deviance: float,
        score: Array,
        expected: Square,
        observed: Square | None,
        trace_gradient: Array | None,
        by_site: list[Array],
    ) -> WorkingModel:
        """From sums over the local bases, of which the first function is the constant."""
        predictor = self.predictor
        weights = RowWeights(
            total=float(expected[0, 0]),
            by_coefficient=predictor.contract(expected[0]),
            by_site=tuple(by_site),
            basis_gram=expected,
            basis_sums=score + expected @ predictor.expand(at),
        )
        information = predictor.contract_both(expected)
        return WorkingModel.around(
            at,
            deviance,
            predictor.contract(score),
            with_ridge(information, _RIDGE) if self.can_separate else information,
            None if observed is None else predictor.contract_both(observed),
            None if trace_gradient is None else predictor.contract(trace_gradient),
            weights,
        )


def _least_weights(least: float, eta: Array, shift: float) -> Array | float:
    """A far outlier's leverage would turn even this little weight into information, so it fades with the distance."""
    if not least or shift - _FAR < eta.min() <= eta.max() < shift + _FAR:
        return least
    return least * (_FAR / np.fmax(np.abs(eta - shift), _FAR)) ** 2
