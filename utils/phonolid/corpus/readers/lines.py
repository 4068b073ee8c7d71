"""Reading a manifest line by line, in bounded memory."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from phonolid.common.errors import CorpusError

MAX_LINE_LENGTH = 1 << 24  # Characters. A lhotse cut of one hour with word alignments has about a million.
BYTE_ORDER_MARK = "\ufeff"


def is_gzip_name(path: Path) -> bool:
    """Return whether the suffix of `path` denotes gzip compression."""
    return path.suffix.lower() == ".gz"


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each line of a UTF-8 file, which may be gzipped, with its number from 1.

    The lines keep their endings and any byte-order mark. Bytes that are not UTF-8 become lone surrogates.

    Raises:
        CorpusError: The file cannot be read, or a line is longer than MAX_LINE_LENGTH.
    """
    open_file = gzip.open if is_gzip_name(path) else open
    line_number = 0
    try:
        with open_file(path, "rt", encoding="utf-8", errors="surrogateescape", newline="") as file:
            while line := file.readline(MAX_LINE_LENGTH + 1):
                line_number += 1
                if len(line) > MAX_LINE_LENGTH:
                    raise CorpusError(
                        f"{path}: line {line_number} is longer than the limit of {MAX_LINE_LENGTH:,} characters, so "
                        "the rest of the file is not read. Write one item on each line."
                    )
                yield line_number, line
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise CorpusError(f"{path}: corrupt gzip data after line {line_number} ({error}). Copy it again.") from None
    except OSError as error:
        raise CorpusError(f"{path}: {error.strerror}. Check the path.") from None


def check_line_lengths(path: Path) -> None:
    """Raise the errors of `read_lines`, before a parser loads all of `path`."""
    for _ in read_lines(path):
        pass
