"""Where the search for smoothness starts, when the rows say nothing about some coefficients."""

from types import SimpleNamespace

import numpy as np
import pytest

from gamformula.errors import DataWarning
from gamformula.sklearn import GAMRegressor
from gamformula.solver.starts import _balancing_points


@pytest.mark.parametrize("seed", range(4))
def test_variables_with_three_values_can_be_fitted(seed):
    """They inform one of a spline's three penalised coefficients, so the median one has only rounding error."""
    x, y = (3 * np.random.RandomState(seed).uniform(size=(20, 5))).astype(int), np.array([3, 4] * 10)
    with pytest.warns(DataWarning, match="only 3 distinct values"):
        residuals = y - GAMRegressor(family="poisson").fit(x, y).predict(x)
    assert residuals @ np.column_stack([np.ones(20), x]) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
@pytest.mark.parametrize(
    ("information", "typical"),
    [([9, 2, 1e-16, 1e-17], 2), ([9, 1e-16, 1e-17, -1e-17], 9), ([9, 2, 1e-10, 1e-11], 1e-10)],
    ids=["some", "none", "little"],
)
def test_rounding_error_is_not_information(information, typical, unit):
    block = SimpleNamespace(coefficients=slice(0, 4))
    design = SimpleNamespace(penalised=[block], penalties=np.array([[0.0], [1], [1], [1]]), is_logarithm=[True])
    balance, _ = _balancing_points(design, unit * np.array(information))
    assert balance == pytest.approx(np.log(1.5 * typical * unit))
