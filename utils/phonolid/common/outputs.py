"""The lock and the ownership check that protect every output file.

Each output directory has a ledger, LEDGER_NAME, with one line for each file that phonolid wrote there: a digest of
the file's name and content, and an identifier of the input that owns the file. A file is replaced only if it is
unedited and has the same owner.
"""

import hashlib
import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

lazy import filelock

from phonolid.common.files import (
    append_bytes,
    generate_numbered_names,
    is_pipe,
    make_relative_path,
    reserve_temporary_path,
    shorten_file_name,
    sync_file,
    translate_write_errors,
)
from phonolid.common.progress import logger

LEDGER_NAME = ".phonolid-written"
DIGEST_LENGTH = 32  # Hexadecimal digits. Existing ledgers depend on this value.
OWNER_ID_LENGTH = 16

type WriteFunction = Callable[[Path], object]


@contextmanager
def lock_output(path: Path, *, log_waiting: bool = False) -> Iterator[None]:
    """Hold the lock of `path`, which excludes other threads and processes. The call blocks until it is free.

    The lock is a hidden file beside `path`. The operating system releases it if the process is killed.

    Args:
        path: The output file. It need not exist. Symbolic links share the lock of their target.
        log_waiting: Whether to log a warning if another run holds the lock.

    Raises:
        OutputError: The lock file cannot be created.
    """
    target = path.resolve()
    with translate_write_errors(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(target.with_name(shorten_file_name(f".{target.name.lstrip('.')}.lock")))
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            if log_waiting:
                logger.warning("Another run is writing %s. Waiting for it to finish.", path)
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def write_output_file(path: Path, write: WriteFunction, *, source: Path | None = None) -> Path:
    """Write a file atomically, without replacing a file that was edited or that belongs to another source.

    Args:
        path: The requested path. If it is taken, the first available of `name-2`, `name-3` and so on is used.
            A name that is too long for the file system is shortened.
        write: Writes the content to the temporary path that it is given, which has the directory and suffix of `path`.
        source: The recording or corpus that owns the output. The output of a pipe is never replaced, because the
            next recording from that pipe is a different one.

    Returns:
        The path that was written.

    Raises:
        OutputError: The file cannot be written.
    """
    (output_path,) = write_output_files({path: write}, source=source)
    if output_path.name != shorten_file_name(path.name):
        logger.warning("%s was edited or belongs to another input, so it is kept. Wrote %s instead.", path, output_path)
    return output_path


def write_output_files(
    writers: Mapping[Path, WriteFunction], *, source: Path | None = None, replace_unedited: bool = True
) -> list[Path]:
    """Write several files to one directory as `write_output_file` does, and give all of them the same number.

    Args:
        writers: The function that writes each requested path.
        source: The recording or corpus that owns the outputs.
        replace_unedited: Whether to replace unedited files of the same owner. If false, no file is replaced.

    Returns:
        The paths that were written, in the order of `writers`.

    Raises:
        OutputError: A file cannot be written.
    """
    first_path = next(iter(writers))
    ledger_path = first_path.parent / LEDGER_NAME
    owner_id = _compute_owner_id(source, first_path.parent)
    with ExitStack() as stack:
        # Rendering can take long, so it is done before the lock is acquired.
        temporary_paths = []
        for path, write in writers.items():
            with translate_write_errors(path):
                temporary_path = stack.enter_context(reserve_temporary_path(path))
                write(temporary_path)
                sync_file(temporary_path)
            temporary_paths.append(temporary_path)

        with lock_output(ledger_path), translate_write_errors(first_path):
            for output_paths in zip(*map(generate_numbered_paths, writers), strict=True):
                existing_paths = [path for path in output_paths if os.path.lexists(path)]
                if all(replace_unedited and _is_replaceable(path, ledger_path, owner_id) for path in existing_paths):
                    break
            for temporary_path, output_path in zip(temporary_paths, output_paths, strict=True):
                # The ledger is updated first, so that a crash cannot leave a file that appears to be edited.
                # The leading line feed terminates any incomplete line.
                digest = _compute_digest(output_path.name, temporary_path)
                append_bytes(ledger_path, f"\n{digest} {owner_id}".encode())
                temporary_path.replace(output_path)
    return list(output_paths)


def generate_numbered_paths(path: Path) -> Iterator[Path]:
    """Yield `path`, and then its numbered alternatives, each with a name that the file system accepts."""
    for stem in generate_numbered_names(path.stem):
        yield path.with_name(shorten_file_name(stem + path.suffix))


def _compute_owner_id(source: Path | None, output_directory: Path) -> str:
    """Identify `source` by its relative path, so that inputs and outputs can be moved together."""
    if source is None:
        return "none"
    if is_pipe(source):
        return uuid.uuid4().hex[:OWNER_ID_LENGTH]
    relative_path = make_relative_path(source.resolve(), output_directory.resolve())
    return hashlib.sha256(os.fsencode(relative_path)).hexdigest()[:OWNER_ID_LENGTH]


def _compute_digest(name: str, content_path: Path) -> str:
    with content_path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.sha256(name.encode(errors="surrogateescape")))
    return digest.hexdigest()[:DIGEST_LENGTH]


def _is_replaceable(path: Path, ledger_path: Path, owner_id: str) -> bool:
    """Return whether the ledger lists the current content of `path` for `owner_id`.

    A line without an owner was written by version 0.2.0. The first source that requests its file becomes the owner.
    """
    if path.is_symlink() or not path.is_file() or not ledger_path.exists():
        return False
    ledger = ledger_path.read_bytes()
    digest_offset = ledger.rfind(_compute_digest(path.name, path).encode())
    if digest_offset < 0:
        return False
    owner_offset = digest_offset + DIGEST_LENGTH
    recorded_owner_id = ledger[owner_offset : owner_offset + 1 + OWNER_ID_LENGTH].partition(b"\n")[0].strip()
    return recorded_owner_id in (b"", owner_id.encode())
