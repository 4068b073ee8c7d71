#!/usr/bin/env python3
"""Run PPRLM for one recogniser: estimate each language's n-gram from decoded phones, and score every utterance.

Each split's n-grams are written in ARPA format. The utterances on which the back end will be fitted are scored by
n-grams that were not trained on them.
"""

from argparse import Namespace
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from phonolid.acoustic.mapped_recogniser import load_phone_recogniser
from phonolid.common.errors import ConfigurationError
from phonolid.common.progress import track_progress
from phonolid.corpus.splits import Split, generate_inner_splits, get_split_path
from phonolid.corpus.task import Task
from phonolid.decoding.archive import read_decodings
from phonolid.frontend.store import FeatureStore
from phonolid.systems.lattice_prlm import LatticePrlm, count_lattice_bigrams
from phonolid.systems.phonotactics import EstimationOptions
from phonolid.systems.pprlm import Prlm, compute_speaker_weights
from phonolid.systems.scores import Scores, SplitScores
from phonolid_recipe.stage import DIRECTORY_LIST, Stage


class Hypotheses[System](Protocol):
    """A recogniser's output for every utterance of a task."""

    def train_system(self, weights: np.ndarray, interpolation_mask: np.ndarray | None) -> System:
        """Estimate each language's n-gram. The arguments are those of `Prlm.train`."""

    def score_rows(self, system: System, rows: list[int]) -> Scores:
        """Score the utterances with these indices."""


def sample_speakers(task: Task, candidate_mask: np.ndarray, fraction: float) -> np.ndarray:
    """Restrict `candidate_mask` to a fixed random `fraction` of each language's speakers, and at least one."""
    selected_mask = np.zeros_like(candidate_mask)
    rng = np.random.default_rng(0)
    for language_index in range(len(task.languages)):
        language_mask = candidate_mask & (task.labels == language_index)
        speakers = rng.permutation(np.unique(task.speakers[language_mask]))
        speaker_count = max(1, round(fraction * len(speakers)))
        selected_mask |= language_mask & np.isin(task.speakers, speakers[:speaker_count])
    return selected_mask


class BestPaths:
    """One recogniser's decodings of a task's utterances, from which systems are trained and scored."""

    def __init__(self, task: Task, recogniser_path: Path, args: Namespace) -> None:
        self._recogniser = load_phone_recogniser(recogniser_path)
        self._options = EstimationOptions(args.order, args.pool_weight, args.longest, args.fewest)
        decodings = read_decodings(args.decodings, recogniser_path.stem)
        self._phone_sequences = [decodings[utterance.id].units for utterance in task.utterances]

    def train_system(self, weights: np.ndarray, interpolation_mask: np.ndarray | None) -> Prlm:
        return Prlm.train(self._recogniser, self._phone_sequences, weights, self._options, interpolation_mask)

    def score_rows(self, system: Prlm, rows: list[int]) -> Scores:
        return system.score_phone_sequences([self._phone_sequences[row] for row in rows])


class Lattices:
    """One recogniser's expected bigram counts in a task's utterances, from which systems are trained and scored."""

    def __init__(self, task: Task, recogniser_path: Path, args: Namespace) -> None:
        if args.order != 2 or args.longest != 1 or not args.features:
            raise ConfigurationError(
                f"--lattice-scale needs --features, --order 2 and --longest 1, got {len(args.features or ())} feature "
                f"directories, --order {args.order} and --longest {args.longest}."
            )
        self._recogniser = load_phone_recogniser(recogniser_path)
        self._args = args
        features = FeatureStore(args.features)
        phone_count = len(self._recogniser.phones)
        self._counts = np.zeros((len(task.utterances), phone_count, phone_count), np.float32)
        for row in track_progress(np.flatnonzero(task.labels >= 0).tolist(), "counting bigrams"):
            utterance_features = features[task.utterances[row].id]
            self._counts[row] = count_lattice_bigrams(self._recogniser, utterance_features, args.lattice_scale)

    def train_system(self, weights: np.ndarray, interpolation_mask: np.ndarray | None) -> LatticePrlm:
        return LatticePrlm.train(
            self._recogniser,
            self._counts,
            weights,
            acoustic_scale=self._args.lattice_scale,
            pool_weight=self._args.pool_weight,
            interpolation_mask=interpolation_mask,
        )

    def score_rows(self, system: LatticePrlm, rows: list[int]) -> Scores:
        return system.score_counts(self._counts[rows])


def score_split[System](
    task: Task, split: Split, hypotheses: Hypotheses[System], args: Namespace
) -> tuple[System, SplitScores]:
    """Train one split's system, and score the split's calibration and test utterances."""
    spontaneous_mask = np.array([utterance.style == "spontaneous" for utterance in task.utterances])
    if args.style != "all" and not spontaneous_mask.any():
        raise ConfigurationError(
            f'{args.data}: --style {args.style} needs utterances with the style "spontaneous", but there are none. '
            "Set `styles: false` for this corpus."
        )
    language_masks = task.labels == np.arange(len(task.languages))[:, None]
    if args.style == "spontaneous":
        language_masks &= spontaneous_mask
    interpolation_mask = spontaneous_mask if args.style == "interpolated" else None
    calibration_mask = split.train if args.held_out else sample_speakers(task, split.non_test_mask, args.speaker_share)

    def train_system(training_mask: np.ndarray) -> System:
        weights = compute_speaker_weights(language_masks & training_mask, task.speakers, args.speaker_discount)
        return hypotheses.train_system(weights, interpolation_mask)

    def score_utterances(system: System, mask: np.ndarray) -> SplitScores:
        rows = np.flatnonzero(mask).tolist()
        return SplitScores.from_rows(hypotheses.score_rows(system, rows), rows, calibration_mask)

    if args.held_out:
        system = train_system(split.held_out)
        return system, score_utterances(system, split.train | split.test)

    # The system is trained on the calibration utterances, so their scores come from an inner cross-validation.
    system = train_system(calibration_mask)
    split_scores = score_utterances(system, split.test)
    for training_mask, validation_mask in generate_inner_splits(task.labels, task.speakers, calibration_mask):
        split_scores += score_utterances(train_system(training_mask), validation_mask)
    return system, split_scores


def main(args: Namespace, output_directory: Path) -> None:
    task = Task.read(args.data, args.languages)

    @lru_cache(1)  # Splits may share a recogniser.
    def load_hypotheses(recogniser_path: Path) -> Hypotheses[Any]:
        return (Lattices if args.lattice_scale else BestPaths)(task, recogniser_path, args)

    for split in track_progress(task.splits, "estimating n-grams"):
        hypotheses = load_hypotheses(get_split_path(args.decodings[0], split.name, ".phonolid"))
        system, scores = score_split(task, split, hypotheses, args)
        scores.write(output_directory, split.name, system)
        for language, model in zip(task.languages, system.models, strict=True):
            model.write(output_directory / f"{split.name}-{language}.arpa")


if __name__ == "__main__":
    stage = Stage(__doc__, "--order --longest --fewest --decodings --language data")
    stage.add_argument(
        "--pool-weight",
        type=float,
        default=0,
        metavar="WEIGHT",
        help="Smooth each n-gram toward the pooled model of all languages with this weight. "
        "The default of %(default)s gives plain Witten–Bell smoothing.",
    )
    stage.add_argument(
        "--held-out",
        action="store_true",
        help="Estimate the n-grams on the held-out subset, and reserve the training subset for the back end.",
    )
    stage.add_argument(
        "--speaker-share",
        type=float,
        default=1.0,
        metavar="FRACTION",
        help="Use only this fraction of each language's training speakers. The default is %(default)s.",
    )
    stage.add_argument(
        "--speaker-discount",
        type=float,
        default=0,
        metavar="DISCOUNT",
        help="Reduce the weight of speakers with many utterances. 0 weights all utterances equally, and 1 weights all "
        "speakers equally. The default is %(default)s.",
    )
    stage.add_argument(
        "--style",
        choices=["all", "spontaneous", "interpolated"],
        default="all",
        help="Train on all speech, train on spontaneous speech only, or interpolate those two models with equal "
        "weights. The default is %(default)s.",
    )
    stage.add_argument(
        "--lattice-scale",
        type=float,
        metavar="SCALE",
        help="Use expected bigram counts instead of those of the best path, with this acoustic scale.",
    )
    stage.add_argument(
        "--features", **DIRECTORY_LIST, help="With --lattice-scale, read the task's features from these directories."
    )
    stage.run(main)
