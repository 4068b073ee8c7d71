"""Speaker-disjoint splits, and the trials of a task."""

from dataclasses import replace

import numpy as np
import pytest

from phonolid.common.errors import CorpusError
from phonolid.corpus.splits import (
    assign_fold_subsets,
    assign_held_out_subset,
    assign_speaker_folds,
    generate_inner_splits,
    make_splits,
)
from phonolid.corpus.task import Task, split_long_utterance
from phonolid.corpus.utterance import Utterance


def make_utterances(language, speaker, count=1, subset=None):
    ids = (f"{language}-{speaker}-{index}" for index in range(count))
    return [Utterance(utterance_id, f"/{utterance_id}.wav", language, speaker, part=subset) for utterance_id in ids]


def get_speakers(utterances, mask):
    return {utterance.speaker_id for utterance, is_selected in zip(utterances, mask, strict=True) if is_selected}


def make_task(*recordings):
    """Build a task from the language, speaker and duration in seconds of each recording."""
    chunks = []
    for index, (language, speaker, duration_seconds) in enumerate(recordings):
        chunks += split_long_utterance(Utterance(f"u{index}", f"/{index}.wav", language, speaker), duration_seconds)
    utterances, durations_seconds = zip(*chunks, strict=True)
    return Task(list(utterances), np.array(durations_seconds), ("eu", "es"))


# The bilingual speaker has the most Basque and the least Spanish, and is therefore assigned to two different folds.
CORPUS = [
    *(
        utterance
        for language in ("eu", "es")
        for index in range(7)
        for utterance in make_utterances(language, f"{language}{index}", 2 + index)
    ),
    *make_utterances("eu", "bilingual", 20),
    *make_utterances("es", "bilingual", 1),
]


def test_folds_keep_speakers_together_and_balance_each_language():
    # The speakers with 4 and 1 items go to fold 0, and those with 3 and 2 to fold 1. Language y is balanced separately.
    folds = assign_speaker_folds("x" * 10 + "y" * 3, "dccbbbaaaa" + "eef", 2)
    assert folds.tolist() == [0, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 1]


def test_folds_do_not_depend_on_corpus_order():
    corpus = [utterance for speaker in "abcdefg" for utterance in make_utterances("eu", speaker, 2)]
    assert assign_fold_subsets(corpus[::-1], 3) == assign_fold_subsets(corpus, 3)[::-1]


def test_splits_test_each_utterance_once_without_speaker_overlap():
    corpus = assign_fold_subsets(CORPUS, 5)
    splits = make_splits(corpus)
    all_speakers = {utterance.speaker_id for utterance in corpus}
    assert len({utterance.part for utterance in corpus if utterance.speaker == "bilingual"}) == 2
    assert (sum(split.test for split in splits) == 1).all()
    for split in splits:
        assert get_speakers(corpus, split.non_test_mask) == all_speakers - get_speakers(corpus, split.test)
        assert split.held_out.any()
        assert not (split.train & split.held_out).any()


def test_predefined_split_is_the_only_split():
    corpus = make_utterances("eu", "a") + make_utterances("eu", "b", subset="dev")
    (split,) = make_splits(corpus + make_utterances("eu", "c", subset="test"))
    assert np.array_equal([split.train, split.held_out, split.test], np.eye(3))


@pytest.mark.parametrize(("language", "subset"), [("eu", "train"), ("eu", "dev"), ("es", "train")])
def test_test_speaker_in_another_subset_raises(language, subset):
    with pytest.raises(CorpusError, match='"ane" is in both'):
        make_splits(make_utterances("eu", "ane", subset="test") + make_utterances(language, "ane", subset=subset))


def test_recording_without_speaker_in_two_subsets_raises():
    with pytest.raises(CorpusError, match=r"call\.wav"):
        make_splits([Utterance(subset, "/call.wav", "eu", part=subset) for subset in ("train", "test")])


def test_inner_splits_validate_each_utterance_once_without_speaker_overlap():
    task = Task(CORPUS, np.ones(len(CORPUS)), ("eu", "es"))
    mask = np.array([utterance.speaker != "eu3" for utterance in CORPUS])
    splits = list(generate_inner_splits(task.labels, task.speakers, mask))
    assert np.array_equal(sum(validation_mask for _, validation_mask in splits), mask)
    for training_mask, validation_mask in splits:
        assert get_speakers(CORPUS, training_mask) == get_speakers(CORPUS, mask) - get_speakers(CORPUS, validation_mask)


def test_each_language_holds_out_a_few_speakers():
    corpus = assign_held_out_subset(CORPUS + make_utterances("eu", "tester", subset="test"), for_test=True)
    dev = [utterance for utterance in corpus if utterance.part == "dev"]
    train = [utterance for utterance in corpus if utterance.part == "train"]
    assert {utterance.language for utterance in dev} == {utterance.language for utterance in train} == {"eu", "es"}
    assert {utterance.speaker_id for utterance in dev}.isdisjoint(utterance.speaker_id for utterance in train)
    assert len(dev) < len(train)
    assert [utterance.speaker_id for utterance in corpus if utterance.part == "test"] == ["tester"]


def test_recogniser_corpus_keeps_dev_subset_and_trains_on_the_rest():
    subsets = {"a": "dev", "b": "test", "c": "fold1"}
    corpus = [make_utterances("eu", speaker, subset=subset)[0] for speaker, subset in subsets.items()]
    assert [utterance.part for utterance in assign_held_out_subset(corpus, for_test=False)] == ["dev", "train", "train"]


def test_only_speaker_of_a_language_is_not_held_out():
    corpus = assign_held_out_subset(make_utterances("eu", "a", 9), for_test=True)
    assert {utterance.part for utterance in corpus} == {"train"}


def test_only_speaker_of_a_language_is_not_held_out_for_another_language():
    corpus = (
        make_utterances("eu", "bilingual", 9) + make_utterances("es", "bilingual") + make_utterances("es", "ana", 5)
    )
    corpus = assign_held_out_subset(corpus, for_test=True)
    assert {utterance.language for utterance in corpus if utterance.part == "train"} == {"eu", "es"}


def test_only_long_utterance_is_split_and_chunks_cover_it():
    long_utterance = Utterance("call", "/call.wav", "eu", "a", start=100.0, end=122.0, text="kaixo", phones="k_a")
    short_utterance = replace(long_utterance, end=120.0)
    assert list(split_long_utterance(short_utterance, 20.0)) == [(short_utterance, 20.0)]
    chunks = list(split_long_utterance(long_utterance, 22.0))
    expected_times = [(100, 105, 5), (105, 110, 5), (110, 115, 5), (115, 122, 7)]
    assert [(chunk.start, chunk.end, duration_seconds) for chunk, duration_seconds in chunks] == expected_times
    assert {(chunk.whole, chunk.speaker, chunk.text, chunk.phones) for chunk, _ in chunks} == {
        ("call", "a", None, None)
    }
    assert len({chunk.id for chunk, _ in chunks}) == 4


@pytest.mark.parametrize(
    ("duration_seconds", "expected"),
    [
        (None, [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]),
        (10, [[0, 1], [2, 3], [5, 6], [7, 8]]),
        (25, [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]),
        (45, [[0, 1, 2, 3, 4, 5, 6, 7, 8]]),
    ],
)
def test_trials_stay_within_a_long_enough_recording(duration_seconds, expected):
    task = make_task(("eu", "a", 25), ("eu", "b", 25))
    assert task.make_trials(np.ones(10, bool), duration_seconds) == expected


def test_short_utterances_are_concatenated_per_language_in_speaker_order():
    task = make_task(*[("eu", "a", 6), ("es", "b", 4), ("eu", "c", 5)] * 2, ("es", "d", 3), ("eu", "e", 9))
    assert task.make_trials(np.ones(8, bool), 10) == [[0, 3], [2, 5], [1, 4, 6]]
    assert task.make_trials(np.arange(8) > 0, 10) == [[3, 2], [5, 7], [1, 4, 6]]


def test_predefined_test_speaker_with_enough_speech_has_separate_trials():
    task = make_task(*[("eu", "a", 6)] * 3, ("eu", "b", 6), ("eu", "c", 6))
    task = replace(task, utterances=[replace(utterance, part="test") for utterance in task.utterances])
    assert task.make_trials(np.ones(5, bool), 10) == [[0, 1], [3, 4]]
