"""The universal IPA inventory."""

import pytest

from phonolid.corpus import Utterance
from phonolid.lm.inventory import (
    MIN_COMPOUND_PHONE_COUNT,
    MIN_LETTER_COUNT,
    build_inventory,
    convert_phone,
    convert_to_phone_ids,
    convert_transcript,
    phonemise_utterances,
)

INVENTORY = ("sil", "a", "ai", "c", "d", "i", "s", "t", "ts", "x", "ɔ̃", "ʃ")


def test_inventory_keeps_frequent_compounds_and_splits_rare_ones():
    transcript = [["ts"] * MIN_COMPOUND_PHONE_COUNT, ["ɔ̃i"] * MIN_LETTER_COUNT, ["ʘ"] * (MIN_LETTER_COUNT - 1)]
    assert build_inventory([transcript]) == ("i", "ts", "ɔ̃")


@pytest.mark.parametrize(
    ("phone", "expected"),
    [
        ("ai", ("ai",)),
        ("iai", ("i", "ai")),
        ("ts̺", ("ts",)),
        ("ã", ("a",)),
        ("ɕ", ("ʃ",)),
        ("ç", ("x",)),
        ("ɗ", ("d",)),
        ("ж", ()),
    ],
)
def test_phone_is_converted_to_the_nearest_phones(phone, expected):
    assert convert_phone(phone, tuple(phone for phone in INVENTORY if phone != "c")) == expected


def test_words_without_ipa_letters_are_removed():
    transcript = [["t", "ai"], ["ж"], ["s̻"]]
    assert convert_transcript(transcript, INVENTORY) == [["t", "ai"], ["s"]]
    assert convert_to_phone_ids(transcript, INVENTORY) == [7, 2, 6]


def test_utterances_without_text_or_voice_are_omitted():
    utterances = [
        Utterance("spanish", "1.wav", "es", text="la casa"),
        Utterance("untranscribed", "2.wav", "es"),
        Utterance("no_voice", "3.wav", "zzz", text="la casa"),
    ]
    assert phonemise_utterances(utterances) == {"spanish": [["l", "a"], ["k", "a", "s", "a"]]}
