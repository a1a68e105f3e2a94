"""Who gets the cores: our own threads during passes, and not BLAS's."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache

from threadpoolctl import ThreadpoolController

_MOST_THREADS = 8
_lock = threading.Lock()
_holders: list[None] = []
_limits = ExitStack()


def pool() -> ThreadPoolExecutor:
    """Starting threads takes as long as a pass over 100,000 rows, so they are kept. A forked process gets its own."""
    return _pool_of(os.getpid())


@lru_cache(1)
def _pool_of(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS), "gamformula")


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are too small for BLAS's threads, which then spin against ours and make fits 2 to 5 times slower.

    The setting belongs to the process, so of several fits side by side the first sets it and the last restores it.
    """
    with _lock:
        if not _holders:
            _limits.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders.append(None)
    try:
        yield
    finally:
        with _lock:
            _holders.pop()
            if not _holders:
                _limits.close()
