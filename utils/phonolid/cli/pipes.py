"""Temporary copies of standard input and named pipes, because audio decoders need to seek."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

from phonolid.common.errors import InvalidArgumentError
from phonolid.common.files import STDIN_NAME, is_pipe


@contextmanager
def buffer_pipes(names: Sequence[str]) -> Iterator[list[Path]]:
    """Yield a seekable file for each of `names`: a temporary copy for a pipe, and otherwise the file itself."""
    if STDIN_NAME in names and sys.stdin.isatty():
        raise InvalidArgumentError(
            f"{STDIN_NAME} reads audio from standard input, which is a terminal. Pipe a recording into the command."
        )
    with ExitStack() as stack:
        copies = {}
        for name in filter(is_pipe, dict.fromkeys(names)):
            # The copy is closed before it is read, because Windows does not share an open temporary file.
            copy = stack.enter_context(
                tempfile.NamedTemporaryFile(prefix="phonolid-", suffix=Path(name).suffix, delete_on_close=False)
            )
            with nullcontext(sys.stdin.buffer) if name == STDIN_NAME else Path(name).open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
            copy.close()
            copies[name] = copy.name
        yield [Path(copies.get(name, name)) for name in names]
