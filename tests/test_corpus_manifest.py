"""Importing manifests as people and spreadsheets write them."""

import csv
import io
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phonolid.common.errors import CorpusError
from phonolid.corpus import Utterance, open_corpus

HEADER = "path,language,speaker,text,start,end\n"
FIRST_ROW = "sub/é.wav,no,Åse,blå,0.5,61.25\n"
SECOND_ROW = "b.wav,es,,,,\n"
MANIFEST = HEADER + FIRST_ROW + SECOND_ROW
MANIFEST_VARIANTS = {
    "windows": "\ufeff" + MANIFEST.replace("\n", "\r\n"),
    "backslashes": MANIFEST.replace("/", "\\"),
    "tabs": MANIFEST.replace(",", "\t"),
    "decimal commas": "sep=;\n" + MANIFEST.replace(",", ";").replace("0.5", "0,5").replace(".25", ",25"),
    "header case": HEADER.upper().replace(",", " , ") + FIRST_ROW + SECOND_ROW,
    "column aliases": MANIFEST.replace("path", "File Name").replace("text", "Sentence"),
    "blank rows": MANIFEST.replace("\n", "\n\n,,,,,\n"),
    "title": 'My "corpus, 2024,,,\n\n' + MANIFEST,
    "unsorted": HEADER + SECOND_ROW + FIRST_ROW,
    "concatenated": HEADER + FIRST_ROW + HEADER + SECOND_ROW,
    "decomposed": unicodedata.normalize("NFD", MANIFEST),
    "timecodes": MANIFEST.replace("61.25", "0:01:01.25"),
    "short rows": MANIFEST.replace(",,,,", ""),
}
PHRASES = st.lists(st.text("abñ語\"',;|#\\", min_size=1, max_size=4), min_size=1, max_size=3).map(" ".join)


def import_manifest(directory, content):
    (directory / "m.csv").write_bytes(content.encode())
    return open_corpus(directory / "m.csv")


@pytest.mark.parametrize("file_name_form", ["NFC", "NFD"])
@pytest.mark.parametrize("variant", MANIFEST_VARIANTS)
def test_spreadsheet_variants_give_same_utterances(tmp_path, variant, file_name_form):
    audio_path = tmp_path / "sub" / unicodedata.normalize(file_name_form, "é.wav")
    audio_path.parent.mkdir()
    audio_path.touch()
    assert import_manifest(tmp_path, MANIFEST_VARIANTS[variant]) == [
        Utterance("b", str(tmp_path / "b.wav"), "es"),
        Utterance("sub-é-00000500-00061250", str(audio_path), "no", "Åse", start=0.5, end=61.25, text="blå"),
    ]


def test_optional_columns(tmp_path):
    content = 'id,path,language,channel,style,part,text,notes\nx 1,/a,en,B,Short,Test,"a\n\xa0b",c'
    expected = Utterance("x_1", "/a", "en", channel=2, text="a b", style="short", part="test")
    assert import_manifest(tmp_path, content) == [expected]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("a.wav,en", 'no line names the columns "path" and "language"'),
        ("path,language,Language\na,en,fr", 'line 1: two columns are named "language"'),
        ("path,language\na,", "line 2: the row has no language"),
        ("path,language\na,en\na,en", 'line 3: duplicate id "a", first on line 2'),
        ("path,language\na,en\nb,EN", 'line 3: language "EN" is spelled "en" elsewhere'),
        ("path,language,text\na,en,yes, no", "line 2: the row has more cells"),
        ('path,language,text\na,en,"yes\nb,en,no', "line 2: .*Close its quotes"),
        ("path;language;end\na;en;1,234\nb;en;2", "line 2: .*decimals or thousands"),
        ("path;language;start;end\na;en;0,5;1.234", "line 2: .*decimals or thousands"),
        ('path\tlanguage\tend\na\t"e\nn"\t3', "line 2: a quoted cell contains a tab or a line break"),
        ("path,language,part\na,en,later", '"later" is not a subset'),
        ("path,language,style\na,en,sung", '"sung" is not a style'),
        ("path,language\ncat a.wav |,en", "parsed as a command"),
    ],
)
def test_invalid_manifest_raises(tmp_path, content, expected_message):
    with pytest.raises(CorpusError, match=expected_message):
        import_manifest(tmp_path, content)


@pytest.mark.parametrize("invalid_cells", ["3,3,", "4,2,", "-2,1,", "0,soon,", "0,1,0"])
def test_invalid_segment_is_skipped_with_a_warning(tmp_path, caplog, invalid_cells):
    content = f"path,language,start,end,channel\na,en,0,1,\na,en,{invalid_cells}\na,en,5,6,\n"
    assert [utterance.start for utterance in import_manifest(tmp_path, content)] == [0, 5]
    assert "m.csv, line 3" in caplog.text


@pytest.mark.parametrize(
    ("header", "cells", "expected_times"),
    [
        ("start;duration", "20;10", (20, 30)),
        ("Begin;Stop", "20;30", (20, 30)),
        ("offset;duration", "20;10,5", (20, 30.5)),
        ("onset;offset", "20;30", (20, 30)),
        ("From;To", "0:20;0:30", (20, 30)),
        ("start_ms;endMs", "20000;30500", (20, 30.5)),
        ("starttime;Length (s)", "20;10", (20, 30)),
        ("tmin;tmax;dur", "20;30;10", (20, 30)),
        ("Begin Time - hh:mm:ss.ms;Begin Time - msec;End Time - ss.msec", "00:00:20.000;20000;30.5", (20, 30.5)),
        ("duration", "10", (0, 10)),
        ("start_date;from;length;samples;time", "2020;Oslo;12;48000;noon", (0, None)),
    ],
)
def test_time_column_names(tmp_path, header, cells, expected_times):
    (utterance,) = import_manifest(tmp_path, f"path;language;{header}\na;en;{cells}")
    assert (utterance.start, utterance.end) == expected_times


@pytest.mark.parametrize(
    ("header", "cells", "expected_message"),
    [
        ("start,offset", "20,30", '"offset" may be an end or a shift'),
        ("start,end,duration", "20,30,30", '"end" and "duration" disagree'),
        ("start,begin", "20,25", '"start" and "begin" disagree'),
        ("start_sample,end_sample", "0,16000", '"start_sample" counts samples'),
        ("timestamp,duration", "20,10", '"timestamp" may be the start time'),
    ],
)
def test_ambiguous_time_column_raises_with_its_name(tmp_path, header, cells, expected_message):
    with pytest.raises(CorpusError, match=expected_message):
        import_manifest(tmp_path, f"path,language,{header}\na,en,{cells}")


def test_non_utf8_manifest_raises(tmp_path):
    (tmp_path / "m.csv").write_text(MANIFEST, encoding="cp1252")
    with pytest.raises(CorpusError, match="UTF-8"):
        open_corpus(tmp_path / "m.csv")


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(
    st.lists(PHRASES, min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_text_is_preserved(tmp_path_factory, texts, delimiter, quoting):
    table = io.StringIO()
    rows = [["text", "path", "language"], *([text, index, "en"] for index, text in enumerate(texts))]
    csv.writer(table, delimiter=delimiter, quoting=quoting).writerows(rows)
    assert [utterance.text for utterance in import_manifest(tmp_path_factory.getbasetemp(), table.getvalue())] == texts
