"""The criterion's Hessian with the weights free to move, which the correction of AIC needs."""

from dataclasses import dataclass, replace

import numpy as np

from gamformula.arrays import Array
from gamformula.solver.criterion import Criterion
from gamformula.solver.family_parameters import criterion_in_parameters, derivatives
from gamformula.solver.independent_rows import IndependentRows
from gamformula.solver.likelihood import WorkingModel
from gamformula.solver.penalty import Penalty

_STEP = 1e-3  # of the forward differences


@dataclass(frozen=True, eq=False)
class Curvature:
    """The search's own Hessian holds the weights still, and can be twice too large for binary random effects."""

    likelihood: IndependentRows  # whose rows have no bases, so that it keeps no model matrix
    criterion: Criterion
    working: WorkingModel
    scale: float

    def around(self, penalty: Penalty, count: int) -> tuple[Array, Array]:
        """The Hessian, and the coefficients' slopes, in the `count` chosen θ and then ψ.

        Both come from differences, at three passes over the rows per parameter.
        """
        rows = self.likelihood.rows.using(list(self.likelihood.predictor.bases.values()), reused=True)
        likelihood = replace(self.likelihood, rows=rows, typical_mean=1.0)
        steps = _STEP * np.eye(count + len(likelihood.parameters))

        def respond(step: Array) -> Array:
            if not step[count:].any():
                return self._gradient_and_coefficients(likelihood, self.working, penalty.moved(step[:count]))
            moved = likelihood.with_parameters(likelihood.parameters + step[count:])
            return self._gradient_and_coefficients(moved, moved.expand(self.working.at), penalty)

        centre = respond(np.zeros(len(steps)))
        changes = np.column_stack([respond(step) - centre for step in steps]) / _STEP
        hessian, slopes = changes[: len(steps)], changes[len(steps) :]
        return (hessian + hessian.T) / 2, slopes

    def _gradient_and_coefficients(self, likelihood: IndependentRows, near: WorkingModel, penalty: Penalty) -> Array:
        """After one Newton step in β from a working model nearby."""
        at = penalty.factorise(near.hessian).solve(near.sums)
        working = likelihood.expand(at)
        factor = penalty.factorise(working.hessian)
        trace_of = self.criterion.derivative_in_hessian(working, penalty, factor)
        working = likelihood.expand(at, trace_of=trace_of)
        own = np.empty(0)
        if len(likelihood.parameters) and working.trace_gradient is not None:
            shrinkage, direction = float(at @ penalty.times(at)), factor.solve(working.trace_gradient)
            values = criterion_in_parameters(likelihood, working, shrinkage, self.criterion, trace_of, direction)
            own = derivatives(values, likelihood, self.scale).gradient
        return np.concatenate(
            [self.criterion(working, penalty, factor).gradient, own[: len(likelihood.parameters)], at]
        )
