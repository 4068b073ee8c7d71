"""Predicting the speech embedding of a language from the phone bigrams of its text."""

from dataclasses import dataclass

import numpy as np

from phonolid.common.stored_types import register_stored_type

MAX_INPUT_COLUMN_COUNT = 1500
MAX_RANK = 128
RIDGE = 2.0


@register_stored_type(
    "TextMap",
    input_mean="centre",
    columns="columns",
    down_projection="inward",
    up_projection="outward",
    output_mean="offset",
)
@dataclass(frozen=True)
class TextProjection:
    """A reduced-rank ridge regression from square-root bigram frequencies to speech embeddings.

    Attributes:
        input_mean: The mean bigram vector, shape (bigram_count,).
        columns: The indices of the bigrams that are used, shape (column_count,).
        down_projection: Shape (column_count, rank).
        up_projection: Shape (rank, dimension).
        output_mean: The mean speech embedding, shape (dimension,).
    """

    input_mean: np.ndarray
    columns: np.ndarray
    down_projection: np.ndarray
    up_projection: np.ndarray
    output_mean: np.ndarray

    def __call__(self, bigrams: np.ndarray) -> np.ndarray:
        """Return the predicted embedding, shape (dimension,), of `bigrams`, shape (bigram_count,)."""
        return (bigrams - self.input_mean)[self.columns] @ self.down_projection @ self.up_projection + self.output_mean

    @classmethod
    def fit(cls, bigrams: np.ndarray, embeddings: np.ndarray, weights: np.ndarray) -> TextProjection:
        """Fit the regression on transcribed sentences.

        Args:
            bigrams: From the transcripts, shape (sentence_count, bigram_count).
            embeddings: From the audio, shape (sentence_count, dimension).
            weights: Shape (sentence_count,).
        """
        input_mean = np.average(bigrams, axis=0, weights=weights).astype(np.float32)
        output_mean = np.average(embeddings, axis=0, weights=weights).astype(np.float32)
        columns = np.sort(np.argsort(-bigrams.std(axis=0))[:MAX_INPUT_COLUMN_COUNT])
        row_scales = np.sqrt(weights, dtype=np.float32)[:, None]
        inputs = (bigrams[:, columns] - input_mean[columns]) * row_scales
        targets = (embeddings - output_mean) * row_scales
        gram_matrix = inputs.T @ inputs + RIDGE * np.eye(len(columns), dtype=np.float32)
        coefficients = np.linalg.solve(gram_matrix, inputs.T @ targets)
        up_projection = np.linalg.svd(np.linalg.qr(inputs, "r") @ coefficients, full_matrices=False)[2][:MAX_RANK]
        down_projection = coefficients @ up_projection.T
        return cls(
            input_mean, columns, down_projection.astype(np.float16), up_projection.astype(np.float16), output_mean
        )
