"""The attribution of a difference of two text LLRs to the decoded phone trigrams."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phonolid.decoding.ctc_forward import BLANK
from phonolid.encoders.speech_chunk import SpeechChunk
from phonolid.encoders.text_ngrams import TextNgramEncoder, compute_universal_logits
from phonolid.inference.ngram_evidence import NgramEvidence, Occurrence, SourceEvidence, get_frame_interval
from phonolid.inference.transcription import Phone

TEXT_SOURCE_NAME = "text"
REPORTED_ORDER = 3
MAX_PHONE_EXTENSION_FRAMES = 3  # how far a phone's interval extends into the adjacent blanks


class ChunkTextScores(NamedTuple):
    """The universal recogniser's best phones in a chunk, and the terms of the n-gram scores.

    Attributes:
        phones: The best path, with its times in the recording.
        phone_scores: For each text, the sum of the terms of the frames that are nearest to each phone, divided by
            the chunk's speech duration. Shape (len(phones), text_count).
    """

    phones: list[Phone]
    phone_scores: np.ndarray


def analyse_text_scores(encoder: TextNgramEncoder, chunk: SpeechChunk) -> ChunkTextScores:
    """Decode `chunk`, and divide the scores that `encoder` gives it among the decoded phones."""
    logits = compute_universal_logits(encoder.network, chunk)
    best_ids = logits.argmax(axis=1)
    run_starts = np.flatnonzero(np.diff(best_ids, prepend=-1))
    is_phone = best_ids[run_starts] != BLANK
    if not is_phone.any():
        return ChunkTextScores([], np.empty((0, len(encoder.texts))))
    starts = run_starts[is_phone]
    ends = np.append(run_starts[1:], len(best_ids))[is_phone]
    boundaries = np.r_[0, (ends[:-1] + starts[1:]) // 2, len(best_ids)]
    start_frames = np.maximum(boundaries[:-1], starts - MAX_PHONE_EXTENSION_FRAMES).tolist()
    end_frames = np.minimum(boundaries[1:], ends + MAX_PHONE_EXTENSION_FRAMES).tolist()
    phones = [
        Phone(*get_frame_interval(chunk, start_frame, end_frame), encoder.phones[phone_id])
        for start_frame, end_frame, phone_id in zip(start_frames, end_frames, best_ids[starts], strict=True)
    ]
    return ChunkTextScores(
        phones, np.add.reduceat(encoder.score_frames(logits), boundaries[:-1]) / chunk.speech_seconds
    )


def attribute_text_margin(
    chunks: Sequence[ChunkTextScores], chunk_weights: np.ndarray, text_weights: np.ndarray
) -> SourceEvidence:
    """Credit each phone's term to the trigram that ends with it, and add the terms of equal trigrams.

    Args:
        chunks: The chunks of the trial.
        chunk_weights: The weight of each chunk in the trial's mean, shape (len(chunks),).
        text_weights: The derivative of the margin with respect to each text's score per second, shape (text_count,).
    """
    contributions: dict[tuple[str, ...], float] = defaultdict(float)
    occurrences = defaultdict(list)
    for chunk, weight in zip(chunks, chunk_weights / chunk_weights.sum(), strict=True):
        for index, term in enumerate((weight * chunk.phone_scores @ text_weights).tolist()):
            phones = chunk.phones[max(0, index + 1 - REPORTED_ORDER) : index + 1]
            names = tuple(phone.name for phone in phones)
            contributions[names] += term
            occurrences[names].append(Occurrence(phones[0].start, phones[-1].end))
    ngrams = [
        NgramEvidence(names, TEXT_SOURCE_NAME, contribution, tuple(sorted(occurrences[names])))
        for names, contribution in contributions.items()
        if contribution > 0
    ]
    return SourceEvidence(sum(contributions.values()), ngrams)
