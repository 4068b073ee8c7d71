"""The grammars that generate the demo corpus's sentences."""

import random
from pathlib import Path

import pytest

from demo_grammar import SYMBOL_REFERENCE, Grammar
from phonolid.common.errors import CorpusError

GRAMMAR_DIRECTORY = Path(__file__).parents[1] / "data" / "demo"
LANGUAGES = ["fr", "en", "de", "es", "ja", "ko", "zh-CN", "ta", "fa", "hi", "vi", "eu"]
START_SYMBOLS = [
    *((language, symbol) for language in LANGUAGES for symbol in ("spontaneous", "fixed")),
    ("weather_es", "forecast"),
    ("weather_eu", "forecast"),
]
WORD_COUNT_RANGES = {"spontaneous": range(5, 15), "fixed": range(3, 9), "forecast": range(4, 15)}


def parse_grammar(directory: Path, text: str) -> Grammar:
    path = directory / "grammar.yaml"
    path.write_text(text, encoding="utf-8")
    return Grammar.read(path)


def test_generates_every_sentence_once_and_raises_when_exhausted(tmp_path):
    grammar = parse_grammar(tmp_path, 's: ["{a} {b}"]\na: [no, ""]\nb: ["{c}s", null]\nc: [cat]')
    assert sorted(grammar.generate_sentences("s", 4, random.Random(0))) == ["cats", "no cats", "no null", "null"]
    with pytest.raises(CorpusError, match="4 of 5"):
        grammar.generate_sentences("s", 5, random.Random(0))


def test_seed_determines_sentences():
    grammar = Grammar.read(GRAMMAR_DIRECTORY / "en.yaml")
    expected = grammar.generate_sentences("spontaneous", 20, random.Random(1))
    assert grammar.generate_sentences("spontaneous", 20, random.Random(1)) == expected
    assert grammar.generate_sentences("spontaneous", 20, random.Random(2)) != expected


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "not a grammar"),
        ("s: [a", "invalid YAML"),
        ("s: []", '"s" needs a non-empty list'),
        ("s: [{a}]", "Quote any string"),
        ('s: ["{a}"]', '"a" is undefined'),
        ('s: ["a {s}"]', '"s" recurses infinitely'),
    ],
)
def test_invalid_grammar_raises_error_with_cause(tmp_path, text, expected_message):
    with pytest.raises(CorpusError, match=expected_message):
        parse_grammar(tmp_path, text).generate_sentences("s", 1, random.Random(0))


@pytest.mark.parametrize(("name", "symbol"), START_SYMBOLS)
def test_shipped_grammars_expand_fully(name, symbol):
    grammar = Grammar.read(GRAMMAR_DIRECTORY / f"{name}.yaml")
    alternatives = [text for texts in grammar.rules.values() for text in texts]
    referenced_symbols = {reference for text in alternatives for reference in SYMBOL_REFERENCE.findall(text)}
    assert referenced_symbols == grammar.rules.keys() - WORD_COUNT_RANGES.keys()
    for sentence in grammar.generate_sentences(symbol, 2000, random.Random(0)):
        assert not set(sentence) & set("{}"), sentence
        assert len(sentence.split()) in WORD_COUNT_RANGES[symbol], sentence
