"""Viterbi training of a GMM-HMM from a flat start. Each state's mixture grows as far as its data allows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from phonolid.acoustic.alignment import insert_optional_silence
from phonolid.acoustic.gmm import DiagonalGmmSet
from phonolid.acoustic.recogniser import SILENCE_NAME, STATES_PER_PHONE, Recogniser
from phonolid.acoustic.schedule import TrainingPass, make_training_schedule
from phonolid.acoustic.statistics import SufficientStatistics, TranscribedUtterance, accumulate_statistics
from phonolid.common.errors import CorpusError, TrainingError, report_skipped_utterances
from phonolid.common.files import read_text
from phonolid.common.progress import logger, track_progress
from phonolid.corpus import Utterance
from phonolid.frontend.features import Mfcc

INITIAL_SELF_LOOP_PROB = 0.7


@dataclass(frozen=True)
class ViterbiTrainingOptions:
    """Settings of `ViterbiTrainer`.

    Attributes:
        relative_variance_floor: Variances are floored at this fraction of the global variance.
        min_frames_per_gaussian: A mixture grows only while its Gaussians average at least this many frames.
        min_occupancy: A Gaussian with fewer frames is removed.
        split_perturbation: The means of a split Gaussian move by this many standard deviations in each dimension.
        subset_frames_per_state: The early passes align a subset that has about this many frames per state.
    """

    relative_variance_floor: float = 0.02
    min_frames_per_gaussian: int = 40
    min_occupancy: float = 5
    split_perturbation: float = 0.2
    subset_frames_per_state: int = 1500


def collect_phone_inventory(data_directory: Path, utterances: Sequence[Utterance]) -> tuple[str, ...]:
    """Return silence, then the sorted phones of `utterances` and of `data_directory`'s optional `phones.txt`.

    Raises:
        CorpusError: No utterance has a phone transcript.
    """
    phones = {phone for utterance in utterances for word in utterance.words for phone in word}
    if not phones:
        raise CorpusError(
            f"{data_directory}: no phone transcripts in its {len(utterances)} utterances. "
            "Make them with local/prepare_phones.py."
        )
    inventory_path = data_directory / "phones.txt"
    if inventory_path.exists():
        phones.update(read_text(inventory_path).split())
    return (SILENCE_NAME, *sorted(phones - {SILENCE_NAME}))


def make_transcribed_utterances(
    utterances: Sequence[Utterance], phones: Sequence[str], frame_counts: Mapping[str, int]
) -> list[TranscribedUtterance]:
    """Convert transcripts to phone ids.

    Args:
        utterances: The corpus. One that lacks features or a transcript, or has a phone outside `phones`, is omitted.
        phones: The recogniser's inventory.
        frame_counts: The length of the features of each utterance id.
    """
    phone_ids = {phone: index for index, phone in enumerate(phones)}
    transcribed = []
    for utterance in utterances:
        if utterance.id not in frame_counts:
            continue
        words = utterance.words
        if words and all(phone in phone_ids for word in words for phone in word):
            transcript = insert_optional_silence([[phone_ids[phone] for phone in word] for word in words])
            transcribed.append(TranscribedUtterance(utterance.id, transcript, frame_counts[utterance.id]))
    return transcribed


def report_unaligned(statistics: SufficientStatistics, utterance_count: int) -> None:
    """Log a warning for the utterances, out of `utterance_count`, that `statistics` could not align.

    Raises:
        PhonolidError: They exceed the limit of `report_skipped_utterances`, or no frame was aligned at all.
    """
    reason = "cannot be aligned: its transcript is too long for its audio, or does not match it. Check both."
    messages = [f"{utterance_id} {reason}" for utterance_id in sorted(statistics.unaligned_ids)]
    report_skipped_utterances(messages, utterance_count)
    if not statistics.state_frame_counts.any():
        raise TrainingError("There is no transcribed speech to train on. Add speakers, or check the transcripts.")


def make_flat_start_model(front_end: Mfcc, phones: Sequence[str]) -> Recogniser:
    """Return a recogniser of `phones` in which every state is one standard normal Gaussian."""
    state_count = STATES_PER_PHONE * len(phones)
    gmms = DiagonalGmmSet(
        sizes=np.ones(state_count, np.int64),
        weights=np.ones(state_count, np.float32),
        means=np.zeros((state_count, front_end.dimension), np.float32),
        variances=np.ones((state_count, front_end.dimension), np.float32),
    )
    return Recogniser(front_end, tuple(phones), gmms, np.full((STATES_PER_PHONE, len(phones)), INITIAL_SELF_LOOP_PROB))


@dataclass(frozen=True)
class ViterbiTrainer:
    """Runs the training schedule on one set of utterances.

    `train_model` runs it in one process. To distribute a pass, call `accumulate_pass` for each shard, add the
    statistics, and call `update_model`. Both give the same model.

    Attributes:
        utterances: The training data.
        features: The front end's output for each utterance id.
        max_gaussians_per_state: The limit on a mixture's size.
        seed: Sets the directions in which Gaussians are split.
        options: The thresholds.
    """

    utterances: Sequence[TranscribedUtterance]
    features: Mapping[str, np.ndarray]
    max_gaussians_per_state: int = 32
    seed: int = 0
    options: ViterbiTrainingOptions = ViterbiTrainingOptions()

    def train_model(self, recogniser: Recogniser, pass_count: int | None = None) -> Recogniser:
        """Train from `recogniser` for the first `pass_count` passes of the schedule, by default all."""
        schedule = make_training_schedule(self.max_gaussians_per_state)[:pass_count]
        for training_pass in track_progress(schedule, "training"):
            recogniser = self.update_model(recogniser, training_pass, self.accumulate_pass(recogniser, training_pass))
        return recogniser

    def accumulate_pass(
        self, recogniser: Recogniser, training_pass: TrainingPass, shard_index: int = 0, shard_count: int = 1
    ) -> SufficientStatistics:
        """Align shard `shard_index` of `shard_count` of the pass's utterances, and return its statistics."""
        stride = self._compute_subset_stride(recogniser, training_pass)
        subset = self.utterances[training_pass.pass_index % stride :: stride]
        is_flat_start = not recogniser.gmms.means.any()
        return accumulate_statistics(
            recogniser, subset[shard_index::shard_count], self.features, uniform_alignment=is_flat_start
        )

    def update_model(
        self, recogniser: Recogniser, training_pass: TrainingPass, statistics: SufficientStatistics
    ) -> Recogniser:
        """Re-estimate `recogniser` from the `statistics` of all shards of a pass, and split its Gaussians.

        Raises:
            PhonolidError: No frame was aligned, or too many utterances are still unaligned in the last pass.
        """
        stride = self._compute_subset_stride(recogniser, training_pass)
        frame_counts = statistics.state_frame_counts
        if training_pass.is_last or not frame_counts.any():
            report_unaligned(statistics, len(self.utterances) // stride)
        logger.debug(
            "Pass %d: log-likelihood per frame %.3f", training_pass.pass_index, statistics.score / frame_counts.sum()
        )
        gmms = _reestimate_gmms(recogniser.gmms, statistics, self.options)
        max_sizes = frame_counts * stride // self.options.min_frames_per_gaussian
        target_sizes = np.minimum(max_sizes, training_pass.target_gaussians_per_state)
        rng = np.random.default_rng([self.seed, training_pass.pass_index])
        gmms = _split_gaussians(gmms, target_sizes, self.options.split_perturbation, rng)
        self_loop_probs = (frame_counts - statistics.state_entry_counts + 1) / (frame_counts + 2)  # add-one smoothing
        return replace(recogniser, gmms=gmms, self_loop_probs=self_loop_probs.reshape(recogniser.self_loop_probs.shape))

    def _compute_subset_stride(self, recogniser: Recogniser, training_pass: TrainingPass) -> int:
        """Return n such that the pass aligns every n-th utterance. Small mixtures gain nothing from more data."""
        if training_pass.uses_all_data:
            return 1
        frame_count = sum(utterance.frame_count for utterance in self.utterances)
        return max(1, frame_count // (self.options.subset_frames_per_state * recogniser.self_loop_probs.size))


def _reestimate_gmms(
    gmms: DiagonalGmmSet, statistics: SufficientStatistics, options: ViterbiTrainingOptions
) -> DiagonalGmmSet:
    """Return the maximum-likelihood GMMs, with floored variances and without low-occupancy Gaussians.

    A state that would lose all its Gaussians gets one, with the global mean and variance.
    """
    occupancies = statistics.occupancies
    total_occupancy = occupancies.sum()
    global_mean = statistics.first_order_sums.sum(axis=0) / total_occupancy
    global_variance = statistics.second_order_sums.sum(axis=0) / total_occupancy - global_mean**2
    is_estimable = occupancies >= options.min_occupancy
    floored_occupancies = np.maximum(occupancies, 1)
    means = np.where(is_estimable, statistics.first_order_sums / floored_occupancies, global_mean)
    variances = np.where(is_estimable, statistics.second_order_sums / floored_occupancies - means**2, global_variance)
    variances = np.maximum(variances, options.relative_variance_floor * global_variance + 1e-10)

    retained_mask = is_estimable[:, 0]
    empty_state_mask = np.bincount(gmms.gaussian_states, retained_mask) == 0
    retained_mask[gmms.state_offsets[:-1][empty_state_mask]] = True
    states = gmms.gaussian_states[retained_mask]
    weights = floored_occupancies[retained_mask, 0]
    weights /= np.bincount(states, weights)[states]
    return DiagonalGmmSet(
        np.bincount(states),
        weights.astype(np.float32),
        means[retained_mask].astype(np.float32),
        variances[retained_mask].astype(np.float32),
    )


def _split_gaussians(
    gmms: DiagonalGmmSet, target_sizes: np.ndarray, perturbation: float, rng: np.random.Generator
) -> DiagonalGmmSet:
    """Split the highest-weight Gaussians of each state in two, until it has its target size or all are split."""
    states = gmms.gaussian_states
    by_descending_weight = np.lexsort((-gmms.weights, states))
    ranks_in_state = np.arange(len(states)) - gmms.state_offsets[states]
    copy_counts = np.ones(len(states), np.int64)
    copy_counts[by_descending_weight] += ranks_in_state < (target_sizes - gmms.sizes)[states]
    parents = np.repeat(np.arange(len(states)), copy_counts)
    # +1 and −1 for the two copies of a split Gaussian, and 0 for an unsplit one.
    signs = (copy_counts[parents] - 1) * np.where(np.diff(parents, prepend=-1), 1, -1)
    # One direction per state. With one per Gaussian, the removal of a single Gaussian because of a rounding difference
    # would change the directions of all later ones.
    directions = rng.choice([-1, 1], (len(target_sizes), gmms.means.shape[1]))
    offsets = perturbation * np.sqrt(gmms.variances) * directions[states]
    means = (gmms.means[parents] + signs[:, None] * offsets[parents]).astype(np.float32)
    weights = (gmms.weights / copy_counts)[parents].astype(np.float32)
    return DiagonalGmmSet(np.bincount(states[parents]), weights, means, gmms.variances[parents])
