"""Reading pronunciation lexicons."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phonolid.common.errors import CorpusError
from phonolid.lm.lexicon import read_lexicon

DETERMINISTIC_SETTINGS = settings(derandomize=True, database=None, deadline=None, max_examples=80)

KALDI_LEXICON = "niño n i ɲ o\nno n õ\nstrasse ʃ t\n"
LEXICON_FORMATS = {
    "kaldi": KALDI_LEXICON,
    "windows": "\ufeff" + KALDI_LEXICON.replace("\n", "\r\n\r\n"),
    "decomposed": unicodedata.normalize("NFD", KALDI_LEXICON),
    "tabs": "niño\tn i ɲ o\t\nno\tn õ\t\n\t\t\nstrasse\tʃ t\t\n",
    "commas": '"niño","n i ɲ o"\nno, n õ\nstrasse,ʃ t\n',
    "one phone per cell": "niño;n;i;ɲ;o\nno;n;õ;;\n;;;;\nstrasse;ʃ;t;;\n",
    "title and header": "My words;;\nNotes;Word;Phones\nnew;niño;n i ɲ o\n;no;n õ\n;strasse;ʃ t\n",
    "header with spaces": "WORD PHONES\n" + KALDI_LEXICON,
    "cmudict": ";;; a comment\nNIÑO  n i ɲ o\nNIÑO(2)  n i n o\nNO  n õ\nStraße  ʃ t\n",
    "probabilities": "niño 1.0 n i ɲ o\nniño 0.5 n i\nno 1.0 n õ\nstrasse 1.0 ʃ t\n",
}


def parse_lexicon(directory, text):
    (directory / "lexicon.txt").write_bytes(text.encode())
    return read_lexicon(directory / "lexicon.txt")


@pytest.mark.parametrize("format_name", LEXICON_FORMATS)
def test_every_format_gives_same_lexicon(tmp_path, format_name):
    assert parse_lexicon(tmp_path, LEXICON_FORMATS[format_name]) == {
        "niño": ("n", "i", "ɲ", "o"),
        "no": ("n", "õ"),
        "strasse": ("ʃ", "t"),
    }


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("a a\nb\n", 'line 2: .*"b"'),
        ("\n", "empty"),
        ("My words\na\ta\nb\tb\n", "line 1"),
        ("ab\ta b\tchecked\n", "which column"),
        ("a b\tab\n", "which column"),
    ],
)
def test_malformed_lexicon_raises_corpus_error(tmp_path, text, expected_message):
    with pytest.raises(CorpusError, match=expected_message):
        parse_lexicon(tmp_path, text)


@DETERMINISTIC_SETTINGS
@given(
    st.dictionaries(
        st.text("añ語'-", min_size=1, max_size=4),
        st.lists(st.sampled_from(["a", '"e', "tʃ", "AH0", "2", "r\\", "@:"]), min_size=1, max_size=4).map(tuple),
        min_size=1,
    ),
    st.sampled_from([" ", "\t"]),
)
def test_lexicon_round_trips_through_text(tmp_path_factory, lexicon, separator):
    text = "".join(f"{word}{separator}{' '.join(phones)}\n" for word, phones in lexicon.items())
    assert parse_lexicon(tmp_path_factory.getbasetemp(), text) == lexicon


@DETERMINISTIC_SETTINGS
@given(st.lists(st.sampled_from(["word", "phones", "a", "1.0", "(2)", *' \t\n\r,;"#\0\x85']), max_size=20).map("".join))
def test_arbitrary_text_gives_lexicon_or_one_line_error(tmp_path_factory, text):
    try:
        lexicon = parse_lexicon(tmp_path_factory.getbasetemp(), text)
    except CorpusError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert lexicon and all(word and phones for word, phones in lexicon.items())
