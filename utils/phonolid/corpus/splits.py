"""Speaker-disjoint splits of a corpus into training, held-out and test subsets."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from phonolid.common.errors import CorpusError
from phonolid.corpus.utterance import Utterance

INNER_FOLD_COUNT = 5
HELD_OUT_FOLD_COUNT = 12  # If a corpus has no held-out subset, one of this many speaker folds becomes it.


@dataclass(frozen=True)
class Split:
    """One assignment of utterances to subsets. Each mask is boolean, with shape (utterance_count,).

    Attributes:
        name: The test fold, or "all" for a corpus with a predefined split.
        train: The training utterances.
        held_out: The utterances for calibration and other back-end parameters.
        test: The test utterances.
    """

    name: str
    train: np.ndarray
    held_out: np.ndarray
    test: np.ndarray

    @property
    def non_test_mask(self) -> np.ndarray:
        """The utterances that a system may be trained or tuned on."""
        return self.train | self.held_out


def assign_speaker_folds(languages: Sequence[object], speakers: Sequence[object], folds: int) -> np.ndarray:
    """Assign items to folds of similar size, keeping each speaker of a language in one fold.

    Within a language, speakers are taken in descending order of item count, and each joins the smallest fold.

    Args:
        languages: The language of each item.
        speakers: The speaker of each item.
        folds: The number of folds.

    Returns:
        The fold index of each item, as int64.
    """
    fold_sizes_by_language: dict[object, list[int]] = defaultdict(lambda: [0] * folds)
    fold_by_speaker = {}
    item_counts = Counter(zip(languages, speakers, strict=True))
    for language, speaker in sorted(item_counts, key=lambda pair: (-item_counts[pair], pair[1])):
        fold_sizes = fold_sizes_by_language[language]
        smallest_fold = fold_sizes.index(min(fold_sizes))
        fold_by_speaker[language, speaker] = smallest_fold
        fold_sizes[smallest_fold] += item_counts[language, speaker]
    return np.array([fold_by_speaker[pair] for pair in zip(languages, speakers, strict=True)], np.int64)


def generate_inner_splits(
    labels: np.ndarray, speakers: np.ndarray, mask: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield a training mask and a validation mask for each fold of a speaker-disjoint cross-validation.

    Args:
        labels: The language index of each item.
        speakers: The speaker index of each item.
        mask: The items to use. Each of them is in exactly one validation mask.
    """
    folds = np.full(len(labels), -1)
    folds[mask] = assign_speaker_folds(labels[mask].tolist(), speakers[mask].tolist(), INNER_FOLD_COUNT)
    for fold in np.unique(folds[mask]):
        validation_mask = folds == fold
        yield mask & ~np.isin(speakers, speakers[validation_mask]), validation_mask


def assign_fold_subsets(utterances: Sequence[Utterance], folds: int) -> list[Utterance]:
    """Return the utterances with `part` set to one of `folds` speaker folds: "fold0", "fold1" and so on."""
    fold_indices = _assign_utterance_folds(utterances, folds)
    return [replace(utterance, part=f"fold{fold}") for utterance, fold in zip(utterances, fold_indices, strict=True)]


def assign_held_out_subset(utterances: Sequence[Utterance], *, for_test: bool) -> list[Utterance]:
    """Move some training speakers to the "dev" subset in each language that has none.

    Args:
        utterances: The corpus. An utterance without a subset counts as "train".
        for_test: Whether the corpus is a test task. If it is not, every subset other than "dev" becomes "train".
    """
    if not for_test:
        utterances = [
            utterance if utterance.part == "dev" else replace(utterance, part="train") for utterance in utterances
        ]
    languages_with_dev = {utterance.language for utterance in utterances if utterance.part == "dev"}
    candidates = [
        utterance
        for utterance in utterances
        if utterance.part in (None, "train") and utterance.language not in languages_with_dev
    ]
    candidate_folds = list(zip(candidates, _assign_utterance_folds(candidates, HELD_OUT_FOLD_COUNT), strict=True))
    last_folds: dict[str, int] = defaultdict(int)
    for utterance, fold in candidate_folds:
        last_folds[utterance.language] = max(last_folds[utterance.language], fold)
    held_out_speakers = {
        utterance.speaker_id for utterance, fold in candidate_folds if 0 < fold == last_folds[utterance.language]
    }
    # A speaker who is held out of one language may be the only speaker of another, and must then stay in training.
    trained_languages = {
        utterance.language for utterance in candidates if utterance.speaker_id not in held_out_speakers
    }
    held_out_speakers -= {
        utterance.speaker_id for utterance in candidates if utterance.language not in trained_languages
    }
    return [
        replace(utterance, part="dev" if utterance.speaker_id in held_out_speakers else "train")
        if utterance.part in (None, "train")
        else utterance
        for utterance in utterances
    ]


def make_splits(utterances: Sequence[Utterance]) -> list[Split]:
    """Return the corpus's predefined split or, if it has folds, one split per fold with the next fold held out.

    Raises:
        CorpusError: In a predefined split, a speaker is in both the test subset and another.
    """
    subsets = np.array([utterance.part or "train" for utterance in utterances])
    speakers = np.array([utterance.speaker_id for utterance in utterances])
    folds = sorted({str(subset) for subset in subsets if subset.startswith("fold")}, key=lambda name: (len(name), name))
    if not folds:
        shared_speakers = np.intersect1d(speakers[subsets == "test"], speakers[subsets != "test"])
        if len(shared_speakers):
            raise CorpusError(
                f'Speaker "{shared_speakers[0]}" is in both the test subset and another. Keep it in one subset.'
            )
        return [Split("all", subsets == "train", subsets == "dev", subsets == "test")]

    splits = []
    for test_fold, held_out_fold in zip(folds, [*folds[1:], folds[0]], strict=True):
        test_mask = subsets == test_fold
        # A speaker of several languages may be in several folds, and is excluded from training in all of them.
        non_test_mask = ~np.isin(speakers, speakers[test_mask])
        is_held_out = subsets == held_out_fold
        splits.append(Split(test_fold, non_test_mask & ~is_held_out, non_test_mask & is_held_out, test_mask))
    return splits


def get_split_path(directory: Path, name: str, suffix: str) -> Path:
    """Return the file of the split `name` if it exists, and otherwise the file that all splits share."""
    split_path = directory / f"{name}{suffix}"
    return split_path if split_path.exists() else directory / f"all{suffix}"


def _assign_utterance_folds(utterances: Sequence[Utterance], fold_count: int) -> np.ndarray:
    languages = [utterance.language for utterance in utterances]
    speakers = [utterance.speaker_id for utterance in utterances]
    return assign_speaker_folds(languages, speakers, fold_count)
