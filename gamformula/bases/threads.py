"""Who gets the cores: our own threads during passes, and not BLAS's."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache

from threadpoolctl import ThreadpoolController

_MOST_THREADS = 8
_LARGE = 700  # the size of matrices whose products outlast the spinning that follows them

# While a Dask task works on one partition, the rows of the whole frame. Dask then supplies the threads.
WHOLE_ROWS = ContextVar("whole_rows", default=0)

_lock = threading.Lock()
_holders: list[None] = []
_limits = ExitStack()


def pool() -> ThreadPoolExecutor:
    """Starting threads takes as long as a pass over 100,000 rows, so they are kept. A forked process gets its own."""
    return _pool_of(os.getpid())


@lru_cache(1)
def _pool_of(process: int) -> ThreadPoolExecutor:
    # A pass within a pass, as when a user's smoother is itself a model, must not wait for the threads that it holds.
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS), "gamformula", WHOLE_ROWS.set, (1,))


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def _limit() -> None:
    _limits.enter_context(_controller().limit(limits=1, user_api="blas"))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are too small for BLAS's threads, which then spin against ours and make fits 2 to 5 times slower.

    The setting belongs to the process, so of several fits side by side the first sets it and the last restores it.
    """
    with _lock:
        if not _holders:
            _limit()
        _holders.append(None)
    try:
        yield
    finally:
        with _lock:
            _holders.pop()
            if not _holders:
                _limits.close()


@contextmanager
def blas_threads_for(size: int) -> Iterator[None]:
    """Give BLAS its threads back for products of large matrices, unless another fit is running."""
    with _lock:
        if lifted := size >= _LARGE and len(_holders) == 1:
            _limits.close()
    try:
        yield
    finally:
        with _lock:
            if lifted and _holders:
                _limit()
