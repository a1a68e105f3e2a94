"""Whole R calls, fitted or put into Python."""

from collections.abc import Mapping
from typing import Any

from gamformula.calls import Reading, as_python, read_call
from gamformula.errors import GamWarning, warn
from gamformula.model import gam
from gamformula.results import GamResults


def from_r(call: str, data: Any, context: Mapping[str, Any] | None = None) -> GamResults:
    """Fit the model of an R call, with that function's defaults. The call is parsed, and never run.

    Parameters
    ----------
    call : str
        A call of `gam` (mgcv's or Hastie's), `bam`, `gamm`, `gamm4` or `scam`, as it stands in the script:
        `'m <- bam(y ~ s(x) + s(id, bs="re"), family=poisson, data=d)'`.
    data : data frame or dict of arrays
        It takes the place of the call's own `data=`.
    context : dict, optional
        The values of R's variables that the call names, such as `{"k": 5}`.
    """
    reading = _read(call, context)
    return gam(reading.formula, data, **reading.model, context=context).fit(**reading.fit)


def translate(call: str, context: Mapping[str, Any] | None = None) -> str:
    """The Python that gives the same fit as `from_r`: an expression in `gf`, `data` and, if need be, `context`.

    `context` is as in `from_r`. It is needed here only for variables outside the formula, as in `method=m`.
    """
    return as_python(_read(call, context))


def _read(call: str, context: Mapping[str, Any] | None) -> Reading:
    reading = read_call(call, context)
    for caution in reading.cautions:
        warn(caution, GamWarning, stacklevel=3)
    return reading
