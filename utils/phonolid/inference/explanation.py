"""Explaining an identification result by the phone n-grams that favour the best language over the runner-up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phonolid.backend.text_fusion import TextFusionScorer
from phonolid.common.arguments import check_positive_integer
from phonolid.common.errors import ModelError
from phonolid.encoders.speech_chunk import SpeechChunk
from phonolid.inference.audio_input import Audio, AudioInput
from phonolid.inference.chunk_scoring import ScoredChunk, pool_chunks
from phonolid.inference.chunking import map_speech_chunks
from phonolid.inference.decision import OPTIONS as DECISION_OPTIONS
from phonolid.inference.identifier import Identifier
from phonolid.inference.ngram_evidence import EMBEDDING_SOURCE_NAME, BigramAttribution, ChunkBigrams, NgramEvidence
from phonolid.inference.pretrained import ready_model
from phonolid.inference.results import Answer, Segment
from phonolid.inference.text_evidence import (
    TEXT_SOURCE_NAME,
    ChunkTextScores,
    analyse_text_scores,
    attribute_text_margin,
)
from phonolid.inference.transcription import Phone, decode_with_network, locate_phones

DEFAULT_NGRAM_COUNT = 10
OTHER_TERMS = "other"
MULTILINGUAL_RECOGNISER_INDEX = -2  # the last recogniser of an acoustic model has no phone names


@dataclass(frozen=True)
class Explanation:
    """Why a model prefers one language to another. Without speech, only `answer` is set.

    Attributes:
        answer: The result of `Identifier.identify`.
        best: The most probable candidate language. It is set even if the answer is "unknown language".
        runner_up: The second most probable one.
        margin: The log of the ratio of their probabilities, in nats.
        margin_terms: The parts of `margin`: "embedding" from all phone bigram features, present or absent, "text"
            from the n-gram models of text, and "other" from the other features, the offsets and the priors.
        ngrams: The n-grams that most favour `best`, in descending order of their contributions.
        phones: The decoded phones of the speech that was scored as `best`, without silences.
    """

    answer: Answer
    best: str | None = None
    runner_up: str | None = None
    margin: float = 0.0
    margin_terms: dict[str, float] = field(default_factory=dict)
    ngrams: tuple[NgramEvidence, ...] = ()
    phones: tuple[Phone, ...] = ()

    @property
    def explained_fraction(self) -> float | None:
        """The sum of the contributions of `ngrams` divided by `margin`, or None if `margin` is not positive.

        It exceeds 1 if the remaining evidence favours the runner-up.
        """
        return sum(ngram.contribution for ngram in self.ngrams) / self.margin if self.margin > 0 else None

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON record: that of `answer`, followed by the explanation with rounded numbers."""
        fraction = self.explained_fraction
        return self.answer.to_dict() | {
            "best": self.best,
            "runner_up": self.runner_up,
            "margin": round(self.margin, 4),
            "margin_terms": {name: round(value, 4) for name, value in self.margin_terms.items()},
            "explained_fraction": None if fraction is None else round(fraction, 4),
            "ngrams": [ngram.to_dict() for ngram in self.ngrams],
            "phones": [phone._asdict() for phone in self.phones],
        }


class _AnalysedChunk(NamedTuple):
    scored: ScoredChunk
    region_weight: float
    phones: list[Phone]
    bigrams: ChunkBigrams
    text_scores: ChunkTextScores | None


def explain(
    audio: Audio,
    rate: int | None = None,
    *,
    model: Identifier | str | Path | None = None,
    languages: Sequence[str] | None = None,
    ngram_count: int = DEFAULT_NGRAM_COUNT,
    channel: int | None = None,
    track: int | None = None,
    jobs: int | None = None,
) -> Explanation:
    """Identify a recording, and return the evidence for the best language against the runner-up.

    In a recording with several languages, it explains the speech of the main one.

    Args:
        audio: A path, or samples of shape (sample_count,) or (sample_count, channel_count).
        rate: The sample rate of an array, in Hz.
        model: A model or a model file. The default is the pretrained model.
        languages: At least two candidate languages. With exactly two, it compares those.
        ngram_count: The maximum number of n-grams to return.
        channel: The only channel to use, counted from 1.
        track: The audio track of a file, counted from 1.
        jobs: The number of cores. The default is all.

    Raises:
        InvalidArgumentError: If an argument is invalid.
        AudioError: If the recording cannot be read.
        ModelError: If the model is a classifier, or has only GMM recognisers.
    """
    check_positive_integer("ngram_count", ngram_count)
    if not isinstance(model, Identifier):
        model = ready_model() if model is None else Identifier.load(model)
    backend = model.get_plda_backend("explain its results")
    attribution = BigramAttribution.from_model(model)
    if attribution is None:
        raise ModelError(
            "This model has only GMM recognisers, and cannot explain its results. Train it with a network."
        )
    recording = AudioInput(audio, rate, channel, track)  # it is read twice, which a file object does not allow
    answer = model.identify(recording.audio, languages=languages, channel=recording.channel, track=track, jobs=jobs)
    if not answer.probabilities:
        return Explanation(answer)

    region = [segment for segment in answer.timeline if segment.language == answer.language]
    chunks = _analyse_region(model, attribution, recording, region, jobs)
    region_weights = np.array([chunk.region_weight for chunk in chunks])
    trial = pool_chunks([chunk.scored for chunk in chunks], region_weights)
    chunk_weights = region_weights * [chunk.scored.speech_seconds for chunk in chunks]

    language_indices = model.get_language_indices(languages)
    is_restricted = languages is not None and len(languages) > 0
    scorer = backend.get_scorer(language_indices if is_restricted else None)
    scores = scorer(trial)[0] + (0 if is_restricted else backend.log_priors)
    best, runner_up = np.argsort(-scores, kind="stable")[:2].tolist()
    margin = float(scores[best] - scores[runner_up])
    llr_weights = scorer.compute_llr_weights(trial, 0)
    evidence = {
        EMBEDDING_SOURCE_NAME: attribution.attribute_margin(
            [chunk.bigrams for chunk in chunks], chunk_weights, llr_weights[best] - llr_weights[runner_up]
        )
    }
    if isinstance(scorer, TextFusionScorer):
        text_weights = scorer.compute_text_weights(trial)
        evidence[TEXT_SOURCE_NAME] = attribute_text_margin(
            [chunk.text_scores for chunk in chunks if chunk.text_scores],
            chunk_weights,
            text_weights[best] - text_weights[runner_up],
        )
    margin_terms = {name: source.total_contribution for name, source in evidence.items()}
    margin_terms[OTHER_TERMS] = margin - sum(margin_terms.values())
    ngrams = [ngram for source in evidence.values() for ngram in source.ngrams]
    return Explanation(
        answer=answer,
        best=model.languages[language_indices[best]],
        runner_up=model.languages[language_indices[runner_up]],
        margin=margin,
        margin_terms=margin_terms,
        ngrams=tuple(sorted(ngrams, key=lambda ngram: -ngram.contribution)[:ngram_count]),
        phones=tuple(sorted(phone for chunk in chunks for phone in chunk.phones)),
    )


def _analyse_region(
    model: Identifier,
    attribution: BigramAttribution,
    recording: AudioInput,
    region: Sequence[Segment],
    jobs: int | None,
) -> list[_AnalysedChunk]:
    """Return the chunks that overlap the segments of `region`, weighted as `RecordingDecider` weights them."""

    def analyse_channel(channel: int | None) -> Iterable[_AnalysedChunk | None]:
        intervals = np.array([(segment.start, segment.end) for segment in region if segment.channel == channel])

        def analyse_chunk(chunk: SpeechChunk) -> _AnalysedChunk | None:
            scored = model.chunk_scorer.score_chunk(chunk, score_windows=True)
            midpoints = scored.window_times.mean(axis=1, keepdims=True)
            is_in_region = ((intervals[:, 0] <= midpoints) & (midpoints <= intervals[:, 1])).any(axis=1)
            if not is_in_region.any():
                return None
            fraction = float(np.average(is_in_region, weights=scored.window_speech_seconds))
            weight = fraction**DECISION_OPTIONS.chunk_purity_exponent
            if text_encoder := model.extractor.text_encoder:
                text_scores = analyse_text_scores(text_encoder, chunk)
                phones = text_scores.phones
            else:
                text_scores = None
                phones = locate_phones(chunk, decode_with_network(MULTILINGUAL_RECOGNISER_INDEX, chunk))
            return _AnalysedChunk(scored, weight, phones, attribution.analyse_chunk(chunk), text_scores)

        channel_recording = replace(recording, channel=channel or recording.channel)
        blocks = channel_recording.stream_samples(model.sample_rate, suppress_crosstalk=channel is not None)
        return map_speech_chunks(analyse_chunk, blocks, model.sample_rate, model.acoustic_model, jobs=jobs)

    channels = dict.fromkeys(segment.channel for segment in region)
    return [chunk for channel in channels for chunk in analyse_channel(channel) if chunk is not None]
