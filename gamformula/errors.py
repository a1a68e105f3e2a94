"""The exceptions and warnings that users can catch."""

from collections.abc import Iterable
from difflib import get_close_matches


class GamError(ValueError):
    """The model cannot be built, fitted or used as asked."""


class FormulaError(GamError):
    """The formula is at fault."""


class DataError(GamError):
    """The data are at fault."""


class GamWarning(UserWarning):
    """There is a result, and something about it deserves a look."""


class ConvergenceWarning(GamWarning):
    """The fit stopped before it converged."""


class DataWarning(GamWarning):
    """Something in the data limits what the fit can say."""


class ExtrapolationWarning(GamWarning):
    """A prediction lies beyond the data that the model was fitted to."""


def near_miss(name: str, candidates: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the candidate closest to `name`, or "" when none is close."""
    folded = {candidate.casefold().strip(): candidate for candidate in candidates}
    matches = get_close_matches(name.casefold().strip(), folded, n=1)
    return f" Did you mean {folded[matches[0]]!r}?" if matches else ""
