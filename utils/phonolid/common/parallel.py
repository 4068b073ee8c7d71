"""Parallel map over items, with BLAS limited to one thread in each worker."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache, partial
from itertools import filterfalse
from numbers import Integral
from typing import Any

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from phonolid.common.errors import InvalidArgumentError, WorkerError
lazy from phonolid.common.spawned_workers import EscalatingExecutor

MAX_PENDING_ITEMS_PER_WORKER = 8
MAX_PENDING_BYTES_PER_WORKER = 32 << 20
# For a process that has not imported NumPy yet. The libraries' thread pools would only busy-wait beside the workers.
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)

type ThreadCounts = dict[LibController, int]

_worker_function: Callable[[Any], Any]  # Set in each forked worker, because a closure cannot be pickled.


def get_core_count() -> int:
    """Return the number of logical cores that this process may use."""
    return os.process_cpu_count() or 1


def get_cores_per_item(item_count: int, jobs: int | None) -> int:
    """Return how many of `jobs` cores (None for all) each item can use, which exceeds 1 only for few items."""
    return max(1, _resolve_job_count(jobs) // max(1, item_count))


def is_main_thread() -> bool:
    """Return whether the caller is the main thread of the main process, and not a worker."""
    return threading.current_thread() is threading.main_thread() and not multiprocessing.parent_process()


def _resolve_job_count(jobs: int | None) -> int:
    if jobs is not None and (not isinstance(jobs, Integral) or jobs < 0):
        raise InvalidArgumentError(f"jobs must be a positive integer, or None for all cores, but got {jobs!r}.")
    return jobs or get_core_count()


@cache
def _find_blas_libraries() -> list[LibController]:
    import scipy.linalg  # noqa: F401  It loads a second BLAS, which numba would otherwise load later without the limit.

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _has_per_thread_setting(library: LibController) -> bool:
    return library.internal_api == "mkl" or (library.internal_api == "openblas" and library.threading_layer == "openmp")


def _limit_libraries(libraries: Iterable[LibController]) -> ThreadCounts:
    """Set each of `libraries` to one thread, and return the previous counts of those that changed."""
    previous_counts = {library: count for library in libraries if (count := library.get_num_threads()) != 1}
    _set_thread_counts(dict.fromkeys(previous_counts, 1))
    return {library: count for library, count in previous_counts.items() if library.get_num_threads() == 1}


def _set_thread_counts(thread_counts: ThreadCounts) -> None:
    for library, thread_count in thread_counts.items():
        library.set_num_threads(thread_count)
        # threadpoolctl would now ignore every other thread, including the one that has to restore the count.
        OpenBLASController.clear_controlling_thread()


class _ProcessWideBlasLimit:
    """A reference count on the limit of the libraries that have one setting for the whole process.

    If each thread saved and restored that setting, overlapping threads would restore each other's 1.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder_count = 0
        self._previous_counts: ThreadCounts = {}

    def __enter__(self) -> None:
        with self._lock:
            if self._holder_count == 0:
                self._previous_counts = _limit_libraries(filterfalse(_has_per_thread_setting, _find_blas_libraries()))
            self._holder_count += 1

    def __exit__(self, *exception_info: object) -> None:
        with self._lock:
            self._holder_count -= 1
            if self._holder_count == 0:
                _set_thread_counts(self._previous_counts)


_process_wide_blas_limit = _ProcessWideBlasLimit()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread. The previous setting is restored when the last concurrent or nested block ends.

    Do not yield from a generator inside the block, because the generator may never be resumed.
    """
    with _process_wide_blas_limit:
        previous_counts = _limit_libraries(filter(_has_per_thread_setting, _find_blas_libraries()))
        try:
            yield
        finally:
            _set_thread_counts(previous_counts)


def map_in_order[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    jobs: int | None,
    *,
    fork: bool = False,
    spawn: bool = False,
    get_size: Callable[[Item], int] | None = None,
) -> Iterator[Result]:
    """Apply `function` to `items` in parallel, and yield each result as soon as all earlier ones are ready.

    Memory use is constant, because at most MAX_PENDING_ITEMS_PER_WORKER items are read ahead for each worker.
    BLAS is limited to one thread only while `function` or `items` runs, so an abandoned iterator changes no setting.

    Args:
        function: Computes the result of one item.
        items: The inputs, which are read lazily.
        jobs: The number of workers, or None for one on each core.
        fork: Whether to prefer processes, for work that often holds the GIL, such as decoding audio. Threads are
            used where forking is unsafe.
        spawn: Whether a long run that cannot fork moves from threads to new processes, which unpickle `function`.
        get_size: Returns the bytes that an item occupies. Once each worker has an item, reading ahead then also
            stops at MAX_PENDING_BYTES_PER_WORKER.

    Raises:
        InvalidArgumentError: `jobs` is negative or not an integer.
        WorkerError: A worker process was killed.
    """
    worker_count = _resolve_job_count(jobs)
    if isinstance(items, Sized):
        worker_count = min(worker_count, max(1, len(items)))
    with closing(_generate_results(function, items, worker_count, fork, spawn, get_size)) as results:
        while True:
            try:
                with limit_blas_threads():
                    result = next(results)
            except StopIteration:
                return
            yield result


def _generate_results[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    worker_count: int,
    fork: bool,
    spawn: bool,
    get_size: Callable[[Item], int] | None,
) -> Generator[Result]:
    if worker_count == 1:
        yield from map(function, items)
        return
    executor: Executor
    task: Callable[[Item], Result]
    if fork and _is_fork_safe():
        # The workers are forked inside `limit_blas_threads`, and keep that limit.
        executor = ProcessPoolExecutor(worker_count, multiprocessing.get_context("fork"), _start_worker, (function,))
        task = _call_worker_function
    else:
        task = partial(_call_with_blas_limit, function)
        if spawn and _is_spawn_safe():
            executor = EscalatingExecutor(task, worker_count, SINGLE_THREAD_ENVIRONMENT)
        else:
            executor = ThreadPoolExecutor(worker_count)
    pending = deque[Future[Result]]()
    pending_sizes = deque[int]()

    def is_queue_full() -> bool:
        if len(pending) > MAX_PENDING_ITEMS_PER_WORKER * worker_count:
            return True
        return len(pending) > worker_count and sum(pending_sizes) > MAX_PENDING_BYTES_PER_WORKER * worker_count

    try:
        for item in items:
            pending.append(executor.submit(task, item))
            if get_size:
                pending_sizes.append(get_size(item))
            while pending and (pending[0].done() or is_queue_full()):
                if get_size:
                    pending_sizes.popleft()
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor:
        raise WorkerError(
            f"One of {worker_count} worker processes was killed, possibly for lack of memory. Retry with fewer jobs."
        ) from None
    finally:
        executor.shutdown(cancel_futures=True)


def _is_fork_safe() -> bool:
    return sys.platform == "linux" and threading.active_count() == 1 and not multiprocessing.parent_process()


def _is_spawn_safe() -> bool:
    """A worker of another pool, such as a data loader's, may not have children. A frozen application has no Python."""
    return not multiprocessing.current_process().daemon and not getattr(sys, "frozen", False)


def _call_with_blas_limit[Item, Result](function: Callable[[Item], Result], item: Item) -> Result:
    with limit_blas_threads():
        return function(item)


def _start_worker(function: Callable[[Any], Any]) -> None:
    global _worker_function
    _worker_function = function
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C then ends the worker without a traceback.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call_worker_function(item: Any) -> Any:
    return _worker_function(item)
