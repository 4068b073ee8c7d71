"""Finding the mislabelled utterances of a corpus."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from phonolid.backend.enrolment import DATA_SIZE, SPEAKER_COUNT, EnrolmentSet
from phonolid.backend.interface import TrialEmbeddings, compute_target_posterior
from phonolid.backend.plda import REFERENCE_PHONE_CONFIDENCE
from phonolid.backend.plda_backend import PldaBackend
from phonolid.common.arguments import check_positive_integer, convert_list, convert_path
from phonolid.common.arrays import group_rows
from phonolid.common.errors import TrainingError
from phonolid.common.language_codes import find_language
from phonolid.corpus import Utterance
from phonolid.corpus.item_utterances import read_item_utterances
from phonolid.inference.identifier import Identifier
from phonolid.inference.pretrained import ready_model
from phonolid.training.corpus_embedding import Corpus, embed_corpus, read_corpus
from phonolid.training.cross_validation import score_held_out_trials

MISLABEL_PRIOR = 0.05


@dataclass(frozen=True)
class Finding:
    """The audit result of one utterance.

    Attributes:
        utterance: The utterance, with its label.
        suspicion: The posterior that the label is wrong, at a prior of 0.05.
        likelier: The best of the other languages, or None if an out-of-set language is more likely than all of them.
        speech_seconds: The duration of its speech.
        reason: Why it could not be scored, if so.
    """

    utterance: Utterance
    suspicion: float
    likelier: str | None
    speech_seconds: float
    reason: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON record, with rounded numbers."""
        return {
            "path": self.utterance.audio,
            "language": self.utterance.language,
            "suspicion": float(f"{self.suspicion:.6g}"),
            "likelier": self.likelier,
            "speech_seconds": round(self.speech_seconds, 2),
            "speaker": self.utterance.speaker,
            "start": self.utterance.start,
            "end": self.utterance.end,
            "channel": self.utterance.channel,
            "reason": self.reason,
            "id": self.utterance.id,
        }


def audit(
    audio: Corpus,
    *,
    model: Identifier | str | Path | None = None,
    languages: Sequence[str] | None = None,
    allow_commands: bool = False,
    jobs: int | None = None,
) -> list[Finding]:
    """Score the label of every utterance against the corpus's other speakers.

    Args:
        audio: A corpus in any layout that `train` reads, a JSON Lines manifest, tar shards or Parquet files. If it
            has no labels, it is audited as one language, to find the items that differ from the rest.
        model: Provides the extractor, and further languages that an utterance may be in. None is the pretrained one.
        languages: The only languages of `audio` to audit.
        allow_commands: Whether to run the shell commands of a Kaldi wav.scp.
        jobs: The number of cores. The default is all.

    Returns:
        One result for each utterance, in descending order of `suspicion`.

    Raises:
        TrainingError: If a language has too little speech to be cross-validated.
    """
    check_positive_integer("jobs", jobs)
    if isinstance(audio, str | os.PathLike):
        language_list = None if languages is None else convert_list("languages", languages, str)
        item_utterances = read_item_utterances(convert_path("audio", audio), language_list)
        audio = audio if item_utterances is None else item_utterances
    utterances = read_corpus(audio, languages)
    if model is None:
        model = ready_model()
    elif not isinstance(model, Identifier):
        model = Identifier.load(model)
    backend = model.get_plda_backend("audit")
    _, table = embed_corpus(model, utterances, allow_commands, jobs)
    corpus_enrolments = table.compute_speaker_means(speaker_ids=table.group_ids)
    group_counts = corpus_enrolments.sum_by_language(SPEAKER_COUNT)
    if group_counts.min() < 2:
        language = corpus_enrolments.names[group_counts.argmin()]
        raise TrainingError(
            f'The language "{language}" has too little speech to compare its files with each other. Add some.'
        )
    other_enrolments = _select_other_languages(backend, corpus_enrolments)
    candidates = corpus_enrolments.truncate_means(sum(backend.subsystem_dimensions)) + other_enrolments
    trials = group_rows(np.flatnonzero(table.is_original), table.utterance_indices)
    llrs = score_held_out_trials(backend.get_scorer(), other_enrolments, table, np.arange(len(table)), trials, jobs)

    findings = [Finding(utterance, 1.0, None, 0.0, "no speech, or unreadable") for utterance in utterances]
    for rows, scores in zip(trials, llrs + candidates.compute_log_priors(), strict=True):
        index = table.utterance_indices[rows[0]]
        findings[index] = _assess_label(
            utterances[index], scores, candidates.names, float(table.speech_seconds[rows].sum())
        )
    return sorted(findings, key=lambda finding: -finding.suspicion)


def _select_other_languages(backend: PldaBackend, corpus_enrolments: EnrolmentSet) -> EnrolmentSet:
    """Return the model's languages that match none of the corpus's languages, either by name or by their speech."""
    statistics = corpus_enrolments.compute_statistics()
    embeddings = statistics.speech_sums / statistics.speaker_counts[:, None]
    confidences = np.full(len(embeddings), REFERENCE_PHONE_CONFIDENCE)
    llrs = backend.get_scorer()(TrialEmbeddings(embeddings, corpus_enrolments.sum_by_language(DATA_SIZE), confidences))
    matched_by_speech = {backend.languages[row.argmax()] for row in llrs if row.max() > 0}
    matched_by_name = {find_language(name, backend.languages) for name in corpus_enrolments.names}
    matched_names = matched_by_speech | matched_by_name
    return backend.enrolments.select_languages([name for name in backend.languages if name not in matched_names])


def _assess_label(utterance: Utterance, scores: np.ndarray, languages: Sequence[str], speech_seconds: float) -> Finding:
    label = languages.index(utterance.language)
    target_posterior = float(compute_target_posterior(scores, label))
    mislabel_weight = MISLABEL_PRIOR * (1 - target_posterior)
    mislabel_posterior = mislabel_weight / (mislabel_weight + (1 - MISLABEL_PRIOR) * target_posterior)
    alternative_scores = scores.copy()
    alternative_scores[label] = 0  # this column now represents the out-of-set hypothesis
    best_alternative = int(alternative_scores.argmax())
    suggested_language = None if best_alternative == label else languages[best_alternative]
    return Finding(utterance, mislabel_posterior, suggested_language, speech_seconds)
