"""The schedule of HMM training passes. A workflow can import this module to plan its jobs without loading numba."""

from typing import NamedTuple

SINGLE_GAUSSIAN_PASS_COUNT = 10
PASSES_PER_MIXTURE_SIZE = 3
FULL_DATA_PASS_COUNT = 7  # the last passes


class TrainingPass(NamedTuple):
    """One iteration of alignment and re-estimation.

    Attributes:
        pass_index: The index in the schedule, from 0.
        target_gaussians_per_state: After re-estimation, smaller mixtures are split towards this size.
        uses_all_data: Whether the pass aligns all utterances, and not a subset.
        is_last: Whether the schedule ends with this pass.
    """

    pass_index: int
    target_gaussians_per_state: int
    uses_all_data: bool
    is_last: bool


def make_training_schedule(max_gaussians_per_state: int) -> list[TrainingPass]:
    """Return passes that start with single Gaussians and double the mixtures up to `max_gaussians_per_state`."""
    target_sizes = [1] * SINGLE_GAUSSIAN_PASS_COUNT
    while target_sizes[-1] < max_gaussians_per_state:
        target_sizes += [min(2 * target_sizes[-1], max_gaussians_per_state)] * PASSES_PER_MIXTURE_SIZE
    target_sizes += [max_gaussians_per_state, 1]  # the target 1 splits nothing after the last pass
    pass_count = len(target_sizes)
    return [
        TrainingPass(
            index, size, uses_all_data=index >= pass_count - FULL_DATA_PASS_COUNT, is_last=index == pass_count - 1
        )
        for index, size in enumerate(target_sizes)
    ]
