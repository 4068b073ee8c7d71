"""Which codes, locales and names refer to the same language."""

import subprocess
import sys

import pytest

from phonolid.common.language_codes import (
    LANGUAGE_NAMES,
    find_language,
    format_language,
    get_language_code,
    merge_language_names,
)

SYNONYMS = {
    "es": ["spa", "SPA", "Es", "es-MX", "es_419", "Spanish", " spanish ", "español", "espan\u0303ol"],
    "de": ["deu", "ger", "Deutsch", "de-CH-1996"],
    "eu": ["eus", "baq", "euskara"],
    "he": ["iw", "heb", "iw-IL"],
    "jv": ["jw"],
    "id": ["in", "ind"],
    "ca": ["ca-valencia"],
    "zh": ["cmn", "zho", "zh-CN", "zh-TW", "zh-Hant", "cmn_hans_cn", "cmn-HK", "Chinese", "中文"],
    "yue": ["zh-Hant-HK", "zh_HK", "zh-MO", "zh-yue", "Cantonese"],
    "no": ["nb", "nob", "nor", "nb-NO", "Norwegian Bokmål"],
    "tl": ["fil", "tgl", "fil-PH"],
    "ar": ["arb", "ara"],
    "fa": ["pes", "fas", "Farsi"],
    "lo": ["Lao", "lao"],
    "luo": ["Luo"],
}


@pytest.mark.parametrize(("name", "code"), [(name, code) for code, names in SYNONYMS.items() for name in names])
def test_synonym_resolves_to_pretrained_code(name, code):
    assert get_language_code(name) == code
    assert find_language(name, LANGUAGE_NAMES) == code
    assert merge_language_names([name], LANGUAGE_NAMES) == {name: code}


def test_pretrained_languages_are_distinct():
    assert len(LANGUAGE_NAMES) == 96
    assert [get_language_code(name) for name in LANGUAGE_NAMES.values()] == list(LANGUAGE_NAMES)
    assert merge_language_names(LANGUAGE_NAMES) == {code: code for code in LANGUAGE_NAMES}
    assert (format_language("eu"), format_language("Mixtec")) == ("eu (Basque)", "Mixtec")


@pytest.mark.parametrize(
    "name",
    [
        *["music", "Male", "Ben", "Dan", "Mar", "Ga", "unknown", "und", "", "1", "\udce7", "a\0b"],
        *["Spanish dialect", "Spanish-north", "es-north", "es-west", "es-x-rural", "English 2", "Frenchman"],
        *["Valencian", "Flemish", "Gascon", "Swiss German", "Hawaiian Creole", "prs", "hbs", "nn", "arz", "zh-nan"],
    ],
)
def test_other_names_do_not_match_a_pretrained_language(name):
    assert get_language_code(name) is None
    assert merge_language_names([name], LANGUAGE_NAMES) == {name: name}


@pytest.mark.parametrize(
    ("name", "known_names", "expected"),
    [
        ("cym", ["Welsh", "en"], "Welsh"),
        ("Swahili", ["swh", "en"], "swh"),
        ("mixtec", ["Mixtec", "en"], "Mixtec"),
        ("sv", ["sv-SE", "en"], "sv-SE"),
        ("pt_br", ["pt", "pt-BR", "pt-PT"], "pt-BR"),
        ("pt-AO", ["pt", "pt-BR"], "pt"),
        ("spa", ["es", "spa"], "spa"),
        ("Spanish", ["es", "spa"], None),
        ("pt", ["pt-BR", "pt-PT"], None),
        ("pt-PT", ["pt-BR", "en"], None),
    ],
)
def test_find_language(name, known_names, expected):
    assert find_language(name, known_names) == expected


@pytest.mark.parametrize(
    ("names", "known_names", "expected"),
    [
        (["Spanish", "es-MX", "spa", "es"], [], ["es"] * 4),
        (["French", "fr"], ["fra"], ["fra"] * 2),
        (["zh-CN", "zh-HK", "sv-SE"], [], ["zh-CN", "zh-HK", "sv-SE"]),
        (["pt-BR", "pt_BR", "pt-PT", "por"], ["pt"], ["pt-BR", "pt-BR", "pt-PT", "pt"]),
        (["pt-PT"], ["pt-BR"], ["pt-PT"]),
        (["es", "es_mx", "spa"], ["es", "es-MX"], ["es", "es-MX", "es"]),
        (["Twi", "fat", "ak"], [], ["Twi", "fat", "ak"]),
        (["Mixtec north", "Mixtec south", "eu-x-a", "eu"], [], ["Mixtec north", "Mixtec south", "eu-x-a", "eu"]),
    ],
)
def test_merge_language_names_in_any_order(names, known_names, expected):
    expected_mapping = dict(zip(names, expected, strict=True))
    assert merge_language_names(names, known_names) == expected_mapping
    assert merge_language_names(reversed(names), known_names) == expected_mapping


def test_pretrained_codes_and_names_do_not_import_langcodes():
    script = (
        "import sys; from phonolid.common.language_codes import LANGUAGE_NAMES, find_language;"
        "print(*(find_language(name, LANGUAGE_NAMES) for name in ('Basque', 'nb')), 'langcodes' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["eu", "no", "False"]
