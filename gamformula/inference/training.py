"""The rows that a model was fitted to. A saved model has none."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.bases import Chunk, Rows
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

    def scores(self, family: Family, eta: Array) -> Array:
        """Each row's derivative of the log-likelihood in eta, at unit scale."""

        def score(chunk: Chunk) -> Array:
            return family.working(*(chunk.columns[name] for name in ("y", "eta", "weights")))[1]

        return Rows([], {"y": self.response.y, "eta": eta, "weights": self.response.weights}, self.n_rows).collect(
            score
        )

    def pearson_residuals(self, family: Family, mu: Array) -> Array:
        return (self.response.y - mu) * np.sqrt(self.response.weights / family.variance(mu))

    def deviance_residuals(self, family: Family, mu: Array) -> Array:
        y = self.response.y
        return np.sign(y - mu) * np.sqrt(family.reported_deviance(y, mu, self.response.weights))
