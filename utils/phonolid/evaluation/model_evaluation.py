"""Measuring an identifier on labelled audio, at durations from 1 s of speech to 45 s of recording."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phonolid.common.arguments import check_positive_integer, convert_list, make_argument_error
from phonolid.common.errors import CorpusError
from phonolid.common.parallel import get_cores_per_item
from phonolid.common.probability import softmax
from phonolid.common.progress import logger, track_progress
from phonolid.corpus import Utterance, open_corpus
from phonolid.corpus.importing import detect_corpus_format
from phonolid.corpus.reading import process_utterances, sort_by_recording
from phonolid.corpus.task import Task
from phonolid.encoders.speech_chunk import SpeechChunk
from phonolid.inference.chunk_scoring import ScoredChunk, pool_chunks
from phonolid.inference.chunking import map_speech_chunks
from phonolid.inference.identifier import Identifier
from phonolid.scoring import metrics
from phonolid.scoring.time_weighted import TimeScores
from phonolid.scoring.trials import UTTERANCE_DURATION, Trials

PREFIX_SPEECH_SECONDS = (1, 2, 3)  # trials of the first speech of a chunk
JOINED_RECORDING_SECONDS = (10, 20, 45)  # trials of consecutive chunks, by duration including pauses


@dataclass(frozen=True)
class Evaluation:
    """Closed-set identification results. A recording without speech counts as an error.

    Attributes:
        trials: The trials of each duration, whole utterances first. Scores are unnormalised log posteriors.
        timelines: The time-weighted results, if the corpus is annotated in ELAN or Praat.
    """

    trials: list[Trials]
    timelines: TimeScores | None = None

    def rows(self) -> list[dict[str, object]]:
        """Return, for each duration, the trial count, the error with its interval, Cavg, Cllr and calibration error."""
        return [_summarise_trials(trials) for trials in self.trials]

    def confusions(self) -> np.ndarray:
        """Return the utterance counts, with a row for each true language and a column for each predicted one."""
        utterance_trials = self.trials[0]
        return metrics.compute_confusion_matrix(
            utterance_trials.labels, utterance_trials.decisions, len(utterance_trials.languages)
        )

    def to_dict(self) -> dict[str, Any]:
        """Return `rows()` and the time-weighted results as a JSON record."""
        return {"rows": self.rows(), "timelines": asdict(self.timelines) if self.timelines else None}


def _summarise_trials(trials: Trials) -> dict[str, object]:
    posteriors = softmax(trials.scores)
    row = trials.compute_summary()
    del row["system"], row["condition"]
    # At a target prior of 0.5, a language is accepted when its posterior exceeds the mean of the others.
    row["cavg"] = round(metrics.compute_cavg(posteriors > 1 / len(trials.languages), trials.labels), 4)
    row["cllr_bits"] = round(metrics.compute_cllr(posteriors, trials.labels), 3)
    row["calibration_error_percent"] = round(
        metrics.compute_calibration_error(posteriors.max(axis=1), ~trials.error_mask), 1
    )
    return row


class _EvaluatedChunk(NamedTuple):
    start_seconds: float
    full: ScoredChunk | None  # None represents an utterance without speech
    prefixes: dict[int, ScoredChunk]  # by speech duration


class _EvaluatedUtterance(NamedTuple):
    utterance: Utterance
    duration_seconds: float
    chunks: list[_EvaluatedChunk]


def evaluate(
    model: Identifier, audio: str | Path | Sequence[Utterance], *, allow_commands: bool = False, jobs: int | None = None
) -> Evaluation:
    """Measure `model` on a labelled corpus. Languages that the model lacks are skipped with a warning.

    Args:
        model: The identifier.
        audio: A corpus in any layout that `train` reads, with speakers that the model was not trained on.
        allow_commands: Whether to run the shell commands of a Kaldi wav.scp.
        jobs: The number of cores. The default is all.

    Raises:
        CorpusError: If no utterance is in one of the model's languages.
    """
    if not isinstance(model, Identifier):
        raise make_argument_error("model", "an Identifier", model)
    check_positive_integer("jobs", jobs)
    utterances, is_annotated = _read_test_corpus(model, audio)
    model.get_language_indices(None)  # raises for a model with one language
    chunk_scorer = model.chunk_scorer
    jobs_per_utterance = get_cores_per_item(len(utterances), jobs)

    def evaluate_chunk(chunk: SpeechChunk) -> _EvaluatedChunk:
        prefixes = {
            seconds: chunk_scorer.score_chunk(chunk.truncate_speech(seconds))
            for seconds in PREFIX_SPEECH_SECONDS
            if seconds <= chunk.speech_seconds
        }
        return _EvaluatedChunk(chunk.audio.spans[0][0], chunk_scorer.score_chunk(chunk), prefixes)

    def evaluate_utterance(blocks: Iterator[np.ndarray]) -> list[_EvaluatedChunk]:
        return list(
            map_speech_chunks(evaluate_chunk, blocks, model.sample_rate, model.acoustic_model, jobs=jobs_per_utterance)
        )

    results = process_utterances(utterances, model.sample_rate, evaluate_utterance, allow_commands, jobs)
    evaluated = [
        _EvaluatedUtterance(utterances[index], duration_seconds, chunks) for index, chunks, duration_seconds in results
    ]
    trials = _make_trials(model, evaluated)
    return Evaluation(trials, _evaluate_timelines(model, utterances, jobs) if is_annotated else None)


def _read_test_corpus(model: Identifier, audio: str | Path | Sequence[Utterance]) -> tuple[list[Utterance], bool]:
    """Return the utterances in the model's languages, under its names, and whether they are annotated intervals."""
    is_annotated = False
    if isinstance(audio, str | os.PathLike):
        corpus_format = detect_corpus_format(Path(audio), model.languages)
        is_annotated = corpus_format == "annotated"
        options: dict[str, Any] = {"named": list(model.languages)} if is_annotated else {}
        corpus = open_corpus(audio, corpus_format, known_languages=model.languages, **options)
    else:
        corpus = convert_list("audio", audio, Utterance)
    model_names = {name: model.name_for(name) for name in {utterance.language for utterance in corpus}}
    utterances = []
    for utterance in corpus:
        if model_name := model_names[utterance.language]:
            utterances.append(replace(utterance, language=model_name))
    if not utterances:
        raise CorpusError(
            f"No audio is in the model's languages. Name its directories after them: {', '.join(model.languages)}."
        )
    skipped_languages = sorted(name for name, model_name in model_names.items() if model_name is None)
    if skipped_languages:
        logger.warning("Skipped the languages that the model lacks: %s.", ", ".join(skipped_languages))
    return sort_by_recording(utterances), is_annotated


def _evaluate_timelines(model: Identifier, utterances: Sequence[Utterance], jobs: int | None) -> TimeScores:
    references = {path: list(intervals) for path, intervals in groupby(utterances, lambda utterance: utterance.audio)}
    answers = track_progress(model.identify_many(references, jobs=jobs), "diarising", len(references))
    timelines = (
        [(segment.start, segment.end, segment.label, segment.channel) for segment in answer.timeline]
        for answer in answers
    )
    return TimeScores.from_timelines(zip(references.values(), timelines, strict=True))


def _make_trials(model: Identifier, evaluated: Sequence[_EvaluatedUtterance]) -> list[Trials]:
    """Return the trials of every duration. Each chunk is one row of a task, from which trials are joined."""
    chunk_utterances = []
    chunks = []
    durations_seconds = []
    for utterance, utterance_seconds, utterance_chunks in evaluated:
        utterance_chunks = utterance_chunks or [_EvaluatedChunk(0.0, None, {})]
        boundaries = [0, *(chunk.start_seconds for chunk in utterance_chunks[1:]), utterance_seconds]
        durations_seconds += np.diff(boundaries).tolist()
        for index, chunk in enumerate(utterance_chunks):
            chunk_utterances.append(replace(utterance, id=f"{utterance.id}-{index}", whole=utterance.id))
            chunks.append(chunk)
    task = Task(chunk_utterances, np.array(durations_seconds), model.languages)
    all_rows = np.ones(len(chunks), bool)
    full_chunks = [chunk.full for chunk in chunks]

    conditions = [(UTTERANCE_DURATION, task.make_trials(all_rows, None), full_chunks)]
    for seconds in PREFIX_SPEECH_SECONDS:
        prefixes = [chunk.prefixes.get(seconds) for chunk in chunks]
        conditions.append((str(seconds), [[row] for row, prefix in enumerate(prefixes) if prefix], prefixes))
    for seconds in JOINED_RECORDING_SECONDS:
        conditions.append((str(seconds), task.make_trials(all_rows, seconds), full_chunks))

    trials = []
    for duration, trial_rows, scored_chunks in conditions:
        if trial_rows:
            scores = np.array([_score_trial(model, [scored_chunks[row] for row in rows]) for rows in trial_rows])
            trials.append(Trials.from_task("", "", duration, task, trial_rows, scores))
    return trials


def _score_trial(model: Identifier, chunks: Sequence[ScoredChunk | None]) -> np.ndarray:
    speech_chunks = [chunk for chunk in chunks if chunk and chunk.speech_seconds]
    if not speech_chunks:
        return np.zeros(len(model.languages))
    return model.chunk_scorer.score_trials(pool_chunks(speech_chunks))[0] + model.backend.log_priors
