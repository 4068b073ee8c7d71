"""SHA-256 digests for rules' `params`. Snakemake reruns a job when one of its params changes."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

DIGEST_LENGTH = 16


def digest_values(values: Iterable[object]) -> str:
    """Return a digest of the values' `repr`."""
    return hashlib.sha256(repr(list(values)).encode()).hexdigest()[:DIGEST_LENGTH]


def digest_files(paths: Iterable[str | Path]) -> str:
    """Return a digest of the contents of files, and of all files under directories. Missing paths are ignored."""
    return digest_values(digest_file(file) for path in paths for file in list_files(Path(path)))


def digest_file(path: Path) -> str:
    """Return the digest of one file's contents."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def list_files(path: Path) -> Iterator[Path]:
    """Yield `path` if it is a file, or the files under it in sorted order, without Python's bytecode caches."""
    if path.is_file():
        yield path
    for directory, subdirectory_names, file_names in path.walk(follow_symlinks=False):
        subdirectory_names[:] = sorted(name for name in subdirectory_names if name != "__pycache__")
        yield from (directory / name for name in sorted(file_names) if (directory / name).is_file())
