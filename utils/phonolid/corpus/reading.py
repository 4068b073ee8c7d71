"""Processing the audio of a corpus in parallel, and reporting the utterances that cannot be read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, groupby
from typing import Any

import numpy as np

from phonolid.audio import DecodeReport
from phonolid.common.errors import PhonolidError, report_corrupt_recordings, report_skipped_utterances
from phonolid.common.parallel import get_cores_per_item, map_in_order
from phonolid.common.progress import logger, track_progress
from phonolid.corpus.duplicates import AudioFingerprint, find_conflicting_duplicates
from phonolid.corpus.samples import load_samples, stream_utterance
from phonolid.corpus.utterance import Utterance

type _Outcome[Result] = tuple[Result, AudioFingerprint] | str  # The result, or an error message.


def sort_by_recording(utterances: Iterable[Utterance]) -> list[Utterance]:
    """Sort by recording, channel and start time, so that each channel of a recording is decoded once."""
    return sorted(utterances, key=lambda utterance: (utterance.audio, utterance.channel or 0, utterance.start))


def process_utterances[Result](
    utterances: Sequence[Utterance],
    rate: int,
    process: Callable[[Iterator[np.ndarray]], Result],
    allow_commands: bool,
    jobs: int | None,
    *,
    keep_dc_offset: bool = False,
) -> Iterator[tuple[int, Result, float]]:
    """Apply a function to the audio of each utterance. Utterances that fail are skipped with a warning.

    Args:
        utterances: Consecutive utterances of one recording and channel share one decoding pass.
        rate: The sample rate in Hz.
        process: Receives an utterance's float32 sample blocks, possibly in a worker process.
        allow_commands: Whether shell commands in `Utterance.audio` may be executed.
        jobs: The number of workers. None uses all cores.
        keep_dc_offset: Whether to leave a DC offset in the samples.

    Yields:
        The index in `utterances`, the result of `process` and the duration in seconds, in order.

    Raises:
        CorpusError: Too many utterances were skipped. It is raised after the last result.
    """
    groups = [list(group) for _, group in groupby(utterances, lambda utterance: (utterance.audio, utterance.channel))]

    def process_blocks(blocks: Iterator[np.ndarray]) -> _Outcome[Result]:
        fingerprint = AudioFingerprint()
        try:
            return process(fingerprint.track_blocks(blocks)), fingerprint
        except PhonolidError as error:
            return str(error)

    def process_segment(samples: np.ndarray | PhonolidError) -> _Outcome[Result]:
        return str(samples) if isinstance(samples, PhonolidError) else process_blocks(iter([samples]))

    def process_recording(group: list[Utterance]) -> tuple[list[_Outcome[Result]], DecodeReport]:
        report = DecodeReport()
        options: dict[str, Any] = {"allow_commands": allow_commands, "keep_dc_offset": keep_dc_offset, "report": report}
        if len(group) == 1:
            blocks = stream_utterance(group[0], rate, **options)
            return [process_blocks(blocks)], report
        segments = (samples for _, samples in load_samples(group, rate, **options))
        jobs_per_recording = get_cores_per_item(len(groups), jobs)
        return list(map_in_order(process_segment, segments, jobs_per_recording, fork=True)), report

    indices = count()
    error_messages = []
    fingerprints = []
    corrupt_count = 0
    processed_groups = track_progress(map_in_order(process_recording, groups, jobs, fork=True), "reading", len(groups))
    for group, (outcomes, report) in zip(groups, processed_groups, strict=True):
        if report.warnings and not all(isinstance(outcome, str) for outcome in outcomes):
            if report.corruption_warnings:
                corrupt_count += 1
            logger.warning("%s: %s", group[0].audio, "; ".join(report.warnings))
        for outcome, index in zip(outcomes, indices, strict=False):
            if isinstance(outcome, str):
                error_messages.append(outcome)
                continue
            result, fingerprint = outcome
            fingerprints.append((utterances[index], fingerprint))
            yield index, result, fingerprint.sample_count / rate
    for message in find_conflicting_duplicates(fingerprints):
        logger.warning("%s", message)
    report_corrupt_recordings(corrupt_count, len(groups))
    report_skipped_utterances(error_messages, len(utterances))
