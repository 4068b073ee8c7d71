"""The `phonolid` command. Each subcommand has a module with a `run_command` function, imported only when it runs."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
lazy import logging

from phonolid.cli.arguments import build_parser
from phonolid.common.errors import PhonolidError
lazy from phonolid.common.parallel import SINGLE_THREAD_ENVIRONMENT

# A shell reports 128 plus the signal number for a process that a signal ended.
SIGINT_EXIT_STATUS = 130
SIGPIPE_EXIT_STATUS = 141
GC_ALLOCATION_THRESHOLD = 100_000  # Loading the kernels allocates many long-lived objects.


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line `argv` (by default `sys.argv[1:]`), and return its exit status."""
    args = build_parser().parse_args(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("phonolid").setLevel(logging.INFO)
    # Neither the locale nor a file name is necessarily UTF-8.
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    try:
        return _import_subcommand(args.command).run_command(args)
    except BrokenPipeError:  # The reader, such as `head`, has closed standard output.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return SIGPIPE_EXIT_STATUS
    except (PhonolidError, OSError) as error:
        print(f"phonolid: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return SIGINT_EXIT_STATUS


def _import_subcommand(name: str) -> ModuleType:
    os.environ.update(SINGLE_THREAD_ENVIRONMENT)
    # Garbage collection over numba's objects, during import and at exit, would take a fifth of a short run.
    atexit.register(gc.freeze)
    gc.disable()
    try:
        return import_module(f"phonolid.cli.{name}")
    finally:
        gc.freeze()
        gc.set_threshold(GC_ALLOCATION_THRESHOLD)
        gc.enable()
