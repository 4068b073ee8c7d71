"""Worker processes for a host that cannot fork: one with other threads, or on macOS or Windows.

loky starts them without importing the host's main module, so a script needs no `if __name__ == "__main__"` guard.
"""

import io
import logging
import pickle
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import is_dataclass
from functools import cached_property
from typing import Any, override

lazy import cloudpickle
lazy import loky

# A process takes a second or two to load NumPy, numba and the kernels, which a shorter batch would not recover.
SPAWN_DELAY_SECONDS = 1.0
IDLE_TIMEOUT_SECONDS = 60  # This also ends the workers of a host that was killed.

_logger = logging.getLogger("phonolid")
_pickled_function: bytes  # Set in each worker process.
_worker_function: Callable[[Any], Any] | None = None


class EscalatingExecutor(Executor):
    """Runs one function on threads at first, and on new processes as soon as those have started.

    It keeps the threads if the function cannot be pickled, or if the processes cannot start or unpickle it.
    """

    def __init__(self, function: Callable[[Any], Any], worker_count: int, environment: dict[str, str]) -> None:
        self._function = function
        self._worker_count = worker_count
        self._environment = environment
        self._threads = ThreadPoolExecutor(worker_count)
        self._processes: Any = None
        self._start_future: Future[None] | None = None
        self._spawn_time = time.monotonic() + SPAWN_DELAY_SECONDS

    @override
    def submit(self, function: Callable[[Any], Any], /, item: Any) -> Future[Any]:  # type: ignore[override]
        """Schedule `function(item)`. `function` must be the constructor's, of which each process has a copy."""
        assert function is self._function
        if self._start_future is None and time.monotonic() >= self._spawn_time:
            self._start_future = self._start_processes()
            self._start_future.add_done_callback(_log_start_failure)
        if self._start_future and self._start_future.done() and not self._start_future.exception():
            return self._processes.submit(_call_worker_function, item)
        return self._threads.submit(function, item)

    @override
    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if self._processes:
            self._processes.shutdown(wait=wait, kill_workers=cancel_futures)
        self._threads.shutdown(wait, cancel_futures=cancel_futures)

    def _start_processes(self) -> Future[None]:
        try:
            self._processes = loky.ProcessPoolExecutor(
                self._worker_count,
                timeout=IDLE_TIMEOUT_SECONDS,
                initializer=_store_function,
                initargs=(_pickle_without_caches(self._function),),
                env=self._environment,
            )
            return self._processes.submit(_load_function)
        except Exception as error:  # A user's encoder can fail to pickle with any type of exception.
            failed_future = Future[None]()
            failed_future.set_exception(error)
            return failed_future


def _log_start_failure(start_future: Future[None]) -> None:
    error = None if start_future.cancelled() else start_future.exception()
    if error:
        _logger.debug("Worker processes are unavailable, so threads are used: %r", error)


def _pickle_without_caches(function: Callable[[Any], Any]) -> bytes:
    """Pickle `function` without the cached properties of dataclasses, which are large and cheap to recompute."""

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            value_type = type(value)
            if is_dataclass(value_type) and hasattr(value, "__dict__"):
                state = {
                    name: attribute
                    for name, attribute in vars(value).items()
                    if not isinstance(getattr(value_type, name, None), cached_property)
                }
                if len(state) < len(vars(value)):
                    return object.__new__, (value_type,), state
            return super().reducer_override(value)

    buffer = io.BytesIO()
    Pickler(buffer).dump(function)
    return buffer.getvalue()


def _store_function(pickled_function: bytes) -> None:
    """Keep the function pickled, because loky would print the traceback of an initializer that fails."""
    global _pickled_function
    _pickled_function = pickled_function


def _load_function() -> None:
    global _worker_function
    if _worker_function is None:
        _worker_function = pickle.loads(_pickled_function)


def _call_worker_function(item: Any) -> Any:
    _load_function()
    assert _worker_function is not None
    return _worker_function(item)
