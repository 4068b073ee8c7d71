"""Fitting the language-independent parts of an extractor: each subsystem's WCCN transform and text projection."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.backend.text_projection import TextProjection
from phonolid.backend.wccn import WccnTransform
from phonolid.common.arrays import compute_group_means, compute_slices
from phonolid.inference.extractor import EmbeddingExtractor
from phonolid.lm.articulation import compute_sqrt_bigram_frequencies
from phonolid.lm.g2p import NoVoiceError, phonemise_with_espeak
from phonolid.lm.text import concatenate_phones, encode_ipa_sentences
from phonolid.training.augmented_copies import ENROLLED_AUGMENTATIONS
from phonolid.training.embedding_table import EmbeddingTable

MAX_TRANSFORM_ROW_COUNT = 40_000
# In the text regression, a sentence's weight is its speech duration, limited and divided by these values.
MAX_SENTENCE_WEIGHT_SECONDS = 8
UNIT_SENTENCE_WEIGHT_SECONDS = 4
# A language's total weight becomes the geometric mean of its own and this one, so that no language dominates.
REFERENCE_LANGUAGE_WEIGHT = 50


class TranscriptBigrams(NamedTuple):
    """The length of a transcript in IPA letters, and its square-root bigram frequencies."""

    letter_count: int
    bigrams: np.ndarray


@dataclass(frozen=True)
class BackgroundData:
    """A corpus from which the missing transforms of an extractor are fitted.

    Attributes:
        table: The embeddings as `extractor` computes them, so untransformed where a transform is missing.
        acoustic_model: The model that the embeddings were computed with.
        extractor: Its subsystems that already have a transform keep it.
        corpus_ids: The source corpus of each utterance.
    """

    table: EmbeddingTable
    acoustic_model: AcousticModel
    extractor: EmbeddingExtractor
    corpus_ids: np.ndarray

    @cached_property
    def row_corpus_ids(self) -> np.ndarray:
        """The source corpus of each row."""
        return self.corpus_ids[self.table.utterance_indices]

    @cached_property
    def transcripts(self) -> dict[int, TranscriptBigrams]:
        """The transcripts that espeak-ng can read, by utterance index."""
        transcripts = {}
        for language in self.table.languages:
            texts = {
                index: utterance.text
                for index, utterance in enumerate(self.table.utterances)
                if utterance.language == language and utterance.text
            }
            try:
                phone_transcripts = phonemise_with_espeak(list(texts.values()), language)
            except NoVoiceError:
                continue
            for index, words in zip(texts, phone_transcripts, strict=True):
                if words:
                    letters = encode_ipa_sentences([concatenate_phones(words)])
                    bigrams = compute_sqrt_bigram_frequencies(letters, self.acoustic_model.phones)
                    transcripts[index] = TranscriptBigrams(len(letters), bigrams)
        return transcripts

    @cached_property
    def has_transcript(self) -> np.ndarray:
        """Whether each row's utterance is in `transcripts`."""
        return np.isin(self.table.utterance_indices, list(self.transcripts))

    @cached_property
    def _input_dimensions(self) -> list[list[int]]:
        return measure_subsystem_inputs(self.extractor, self.acoustic_model)

    def fit_transforms(self, training_mask: np.ndarray, *, fit_text: bool) -> tuple[EmbeddingExtractor, EmbeddingTable]:
        """Fit the missing transforms.

        Args:
            training_mask: The rows to fit on. If there are many, a regular sample of their chunks is used.
            fit_text: Whether to fit the text projections too.

        Returns:
            The fitted extractor, and the table with all rows transformed.
        """
        table = self.table
        chunk_ids = np.cumsum(table.is_original)
        chunk_stride = 1 + training_mask.sum() // MAX_TRANSFORM_ROW_COUNT
        rows = np.flatnonzero(training_mask & (chunk_ids % chunk_stride == 0))
        input_slices = compute_slices([sum(dimensions) for dimensions in self._input_dimensions])
        subsystems = []
        transformed = []
        for subsystem, dimensions, columns in zip(
            self.extractor.subsystems, self._input_dimensions, input_slices, strict=True
        ):
            embeddings = table.embeddings[:, columns]
            if subsystem.transform is None:
                transform = WccnTransform.fit(
                    embeddings[rows],
                    dimensions,
                    table.speech_seconds[rows],
                    table.labels[rows],
                    self.row_corpus_ids[rows],
                    chunk_ids[rows],
                )
                embeddings = transform.transform_in_blocks(embeddings)
                text_projection = self._fit_text_projection(embeddings, rows) if fit_text else None
                subsystem = replace(subsystem, transform=transform, text_projection=text_projection)
            subsystems.append(subsystem)
            transformed.append(embeddings)
        return replace(self.extractor, subsystems=tuple(subsystems)), replace(table, embeddings=np.hstack(transformed))

    def _fit_text_projection(self, embeddings: np.ndarray, rows: np.ndarray) -> TextProjection | None:
        table = self.table
        rows = rows[table.is_enrolled[rows] & self.has_transcript[rows]]
        if not len(rows):
            return None
        utterance_indices, first_rows, groups = np.unique(
            table.utterance_indices[rows], return_index=True, return_inverse=True
        )
        sentence_seconds = np.bincount(groups, table.speech_seconds[rows]) / len(ENROLLED_AUGMENTATIONS)
        weights = np.minimum(sentence_seconds, MAX_SENTENCE_WEIGHT_SECONDS) / UNIT_SENTENCE_WEIGHT_SECONDS
        labels = table.labels[rows[first_rows]]
        weights *= (np.bincount(labels, weights)[labels] / REFERENCE_LANGUAGE_WEIGHT) ** -0.5
        bigrams = np.array([self.transcripts[index].bigrams for index in utterance_indices])
        sentence_embeddings = compute_group_means(
            embeddings[rows].astype(np.float32), groups, table.speech_seconds[rows]
        )
        return TextProjection.fit(bigrams, sentence_embeddings, weights)


def measure_subsystem_inputs(extractor: EmbeddingExtractor, acoustic_model: AcousticModel) -> list[list[int]]:
    """Return the widths of the column blocks that `extractor` emits for each subsystem.

    There is one block for a subsystem with a transform, and otherwise one for each encoder output.
    """
    output_dimensions = extractor.measure_outputs(acoustic_model)
    return [
        [subsystem.transform.dimension]
        if subsystem.transform
        else [output_dimensions[name] for name in subsystem.output_names]
        for subsystem in extractor.subsystems
    ]


def transform_tables(
    tables: Sequence[EmbeddingTable], extractor: EmbeddingExtractor, acoustic_model: AcousticModel
) -> EmbeddingTable:
    """Apply the transforms of a fitted `extractor` to `tables` of raw encoder outputs, and concatenate them."""
    output_dimensions = extractor.measure_outputs(acoustic_model)
    widths = [sum(output_dimensions[name] for name in subsystem.output_names) for subsystem in extractor.subsystems]
    transformed_tables = []
    for table in tables:
        blocks = []
        for subsystem, columns in zip(extractor.subsystems, compute_slices(widths), strict=True):
            assert subsystem.transform is not None
            blocks.append(subsystem.transform.transform_in_blocks(table.embeddings[:, columns]))
        transformed_tables.append(replace(table, embeddings=np.hstack(blocks)))
    return EmbeddingTable.concatenate(transformed_tables)
