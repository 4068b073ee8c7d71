"""Applying a model to many recordings: lazily, in order, in parallel and in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from phonolid.audio import DecodeReport
from phonolid.audio.embedded import EncodedAudio
from phonolid.common.arguments import check_positive_integer, convert_list, make_argument_error
from phonolid.common.errors import PhonolidError
from phonolid.common.parallel import get_core_count, get_cores_per_item, map_in_order
from phonolid.corpus.items import Item
from phonolid.inference.audio_input import load_item_segments
from phonolid.inference.audio_values import AudioValue, Waveform, convert_audio, get_audio_id
from phonolid.inference.results import Answer, Embedding, Span, Verdict

MAX_SEGMENTS_PER_TASK = 1024  # Consecutive segments of one recording share a decoding pass, up to this count.


class _Request(NamedTuple):
    """One converted input. `audio` is the error if the conversion failed."""

    audio: AudioValue | PhonolidError
    id: str | None
    spans: Sequence[Span] | None = None


@dataclass(frozen=True)
class BatchProcessor[Result: (Answer, Verdict, Embedding)]:
    """Processes the inputs of one batch. It is pickled for worker processes that cannot be forked.

    Attributes:
        process_audio: A model's `identify`, `verify` or `embed` method.
        result_type: The type that it returns.
        options: Its keyword arguments.
        sample_rate: The model's sample rate in Hz.
        jobs_per_task: The number of cores that one task may use.
    """

    process_audio: Callable[..., Result]
    result_type: type[Result]
    options: Mapping[str, Any]
    sample_rate: int
    jobs_per_task: int = 1

    def map_inputs(
        self, inputs: Iterable[Any], jobs: int | None, get_spans: Callable[[Any], Sequence[Span]] | None = None
    ) -> Iterator[Result]:
        """Validate the arguments, and return an iterator over the result of each of `inputs`."""
        check_positive_integer("jobs", jobs)
        if isinstance(inputs, str | bytes) or hasattr(inputs, "read") or not isinstance(inputs, Iterable):
            raise make_argument_error("files", "an iterable of recordings", inputs)
        return self._generate_results(inputs, jobs or get_core_count(), get_spans)

    def _generate_results(
        self, inputs: Iterable[Any], jobs: int, get_spans: Callable[[Any], Sequence[Span]] | None
    ) -> Iterator[Result]:
        input_errors: list[Exception] = []

        def generate_requests() -> Iterator[_Request]:
            try:
                for audio in inputs:
                    yield self._make_request(audio, get_spans)
            except Exception as error:  # It is raised after the results of the inputs that precede it.
                input_errors.append(error)

        tasks = _group_segments(generate_requests())
        if isinstance(inputs, Sized):
            task_count = len(inputs)
            if isinstance(inputs, list) and all(isinstance(item, Item) for item in inputs):
                task_count = sum(1 for _ in _group_segments(_Request(item, None) for item in inputs))
            processor = replace(self, jobs_per_task=get_cores_per_item(task_count, jobs))
            jobs = max(1, min(jobs, task_count))
        else:
            # The next input may not exist yet, so the first result does not wait for it, or for workers to start.
            yield from chain.from_iterable(map_in_order(replace(self, jobs_per_task=jobs), islice(tasks, 1), 1))
            processor = self
        for results in map_in_order(processor, tasks, jobs, fork=True, spawn=True, get_size=_count_bytes):
            yield from results
        if input_errors:
            raise input_errors.pop()

    def _make_request(self, audio: Any, get_spans: Callable[[Any], Sequence[Span]] | None) -> _Request:
        """Convert `audio` before the next input is read, since the caller may then close it or reuse its buffer."""
        try:
            spans = convert_list("segments", get_spans(audio)) if get_spans else None
            return _Request(convert_audio(audio, self.options.get("rate")), get_audio_id(audio), spans)
        except PhonolidError as error:
            return _Request(error, get_audio_id(audio))

    def __call__(self, requests: Sequence[_Request]) -> list[Result]:
        """Return the results of one task: a single request, or several segments of one recording."""
        if len(requests) == 1:
            return [self._process_request(requests[0], self.jobs_per_task)]
        items: list[Any] = [request.audio for request in requests]
        sorted_indices = sorted(range(len(items)), key=lambda index: items[index].start)
        report = DecodeReport()
        segments = load_item_segments(
            [items[index] for index in sorted_indices],
            self.sample_rate,
            self.options.get("channel"),
            self.options.get("track"),
            report,
        )
        excerpts = ((item, samples, report.warnings) for item, samples in segments)
        results = map_in_order(self._process_excerpt, excerpts, self.jobs_per_task, fork=True)
        results_by_index = dict(zip(sorted_indices, results, strict=True))
        return [results_by_index[index] for index in range(len(items))]

    def _process_excerpt(self, excerpt: tuple[Item, np.ndarray | PhonolidError, tuple[str, ...]]) -> Result:
        item, samples, warnings = excerpt
        audio = samples if isinstance(samples, PhonolidError) else Waveform(samples[None], self.sample_rate)
        result = self._process_request(_Request(audio, item.id), 1, channel=None)
        return result if result.failed else replace(result, warnings=warnings)

    def _process_request(self, request: _Request, jobs: int, **overrides: Any) -> Result:
        if request.spans is not None:
            overrides["segments"] = request.spans
        try:
            if isinstance(request.audio, PhonolidError):
                raise request.audio
            result = self.process_audio(request.audio, jobs=jobs, **{**self.options, **overrides})
        except PhonolidError as error:
            result = self.result_type(None, str(error), failed=True)
        return replace(result, id=request.id)


def _group_segments(requests: Iterable[_Request]) -> Iterator[list[_Request]]:
    """Yield the tasks. Any request that is not a segment is yielded before the next one is read."""
    group: list[_Request] = []
    group_key = None
    for request in requests:
        item = request.audio
        is_groupable = isinstance(item, Item) and item.is_segment and request.spans is None
        key = (item.audio, item.channel) if is_groupable and isinstance(item, Item) else None
        if group and (key != group_key or len(group) == MAX_SEGMENTS_PER_TASK):
            yield group
            group = []
        group_key = key
        if is_groupable:
            group.append(request)
        else:
            yield [request]
    if group:
        yield group


def _count_bytes(requests: Sequence[_Request]) -> int:
    audio = requests[0].audio
    content = audio.audio if isinstance(audio, Item) else audio
    if isinstance(content, EncodedAudio):
        return len(content.data)
    return content.samples.nbytes if isinstance(content, Waveform) else 0
