"""A progress bar for fits that turn out to be long."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

lazy from tqdm.auto import tqdm

_PATIENCE = 2.0  # seconds


class _Progress:
    def __init__(self, description: str) -> None:
        self._description, self._start, self._steps = description, time.monotonic(), 0
        self.bar: Any = None

    def advance(self) -> None:
        self._steps += 1
        if self.bar is not None:
            self.bar.update()
        elif time.monotonic() - self._start > _PATIENCE:
            # `disable=None` keeps it to terminals and notebooks, out of log files.
            self.bar = tqdm(desc=self._description, initial=self._steps, unit=" steps", leave=False, disable=None)


_current: ContextVar[_Progress | None] = ContextVar("progress", default=None)


@contextmanager
def showing_progress(description: str) -> Iterator[None]:
    """Within another, the outer one goes on counting."""
    if _current.get() is not None:
        yield
        return
    token = _current.set(progress := _Progress(description))
    try:
        yield
    finally:
        _current.reset(token)
        if progress.bar is not None:
            progress.bar.close()


def advance() -> None:
    """Count a step: a chunk of rows, or a trial of smoothness."""
    if (progress := _current.get()) is not None:
        progress.advance()
