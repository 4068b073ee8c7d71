"""Decorators that compile functions with numba and cache the machine code on disk."""

import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import event
from platformdirs import user_cache_path

# A source file that contains one of these byte strings defines compiled code.
_COMPILED_CODE_MARKERS = (b"@kernel", b"@intrinsic")
# Just below glibc's upper limit of 32 MiB for its dynamic mmap threshold.
_MMAP_THRESHOLD_BYTES = 31 << 20


def _compute_cache_directory() -> Path:
    """Return a cache directory whose name is the digest of all source files that define compiled code.

    numba invalidates a cached function only when that function's source file changes. Without the digest, it would
    run stale code after an edit to a callee in another file.
    """
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if any(marker in source for marker in _COMPILED_CODE_MARKERS):
            digest.update(source)
    base_directory = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("phonolid"))
    return base_directory / digest.hexdigest()[:16]


class _CompilationListener(event.Listener):
    """Logs one message per process when numba starts to compile a kernel of this package."""

    has_logged = False

    def on_start(self, compile_event: event.Event) -> None:
        if not self.has_logged and compile_event.data["dispatcher"].py_func.__module__.startswith("phonolid"):
            self.has_logged = True
            logging.getLogger("phonolid").info("Compiling for this processor. Only the first run has this delay.")

    def on_end(self, compile_event: event.Event) -> None:
        """Do nothing: `event.Listener` requires this method."""


_CACHE_DIRECTORY = _compute_cache_directory()
event.register("numba:compile", _CompilationListener())
# Freeing this block raises glibc's mmap threshold to its size. Smaller arrays then reuse heap memory instead of
# mapping new pages, which saves about 10% of the run time.
np.empty(_MMAP_THRESHOLD_BYTES, np.uint8)


def kernel[Function: Callable[..., Any]](function: Function, **options: bool) -> Function:
    """Compile `function` on its first call, and cache the machine code.

    The compiled function releases the GIL and does no bounds checking. It may reassociate floating-point operations,
    but it handles infinities correctly.

    Args:
        function: A function that numba can compile in nopython mode.
        **options: Additional options for `numba.njit`.

    Returns:
        A numba dispatcher with the signature of `function`.
    """
    fastmath_flags = {"contract", "reassoc", "arcp", "nsz"}
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", fastmath=fastmath_flags, **options)
    previous_cache_directory = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_CACHE_DIRECTORY)
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # No cache directory is writable, so every process compiles.
        pass
    finally:
        numba.config.CACHE_DIR = previous_cache_directory
    return cast(Function, dispatcher)


def kernel_part[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that a kernel calls in an inner loop.

    Args:
        function: The helper. It is always inlined and has no reference counting, so it cannot allocate arrays.

    Returns:
        A numba dispatcher with the signature of `function`.
    """
    return kernel(function, forceinline=True, _nrt=False)
