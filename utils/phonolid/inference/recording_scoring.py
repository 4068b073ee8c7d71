"""Scoring the chunks of a whole recording: either the detected speech, or segments that the user supplies."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, takewhile
from numbers import Real
from typing import NamedTuple

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.audio import DecodeReport
from phonolid.common.arguments import check_positive_integer, convert_list, make_argument_error
from phonolid.common.errors import AnnotationError, PhonolidError
from phonolid.common.parallel import map_in_order
from phonolid.corpus.samples import extract_segments
from phonolid.corpus.utterance import Utterance
from phonolid.inference.audio_input import AudioInput
from phonolid.inference.chunk_scoring import ChunkScorer, ScoredChunk, pool_chunks
from phonolid.inference.chunking import map_speech_chunks
from phonolid.inference.results import Span

MAX_SEGMENT_WARNING_COUNT = 5


class ScoredRecording(NamedTuple):
    """A recording's chunks, ordered by channel and then by time, and the warnings from reading it."""

    chunks: list[ScoredChunk]
    warnings: tuple[str, ...]


class _UserSegment(NamedTuple):
    start: float
    end: float  # infinite for the end of the recording
    channel: int | None


@dataclass(frozen=True)
class RecordingScorer:
    """Decodes a recording and scores its chunks.

    Attributes:
        acoustic_model: The model that detects speech.
        chunk_scorer: Scores each chunk.
        sample_rate: The rate at which audio is decoded.
        jobs: The number of cores. None uses all of them.
    """

    acoustic_model: AcousticModel
    chunk_scorer: ChunkScorer
    sample_rate: int
    jobs: int | None

    def score_detected_speech(
        self, recording: AudioInput, max_speech_seconds: float | None, *, score_windows: bool
    ) -> ScoredRecording:
        """Score the downmix or, if the channels turn out to carry different speakers, each channel separately.

        Args:
            recording: The audio.
            max_speech_seconds: The amount of speech to use, which separate channels share equally. None uses all.
            score_windows: Whether to score the windows that diarisation needs.
        """

        def score_blocks(blocks: Iterable[np.ndarray], limit_seconds: float | None) -> Iterator[ScoredChunk]:
            score_chunk = partial(self.chunk_scorer.score_chunk, score_windows=score_windows)
            return map_speech_chunks(
                score_chunk,
                blocks,
                self.sample_rate,
                self.acoustic_model,
                max_speech_seconds=limit_seconds,
                jobs=self.jobs,
            )

        downmix_report = DecodeReport()
        downmix = recording.stream_samples(self.sample_rate, downmix_report)
        chunks = list(
            score_blocks(takewhile(lambda _: not downmix_report.independent_channels, downmix), max_speech_seconds)
        )
        channels = downmix_report.independent_channels
        if not channels:
            return ScoredRecording(chunks, downmix_report.warnings)

        chunks = []
        channel_limit_seconds = None if max_speech_seconds is None else max_speech_seconds / len(channels)
        for channel in channels:
            report = DecodeReport()
            blocks = replace(recording, channel=channel).stream_samples(
                self.sample_rate, report, suppress_crosstalk=True
            )
            chunks += [chunk._replace(channel=channel) for chunk in score_blocks(blocks, channel_limit_seconds)]
        return ScoredRecording(chunks, report.warnings)

    def score_user_segments(self, recording: AudioInput, spans: Sequence[Span]) -> ScoredRecording:
        """Return one chunk with one window for each of `spans`.

        A segment that cannot be read, such as one past the end of the audio, gets a chunk without speech and a warning.

        Raises:
            PhonolidError: The first segment's error, if no segment can be read.
        """
        segments = [_convert_span(span) for span in convert_list("segments", spans)]
        segments.sort(key=lambda segment: (segment.channel or 0, segment.start))
        chunks = []
        errors = []
        warnings: list[str] = []
        for channel, channel_segments in groupby(segments, lambda segment: segment.channel):
            report = DecodeReport()
            channel_recording = replace(recording, channel=channel or recording.channel)
            excerpts = self._read_segments(channel_recording, list(channel_segments), report)
            for chunk, error in map_in_order(self._score_segment, excerpts, self.jobs):
                chunks.append(chunk)
                if error is not None:
                    errors.append(error)
            warnings += report.warnings
        if errors and len(errors) == len(segments):
            raise errors[0]
        messages = list(dict.fromkeys(str(error) for error in errors))
        warnings += [f"a segment is unlabelled: {message}" for message in messages[:MAX_SEGMENT_WARNING_COUNT]]
        if len(errors) > MAX_SEGMENT_WARNING_COUNT:
            warnings.append(f"{len(errors)} of {len(segments)} segments cannot be read")
        return ScoredRecording(chunks, tuple(dict.fromkeys(warnings)))

    def _read_segments(
        self, recording: AudioInput, segments: Sequence[_UserSegment], report: DecodeReport
    ) -> Iterator[tuple[_UserSegment, np.ndarray | PhonolidError]]:
        """Yield each segment of one channel with its samples or its error. Parts outside the audio are ignored."""

        def stream_blocks() -> Iterator[np.ndarray]:  # a generator, so that an error is attributed to the segments
            yield from recording.stream_samples(self.sample_rate, report)

        readable_segments = []
        utterances = []
        for segment in segments:
            start = max(0.0, segment.start)
            if segment.end <= start:
                message = f"{recording.name}: the segment from {segment.start:g} s to {segment.end:g} s has no audio."
                yield segment, AnnotationError(f"{message} Correct its times.")
                continue
            end = None if math.isinf(segment.end) else segment.end
            readable_segments.append(segment)
            utterances.append(Utterance(f"from {segment.start:g} s", recording.name, "", start=start, end=end))
        excerpts = extract_segments(utterances, stream_blocks(), self.sample_rate, allow_overshoot=True)
        for segment, (_, samples) in zip(readable_segments, excerpts, strict=True):
            yield segment, samples

    def _score_segment(
        self, excerpt: tuple[_UserSegment, np.ndarray | PhonolidError]
    ) -> tuple[ScoredChunk, PhonolidError | None]:
        segment, samples = excerpt
        error = None
        if isinstance(samples, PhonolidError):
            error = samples
            samples = np.empty(0, np.float32)
        end = max(0.0, segment.start) + len(samples) / self.sample_rate if math.isinf(segment.end) else segment.end
        times = np.array([[segment.start, end]])
        chunks = list(
            map_speech_chunks(self.chunk_scorer.score_chunk, [samples], self.sample_rate, self.acoustic_model)
        )
        if not chunks:
            return ScoredChunk(np.empty(0), 0.0, 0.0, times, np.zeros(1), np.empty(0), segment.channel), error
        trial = pool_chunks(chunks)
        pooled_chunk = ScoredChunk(
            embedding=trial.embeddings[0],
            speech_seconds=float(trial.speech_seconds[0]),
            phone_confidence=trial.phone_confidences[0],
            window_times=times,
            window_speech_seconds=trial.speech_seconds,
            window_llrs=self.chunk_scorer.score_trials(trial),
            channel=segment.channel,
        )
        return pooled_chunk, None


def _convert_span(span: Span) -> _UserSegment:
    """Validate a span. As in Kaldi, an end of −1 after a non-negative start is the end of the recording."""
    values: list = convert_list("a segment", span)
    is_numeric = len(values) in (2, 3) and all(isinstance(time, Real) for time in values[:2])
    if not (is_numeric and math.isfinite(values[0]) and not math.isnan(values[1])):
        raise make_argument_error("a segment", "(start, end) or (start, end, channel), with times in seconds", span)
    start = float(values[0])
    end = math.inf if values[1] == -1 and start >= 0 else float(values[1])
    channel = values[2] if len(values) == 3 else None
    check_positive_integer("a segment's channel", channel)
    return _UserSegment(start, end, channel)
