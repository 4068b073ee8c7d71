"""Distillation targets from Whisper's encoder: phone posteriors and frame embeddings. Requires PyTorch.

A small classifier, the probe, is trained on the aligned speech. It then labels all speech, transcribed or not.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from phonolid.acoustic.recogniser import SILENCE

NO_LABEL = -1
# The selected layers' depths, in sixths of the encoder. The middle layers separate phones best, and the last languages.
LAYER_DEPTH_SIXTHS = (3, 4, 6)


@dataclass(frozen=True)
class TeacherOptions:
    """Settings of `Teacher`.

    Attributes:
        embedding_dimension: The number of principal components in a frame embedding.
        statistics_sample_frames: The number of frames drawn to estimate the normalisation and the PCA.
        alignment_weight: The weight of the aligned phone in a transcribed frame's target. The probe has the rest.
        probe_width: The number of hidden units of the probe.
        probe_dropout: The dropout probability of its input.
        probe_batch_frames: Its batch size.
        probe_epochs: The passes over the aligned frames, within the two bounds below.
        min_probe_steps: The lower bound on the number of updates.
        max_probe_steps: The upper bound.
        probe_learning_rate: The peak of the one-cycle schedule.
        probe_warm_up_fraction: The fraction of the steps before that peak.
        probe_weight_decay: AdamW's weight decay.
    """

    embedding_dimension: int = 256
    statistics_sample_frames: int = 100_000
    alignment_weight: float = 0.3
    probe_width: int = 512
    probe_dropout: float = 0.15
    probe_batch_frames: int = 1024
    probe_epochs: int = 3
    min_probe_steps: int = 100
    max_probe_steps: int = 3000
    probe_learning_rate: float = 2e-3
    probe_warm_up_fraction: float = 0.05
    probe_weight_decay: float = 0.1


DEFAULT_TEACHER_OPTIONS = TeacherOptions()


def select_teacher_layers(layer_outputs: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate three of the encoder's `layer_outputs` into float16 of shape (frame_count, 3 * width)."""
    layer_indices = [max(0, len(layer_outputs) * sixths // 6 - 1) for sixths in LAYER_DEPTH_SIXTHS]
    return np.hstack([layer_outputs[index] for index in layer_indices]).astype(np.float16)


class Teacher:
    """Fits the phone probe and the PCA on construction, and computes distillation targets when called.

    Args:
        frames: The output of `select_teacher_layers` for the whole corpus, which may be memory-mapped.
        labels: Each frame's aligned phone id or NO_LABEL, shape (frame_count, recogniser_count). The last recogniser
            must have a label wherever another has one.
        phone_counts: The inventory size of each recogniser.
        options: The sizes and training settings.
    """

    def __init__(
        self,
        frames: np.ndarray,
        labels: np.ndarray,
        phone_counts: Sequence[int],
        *,
        options: TeacherOptions = DEFAULT_TEACHER_OPTIONS,
    ) -> None:
        self._options = options
        self._phone_counts = list(phone_counts)
        self._first_pca_column = frames.shape[1] // len(LAYER_DEPTH_SIXTHS)  # the PCA omits the lowest layer
        rng = np.random.default_rng(0)
        sample_rows = np.unique(rng.integers(len(frames), size=options.statistics_sample_frames))
        sampled_frames = frames[sample_rows].astype(np.float32)
        self._mean = sampled_frames.mean(axis=0)
        self._std = sampled_frames.std(axis=0) + np.float32(1e-6)
        torch.manual_seed(0)
        self._probe = torch.nn.Sequential(
            torch.nn.Dropout(options.probe_dropout),
            torch.nn.Linear(frames.shape[1], options.probe_width),
            torch.nn.GELU(),
            torch.nn.Linear(options.probe_width, sum(phone_counts)),
        )
        self._train_probe(frames, labels, rng)
        sampled_frames = self._standardise_frames(sampled_frames)
        self._pca_mean, self._pca_projection = self._fit_pca(sampled_frames)

    def __call__(self, frames: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute the targets of some rows of the constructor's `frames` and `labels`.

        Returns:
            The concatenated phone posteriors of all recognisers, shape (frame_count, sum(phone_counts)), and the frame
            embeddings, shape (frame_count, embedding_dimension).
        """
        standardised = self._standardise_frames(frames)
        with torch.no_grad():
            posteriors_by_recogniser = [logits.softmax(dim=1).numpy() for logits in self._compute_logits(standardised)]
        for posteriors, aligned_phones in zip(posteriors_by_recogniser, labels.T, strict=True):
            rows = np.flatnonzero(aligned_phones != NO_LABEL)
            posteriors[rows] *= 1 - self._options.alignment_weight
            posteriors[rows, aligned_phones[rows]] += self._options.alignment_weight
        embeddings = (standardised[:, self._first_pca_column :] - self._pca_mean) @ self._pca_projection
        return np.hstack(posteriors_by_recogniser), embeddings

    def _standardise_frames(self, frames: np.ndarray) -> np.ndarray:
        return (torch.from_numpy(np.array(frames)).float().numpy() - self._mean) / self._std

    def _compute_logits(self, standardised_frames: np.ndarray) -> tuple[torch.Tensor, ...]:
        """Return the probe's phone logits for each recogniser."""
        return self._probe(torch.from_numpy(standardised_frames)).split(self._phone_counts, dim=1)

    def _train_probe(self, frames: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> None:
        options = self._options
        labelled_rows = np.flatnonzero(labels[:, -1] != NO_LABEL)
        step_count = options.probe_epochs * len(labelled_rows) // options.probe_batch_frames
        step_count = int(np.clip(step_count, options.min_probe_steps, options.max_probe_steps))
        optimiser = torch.optim.AdamW(self._probe.parameters(), weight_decay=options.probe_weight_decay, fused=True)
        scheduler = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, options.probe_learning_rate, total_steps=step_count, pct_start=options.probe_warm_up_fraction
        )
        for _ in range(step_count):
            rows = rng.choice(labelled_rows, options.probe_batch_frames)
            logits_by_recogniser = self._compute_logits(self._standardise_frames(frames[rows]))
            targets_by_recogniser = torch.from_numpy(labels[rows].T).long()
            losses = [
                torch.nn.functional.cross_entropy(logits, targets, ignore_index=NO_LABEL, reduction="sum")
                for logits, targets in zip(logits_by_recogniser, targets_by_recogniser, strict=True)
            ]
            (torch.stack(losses).sum() / options.probe_batch_frames).backward()
            optimiser.step()
            optimiser.zero_grad()
            scheduler.step()
        self._probe.eval()

    def _fit_pca(self, standardised_frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean of the upper two layers' speech frames, and a projection onto their principal components.

        The projection whitens partially: a component's variance becomes proportional to its former deviation.
        """
        with torch.no_grad():
            speech_mask = self._compute_logits(standardised_frames)[-1].argmax(dim=1).numpy() != SILENCE
        if speech_mask.sum() < 2:  # too few for a covariance
            speech_mask[:] = True
        speech_frames = standardised_frames[speech_mask][:, self._first_pca_column :]
        eigenvalues, eigenvectors = np.linalg.eigh(np.cov(speech_frames.T))
        dimension = self._options.embedding_dimension
        deviations = np.sqrt(np.maximum(eigenvalues[::-1][:dimension], 1e-6))
        projection = eigenvectors[:, ::-1][:, :dimension] / np.sqrt(deviations * deviations.mean())
        return speech_frames.mean(axis=0), projection.astype(np.float32)
