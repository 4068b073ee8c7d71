"""The library's exception types, and the limit on how much unreadable input a run may skip."""

from collections.abc import Sequence
lazy import logging

MAX_SKIPPED_FRACTION = 0.05  # of a corpus's utterances; one skipped utterance is always allowed
MAX_SKIP_WARNING_COUNT = 10  # further skipped utterances are logged at the debug level


class PhonolidError(Exception):
    """The base of all errors caused by input or settings. The message gives the location, the values and the remedy."""


class InvalidArgumentError(PhonolidError):
    """An argument or option has the wrong type, or a value outside its range."""


class AudioError(PhonolidError):
    """A recording cannot be read, or exceeds a limit."""


class CorpusError(PhonolidError):
    """A corpus, text or lexicon is malformed, or has too little usable data."""


class AnnotationError(PhonolidError):
    """An ELAN, Praat, RTTM or Kaldi segments file is malformed, or does not match its recording."""


class ModelError(PhonolidError):
    """A model or its weights cannot be loaded, or the model does not support the operation."""


class OutputError(PhonolidError):
    """An output cannot be written, or writing it would replace a file that phonolid does not own."""


class ConfigurationError(PhonolidError):
    """A setting of the recipe is unknown, or inconsistent with another."""


class DependencyError(PhonolidError):
    """An optional package, an external program or a download is unavailable."""


class TrainingError(PhonolidError):
    """The training data is insufficient for the requested model."""


class WorkerError(PhonolidError):
    """A worker process ended unexpectedly."""


def report_skipped_utterances(error_messages: Sequence[str], utterance_count: int) -> None:
    """Log the utterances that were skipped.

    Args:
        error_messages: One message for each skipped utterance.
        utterance_count: The number of utterances in the corpus.

    Raises:
        CorpusError: If all utterances, or more than MAX_SKIPPED_FRACTION of them, were skipped.
    """
    skipped_count = len(error_messages)
    for index, message in enumerate(error_messages):
        level = logging.WARNING if index < MAX_SKIP_WARNING_COUNT else logging.DEBUG
        logging.getLogger("phonolid").log(level, "Skipped: %s", message)
    if skipped_count > max(1, MAX_SKIPPED_FRACTION * utterance_count) or 0 < utterance_count <= skipped_count:
        raise CorpusError(
            f"{skipped_count} of {utterance_count} utterances cannot be used, and the limit is "
            f"{MAX_SKIPPED_FRACTION:.0%}. Repair or remove them. The first: {error_messages[0]}"
        )
    if skipped_count:
        logging.getLogger("phonolid").warning("Skipped %d of %d utterances.", skipped_count, utterance_count)


def report_corrupt_recordings(corrupt_count: int, recording_count: int) -> None:
    """Log how many recordings were only partly readable, if any."""
    if corrupt_count:
        logging.getLogger("phonolid").warning(
            "%d of %d recordings are corrupt. Their readable parts are used.", corrupt_count, recording_count
        )
