"""The rows of an archive's catalogue: one for each recording and language."""

from contextlib import suppress

import numpy as np

from phonolid.audio import get_audio_duration
from phonolid.common.errors import AudioError
from phonolid.common.language_codes import get_iso_639_3_code, get_language_name
from phonolid.corpus.items import Item
from phonolid.inference.results import UNKNOWN_LANGUAGE, Answer

CATALOGUE_COLUMNS = (
    "path",
    "id",
    "duration_seconds",
    "language",
    "name",
    "iso_639_3",
    "speech_seconds",
    "share",
    "confidence",
    "note",
)
UNDETERMINED_CODE = "und"
MIN_OUT_OF_SET_FRACTION = 1e-6  # A smaller remainder of the speech is rounding error.


def make_catalogue_rows(item: Item, result: Answer, track: int | None = None) -> list[list[object]]:
    """Return the cells of CATALOGUE_COLUMNS that follow `path` and `id`, for each language by descending share.

    Out-of-set speech has a row with the code UNDETERMINED_CODE. A recording without a decision has one row, whose
    note gives the reason.
    """
    duration_seconds = None if result.failed else _measure_duration(item, track)
    warnings = list(result.warnings)
    if result.language is None and (result.reason != UNKNOWN_LANGUAGE or not result.shares):
        speech_seconds = None if result.failed else round(result.speech_seconds, 2)
        code = UNDETERMINED_CODE if result.speech_seconds else None
        note = "; ".join([str(result.reason), *warnings])
        return [[duration_seconds, None, None, code, speech_seconds, 1.0 if code else None, None, note]]

    shares: dict[str | None, float] = dict(result.shares.items())
    if 1 - sum(shares.values()) > MIN_OUT_OF_SET_FRACTION:
        shares[None] = 1 - sum(shares.values())
    rows: list[list[object]] = []
    for language, share in sorted(shares.items(), key=lambda entry: -entry[1]):
        name = get_language_name(language) if language else None
        code = get_iso_639_3_code(language) if language else UNDETERMINED_CODE
        confidence = round(_compute_confidence(result, language), 4) if language else None
        note = "; ".join(warnings if language else [UNKNOWN_LANGUAGE, *warnings])
        speech_seconds = round(share * result.speech_seconds, 2)
        rows.append([duration_seconds, language, name, code, speech_seconds, round(share, 4), confidence, note])
    return rows


def _compute_confidence(result: Answer, language: str) -> float:
    """Return the language's probability or, in a mixed recording, the mean over its segments, weighted by duration."""
    segments = [segment for segment in result.timeline if segment.language == language]
    durations = [segment.end - segment.start for segment in segments]
    if not result.mixed or sum(durations) <= 0:
        return result.probabilities[language]
    return float(np.average([segment.confidence for segment in segments], weights=durations))


def _measure_duration(item: Item, track: int | None) -> float | None:
    if item.start > 0 and item.end is not None:
        return round(item.end - item.start, 2)
    with suppress(AudioError):
        recording_seconds = get_audio_duration(item.audio, track=track, allow_commands=item.is_trusted_command)
        return round(min(recording_seconds, item.end or recording_seconds) - item.start, 2)
    return None
