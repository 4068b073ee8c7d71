"""File system helpers: text input, atomic writes, appends and file names."""

import os
import shutil
import tempfile
import unicodedata
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from phonolid.common.errors import InvalidArgumentError, OutputError

IMAGE_SUFFIXES = (".png", ".pdf", ".svg")
STDIN_NAME = "-"
MAX_FILE_NAME_BYTES = 255  # The limit of ext4, APFS and XFS. NTFS allows at least as much.
RETAINED_NAME_END_LENGTH = 30  # Characters that `shorten_file_name` keeps, which cover ".languages-99.TextGrid".


def read_text(path: Path, *, normalise_nfc: bool = True) -> str:
    """Read a UTF-8 text file with any line endings and an optional byte-order mark.

    Args:
        path: The file to read.
        normalise_nfc: Whether to convert the text to Unicode NFC, which composes decomposed accents.

    Returns:
        The text, with line feeds as line endings.

    Raises:
        InvalidArgumentError: The file cannot be opened, or is not UTF-8.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidArgumentError(f"{path}: not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise InvalidArgumentError(f"{path}: {error.strerror}. Check the path.") from None
    return unicodedata.normalize("NFC", text) if normalise_nfc else text


@contextmanager
def reserve_temporary_path(path: Path) -> Iterator[Path]:
    """Yield an unused hidden path with the directory and suffix of `path`, and delete whatever is left there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(shorten_file_name(f".partial-{uuid.uuid4().hex[:8]}{path.suffix}"))
    try:
        yield temporary_path
    finally:
        if temporary_path.is_dir():
            shutil.rmtree(temporary_path, ignore_errors=True)
        else:
            with suppress(OSError):  # The file may be absent, and an error here must not hide the block's error.
                temporary_path.unlink()


def sync_file(path: Path) -> None:
    """Flush the file at `path` to the storage device."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path whose file or directory replaces `path` if the block succeeds.

    Args:
        path: The destination. Missing parent directories are created. If it is a symbolic link, its target is
            replaced. A file that is replaced keeps its permissions.
    """
    path = path.resolve()
    with reserve_temporary_path(path) as temporary_path:
        yield temporary_path
        if temporary_path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            sync_file(temporary_path)
            with suppress(OSError):  # `path` may be new, and some file systems have no permissions.
                shutil.copymode(path, temporary_path)
        temporary_path.replace(path)


def append_bytes(path: Path, data: bytes) -> None:
    """Append `data` to `path`. If the write fails, for example on a full disk, restore the previous length."""
    with path.open("ab", buffering=0) as file:
        previous_size = file.tell()
        try:
            while data:
                data = data[file.write(data) :]
        except BaseException:
            file.truncate(previous_size)
            raise


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Convert an `OSError` in the block to an `OutputError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"{path}: cannot write there ({error.strerror or error}). "
            "Check the path, its permissions and the free disk space."
        ) from error


def check_writable(directory: Path) -> None:
    """Create `directory` and test that files can be created in it, so that a long job fails before it starts.

    Raises:
        OutputError: The directory cannot be created or written.
    """
    with translate_write_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()


def generate_numbered_names(name: str, pattern: str = "-{}") -> Iterator[str]:
    """Yield `name`, and then `name` followed by `pattern` for 2, 3 and so on: name, name-2, name-3."""
    yield name
    for number in count(2):
        yield name + pattern.format(number)


def shorten_file_name(name: str) -> str:
    """Return `name`, with its middle replaced by a checksum if it is longer than MAX_FILE_NAME_BYTES."""
    encoded_name = os.fsencode(name)
    if len(encoded_name) <= MAX_FILE_NAME_BYTES:
        return name
    ending = f"~{zlib.crc32(encoded_name):08x}~{name[-RETAINED_NAME_END_LENGTH:]}"
    prefix = name[:MAX_FILE_NAME_BYTES]
    while len(os.fsencode(prefix + ending)) > MAX_FILE_NAME_BYTES:
        prefix = prefix[:-1]
    return prefix + ending


def make_relative_path(path: Path, base_directory: Path) -> str:
    """Return `path` relative to `base_directory` with forward slashes, or absolute if it is on another drive."""
    try:
        return Path(os.path.relpath(path, base_directory)).as_posix()
    except ValueError:
        return path.as_posix()


def get_file_signature(path: Path) -> tuple[int, ...]:
    """Return values that change whenever the file at `path` is written or replaced, or () if it does not exist."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_pipe(name: str | Path) -> bool:
    """Return whether `name` is STDIN_NAME or a named pipe."""
    return str(name) == STDIN_NAME or Path(name).is_fifo()
