"""Cutting a stream of samples into speech chunks, and processing them in order."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.common.parallel import map_in_order
from phonolid.encoders.speech_chunk import MIN_SPEECH_SECONDS, SpeechChunk
from phonolid.frontend.segmentation import AudioChunk, segment_audio

# Threads start faster than processes but contend for the GIL, so a recording with this many chunks uses processes.
MIN_FORK_CHUNK_COUNT = 30


def map_speech_chunks[Result](
    process_chunk: Callable[[SpeechChunk], Result],
    blocks: Iterable[np.ndarray],
    sample_rate: int,
    acoustic_model: AcousticModel,
    *,
    max_speech_seconds: float | None = None,
    jobs: int | None = 1,
) -> Iterator[Result]:
    """Yield `process_chunk(chunk)` for each chunk of speech, in time order. Chunks without speech are skipped.

    Args:
        process_chunk: The function to apply.
        blocks: Consecutive blocks of mono samples.
        sample_rate: Their rate in Hz.
        acoustic_model: The model that detects speech.
        max_speech_seconds: Stop after this much speech, truncating the last chunk. This uses one core.
        jobs: The number of cores. None uses all of them.
    """

    def process_if_speech(audio: AudioChunk) -> list[Result]:
        chunk = SpeechChunk(audio, acoustic_model)
        return [process_chunk(chunk)] if chunk.is_speech else []

    audio_chunks = segment_audio(blocks, sample_rate)
    if max_speech_seconds is not None:
        chunks = (SpeechChunk(audio, acoustic_model) for audio in audio_chunks)
        yield from map_in_order(process_chunk, _take_speech(chunks, max_speech_seconds), 1)
        return
    first_chunks = list(islice(audio_chunks, 0 if jobs == 1 else MIN_FORK_CHUNK_COUNT))
    use_processes = len(first_chunks) == MIN_FORK_CHUNK_COUNT
    for results in map_in_order(process_if_speech, chain(first_chunks, audio_chunks), jobs, fork=use_processes):
        yield from results


def _take_speech(chunks: Iterable[SpeechChunk], max_speech_seconds: float) -> Iterator[SpeechChunk]:
    remaining_seconds = max_speech_seconds
    for chunk in chunks:
        if chunk.is_speech:
            yield chunk.truncate_speech(remaining_seconds)
            remaining_seconds -= chunk.speech_seconds
            if remaining_seconds < MIN_SPEECH_SECONDS:
                return
