"""A random effect's variances and correlations, as functions of the parameters θ."""

from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.design import PenalisedBlock
from gamformula.solver.correlated_penalty import GroupPrecision


class Components(NamedTuple):
    """The correlations are those below the diagonal, row by row. The variances are relative to the scale."""

    variances: Array
    correlations: Array
    slopes: Array  # (log variances and then correlations, chosen parameters)

    @classmethod
    def of(cls, block: PenalisedBlock, log_sp: Array, chosen: Array) -> Components:
        own, to_effects = log_sp[block.parameters], block.spec.to_effects
        by_parameter = np.eye(len(chosen))[block.parameters][:, chosen]
        if to_effects is None:
            return cls(np.exp(-own) / block.spec.penalties.max(axis=0), np.empty(0), -by_parameter)
        precision = GroupPrecision(block.coefficients, np.arange(len(own)), own)
        inverse = np.linalg.inv(precision.matrix)
        covariance = to_effects @ inverse @ to_effects.T
        changes = -to_effects @ inverse @ precision.derivatives @ inverse @ to_effects.T
        variances, (i, j) = covariance.diagonal(), np.tril_indices(len(covariance), -1)
        products = np.sqrt(variances[i] * variances[j])
        correlations = np.clip(covariance[i, j] / products, -1, 1)
        relative = changes.diagonal(axis1=1, axis2=2) / variances
        turns = changes[:, i, j] / products - correlations * (relative[:, i] + relative[:, j]) / 2
        return cls(variances, correlations, np.hstack([relative, turns]).T @ by_parameter)
