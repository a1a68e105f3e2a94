"""The rows that a model was fitted to. A saved model has none."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.bases import Rows
from gamformula.engine.passes import OFFSET, TRIALS, WEIGHTS, Y
from gamformula.families import Family, Response


@dataclass(frozen=True, eq=False)
class Training:
    columns: dict[str, Array]  # each variable's numbers, or a factor's codes
    response: Response
    offset: Array | None
    index: pd.Index
    used: Array | None  # marks these rows among those given; None for all

    @property
    def n_rows(self) -> int:
        return len(self.index)

    def rows(self) -> Rows:
        response = self.response
        given = {Y: response.y, WEIGHTS: response.weights, TRIALS: response.trials, OFFSET: self.offset}
        return Rows(
            [], self.columns | {key: column for key, column in given.items() if column is not None}, self.n_rows
        )

    def pearson_residuals(self, family: Family, mu: Array) -> Array:
        return (self.response.y - mu) * np.sqrt(self.response.weights / family.variance(mu))

    def deviance_residuals(self, family: Family, mu: Array) -> Array:
        y = self.response.y
        return np.sign(y - mu) * np.sqrt(family.reported_deviance(y, mu, self.response.weights))
