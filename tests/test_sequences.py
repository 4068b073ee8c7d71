"""Selection of multi-phone units by Algorithm 1, and conversion between phones and units."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

import reference
from phonolid.lm.sequences import UnitInventory, find_sequence_units

PHONES = tuple("cadb")  # Unsorted, so that index order differs from alphabetical order.


class SelectionProblem(NamedTuple):
    corpus: list[str]  # one letter per phone
    max_length: int
    min_count: int


@pytest.fixture(params=range(24))
def problem(request):
    seed = request.param
    rng = np.random.default_rng(seed)
    utterances = reference.make_random_sequences(list(PHONES[: rng.integers(2, 5)]), 14, 16, rng)
    return SelectionProblem(["".join(phones) for phones in utterances], 2 + seed % 4, 1 + seed // 6)


def encode_corpus(corpus):
    return [np.array([PHONES.index(phone) for phone in utterance], int) for utterance in corpus]


def select_units(corpus, max_length, min_count):
    return find_sequence_units(encode_corpus(corpus), PHONES, max_length=max_length, min_count=min_count)


def format_units(inventory, units):
    return [inventory.names[unit].replace("_", "") for unit in units]


def format_multi_phone_units(inventory):
    return format_units(inventory, range(len(PHONES), len(inventory.names)))


@pytest.mark.parametrize(
    ("corpus", "max_length", "min_count", "expected"),
    [
        # abc ranks before the more frequent ab, and leaves no occurrence of bc.
        pytest.param("abc abc ab ab", 3, 2, "abc ab", id="longer first"),
        # ab occurs 3 times and bc twice, so ab takes the b of both abc.
        pytest.param("abc abc ab", 2, 1, "ab", id="then more frequent"),
        # ab and bc both occur twice, and bc is later in the alphabet.
        pytest.param("abc abc", 2, 1, "bc", id="then reverse alphabetical"),
        pytest.param("ab ad ac", 2, 1, "ad ac ab", id="second phone breaks a tie"),
        # abc and abd are both labelled once. After their deletion, ab is labelled twice.
        pytest.param("abc abd", 3, 2, "ab", id="deleted unit is relabelled"),
        # Deleting bcd turns a|bcd into abc|d, and deleting abc turns that into ab|cd, the second label of ab.
        pytest.param("abcd ab", 3, 2, "ab", id="relabelling includes adjacent phones"),
        # aa occurs twice in aaa, but can be labelled only once.
        pytest.param("aaa", 2, 2, "", id="overlapping occurrences count once"),
        pytest.param("a b a b", 2, 1, "", id="units do not cross utterances"),
        pytest.param("", 3, 1, "", id="empty corpus"),
    ],
)
def test_algorithm_1_matches_worked_examples(corpus, max_length, min_count, expected):
    assert format_multi_phone_units(select_units(corpus.split(), max_length, min_count)) == expected.split()


def test_algorithm_1_matches_reference(problem):
    assert format_multi_phone_units(select_units(*problem)) == reference.run_algorithm_1(*problem)


def test_conversion_to_units_matches_reference_and_is_invertible(problem):
    inventory = select_units(*problem)
    corpus = [*problem.corpus, "", "d", "abcdabcdcacaca"]
    phone_sequences = encode_corpus(corpus)
    unit_sequences = inventory.convert_to_units(phone_sequences)
    for utterance, phones, units in zip(corpus, phone_sequences, unit_sequences, strict=True):
        expected = reference.merge_sequences(utterance, format_multi_phone_units(inventory))
        assert format_units(inventory, units) == expected
        assert inventory.convert_to_phones(units).tolist() == phones.tolist()


def test_every_selected_unit_reaches_min_count(problem):
    inventory = select_units(*problem)
    units = np.concatenate(inventory.convert_to_units(encode_corpus(problem.corpus)))
    counts = Counter(format_units(inventory, units))
    assert min(counts[name] for name in format_multi_phone_units(inventory)) >= problem.min_count


def test_inventory_round_trips_through_names():
    inventory = UnitInventory(("sil", "tʃ", "t", "ʃ"), ((1, 2, 3), (2, 3)))
    assert UnitInventory.from_names(inventory.names) == inventory
