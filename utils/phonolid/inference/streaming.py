"""Identifying the language of live audio.

The audio goes to two segmenters. One has the batch settings, so the final result is the batch result, but its chunks
are up to a minute late. The other has a short buffer, whose provisional chunks are scored for each update. A chunk that
both produce, or that is unchanged since the previous update, is scored once.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from phonolid.audio.dc_offset import remove_dc_offset
from phonolid.audio.decoder import AudioBlock
from phonolid.common.errors import InvalidArgumentError
from phonolid.common.parallel import limit_blas_threads
from phonolid.encoders.speech_chunk import MIN_SPEECH_SECONDS, SpeechChunk
from phonolid.frontend.segmentation import AudioChunk, IncrementalSegmenter, SegmentationOptions
from phonolid.inference.chunk_scoring import ScoredChunk
from phonolid.inference.decision import RecordingDecider
from phonolid.inference.recording_scoring import RecordingScorer
from phonolid.inference.results import Answer, Segment
from phonolid.inference.stream_input import SampleConverter


@dataclass(frozen=True)
class StreamOptions:
    """The settings of a stream. Durations are in seconds of audio.

    Attributes:
        update_seconds: The interval between updates.
        live_segmentation: Its buffer limits the audio that one update can score again.
        context_seconds: The history from which the current language and the finished segments are decided.
        segment_delay_seconds: A segment is finished when this much audio follows it.
        max_segment_seconds: A longer segment is reported in parts, so that its start is always in the context.
        min_continuation_seconds: A shorter extension of a reported segment is a revised boundary, and is ignored.
        diarisation_chunk_count: When twice this many chunks are retained for the final result, the older half is
            diarised and reduced to running sums.
    """

    update_seconds: int = 1
    live_segmentation: SegmentationOptions = SegmentationOptions(buffer_frames=1600)  # noqa: RUF009  It is frozen.
    context_seconds: float = 60.0
    segment_delay_seconds: float = 3.0
    max_segment_seconds: float = 30.0
    min_continuation_seconds: float = 0.5
    diarisation_chunk_count: int = 128


OPTIONS = StreamOptions()


@dataclass(frozen=True)
class StreamUpdate:
    """The state of a stream after some of its audio.

    Attributes:
        time: The duration of that audio, in seconds.
        language: The language of the most recent speech or, if `final`, of the whole stream. It is None if there is
            no recent speech or no decision.
        confidence: That of the most recent segment or, if `final`, the language's posterior. It is 0 without speech.
        final: Whether the stream has ended.
        segments: The segments that have finished since the previous update. They are never revised.
    """

    time: float
    language: str | None
    confidence: float
    final: bool = False
    segments: tuple[Segment, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON record, with rounded numbers and without the segments."""
        return {
            "time": round(self.time, 2),
            "language": self.language,
            "confidence": round(self.confidence, 4),
            "final": self.final,
        }


class LanguageStream:
    """Identifies live audio, in constant memory. `Identifier.stream` creates it. Use it from one thread at a time.

    Attributes:
        latest_update: The most recent update. After `finalise`, it is final and has the remaining segments.
    """

    def __init__(
        self,
        scorer: RecordingScorer,
        decider: RecordingDecider,
        input_rate: int,
        *,
        max_speech_seconds: float | None,
        min_confidence: float,
    ) -> None:
        self.latest_update = StreamUpdate(0.0, None, 0.0)
        self._scorer = scorer
        self._decider = decider
        self._max_speech_seconds = max_speech_seconds or math.inf
        self._min_confidence = min_confidence
        self._converter = SampleConverter(input_rate, scorer.sample_rate)
        self._sample_count = 0
        self._score_cache: dict[tuple[tuple[float, float], ...], ScoredChunk | None] = {}  # by the chunk's spans

        self._live_segmenter = IncrementalSegmenter(scorer.sample_rate, OPTIONS.live_segmentation)
        self._live_chunks: list[ScoredChunk] = []
        self._live_speech_seconds = 0.0
        self._reported_end_seconds = 0.0

        self._batch_segmenter = IncrementalSegmenter(scorer.sample_rate)
        self._batch_chunks: list[ScoredChunk] = []
        self._batch_speech_seconds = 0.0
        self._accumulator = decider.make_accumulator()
        self._answer: Answer | None = None
        self._is_closed = False

    def accept_samples(self, samples: Any) -> list[StreamUpdate]:
        """Process the next block of audio. The sizes of the blocks do not affect the results.

        Args:
            samples: Floats, int16 or int32, of shape (sample_count,) or (sample_count, channel_count), or the bytes
                of mono little-endian 16-bit PCM.

        Returns:
            An update for each second that the block completes. The update that reaches `max_seconds` of speech is
            final, and later audio is ignored.

        Raises:
            InvalidArgumentError: If `samples` is invalid, or `finalise` has been called.
        """
        if self._is_closed:
            raise InvalidArgumentError("The stream is finalised. Call `stream` on the model to start another.")
        block = self._converter.convert_block(samples)
        update_sample_count = OPTIONS.update_seconds * self._scorer.sample_rate
        updates = []
        with limit_blas_threads():
            while len(block) and self._answer is None:
                missing_sample_count = update_sample_count - self._sample_count % update_sample_count
                self._segment_samples(block[:missing_sample_count])
                block = block[missing_sample_count:]
                if self._sample_count % update_sample_count == 0:
                    self._compute_update()
                    updates.append(self.latest_update)
        return updates

    def finalise(self) -> Answer:
        """End the stream, and return its result, as `Identifier.identify` would for the same audio.

        The timeline of a stream of more than about ten minutes covers only its last five to ten minutes.
        """
        if self._answer is None:
            with limit_blas_threads():
                self._segment_samples(self._converter.flush_samples())
                self._compute_final_update()
        self._is_closed = True
        assert self._answer is not None
        return self._answer

    @property
    def _time_seconds(self) -> float:
        return self._sample_count / self._scorer.sample_rate

    def _segment_samples(self, samples: np.ndarray) -> None:
        self._sample_count += len(samples)
        live_chunks = self._score_chunks(self._live_segmenter.accept_samples(samples))
        self._live_chunks += live_chunks
        self._live_speech_seconds += _sum_speech_seconds(live_chunks)
        self._add_batch_chunks(self._batch_segmenter.accept_samples(samples))

    def _compute_update(self) -> None:
        provisional_chunks = self._score_chunks(self._live_segmenter.peek_chunks())
        if self._live_speech_seconds + _sum_speech_seconds(provisional_chunks) >= self._max_speech_seconds:
            self._compute_final_update()
            return
        context_start = self._time_seconds - OPTIONS.context_seconds
        self._live_chunks = [chunk for chunk in self._live_chunks if chunk.end_seconds > context_start]
        self._score_cache = {spans: chunk for spans, chunk in self._score_cache.items() if spans[-1][1] > context_start}
        timeline = replace(self._decider, chunks=self._live_chunks + provisional_chunks).make_answer().timeline
        if not timeline:
            self.latest_update = StreamUpdate(self._time_seconds, None, 0.0)
            return
        current_segment = timeline[-1]
        self.latest_update = StreamUpdate(
            time=self._time_seconds,
            language=current_segment.language if current_segment.confidence >= self._min_confidence else None,
            confidence=current_segment.confidence,
            segments=self._take_finished_segments(timeline, self._time_seconds - OPTIONS.segment_delay_seconds),
        )

    def _compute_final_update(self) -> None:
        self._add_batch_chunks(self._batch_segmenter.peek_chunks())
        timeline = replace(self._decider, chunks=self._batch_chunks).accumulate_regions(self._accumulator)
        answer = self._accumulator.make_answer(timeline, self._min_confidence)
        posteriors = answer.probabilities
        self._answer = answer
        self.latest_update = StreamUpdate(
            time=self._time_seconds,
            language=answer.language,
            confidence=posteriors[answer.language] if answer.language else max(posteriors.values(), default=0.0),
            final=True,
            segments=self._take_finished_segments(timeline, math.inf),
        )

    def _take_finished_segments(self, timeline: Sequence[Segment], max_end_seconds: float) -> tuple[Segment, ...]:
        """Return the parts of `timeline` that end by `max_end_seconds` and have not been reported."""
        finished_segments = []
        for segment in timeline:
            start = max(segment.start, self._reported_end_seconds)
            end = min(segment.end, max_end_seconds)
            if start > segment.start and end - start < OPTIONS.min_continuation_seconds:
                continue
            if end < segment.end and end - start < OPTIONS.max_segment_seconds:
                break
            finished_segments.append(replace(segment, start=start, end=end))
            self._reported_end_seconds = end
        return tuple(finished_segments)

    def _add_batch_chunks(self, audio_chunks: Iterable[AudioChunk]) -> None:
        for audio in audio_chunks:
            remaining_seconds = self._max_speech_seconds - self._batch_speech_seconds
            if self._batch_speech_seconds and remaining_seconds < MIN_SPEECH_SECONDS:
                continue
            for chunk in self._score_chunks([audio]):
                self._batch_speech_seconds += chunk.speech_seconds
                if chunk.speech_seconds <= remaining_seconds:
                    self._batch_chunks.append(chunk)
                else:
                    prefix = self._make_speech_chunk(audio).truncate_speech(remaining_seconds)
                    self._batch_chunks.append(self._scorer.chunk_scorer.score_chunk(prefix, score_windows=True))
        chunk_count = OPTIONS.diarisation_chunk_count
        while len(self._batch_chunks) >= 2 * chunk_count:
            replace(self._decider, chunks=self._batch_chunks[:chunk_count]).accumulate_regions(self._accumulator)
            del self._batch_chunks[:chunk_count]

    def _score_chunks(self, audio_chunks: Iterable[AudioChunk]) -> list[ScoredChunk]:
        """Return the scores of the chunks that contain speech."""
        scored_chunks = []
        for audio in audio_chunks:
            if audio.spans not in self._score_cache:
                chunk = self._make_speech_chunk(audio)
                self._score_cache[audio.spans] = (
                    self._scorer.chunk_scorer.score_chunk(chunk, score_windows=True) if chunk.is_speech else None
                )
            scored_chunks.append(self._score_cache[audio.spans])
        return [chunk for chunk in scored_chunks if chunk is not None]

    def _make_speech_chunk(self, audio: AudioChunk) -> SpeechChunk:
        # The segmenter's filter rejects a DC offset, and a chunk, unlike an input block, is long enough to estimate it.
        (block,) = remove_dc_offset([AudioBlock(audio.samples[None], audio.rate)])
        return SpeechChunk(replace(audio, samples=block.samples[0]), self._scorer.acoustic_model)


def _sum_speech_seconds(chunks: Iterable[ScoredChunk]) -> float:
    return sum(chunk.speech_seconds for chunk in chunks)
