"""Listing all errors of a corpus in one pass."""

import re
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from phonolid.audio import DecodeReport, stream_audio
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import CorpusError, PhonolidError, report_corrupt_recordings
from phonolid.common.parallel import map_in_order
from phonolid.corpus.duplicates import AudioFingerprint, find_conflicting_duplicates
from phonolid.corpus.importing import scan_corpus
from phonolid.corpus.report import ValidationReport
from phonolid.corpus.samples import check_segment_bounds
from phonolid.corpus.utterance import Utterance

MAX_PHONES_PER_SECOND = 100 / 3  # Each of a phone's three HMM states occupies at least one 10 ms frame.
MAX_LETTERS_PER_SECOND = 40  # Twice the rate of fast speech.


def validate_corpus(
    path: str | Path,
    format: str | None = None,
    *,
    allow_commands: bool = False,
    languages: Sequence[str] | None = None,
    tiers: Mapping[str, str] | None = None,
    **options: Any,
) -> list[str]:
    """Import a corpus, decode all its audio, and return a one-line message for each error.

    `allow_commands` permits the shell commands in a wav.scp. The other arguments are those of `open_corpus`.
    """
    path = Path(path)
    report = ValidationReport()
    utterances = scan_corpus(path, format, report, languages=languages, tiers=tiers, options=options)
    usable_languages = {utterance.language for utterance in _select_usable(utterances, report, allow_commands)}
    for language in sorted({utterance.language for utterance in utterances} - usable_languages):
        report.add_error(path, None, f'language "{language}" has no usable audio. Add recordings, or exclude it.')
    _check_speaker_overlap(path, utterances, report)
    report.log_skipped(path)
    return report.errors


def _select_usable(utterances: list[Utterance], report: ValidationReport, allow_commands: bool) -> list[Utterance]:
    """Return the utterances whose audio and transcript are valid, and add the errors of the others to `report`."""
    groups = defaultdict(list)
    for utterance in utterances:
        groups[utterance.audio, utterance.channel].append(utterance)

    def decode_recording(recording: tuple[str, int | None]) -> tuple[AudioFingerprint, DecodeReport] | str:
        audio, channel = recording
        fingerprint = AudioFingerprint()
        decode_report = DecodeReport()
        try:
            # Most speech is stored at SAMPLE_RATE, and is therefore checked without resampling.
            blocks = stream_audio(
                audio, SAMPLE_RATE, channel=channel, allow_commands=allow_commands, report=decode_report
            )
            deque(fingerprint.track_blocks(blocks), maxlen=0)
        except PhonolidError as error:
            return str(error)
        if not fingerprint.has_signal:
            subject = f"channel {channel}" if channel else "the recording"
            return f"{audio}: {subject} contains only silence. Record it again, or exclude it."
        return fingerprint, decode_report

    fingerprints = []
    corrupt_count = 0
    for group, outcome in zip(groups.values(), map_in_order(decode_recording, groups, None, fork=True), strict=True):
        if isinstance(outcome, str):
            report.add_error_message(outcome)
            continue
        fingerprint, decode_report = outcome
        if decode_report.corruption_warnings:
            corrupt_count += 1
            warnings = "; ".join(decode_report.warnings)
            report.add_error_message(f"{group[0].audio}: {warnings}. Copy it again if possible.")
        recording_seconds = fingerprint.sample_count / SAMPLE_RATE
        for utterance in group:
            with report.collect_errors():
                check_segment_bounds(utterance, recording_seconds)
                end_seconds = min(utterance.end or recording_seconds, recording_seconds)
                _check_transcript_length(utterance, end_seconds - utterance.start)
                fingerprints.append((utterance, fingerprint))
    report_corrupt_recordings(corrupt_count, len(groups))
    for message in find_conflicting_duplicates(fingerprints):
        report.add_error_message(message)
    return [utterance for utterance, _ in fingerprints]


def _check_transcript_length(utterance: Utterance, duration_seconds: float) -> None:
    if utterance.phones:
        unit = "phones"
        unit_count = len(re.findall(r"[^\s_]+", utterance.phones))
        max_units_per_second = MAX_PHONES_PER_SECOND
    else:
        unit = "letters"
        unit_count = sum(map(str.isalpha, utterance.text or ""))
        max_units_per_second = MAX_LETTERS_PER_SECOND
    if unit_count > max_units_per_second * duration_seconds:
        raise CorpusError(
            f'{utterance.audio}: the transcript of "{utterance.id}" has {unit_count} {unit} in '
            f"{duration_seconds:.2f} s; the limit is {max_units_per_second:.0f} per second. "
            "Check that it belongs to this audio."
        )


def _check_speaker_overlap(path: Path, utterances: list[Utterance], report: ValidationReport) -> None:
    """Report each speaker, or recording without a speaker, that occurs in several subsets."""
    subsets_by_speaker = defaultdict(set)
    for utterance in utterances:
        if utterance.part:
            id_type = "speaker" if utterance.speaker else "recording"
            subsets_by_speaker[id_type, utterance.speaker_id].add(utterance.part)
    for (id_type, speaker_id), subsets in subsets_by_speaker.items():
        if len(subsets) > 1:
            message = f'{id_type} "{speaker_id}" is in {" and ".join(sorted(subsets))}. Keep it in one subset.'
            report.add_error(path, None, message)
