"""Who gets the cores: our own threads during passes, and not BLAS's."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from queue import SimpleQueue
from typing import Any

from threadpoolctl import ThreadpoolController

_MOST_THREADS = 8  # each holds a chunk's matrix and its Gram matrix, so this bounds the memory
_LARGE = 700  # coefficients, from where BLAS's threads save more on a product than their idle spinning then costs

# While a Dask task works on one partition, the rows of the whole frame. Dask then supplies the threads.
WHOLE_ROWS = ContextVar("whole_rows", default=0)


def thread_count() -> int:
    """The cores that this process may run on, or OMP_NUM_THREADS if that is fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # a list has one for each nested level
    return min(cores, _MOST_THREADS, int(asked) if asked.isdecimal() and int(asked) else cores)


class _Pool:
    """Daemon threads that take tasks from a queue.

    `ThreadPoolExecutor` refuses work once the main thread has ended, and `multiprocessing`'s `ThreadPool` fixes the
    process's start method.
    """

    def __init__(self, count: int) -> None:
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[Any], Any], Any]] = SimpleQueue()
        for number in range(count):
            threading.Thread(target=self._work, name=f"gamformula_{number}", daemon=True).start()

    def map[T](self, function: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
        """The results in order. After an error or an interrupt, tasks that have not begun are dropped."""
        futures: deque[Future[T]] = deque()
        try:
            for item in items:
                futures.append(Future())
                self._tasks.put((futures[-1], function, item))
            while futures:
                yield futures.popleft().result()
        finally:
            for future in futures:
                future.cancel()

    def _work(self) -> None:
        # A pass within a pass, as when a user's smoother is itself a model, must not wait for these same threads.
        WHOLE_ROWS.set(1)
        with _per_thread_blas().limit(limits=1):
            while True:
                _run(*self._tasks.get())


def _run[T](future: Future[T], function: Callable[[Any], T], item: Any) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function(item))
        except BaseException as error:  # the caller waits for it
            future.set_exception(error)


@cache
def pool(count: int) -> _Pool:
    """Starting threads takes as long as a pass over 100,000 rows, so they are kept."""
    return _Pool(count)


@cache
def _per_thread_blas() -> ThreadpoolController:
    """The libraries whose limit binds only the thread that sets it."""
    return _all_blas().select(internal_api="mkl", threading_layer="openmp")


@cache
def _shared_blas() -> ThreadpoolController:
    """The libraries with one limit for the whole process, such as the OpenBLAS in NumPy's wheels."""
    per_thread = _per_thread_blas().lib_controllers
    return _all_blas().select(filepath=[lib.filepath for lib in _all_blas().lib_controllers if lib not in per_thread])


@cache
def _all_blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _SharedLimit:
    """Of several fits side by side, the first sets the process's limit and the last restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders: list[int] = []  # the thread of each
        self._limiter: Any = None

    def set(self, limited: bool) -> None:
        if limited == (self._limiter is not None):
            return
        if limited:
            self._limiter = _shared_blas().limit(limits=1)
        else:
            self._limiter.restore_original_limits()
            self._limiter = None
        # Once a thread has set OpenBLAS's limit, threadpoolctl ignores all others until that one leaves a `with`.
        with _shared_blas().limit(limits=None):
            pass


_limit = _SharedLimit()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are too small for BLAS's threads, which then spin against ours and make fits 2 to 5 times slower."""
    thread = threading.get_ident()
    with _limit.lock:
        _limit.set(True)
        _limit.holders.append(thread)
    try:
        with _per_thread_blas().limit(limits=1):
            yield
    finally:
        with _limit.lock:
            _limit.holders.remove(thread)
            _limit.set(bool(_limit.holders))


@contextmanager
def blas_threads_for(size: int) -> Iterator[None]:
    """Give BLAS its threads back for products of large matrices, unless another fit is running."""
    with _limit.lock:
        if size >= _LARGE and len(_limit.holders) == 1:
            _limit.set(False)
    try:
        yield
    finally:
        with _limit.lock:
            _limit.set(bool(_limit.holders))


def _forget_other_threads() -> None:
    """A forked process has only the thread that forked: no pool, and none of the other threads' fits."""
    pool.cache_clear()
    _limit.holders = [thread for thread in _limit.holders if thread == threading.get_ident()]
    _limit.set(bool(_limit.holders))
    _limit.lock.release()


if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(
        before=_limit.lock.acquire, after_in_parent=_limit.lock.release, after_in_child=_forget_other_threads
    )
