"""The language identifier: an acoustic model, an embedding extractor and a scoring back end."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.backend.diarisation import warm_up_diarisation
from phonolid.backend.interface import ScoringBackend, compute_target_posterior
from phonolid.backend.plda_backend import PldaBackend
from phonolid.common.archive import load_archive, save_archive
from phonolid.common.arguments import (
    check_number,
    check_positive_integer,
    convert_list,
    convert_path,
    make_argument_error,
)
from phonolid.common.arrays import normalise_length
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import InvalidArgumentError, ModelError, PhonolidError
from phonolid.common.language_codes import find_language
from phonolid.common.parallel import limit_blas_threads
from phonolid.common.stored_types import register_stored_type
from phonolid.encoders.speech_chunk import SpeechChunk
from phonolid.inference.audio_input import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE, Audio, AudioInput
from phonolid.inference.batch import BatchProcessor
from phonolid.inference.chunk_scoring import ChunkScorer, pool_chunks
from phonolid.inference.decision import RecordingDecider
from phonolid.inference.extractor import EmbeddingExtractor
from phonolid.inference.recording_scoring import RecordingScorer
from phonolid.inference.results import NO_SPEECH, Answer, Embedding, Span, Verdict
lazy from phonolid.inference.streaming import LanguageStream


@register_stored_type("Identifier", acoustic_model="acoustic_model", extractor="extractor", backend="backend")
@dataclass(frozen=True)
class Identifier:
    """A model that identifies or verifies the language of recordings. It is immutable, and threads can share it.

    Attributes:
        acoustic_model: Detects the speech, for every encoder.
        extractor: Turns chunks of speech into embeddings.
        backend: Scores the embeddings against the model's languages.
    """

    acoustic_model: AcousticModel
    extractor: EmbeddingExtractor
    backend: ScoringBackend

    def __post_init__(self) -> None:
        if not all(isinstance(name, str) for name in self.backend.languages):
            raise ModelError("a language name is not a string. Copy or train the model again.")

    @classmethod
    def load(cls, path: str | Path, *, weights: str | Path | None = None) -> Identifier:
        """Load a model file of any released format.

        Args:
            path: The model file.
            weights: The directory of a neural model's external weights, if they have moved since training.

        Raises:
            ModelError: If the file is missing, corrupt or too large, or is not an identifier.
        """
        model = load_archive(convert_path("path", path), cls)
        return model.relocate_weights(weights) if weights else model

    def save(self, path: str | Path) -> None:
        """Write the model to `path` atomically.

        Raises:
            OutputError: If `path` cannot be written, or exists and is not an identifier.
        """
        save_archive(convert_path("path", path), self)

    @property
    def languages(self) -> tuple[str, ...]:
        """The names of the model's languages."""
        return self.backend.languages

    @property
    def is_neural(self) -> bool:
        """Whether an encoder needs weights that are stored outside the model file."""
        return any(encoder.weights_digest for encoder in self.extractor.encoders)

    @cached_property
    def sample_rate(self) -> int:
        """The rate in Hz at which recordings are decoded."""
        return max(self.acoustic_model.front_end.rate, *(encoder.sample_rate for encoder in self.extractor.encoders))

    def identify(
        self,
        audio: Audio,
        rate: int | None = None,
        *,
        languages: Sequence[str] | None = None,
        max_seconds: float | None = None,
        min_confidence: float = 0.0,
        segments: Sequence[Span] | None = None,
        channel: int | None = None,
        track: int | None = None,
        jobs: int | None = None,
    ) -> Answer:
        """Identify the language of a recording, and which language is spoken when.

        Args:
            audio: A path; the bytes of an audio file; a binary file object; an array, tensor or list of float or
                integer samples, with any channels on either axis; `(samples, rate)`; an audio value or a row of
                Hugging Face `datasets`; or an item from `read_items`.
            rate: The sample rate in Hz of samples that do not carry one.
            languages: At least two candidate languages, as names or codes. They get equal priors. The default is all.
            max_seconds: Use only this much of the first detected speech.
            min_confidence: Return no language if the best posterior is below this value.
            segments: `(start, end)` or `(start, end, channel)` intervals in seconds. The timeline is then exactly
                these, sorted by time.
            channel: The only channel to use, counted from 1. By default channels are downmixed, or are scored
                separately if they carry different speakers.
            track: The audio track of a file, counted from 1. The default is the one that a player would select.
            jobs: The number of cores. The default is all.

        Raises:
            InvalidArgumentError: If an argument is invalid.
            AudioError: If the recording cannot be read.
            ModelError: If the model is malformed, or its external weights differ from those it was trained with.
        """
        _check_options(max_seconds=max_seconds, min_confidence=min_confidence, jobs=jobs)
        if segments is not None and max_seconds is not None:
            raise InvalidArgumentError("Segments are scored in full, so max_seconds cannot be combined with them.")
        recording = AudioInput(audio, rate, channel, track)
        scorer, decider = self._prepare_identification(languages, jobs)
        if segments is None:
            chunks, warnings = scorer.score_detected_speech(recording, max_seconds, score_windows=True)
        else:
            chunks, warnings = scorer.score_user_segments(recording, segments)
        decider = replace(decider, chunks=chunks, has_fixed_segments=segments is not None)
        return replace(decider.make_answer(min_confidence), warnings=warnings)

    def stream(
        self,
        rate: int = SAMPLE_RATE,
        *,
        languages: Sequence[str] | None = None,
        max_seconds: float | None = None,
        min_confidence: float = 0.0,
    ) -> LanguageStream:
        """Start identifying live audio, whose samples have `rate` Hz. The other arguments are those of `identify`."""
        check_number("rate", rate, MIN_SAMPLE_RATE, MAX_SAMPLE_RATE)
        _check_options(max_seconds=max_seconds, min_confidence=min_confidence)
        scorer, decider = self._prepare_identification(languages, jobs=1)
        return LanguageStream(scorer, decider, rate, max_speech_seconds=max_seconds, min_confidence=min_confidence)

    def verify(
        self,
        audio: Audio,
        rate: int | None = None,
        *,
        language: str | None = None,
        max_seconds: float | None = None,
        channel: int | None = None,
        track: int | None = None,
        jobs: int | None = None,
    ) -> Verdict:
        """Return the probability that a recording is in `language` rather than in any other.

        A model with one language does not need `language`. The other arguments and the errors are those of `identify`.
        """
        _check_options(max_seconds=max_seconds, jobs=jobs)
        recording = AudioInput(audio, rate, channel, track)
        target_index = self.get_target_index(language)
        scorer = self._make_recording_scorer(None, jobs)
        chunks, warnings = scorer.score_detected_speech(recording, max_seconds, score_windows=False)
        if not chunks:
            return Verdict(None, NO_SPEECH, warnings=warnings)
        log_priors = self.backend.log_priors.copy()
        log_priors[target_index] = 0  # the target's prior is 0.5, however little enrolment data it has
        scores = scorer.chunk_scorer.score_trials(pool_chunks(chunks))[0] + log_priors
        probability = float(compute_target_posterior(scores, target_index))
        return Verdict(probability, None, sum(chunk.speech_seconds for chunk in chunks), warnings=warnings)

    def embed(
        self,
        audio: Audio,
        rate: int | None = None,
        *,
        max_seconds: float | None = None,
        channel: int | None = None,
        track: int | None = None,
        jobs: int | None = None,
    ) -> Embedding:
        """Return the language embedding of a recording. The arguments and the errors are those of `identify`."""
        _check_options(max_seconds=max_seconds, jobs=jobs)
        recording = AudioInput(audio, rate, channel, track)
        subsystem_slices = self.get_plda_backend("embed").subsystem_slices
        scorer = self._make_recording_scorer(None, jobs)
        chunks, warnings = scorer.score_detected_speech(recording, max_seconds, score_windows=False)
        if not chunks:
            return Embedding(None, NO_SPEECH, warnings=warnings)
        trial = pool_chunks(chunks)
        embeddings = trial.embeddings.astype(np.float32)
        concatenated = np.hstack([normalise_length(embeddings[:, columns]) for columns in subsystem_slices])
        return Embedding(normalise_length(concatenated)[0], None, float(trial.speech_seconds[0]), warnings=warnings)

    def identify_many(
        self,
        files: Iterable[Audio],
        *,
        segments: Callable[[Any], Sequence[Span]] | None = None,
        jobs: int | None = None,
        **options: Any,
    ) -> Iterator[Answer]:
        """Identify `files` in parallel, and yield the results in order. An unreadable one's result has `failed` set.

        Args:
            files: Any iterable of what `identify` accepts. It is read lazily, in the caller's thread, and may be
                endless. A result has the `id` of its item or dataset row.
            segments: A function from one of `files` to its segments.
            jobs: The number of cores. The default is all.
            **options: The other keyword arguments of `identify`.
        """
        self.get_language_indices(options.get("languages"))
        if segments is not None and not callable(segments):
            raise make_argument_error("segments", "a function from a path to its segments", segments)
        return self._make_batch_processor(self.identify, Answer, options).map_inputs(files, jobs, segments)

    def verify_many(self, files: Iterable[Audio], *, jobs: int | None = None, **options: Any) -> Iterator[Verdict]:
        """Verify `files` in parallel, as `identify_many` does. `options` are the keyword arguments of `verify`."""
        self.get_target_index(options.get("language"))
        return self._make_batch_processor(self.verify, Verdict, options).map_inputs(files, jobs)

    def embed_many(self, files: Iterable[Audio], *, jobs: int | None = None, **options: Any) -> Iterator[Embedding]:
        """Embed `files` in parallel, as `identify_many` does. `options` are the keyword arguments of `embed`."""
        self.get_plda_backend("embed")
        return self._make_batch_processor(self.embed, Embedding, options).map_inputs(files, jobs)

    def relocate_weights(self, directory: str | Path) -> Identifier:
        """Return the model with its external weights read from `directory`."""
        return replace(self, extractor=self.extractor.relocate_weights(convert_path("weights", directory)))

    def name_for(self, language: str) -> str | None:
        """Return the model's name for a language that is given by any code, locale or name, or None if it lacks it."""
        if not isinstance(language, str):
            raise make_argument_error("language", "a string", language)
        return find_language(language, self.languages)

    def get_language_index(self, language: str) -> int:
        """Return the index in `languages` of a language, given by its name or by an equivalent code, locale or name."""
        name = self.name_for(language)
        if name is None:
            raise InvalidArgumentError(
                f'The model has no language "{language}". Choose from: {", ".join(self.languages)}.'
            )
        return self.languages.index(name)

    def get_language_indices(self, languages: Sequence[str] | None) -> np.ndarray:
        """Return the sorted indices of the candidate `languages`, or of all languages. There must be at least two."""
        if languages is not None and not hasattr(languages, "__len__"):
            raise make_argument_error("languages", "a list", languages)
        names = [] if languages is None else convert_list("languages", languages, str)
        indices = (
            np.unique([self.get_language_index(name) for name in names]) if names else np.arange(len(self.languages))
        )
        if len(indices) < 2:
            raise InvalidArgumentError(
                f"Identification needs at least 2 languages, got {len(indices)} "
                f"({', '.join(self.languages[index] for index in indices)}). To test for one, use `phonolid verify`."
            )
        return indices

    def get_target_index(self, language: str | None) -> int:
        """Return the index of the language to verify. `language` may be None if the model has only one."""
        self.get_plda_backend("verify")
        if language is not None:
            return self.get_language_index(language)
        if len(self.languages) != 1:
            raise InvalidArgumentError(f"Say which language to verify: {', '.join(self.languages)}.")
        return 0

    def get_plda_backend(self, operation: str = "enrol languages") -> PldaBackend:
        """Return the back end, or raise a ModelError that names `operation` if the model is a fixed classifier."""
        if not isinstance(self.backend, PldaBackend):
            raise ModelError(
                f"This model is a classifier, from phonolid 0.1.0 or the recipe, and cannot {operation}. "
                "Train it again with `phonolid train`."
            )
        return self.backend

    @cached_property
    def chunk_scorer(self) -> ChunkScorer:
        """The scorer for all languages. Its first use loads the kernels and the weights, and checks the whole model."""
        try:
            if not MIN_SAMPLE_RATE <= self.sample_rate <= MAX_SAMPLE_RATE:
                raise ValueError(f"the sample rate is {self.sample_rate}")
            with limit_blas_threads():  # the rounding of what is cached here must be the same in every process
                scorer = ChunkScorer(self.extractor, self.backend.get_scorer(), self.backend.embedding_dtype)
                chunk = scorer.score_chunk(SpeechChunk.make_dummy(self.acoustic_model, self.sample_rate))
                llrs = scorer.score_trials(pool_chunks([chunk]))
            if llrs.shape != (1, len(self.languages)) or np.isnan(llrs).any():
                raise ValueError(f"the scores are NaN or have shape {llrs.shape}")
        except PhonolidError:
            raise
        except Exception as error:  # arrays of inconsistent shapes or types can fail in any component
            raise ModelError(f"The model is malformed ({error!r:.200}). Copy or train it again.") from error
        warm_up_diarisation()
        return scorer

    def _prepare_identification(
        self, languages: Sequence[str] | None, jobs: int | None
    ) -> tuple[RecordingScorer, RecordingDecider]:
        """Return the scorer for the candidate `languages`, and their decider, which has no chunks yet."""
        language_indices = self.get_language_indices(languages)
        is_restricted = languages is not None and len(languages) > 0
        scorer = self._make_recording_scorer(language_indices if is_restricted else None, jobs)
        decider = RecordingDecider(
            score_trials=scorer.chunk_scorer.score_trials,
            languages=[self.languages[index] for index in language_indices],
            log_priors=np.zeros(len(language_indices)) if is_restricted else self.backend.log_priors,
            chunks=(),
        )
        return scorer, decider

    def _make_recording_scorer(self, language_indices: np.ndarray | None, jobs: int | None) -> RecordingScorer:
        chunk_scorer = replace(self.chunk_scorer, score_trials=self.backend.get_scorer(language_indices))
        return RecordingScorer(self.acoustic_model, chunk_scorer, self.sample_rate, jobs)

    def _make_batch_processor[Result: (Answer, Verdict, Embedding)](
        self, process_audio: Callable[..., Result], result_type: type[Result], options: dict[str, Any]
    ) -> BatchProcessor[Result]:
        _check_options(**options)
        _ = self.chunk_scorer  # workers inherit what this loads, and a malformed model fails once, not for every file
        return BatchProcessor(process_audio, result_type, options, self.sample_rate)


def _check_options(max_seconds: float | None = None, min_confidence: float = 0.0, **options: Any) -> None:
    """Validate the numeric keyword arguments of `identify` and `verify`."""
    check_number("min_confidence", min_confidence, 0, 1)
    if max_seconds is not None:
        check_number("max_seconds", max_seconds, 0.01, math.inf)
    for name in ("channel", "track", "jobs"):
        check_positive_integer(name, options.get(name))
