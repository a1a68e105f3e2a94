"""Which terms adapt their resolution to where the rows are."""

from gamformula.smoothers.protocol import Request
from gamformula.smoothers.sample import Sample


def adapts(request: Request, *options: str) -> bool:
    """R's dialects do not, nor does a term with any of these options, which are defined in the variables as given."""
    return request.dialect.name is None and not request.given(*options)


def smoothing_sample(request: Request, *options: str) -> Sample:
    """The rows, evened if the term `adapts`."""
    return request.sample.evened(request.keys) if adapts(request, *options) else request.sample
