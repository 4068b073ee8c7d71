"""Scoring one speech chunk, and pooling scored chunks into a trial."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import FRAME_SECONDS
from phonolid.backend.interface import TrialEmbeddings, TrialScorer
from phonolid.common.arrays import compute_weighted_mean
from phonolid.encoders.speech_chunk import SpeechChunk
from phonolid.inference.extractor import EmbeddingExtractor


class ScoredChunk(NamedTuple):
    """What is kept of a few seconds of speech after its samples are discarded.

    Attributes:
        embedding: The embedding of the whole chunk, shape (dimension,).
        speech_seconds: The speech duration.
        phone_confidence: The acoustic model's confidence in its phones.
        window_times: The start and end of each window in the recording, in seconds, shape (window_count, 2).
        window_speech_seconds: The speech duration of each window, shape (window_count,).
        window_llrs: Shape (window_count, language_count). They sum to the LLRs of the whole chunk.
        channel: The channel, if channels are scored separately.
        end_seconds: The end of the chunk's audio in the recording.
    """

    embedding: np.ndarray
    speech_seconds: float
    phone_confidence: float
    window_times: np.ndarray
    window_speech_seconds: np.ndarray
    window_llrs: np.ndarray
    channel: int | None = None
    end_seconds: float = np.inf


@dataclass(frozen=True)
class ChunkScorer:
    """Scores chunks independently of each other.

    Attributes:
        extractor: Computes the embeddings.
        score_trials: The back end's scorer for the candidate languages.
        embedding_dtype: The precision at which a chunk's embedding is kept.
    """

    extractor: EmbeddingExtractor
    score_trials: TrialScorer
    embedding_dtype: type[np.floating]

    def score_chunk(self, chunk: SpeechChunk, *, score_windows: bool = False) -> ScoredChunk:
        """Score `chunk` as a whole and, if `score_windows`, also each phrase window, for diarisation."""
        windows = chunk.find_phrase_windows() if score_windows else []
        embeddings = self.extractor.embed_windows(chunk, [chunk.full_window, *windows])
        non_silence_posteriors = chunk.network_output.non_silence_posteriors
        window_seconds = np.array([non_silence_posteriors[window].sum() for window in windows], float) * FRAME_SECONDS
        speech_seconds = np.append(chunk.speech_seconds, window_seconds)
        llrs = self.score_trials(TrialEmbeddings(embeddings, speech_seconds, np.array([chunk.phone_confidence])))
        chunk_llrs = llrs[0]
        window_llrs = llrs[1:]
        # The windows locate a language, but the whole chunk estimates its likelihood better. The difference is
        # distributed over the windows in proportion to their speech.
        corrections = np.outer(window_seconds / (window_seconds.sum() + 1e-9), window_llrs.sum(axis=0) - chunk_llrs)
        return ScoredChunk(
            embedding=embeddings[0].astype(self.embedding_dtype),
            speech_seconds=chunk.speech_seconds,
            phone_confidence=chunk.phone_confidence,
            window_times=np.array([_get_window_times(chunk, window) for window in windows]).reshape(-1, 2),
            window_speech_seconds=window_seconds,
            window_llrs=(window_llrs - corrections).astype(np.float32),
            end_seconds=chunk.audio.spans[-1][1],
        )


def _get_window_times(chunk: SpeechChunk, window: slice) -> tuple[float, float]:
    start = chunk.audio.get_source_time(window.start * FRAME_SECONDS)
    end = chunk.audio.get_source_time(window.stop * FRAME_SECONDS, is_end=True)
    return start, end


def pool_chunks(chunks: Sequence[ScoredChunk], weights: np.ndarray | float = 1.0) -> TrialEmbeddings:
    """Return one trial: the mean of `chunks`, each weighted by its speech duration times its entry in `weights`."""
    speech_seconds = np.array([chunk.speech_seconds for chunk in chunks]) * weights + 1e-9
    phone_confidence = np.average([chunk.phone_confidence for chunk in chunks], weights=speech_seconds)
    embeddings = np.array([chunk.embedding for chunk in chunks])
    mean_embedding = compute_weighted_mean(embeddings, np.arange(len(chunks)), speech_seconds)
    return TrialEmbeddings(mean_embedding[None], speech_seconds.sum(keepdims=True), phone_confidence[None])
