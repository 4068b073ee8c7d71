"""The embedding extractor: a model's speech encoders, and the transforms of their outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.backend.enrolment import TEXT_SOURCE, EnrolmentSet
from phonolid.backend.text_projection import TextProjection
from phonolid.backend.wccn import WccnTransform
from phonolid.common.arrays import normalise_length
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import InvalidArgumentError
from phonolid.common.stored_types import register_stored_type
from phonolid.encoders.embedded import EmbeddedEncoder
from phonolid.encoders.interface import SpeechEncoder
from phonolid.encoders.phone_bigrams import PHONE_BIGRAMS
from phonolid.encoders.speech_chunk import SpeechChunk
lazy from phonolid.encoders.text_ngrams import TextNgramEncoder

# The output of a TextNgramEncoder. It is named here so that a model without text does not import that module.
TEXT_SCORES_OUTPUT = "text_ngrams.scores"


def qualify_output_name(encoder_name: str, output_name: str) -> str:
    """Return the name by which a subsystem refers to an encoder's output."""
    return f"{encoder_name}.{output_name}"


@register_stored_type("Subsystem", output_names="outputs", transform="transform", text_projection="text_projection")
@dataclass(frozen=True)
class Subsystem:
    """Encoder outputs that are concatenated and transformed together. The back end scores each subsystem separately.

    Attributes:
        output_names: The qualified names of the outputs.
        transform: Their within-class normalisation, or None if it is not fitted yet or not needed.
        text_projection: Predicts the transformed embedding from text, or None if text cannot be enrolled.
    """

    output_names: tuple[str, ...]
    transform: WccnTransform | None = None
    text_projection: TextProjection | None = None

    def project_outputs(self, outputs: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the subsystem's embeddings, shape (window_count, dimension), from all encoders' `outputs`."""
        embeddings = np.hstack([outputs[name] for name in self.output_names])
        return self.transform(embeddings) if self.transform else embeddings

    def embed_text(self, bigrams: np.ndarray) -> np.ndarray:
        """Return the unit embedding that is predicted for speech from its text's square-root bigram frequencies."""
        assert self.transform and self.text_projection
        embedding = normalise_length(self.text_projection(bigrams))
        if self.output_names[0] == qualify_output_name(EmbeddedEncoder.name, PHONE_BIGRAMS):
            # The leading columns are these same bigrams. Their errors differ from the regression's, so both are added.
            is_bigram = self.transform.columns < len(bigrams)
            centred = (bigrams - self.text_projection.input_mean)[self.transform.columns[is_bigram]]
            embedding[is_bigram] += normalise_length(centred * self.transform.scale[is_bigram])
        return normalise_length(embedding)


@register_stored_type("EmbeddingExtractor", encoders="encoders", subsystems="subsystems")
@dataclass(frozen=True)
class EmbeddingExtractor:
    """Runs each encoder once on a chunk, and concatenates the subsystems' embeddings.

    Attributes:
        encoders: The encoders, with distinct names.
        subsystems: The subsystems, in the order of the embedding's columns. In a model with text, the last holds the
            n-gram scores and has no transform, and the last encoder computes them.
    """

    encoders: tuple[SpeechEncoder, ...] = ()
    subsystems: tuple[Subsystem, ...] = ()

    @property
    def embedding_subsystems(self) -> tuple[Subsystem, ...]:
        """The subsystems other than that of the n-gram scores."""
        return tuple(subsystem for subsystem in self.subsystems if subsystem.output_names != (TEXT_SCORES_OUTPUT,))

    @property
    def text_encoder(self) -> TextNgramEncoder | None:
        """The encoder of the n-gram scores, if there is one."""
        if len(self.embedding_subsystems) == len(self.subsystems):
            return None
        return next((encoder for encoder in self.encoders if isinstance(encoder, TextNgramEncoder)), None)

    @property
    def is_fitted(self) -> bool:
        """Whether every embedding subsystem has its transform."""
        return all(subsystem.transform for subsystem in self.embedding_subsystems)

    @property
    def subsystem_dimensions(self) -> tuple[int, ...]:
        """The output dimension of each subsystem's transform, or 0 where it has none."""
        return tuple(subsystem.transform.dimension if subsystem.transform else 0 for subsystem in self.subsystems)

    def run_encoders(self, chunk: SpeechChunk, windows: Sequence[slice]) -> dict[str, np.ndarray]:
        """Return all outputs by their qualified names, each of shape (len(windows), dimension)."""
        return {
            qualify_output_name(encoder.name, output_name): embeddings
            for encoder in self.encoders
            for output_name, embeddings in encoder.encode(chunk, windows).items()
        }

    def embed_windows(self, chunk: SpeechChunk, windows: Sequence[slice]) -> np.ndarray:
        """Return an embedding for each of `windows`, the first of which is the full window."""
        outputs = self.run_encoders(chunk, windows)
        return np.hstack([subsystem.project_outputs(outputs) for subsystem in self.subsystems])

    def measure_outputs(self, acoustic_model: AcousticModel) -> dict[str, int]:
        """Return the dimension of each output by its qualified name, by encoding a dummy chunk.

        Raises:
            InvalidArgumentError: If an encoder does not return one finite row for each window.
        """
        chunk = SpeechChunk.make_dummy(acoustic_model, SAMPLE_RATE)
        outputs = self.run_encoders(chunk, [chunk.full_window, chunk.full_window])
        for name, embeddings in outputs.items():
            if np.ndim(embeddings) != 2 or len(embeddings) != 2 or not np.isfinite(embeddings).all():
                raise InvalidArgumentError(
                    f"The encoder output {name} has shape {np.shape(embeddings)} for 2 windows. It must be finite, "
                    "with shape (window_count, dimension)."
                )
        return {name: embeddings.shape[1] for name, embeddings in outputs.items()}

    def enrol_text(self, language: str, letter_count: int, bigrams: np.ndarray) -> EnrolmentSet:
        """Return the enrolment of `language` from the square-root bigram frequencies of a text."""
        embedding = np.hstack([subsystem.embed_text(bigrams) for subsystem in self.embedding_subsystems])
        return EnrolmentSet.from_embeddings(
            [language], np.array([TEXT_SOURCE]), np.array([letter_count]), embedding[None]
        )

    def replace_text_encoder(self, text_encoder: TextNgramEncoder) -> EmbeddingExtractor:
        """Return an extractor whose embeddings end with the scores of `text_encoder`, in place of any earlier ones."""
        encoders = tuple(encoder for encoder in self.encoders if encoder.name != text_encoder.name)
        text_subsystem = Subsystem((TEXT_SCORES_OUTPUT,))
        return EmbeddingExtractor((*encoders, text_encoder), (*self.embedding_subsystems, text_subsystem))

    def select_encoder(self, name: str) -> EmbeddingExtractor:
        """Return the encoder called `name`, with the subsystems that use only its outputs."""
        prefix = qualify_output_name(name, "")
        encoders = tuple(encoder for encoder in self.encoders if encoder.name == name)
        subsystems = tuple(
            subsystem
            for subsystem in self.subsystems
            if all(output_name.startswith(prefix) for output_name in subsystem.output_names)
        )
        return EmbeddingExtractor(encoders, subsystems)

    def relocate_weights(self, directory: Path) -> EmbeddingExtractor:
        """Return an extractor whose encoders read their external weights from `directory`."""
        return replace(self, encoders=tuple(encoder.relocate_weights(directory) for encoder in self.encoders))

    def __add__(self, other: EmbeddingExtractor) -> EmbeddingExtractor:
        names = [encoder.name for encoder in self.encoders + other.encoders]
        if len(set(names)) < len(names):
            raise InvalidArgumentError(f"The encoders of a model need distinct names, got {', '.join(names)}.")
        return EmbeddingExtractor(self.encoders + other.encoders, self.subsystems + other.subsystems)


def make_unfitted_extractor(
    encoders: Sequence[SpeechEncoder], acoustic_model: AcousticModel, *, join_outputs: bool = False
) -> EmbeddingExtractor:
    """Return an extractor without transforms, with a subsystem for each output or, if `join_outputs`, one for all."""
    output_names = tuple(EmbeddingExtractor(tuple(encoders)).measure_outputs(acoustic_model))
    groups = [output_names] if join_outputs else [(name,) for name in output_names]
    return EmbeddingExtractor(tuple(encoders), tuple(Subsystem(group) for group in groups))
