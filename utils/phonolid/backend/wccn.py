"""Within-class covariance normalisation (WCCN), which attenuates the variation due to speakers, rooms and sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.linalg import eigh

from phonolid.common.arrays import compute_group_means, normalise_length
from phonolid.common.stored_types import register_stored_type
from phonolid.kernels.linear import QuantisedLinear

TRANSFORM_BLOCK_ROW_COUNT = 64
MAX_STANDARDISATION_ROW_COUNT = 5000


@dataclass(frozen=True)
class WccnOptions:
    """The tuned settings of within-class normalisation.

    Attributes:
        max_columns_per_output: The number of highest-variance columns kept of one encoder output. The remaining phone
            bigrams are too rare to be informative.
        max_rank: The number of eigenvectors of the within-class covariance that are attenuated.
        shrinkage: The fraction of the total within-class variance that is added to every eigenvalue.
        corpus_weight: The weight of the covariance between different corpora of one language.
        full_weight_seconds: A chunk's weight is its speech duration, up to this limit.
        adaptation_ridge: The ridge of `apply_within_class_inverse`, in units of the mean squared residual norm.
        adaptation_iteration_count: Its number of conjugate-gradient steps.
    """

    max_columns_per_output: int = 5000
    max_rank: int = 640
    shrinkage: float = 1.3e-4
    corpus_weight: float = 0.5
    full_weight_seconds: float = 4.0
    adaptation_ridge: float = 4.0
    adaptation_iteration_count: int = 3


WCCN_OPTIONS = WccnOptions()


def apply_within_class_inverse(
    class_means: np.ndarray, residuals: np.ndarray, options: WccnOptions = WCCN_OPTIONS
) -> np.ndarray:
    """Adapt language means to the within-class covariance of their own enrolment data, as regularised LDA does.

    The pretrained transform models only the variation of other languages. For each mean m, this approximates
    (I + RᵀR / λ)⁻¹ m by conjugate gradients, and restores the norm of m.

    Args:
        class_means: Shape (language_count, dimension).
        residuals: R, the chunk embeddings minus their language's mean, shape (chunk_count, dimension).
        options: Provides λ and the iteration count.

    Returns:
        Shape (language_count, dimension).
    """
    ridge = options.adaptation_ridge * _multiply_rows(residuals, residuals).mean() + np.float32(1e-9)
    solution = np.zeros_like(class_means)
    remainder = class_means
    search_direction = class_means
    for _ in range(options.adaptation_iteration_count):
        mapped_direction = search_direction + search_direction @ residuals.T @ residuals / ridge
        previous_energy = _multiply_rows(remainder, remainder)
        step = previous_energy / _multiply_rows(search_direction, mapped_direction)
        solution = solution + step * search_direction
        remainder = remainder - step * mapped_direction
        search_direction = remainder + _multiply_rows(remainder, remainder) / previous_energy * search_direction
    return normalise_length(solution) * np.sqrt(_multiply_rows(class_means, class_means))


def _multiply_rows(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the dot product of each pair of rows, shape (row_count, 1), offset so that it can be a divisor."""
    return np.einsum("ld,ld->l", left, right)[:, None] + np.float32(1e-30)


@register_stored_type(
    "Space", columns="columns", mean="centre", scale="scale", eigenvectors="directions", attenuations="damping"
)
@dataclass(frozen=True)
class WccnTransform:
    """A low-rank approximation of W^(−½) (x − μ), for the global mean μ and the within-class covariance W.

    Attributes:
        columns: The indices of the input columns that are kept, shape (dimension,).
        mean: μ, shape (dimension,).
        scale: The standardisation factor of each column, shape (dimension,).
        eigenvectors: U, the leading eigenvectors of W as int8, shape (rank, dimension).
        attenuations: The fraction of each eigenvector's component to remove, times its squared quantisation step.
    """

    columns: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    eigenvectors: np.ndarray
    attenuations: np.ndarray

    @property
    def dimension(self) -> int:
        """The dimension of the output."""
        return len(self.columns)

    @cached_property
    def _projections(self) -> tuple[QuantisedLinear, QuantisedLinear]:
        factor = self.eigenvectors * np.sqrt(self.attenuations)[:, None]
        return QuantisedLinear(factor.T, np.zeros(len(factor))), QuantisedLinear(factor, np.zeros(factor.shape[1]))

    def __call__(self, embeddings: np.ndarray) -> np.ndarray:
        """Standardise `embeddings`, shape (row_count, input_dimension), to x, and return x − x Uᵀ diag(a) U."""
        down_projection, up_projection = self._projections
        standardised = (embeddings.take(self.columns, axis=1) - self.mean) * self.scale
        return standardised - up_projection(down_projection(standardised))

    def backpropagate_gradient(self, output_gradient: np.ndarray) -> np.ndarray:
        """Return g, shape (dimension,), such that output_gradient · transform(x) = g · (x[columns] − mean)."""
        return (
            output_gradient - self.eigenvectors @ output_gradient * self.attenuations @ self.eigenvectors
        ) * self.scale

    def transform_in_blocks(self, embeddings: np.ndarray) -> np.ndarray:
        """Transform many rows with little temporary memory, and return them as float16."""
        starts = range(0, len(embeddings), TRANSFORM_BLOCK_ROW_COUNT)
        blocks = (embeddings[start : start + TRANSFORM_BLOCK_ROW_COUNT] for start in starts)
        return np.vstack([self(block).astype(np.float16) for block in blocks])

    @classmethod
    def fit(
        cls,
        embeddings: np.ndarray,
        output_dimensions: Sequence[int],
        speech_seconds: np.ndarray,
        language_ids: np.ndarray,
        corpus_ids: np.ndarray,
        chunk_ids: np.ndarray,
        options: WccnOptions = WCCN_OPTIONS,
    ) -> WccnTransform:
        """Estimate the transform.

        Args:
            embeddings: Concatenated encoder outputs, shape (row_count, sum(output_dimensions)).
            output_dimensions: The dimension of each encoder output.
            speech_seconds: The speech duration of each row.
            language_ids: The language of each row.
            corpus_ids: The corpus of each row.
            chunk_ids: The chunk of each row. Augmented copies share the id of their original.
            options: The tuned settings.
        """
        weights = np.minimum(speech_seconds, options.full_weight_seconds)
        languages = np.unique(language_ids, return_inverse=True)[1]
        chunks = np.unique(chunk_ids, return_inverse=True)[1]
        sample = embeddings[:: 1 + len(embeddings) // MAX_STANDARDISATION_ROW_COUNT].astype(np.float32)
        columns, scale = _fit_standardisation(sample, output_dimensions, options.max_columns_per_output)
        scaled = embeddings[:, columns] * scale
        language_means = compute_group_means(scaled, languages, weights)
        mean = np.average(language_means, axis=0, weights=np.sqrt(np.bincount(languages, weights))) / scale

        # Augmentation variance is counted twice, because users' recordings have more of it than the training data.
        covariance = _compute_covariance(scaled - language_means[languages], weights)
        covariance += _compute_covariance(scaled - compute_group_means(scaled, chunks, weights)[chunks], weights)
        eigenvalue_floor = options.shrinkage * np.trace(covariance)

        # Few languages occur in two corpora, so the differences between their corpora get a separate term.
        pairs, pair_indices = np.unique(np.c_[languages, corpus_ids], axis=0, return_inverse=True)
        pair_means = compute_group_means(scaled, pair_indices.ravel(), weights)
        corpus_differences = np.diff(pair_means, axis=0)[np.diff(pairs[:, 0]) == 0]
        covariance += options.corpus_weight * _compute_covariance(corpus_differences, np.ones(len(corpus_differences)))

        # One more eigenvalue than the rank is computed. The others are attenuated to its level.
        rank = max(1, min(options.max_rank, len(columns) // 4, (int(chunks.max()) + 1) // 2))
        eigenvalues, eigenvectors = eigh(covariance, subset_by_index=[len(columns) - rank - 1, len(columns) - 1])
        attenuations = 1 - np.sqrt((eigenvalues[0] + eigenvalue_floor) / (eigenvalues[1:] + eigenvalue_floor))
        steps = np.abs(eigenvectors[:, 1:]).max(axis=0) / 127
        quantised = np.rint(eigenvectors[:, 1:] / steps).astype(np.int8).T.copy()
        return cls(columns, mean.astype(np.float32), scale, quantised, (attenuations * steps**2).astype(np.float32))


def _fit_standardisation(
    sample: np.ndarray, output_dimensions: Sequence[int], max_column_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns to keep, and scales that partly equalise them and give each output the same total variance."""
    columns = []
    scales = []
    for output_columns in np.split(np.arange(sample.shape[1]), np.cumsum(output_dimensions)[:-1]):
        deviations = sample[:, output_columns].std(axis=0) + np.float32(1e-9)
        selected = np.sort(np.argsort(-deviations)[:max_column_count])
        scale = (deviations[selected] + deviations[selected].mean()) ** -0.5
        columns.append(output_columns[selected])
        scales.append(scale / np.linalg.norm(scale * deviations[selected]))
    return np.concatenate(columns).astype(np.int32), np.concatenate(scales)


def _compute_covariance(residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted covariance of `residuals`, which are overwritten."""
    residuals *= np.sqrt(weights / (weights.sum() + 1e-30)).astype(np.float32)[:, None]
    return residuals.T @ residuals
