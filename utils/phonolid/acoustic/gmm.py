"""Diagonal-covariance Gaussian mixture models (GMMs), and the kernel that evaluates them.

A Gaussian's log density is a constant plus a dot product with [z, z²], where z is the standardised frame. Both vectors
are scaled to the norm QUANTISED_NORM and rounded to int16, so their dot product cannot overflow. The rounding error
in a log-likelihood is a few thousandths. A tile holds LANE_COUNT frames, one per SIMD lane, so the log-sum-exp over a
mixture needs no horizontal reduction.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phonolid.common.errors import InvalidArgumentError
from phonolid.common.stored_types import register_stored_type
from phonolid.kernels.int_gemm import TILE_ROW_COUNT, multiply_tile, store_int16_pairs
from phonolid.kernels.jit import kernel, kernel_part
from phonolid.kernels.simd import LANE_COUNT, allocate_aligned_zeros, broadcast, exp, load, log, maximum, sqrt, store

LOG_ZERO = -1e30  # the log probability of an impossible event; finite, so that differences are never NaN
QUANTISED_NORM = 32_000


class PackedGmms(NamedTuple):
    """Quantised GMMs in the kernel's layout. Each is padded to a multiple of TILE_ROW_COUNT Gaussians."""

    feature_mean: np.ndarray  # (dimension,): z = (x − feature_mean) × feature_inverse_std
    feature_inverse_std: np.ndarray  # (dimension,)
    coefficients: np.ndarray  # (padded_gaussian_count, dimension, 2), int16: of z and z²
    scales: np.ndarray  # (padded_gaussian_count,): the quantisation step of the coefficients
    constants: np.ndarray  # (padded_gaussian_count,): LOG_ZERO in the padding
    state_offsets: np.ndarray  # (state_count + 1,): the index of each state's first Gaussian, then the total


class Scratch(NamedTuple):
    """The working memory of one thread, for one tile of frames."""

    standardised_frames: np.ndarray  # (dimension, LANE_COUNT): z
    quantised_frames: np.ndarray  # (dimension, LANE_COUNT, 2), int16: z and z²
    frame_scales: np.ndarray  # (1, LANE_COUNT): the quantisation step of each frame
    component_likelihoods: np.ndarray  # (max GMM size, LANE_COUNT): of the last state scored, relative to its best
    state_log_likelihoods: np.ndarray  # (state_count, LANE_COUNT)


@register_stored_type("Mixtures", sizes="sizes", weights="weights", means="means", variances="variances")
@dataclass(frozen=True)
class DiagonalGmmSet:
    """One GMM for each HMM state, with the Gaussians of all states concatenated.

    Attributes:
        sizes: The number of Gaussians of each state, shape (state_count,).
        weights: The mixture weights, shape (gaussian_count,). They sum to 1 within each state.
        means: Shape (gaussian_count, dimension).
        variances: Shape (gaussian_count, dimension).
    """

    sizes: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @cached_property
    def state_offsets(self) -> np.ndarray:
        """The index of each state's first Gaussian, then the total, shape (state_count + 1,)."""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    @cached_property
    def gaussian_states(self) -> np.ndarray:
        """The state of each Gaussian, shape (gaussian_count,)."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def packed(self) -> PackedGmms:
        """The parameters in the form that the kernels read."""
        means = self.means.astype(float)
        variances = self.variances.astype(float)
        weights = self.weights.astype(float)
        feature_mean = np.average(means, 0, weights).astype(np.float32)
        centred_means = means - feature_mean
        inverse_std = (np.average(variances + centred_means**2, 0, weights) ** -0.5).astype(np.float32)
        constants = np.log(weights) - 0.5 * (np.log(2 * np.pi * variances) + centred_means**2 / variances).sum(axis=1)
        linear_terms = centred_means / variances / inverse_std
        quadratic_terms = -0.5 / variances / inverse_std / inverse_std
        coefficients = np.dstack([linear_terms, quadratic_terms])
        scales = np.sqrt(np.einsum("gdk,gdk->g", coefficients, coefficients)) / QUANTISED_NORM

        padded_offsets = np.concatenate([[0], np.cumsum(self.sizes + -self.sizes % TILE_ROW_COUNT)])
        padded_indices = np.arange(len(means)) + (padded_offsets - self.state_offsets)[self.gaussian_states]
        padded_count = padded_offsets[-1]
        packed = PackedGmms(
            feature_mean,
            inverse_std,
            coefficients=np.zeros((padded_count, *coefficients.shape[1:]), np.int16),
            scales=np.zeros(padded_count, np.float32),
            constants=np.full(padded_count, LOG_ZERO, np.float32),
            state_offsets=padded_offsets,
        )
        packed.coefficients[padded_indices] = np.rint(coefficients / scales[:, None, None])
        packed.scales[padded_indices] = scales
        packed.constants[padded_indices] = constants
        return packed

    def allocate_scratch(self) -> Scratch:
        """Allocate working memory for the kernels. Threads must not share it."""
        dimension = self.means.shape[1]
        return Scratch(
            standardised_frames=allocate_aligned_zeros(dimension),
            quantised_frames=allocate_aligned_zeros(dimension).view(np.int16).reshape(dimension, LANE_COUNT, 2),
            frame_scales=allocate_aligned_zeros(1),
            component_likelihoods=allocate_aligned_zeros(int(self.sizes.max()) + TILE_ROW_COUNT),
            state_log_likelihoods=allocate_aligned_zeros(len(self.sizes)),
        )

    def select_states(self, states: np.ndarray) -> DiagonalGmmSet:
        """Return the GMMs of the indices `states`, in that order. An index may repeat."""
        offsets = self.state_offsets
        gaussians = np.concatenate([np.arange(offsets[state], offsets[state + 1]) for state in states])
        return DiagonalGmmSet(
            self.sizes[states], self.weights[gaussians], self.means[gaussians], self.variances[gaussians]
        )

    def sample_frames(self, frames_per_state: int, rng: np.random.Generator) -> np.ndarray:
        """Draw frames from each state in turn, shape (state_count * frames_per_state, dimension)."""
        cumulative_weights = np.cumsum(self.weights, dtype=float)  # rises from s to s + 1 within state s
        states = np.repeat(np.arange(len(self.sizes)), frames_per_state)
        draws = states + rng.uniform(1e-4, 1 - 1e-4, len(states))
        gaussians = np.searchsorted(cumulative_weights[:-1], draws)
        return rng.normal(self.means[gaussians], np.sqrt(self.variances[gaussians])).astype(np.float32)

    def compute_log_likelihoods(self, features: np.ndarray, *, frame_step: int = 1) -> np.ndarray:
        """Compute the log density of every frame in every state.

        Args:
            features: Shape (frame_count, dimension).
            frame_step: Only one frame in this many is evaluated. The others are interpolated linearly.

        Returns:
            Shape (frame_count, state_count).

        Raises:
            InvalidArgumentError: The features do not have the GMMs' dimension.
        """
        if features.shape[1] != self.means.shape[1]:
            raise InvalidArgumentError(
                f"The features have dimension {features.shape[1]}, but the GMMs have dimension {self.means.shape[1]}. "
                "Use the front end that the model was trained with."
            )
        log_likelihoods = np.empty((len(features), len(self.sizes)), np.float32)
        subsampled = np.require(features[::frame_step], np.float32, ["C", "W"])
        _score_frames(subsampled, self.packed, self.allocate_scratch(), frame_step, log_likelihoods)
        return log_likelihoods


@kernel_part
def fill_tile(features: np.ndarray, start: int, packed: PackedGmms, scratch: Scratch) -> None:
    """Standardise and quantise up to LANE_COUNT frames of `features`, from index `start`, into `scratch`."""
    frames = scratch.standardised_frames
    dimension = features.shape[1]
    for lane in range(min(LANE_COUNT, len(features) - start)):
        for d in range(dimension):
            frames[d, lane] = (features[start + lane, d] - packed.feature_mean[d]) * packed.feature_inverse_std[d]
    squared_norm = broadcast(1e-12)
    for d in range(dimension):
        square = load(frames, d) * load(frames, d)
        squared_norm = squared_norm + square * (square + broadcast(1.0))
    store(scratch.frame_scales, 0, sqrt(squared_norm) / broadcast(QUANTISED_NORM))
    inverse_scale = broadcast(QUANTISED_NORM) / sqrt(squared_norm)
    for d in range(dimension):
        scaled = load(frames, d) * inverse_scale
        store_int16_pairs(scratch.quantised_frames, d, scaled, scaled * load(frames, d))


@kernel_part
def score_state(state: int, packed: PackedGmms, scratch: Scratch) -> None:
    """Evaluate one GMM on the tile, into `scratch.state_log_likelihoods[state]` and `component_likelihoods`."""
    _, _, coefficients, scales, constants, state_offsets = packed
    _, quantised_frames, frame_scales, component_likelihoods, state_log_likelihoods = scratch
    max_score = broadcast(LOG_ZERO)
    component_count = 0
    for first_row in range(state_offsets[state], state_offsets[state + 1], TILE_ROW_COUNT):
        dot_products = multiply_tile(coefficients, first_row, quantised_frames)
        for row in range(TILE_ROW_COUNT):
            gaussian = np.uint64(first_row + row)  # an unsigned index needs no check for wraparound
            scaled = dot_products[row] * load(frame_scales, 0) * broadcast(scales[gaussian])
            score = scaled + broadcast(constants[gaussian])
            store(component_likelihoods, component_count, score)
            max_score = maximum(max_score, score)
            component_count += 1
    total = broadcast(0.0)
    for component in range(component_count):
        likelihood = exp(load(component_likelihoods, component) - max_score)
        store(component_likelihoods, component, likelihood)
        total = total + likelihood
    store(state_log_likelihoods, state, max_score + log(total))


@kernel
def _score_frames(
    subsampled_features: np.ndarray, packed: PackedGmms, scratch: Scratch, frame_step: int, log_likelihoods: np.ndarray
) -> None:
    """Evaluate every `frame_step`-th row of `log_likelihoods`, and interpolate the rows between them."""
    frame_count, state_count = log_likelihoods.shape
    for start in range(0, len(subsampled_features), LANE_COUNT):
        fill_tile(subsampled_features, start, packed, scratch)
        for state in range(state_count):
            score_state(state, packed, scratch)
        for lane in range(min(LANE_COUNT, len(subsampled_features) - start)):
            row = log_likelihoods[(start + lane) * frame_step]
            for state in range(state_count):
                row[state] = scratch.state_log_likelihoods[state, lane]
    for t in range(frame_count):
        left = t - t % frame_step
        if left != t:
            right = left + frame_step if left + frame_step < frame_count else left
            fraction = np.float32((t - left) / frame_step)
            row = log_likelihoods[t]
            left_row = log_likelihoods[left]
            right_row = log_likelihoods[right]
            for state in range(state_count):
                row[state] = left_row[state] + fraction * (right_row[state] - left_row[state])
