"""The text of an R call to the arguments of `gam()` and `fit()`. The call is parsed and never run."""

from gamformula.calls.printing import as_python
from gamformula.calls.reading import Reading, read_call

__all__ = ["Reading", "as_python", "read_call"]
