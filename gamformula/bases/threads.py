"""Who gets the cores: our own threads during passes, and not BLAS's."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_holders: list[None] = []
_limits = ExitStack()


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
