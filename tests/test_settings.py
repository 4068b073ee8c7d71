"""Parsing the YAML of settings files."""

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from phonolid.common.errors import ConfigurationError
from phonolid_recipe.yaml_files import parse_yaml, read_yaml

deterministic = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def test_only_true_and_false_are_booleans():
    assert parse_yaml("no: [no, NO, yes, on, off, true, False]") == {
        "no": ["no", "NO", "yes", "on", "off", True, False]
    }


def test_pyyaml_default_loader_is_unchanged():
    assert yaml.safe_load("no") is False


def test_byte_order_mark_and_crlf_are_accepted(tmp_path):
    (tmp_path / "x.yaml").write_bytes("\ufeffroot: año\r\nlanguages:\r\n  - no\r\n".encode())
    assert read_yaml(tmp_path / "x.yaml") == {"root": "año", "languages": ["no"]}


def test_decomposed_unicode_path_is_not_normalised(tmp_path):
    (tmp_path / "x.yaml").write_text("root: an\u0303o", "utf-8")
    assert read_yaml(tmp_path / "x.yaml") == {"root": "an\u0303o"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param(b"ngram:\n  order: 2\n  order: 3\n", 'line 3: duplicate key "order"', id="duplicate key"),
        pytest.param(b"ngram:\n\torder: 2\n", r"line 2: .*\\t", id="tab"),
        pytest.param(b"a: 1\nb: !!python/name:os.getcwd\n", "line 2", id="Python object"),
        pytest.param("root: año".encode("latin-1"), "UTF-8", id="Latin-1"),
    ],
)
def test_error_names_file_and_cause(tmp_path, text, cause):
    (tmp_path / "x.yaml").write_bytes(text)
    with pytest.raises(ConfigurationError, match=rf"x\.yaml.*{cause}"):
        read_yaml(tmp_path / "x.yaml")


NAMES = st.sampled_from(["no", "true", "1", "año", "a: b", ""])
VALUES = st.recursive(
    NAMES | st.integers() | st.booleans(), lambda items: st.lists(items) | st.dictionaries(NAMES, items), max_leaves=5
)
FRAGMENTS = [
    *"a1 \t\n[]{},'\"#|\\\0=",
    ": ",
    "- ",
    "? ",
    "&x ",
    "*x",
    "<<",
    "---",
    "2024-13-01",
    "0x",
    "!!int ",
    "!!set ",
]


@deterministic
@given(VALUES)
def test_dumped_settings_round_trip(value):
    assert parse_yaml(yaml.safe_dump(value)) == value


@deterministic
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join))
@example("languages: !!set [eu, es]")
@example(r'root: "C:\Users\ane"')
@example(r'"\UFFFFFFFF"')
def test_any_text_parses_or_raises_one_line_error(text):
    try:
        parse_yaml(text, "x.yaml")
    except ConfigurationError as error:
        assert str(error).startswith("x.yaml")
        assert "\n" not in str(error)
