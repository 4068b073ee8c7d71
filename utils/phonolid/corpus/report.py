"""Collecting an importer's errors, so that all of them can be reported at once."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from phonolid.common.errors import CorpusError, PhonolidError, report_skipped_utterances


class InvalidSegmentError(CorpusError):
    """The times, channel or recording of one segment are invalid. The other segments remain usable."""


@dataclass
class ValidationReport:
    """The errors and omissions of one import.

    Attributes:
        errors: A one-line message for each error, in the order of detection.
        segment_errors: Those of `errors` that invalidate only one segment.
        skipped_counts: The number of items that were omitted by design, keyed by a description of them.
    """

    errors: list[str] = field(default_factory=list)
    segment_errors: list[str] = field(default_factory=list)
    skipped_counts: Counter[str] = field(default_factory=Counter)

    def add_error(self, path: Path, line: int | None, message: str) -> None:
        """Record an error in a file, with its line number if there is one."""
        location = f"{path}, line {line}" if line else path
        self.add_error_message(f"{location}: {message}")

    def add_segment_error(self, path: Path, line: int | None, message: str) -> None:
        """Record an error that invalidates one segment, which the importer then skips."""
        self.add_error(path, line, message)
        self.segment_errors.append(self.errors[-1])

    def add_error_message(self, message: str) -> None:
        """Record an error whose message already includes its location."""
        # Names and values in the message may contain line breaks, or bytes that are not UTF-8.
        printable_message = message.encode(errors="backslashreplace").decode()
        self.errors.append(" ".join(printable_message.splitlines()))

    @contextmanager
    def collect_errors(self, path: Path | None = None, line: int | None = None) -> Iterator[None]:
        """Record and suppress a PhonolidError of the `with` block, prefixing the location if `path` is specified."""
        try:
            yield
        except PhonolidError as error:
            if path is None:
                self.add_error_message(str(error))
            elif isinstance(error, InvalidSegmentError):
                self.add_segment_error(path, line, str(error))
            else:
                self.add_error(path, line, str(error))

    def raise_or_log(self, root: Path, utterance_count: int = 0) -> None:
        """Raise if the import failed, and otherwise log what was skipped.

        Args:
            root: The corpus, for the log.
            utterance_count: The number of valid utterances. It determines how many invalid segments are tolerated.

        Raises:
            CorpusError: An error is not confined to one segment, or too many segments are invalid.
        """
        segment_errors = set(self.segment_errors)
        fatal_errors = [error for error in self.errors if error not in segment_errors or utterance_count == 0]
        if fatal_errors:
            message = fatal_errors[0]
            if len(self.errors) > 1:
                message += f" (Validate the corpus to list all {len(self.errors)} errors.)"
            raise CorpusError(message)
        report_skipped_utterances(self.segment_errors, utterance_count + len(self.segment_errors))
        self.log_skipped(root)

    def log_skipped(self, root: Path) -> None:
        """Log a warning for each entry of `skipped_counts`."""
        for description, count in self.skipped_counts.items():
            logging.getLogger("phonolid").warning("%s: skipped %s: %d", root, description, count)
