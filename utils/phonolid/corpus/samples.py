"""Extracting the samples of utterances from their recordings."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from typing import Any

import numpy as np

from phonolid.audio import stream_audio
from phonolid.common.errors import PhonolidError
from phonolid.corpus.report import InvalidSegmentError
from phonolid.corpus.utterance import Utterance

MAX_OVERSHOOT_SECONDS = 0.5  # As in Kaldi, because end times are often rounded up past the end of the recording.


def load_samples(
    utterances: Iterable[Utterance], rate: int, *, keep_dc_offset: bool = True, **options: Any
) -> Iterator[tuple[Utterance, np.ndarray | PhonolidError]]:
    """Load the samples of each utterance, in order.

    Consecutive utterances of one recording and channel share one decoding pass, which buffers only the samples that
    the remaining utterances need.

    Args:
        utterances: The utterances to load.
        rate: The output sample rate in Hz.
        keep_dc_offset: Whether to leave a DC offset in the samples, so that they are those of the recording.
        **options: Passed to `stream_audio`. Use `report` only if all utterances have the same recording.

    Yields:
        An utterance with its float32 samples of shape (sample_count,), or with the error that prevented loading it.
    """
    for (audio, channel), group in groupby(utterances, lambda utterance: (utterance.audio, utterance.channel)):
        blocks = stream_audio(audio, rate, channel=channel, keep_dc_offset=keep_dc_offset, **options)
        yield from extract_segments(list(group), blocks, rate)


def extract_segments(
    utterances: Sequence[Utterance], blocks: Iterable[np.ndarray], rate: int, *, allow_overshoot: bool = False
) -> Iterator[tuple[Utterance, np.ndarray | PhonolidError]]:
    """Yield what `load_samples` does, for utterances of one recording whose mono `blocks` have `rate` Hz.

    With `allow_overshoot`, an utterance that ends any time after the recording gets the samples that exist.
    """
    buffer = _RecordingBuffer(iter(blocks), allow_overshoot)
    start_indices = [_get_sample_range(utterance, rate)[0] for utterance in utterances]
    min_remaining_starts = reversed(list(accumulate(reversed(start_indices), min)))
    for utterance, min_remaining_start in zip(utterances, min_remaining_starts, strict=True):
        try:
            yield utterance, buffer.extract_segment(utterance, rate, min_remaining_start)
        except PhonolidError as error:
            yield utterance, error


def stream_utterance(utterance: Utterance, rate: int, **options: Any) -> Iterator[np.ndarray]:
    """Yield the samples of one utterance in blocks, in bounded memory. `options` are passed to `stream_audio`.

    Raises:
        AudioError: The recording cannot be decoded.
        CorpusError: The utterance lies outside the recording.
    """
    start_index, end_index = _get_sample_range(utterance, rate)
    block_start = 0
    blocks = stream_audio(utterance.audio, rate, channel=utterance.channel, **options)
    for block in blocks:
        samples = _slice_block(block, block_start, start_index, end_index)
        if len(samples):
            yield samples
        block_start += len(block)
        if end_index is not None and block_start >= end_index:
            return
    check_segment_bounds(utterance, block_start / rate)


def check_segment_bounds(utterance: Utterance, recording_seconds: float) -> None:
    """Raise InvalidSegmentError if an utterance starts after its recording, or ends MAX_OVERSHOOT_SECONDS after it."""
    if utterance.start >= recording_seconds:
        violation = f"starts at {utterance.start:g} s"
    elif utterance.end is not None and utterance.end - recording_seconds >= MAX_OVERSHOOT_SECONDS:
        violation = f"ends at {utterance.end:g} s"
    else:
        return
    raise InvalidSegmentError(
        f'{utterance.audio}: utterance "{utterance.id}" {violation}, but the recording lasts '
        f"{recording_seconds:.2f} s. Correct its times."
    )


def _get_sample_range(utterance: Utterance, rate: int) -> tuple[int, int | None]:
    return round(utterance.start * rate), None if utterance.end is None else round(utterance.end * rate)


def _slice_block(block: np.ndarray, block_start: int, start_index: int, end_index: int | None) -> np.ndarray:
    """Return the samples of a block that lie in a range. All indices are relative to the start of the recording."""
    return block[max(start_index - block_start, 0) : None if end_index is None else max(end_index - block_start, 0)]


@dataclass
class _RecordingBuffer:
    """The decoded blocks of a recording that later segments may still need.

    Attributes:
        unread_blocks: The rest of the recording.
        buffered_blocks: The index of each block's first sample, and the block.
        sample_count: The number of samples decoded so far.
        error: The decoding error, which is raised again for each segment that needs more samples.
    """

    unread_blocks: Iterator[np.ndarray]
    allow_overshoot: bool
    buffered_blocks: deque[tuple[int, np.ndarray]] = field(default_factory=deque)
    sample_count: int = 0
    error: PhonolidError | None = None

    def extract_segment(self, utterance: Utterance, rate: int, min_remaining_start: int) -> np.ndarray:
        """Return an utterance's samples, discarding the blocks before the sample index `min_remaining_start`."""
        start_index, end_index = _get_sample_range(utterance, rate)
        while (end_index is None or self.sample_count < end_index) and self._read_block():
            self._discard_blocks_before(min_remaining_start)
        check_segment_bounds(
            replace(utterance, end=None) if self.allow_overshoot else utterance, self.sample_count / rate
        )
        slices = [_slice_block(block, start, start_index, end_index) for start, block in self.buffered_blocks]
        if len(slices) == 1 and len(slices[0]) == self.sample_count:
            return slices[0]
        return np.concatenate([np.empty(0, np.float32), *slices])

    def _discard_blocks_before(self, sample_index: int) -> None:
        while self.buffered_blocks:
            block_start, block = self.buffered_blocks[0]
            if block_start + len(block) > sample_index:
                return
            self.buffered_blocks.popleft()

    def _read_block(self) -> bool:
        """Buffer the next block. Return False at the end of the recording."""
        if self.error:
            raise self.error
        try:
            block = next(self.unread_blocks, None)
        except PhonolidError as error:
            self.error = error
            raise
        if block is None:
            return False
        self.buffered_blocks.append((self.sample_count, block))
        self.sample_count += len(block)
        return True
