"""Grapheme-to-phoneme conversion, voice selection and phone substitution."""

import shutil
import unicodedata
from pathlib import Path

import pytest

from phonolid.common.errors import DependencyError
from phonolid.lm import g2p
from phonolid.lm.g2p import (
    NoVoiceError,
    find_substitute_phones,
    map_to_inventory,
    phonemise_with_espeak,
    phonemise_with_lexicon,
)
from phonolid.lm.text import PronunciationError, Text

MESA = list("mesa")
SOL = list("sol")
INVENTORY = {"a", "i", "s", "t", "ts"}
SIMILAR_PHONES = {"ʃ": ["ɕ", "s", "t"], "ɪ": ["i"], "ts": ["s"]}
SPANISH_SENTENCE = "Cinco zapatos de la calle"
ENGLISH_SENTENCE = "The car is not far from the water"
CHINESE_SENTENCE = "我们今天去学校"
REPETITION_COUNT = 20


def write_repeated_sentence(directory, sentence):
    path = directory / "text.txt"
    path.write_text(f"{sentence}\n" * REPETITION_COUNT, encoding="utf-8")
    return path


def transcribe_repeated_sentence(sentence, voice):
    (transcript,) = phonemise_with_espeak([sentence], "unused", voice=voice)
    return [[phone for word in transcript for phone in word]] * REPETITION_COUNT


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        pytest.param("", None, id="blank"),
        pytest.param("... ,", None, id="punctuation"),
        pytest.param("¿Sol? ¡Mesa! Sol, sol; mesa.", [SOL, MESA, SOL, SOL, MESA], id="clauses"),
        pytest.param("sol\nmesa\r\n\0sol", [SOL, MESA, SOL], id="control characters"),
        pytest.param("[[sol", [SOL], id="phoneme input brackets"),
        pytest.param("mesa sol, " * 200, [MESA, SOL] * 200, id="2,000 characters"),
        pytest.param("mesa sol " * 223, [MESA, SOL] * 223, id="2,000 characters in one clause"),
    ],
)
def test_transcripts_stay_aligned_with_sentences(sentence, expected):
    assert phonemise_with_espeak(["mesa", sentence, "sol"], "es") == [[MESA], expected, [SOL]]


def test_empty_input_gives_no_transcripts():
    assert phonemise_with_espeak([], "es") == []


def test_japanese_kanji_is_rejected_and_kana_is_converted():
    assert phonemise_with_espeak(["日本語です", "さかな"], "ja") == [None, [list("sakana")]]


def test_mandarin_tones_are_removed():
    assert phonemise_with_espeak(["妈", "麻", "马", "骂"], "zh-CN") == [[["m", "ɑ"]]] * 4


def test_unknown_language_raises_no_voice_error():
    with pytest.raises(NoVoiceError, match='"qq"'):
        phonemise_with_espeak(["sol"], "qq")


def test_windows_line_endings_in_espeak_output_are_accepted(monkeypatch):
    run_espeak = g2p.run_espeak
    monkeypatch.setattr(g2p, "run_espeak", lambda *arguments: run_espeak(*arguments).replace(b"\n", b"\r\n"))
    assert phonemise_with_espeak(["mesa, sol", "", "sol"], "es") == [[MESA, SOL], None, [SOL]]


def test_espeak_is_found_in_windows_installation_directory(monkeypatch, tmp_path):
    executable = Path(shutil.which("espeak-ng"))
    link = tmp_path / "eSpeak NG" / executable.name
    link.parent.mkdir()
    link.symlink_to(executable)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path))
    assert phonemise_with_espeak(["sol"], "es") == [[SOL]]


def test_missing_espeak_raises_dependency_error(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *arguments, **options: None)
    with pytest.raises(DependencyError, match="espeak-ng"):
        phonemise_with_espeak(["sol"], "es")


@pytest.mark.parametrize(
    ("sentence", "languages", "expected_voice"),
    [
        (SPANISH_SENTENCE, ["es", "spa", "es-MX", "es_MX", "Spanish", "español"], "es"),
        (ENGLISH_SENTENCE, ["en", "eng", "English"], "en-us"),
        (ENGLISH_SENTENCE, ["en-GB"], "en-gb"),
        (CHINESE_SENTENCE, ["zh", "zh-CN", "cmn", "Mandarin"], "cmn-latn-pinyin"),
        (CHINESE_SENTENCE, ["yue", "zh-HK", "zh-Hant-HK", "Cantonese"], "yue"),
    ],
)
def test_every_name_of_language_selects_same_voice(tmp_path, sentence, languages, expected_voice):
    text = Text(write_repeated_sentence(tmp_path, sentence))
    expected = transcribe_repeated_sentence(sentence, expected_voice)
    for language in languages:
        assert text.transcribe_sentences(language) == expected, language


def test_explicit_voice_keeps_its_region(tmp_path):
    actual = Text(write_repeated_sentence(tmp_path, SPANISH_SENTENCE), voice="es-419").transcribe_sentences("Spanish")
    assert actual == transcribe_repeated_sentence(SPANISH_SENTENCE, "es-419")
    assert actual != transcribe_repeated_sentence(SPANISH_SENTENCE, "es")


def test_language_without_voice_raises_pronunciation_error(tmp_path):
    with pytest.raises(PronunciationError, match='"Mixtec"') as raised:
        Text(write_repeated_sentence(tmp_path, SPANISH_SENTENCE)).transcribe_sentences("Mixtec")
    assert raised.value.language == "Mixtec"


def test_lexicon_lookup_ignores_case_punctuation_and_unicode_normalisation():
    lexicon = {"sol": SOL, "niño": list("niɲo"), "'em": ["m"], "em": ["e", "m"]}
    sentences = [unicodedata.normalize("NFD", "¡NIÑO — sol!"), "'em", "sol luna", "...", ""]
    assert phonemise_with_lexicon(sentences, lexicon) == [[list("niɲo"), SOL], [["m"]], None, None, None]


@pytest.mark.parametrize(
    ("phone", "expected"),
    [("ts", ["ts"]), ("ʃ", ["s"]), ("ã", ["a"]), ("aɪ", ["a", "i"]), ("tʃ", ["t", "s"]), ("x", None), ("ax", None)],
)
def test_substitution_prefers_same_phone_then_similar_phone_then_letters(phone, expected):
    assert find_substitute_phones(phone, INVENTORY, SIMILAR_PHONES) == expected


def test_inventory_mapping_drops_only_transcripts_without_substitutes():
    transcripts = [[["ʃ", "aɪ"], ["ts"]], [["a"], ["x"]], None]
    assert map_to_inventory(transcripts, INVENTORY, SIMILAR_PHONES) == [[["s", "a", "i"], ["ts"]], None, None]
