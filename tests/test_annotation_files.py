"""Reading EAF files and TextGrids exactly, and copying them without loss."""

import re
import tempfile
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

import phonolid
from annotation_fixtures import format_eaf, format_short_textgrid, write_eaf, write_noise, write_text
from phonolid import Answer, Segment, Segments
from phonolid.common.errors import AnnotationError, InvalidArgumentError

INTERVALS = [(0, 4, "a"), (4, 8.5, "b")]
SPANS = [(0, 4, None), (4, 8.5, None)]
TEXTGRID = format_short_textgrid([("turns", INTERVALS)])
EAF = format_eaf([('TIER_ID="turns"', INTERVALS)])
CHRONOLOGICAL_TEXTGRID = """"Praat chronological TextGrid text file"
0 12   ! Time domain.
2   ! Number of tiers.
"TextTier" "beats" 0 12
"IntervalTier" "turns" 0 12
2 0 4 "a"
1 2 "beat"
2 4 8.5 "b"
"""


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_copy(path, output_path, tiers=()):
    """Label every segment of `path` as `eu`, and write the copy."""
    segments = Segments(path, tiers).of("talk.wav")
    timeline = tuple(Segment(start, end, "eu", channel=channel) for start, end, channel in segments.spans)
    return phonolid.write_timeline(output_path, Answer("eu", timeline=timeline), "talk.wav", given=segments)


def list_praat_values(text):
    """Return the strings and free-standing numbers of a Praat text file, by the rules of Praat's manual."""
    matches = re.finditer(r'"((?:[^"]|"")*)"|(?<!\S)(-?\d\S*)', text)
    return [float(match[2]) if match[2] else match[1].replace('""', '"') for match in matches]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(TEXTGRID.rstrip().encode(), id="no final newline"),
        pytest.param(TEXTGRID.replace("\n", "\r\n").encode("utf-8-sig"), id="CRLF and BOM"),
        pytest.param(TEXTGRID.replace("\n", ' ! 3 "comments"\r').encode(), id="CR and comments"),
        pytest.param(("\ufeff" + TEXTGRID).encode("utf-16-be"), id="UTF-16"),
        pytest.param(TEXTGRID.replace("8.5", "8.5e+00").encode(), id="exponent"),
        pytest.param(TEXTGRID.replace("8.5", "8,5").encode(), id="decimal comma"),
        pytest.param(TEXTGRID.replace("8.5", "intervals [2]: xmax=8.5").encode(), id="field name without spaces"),
        pytest.param(TEXTGRID.replace('"a"', '"item [2]:\n xmin = 7 ! ""x"""').encode(), id="syntax in a label"),
        pytest.param(TEXTGRID.replace('ooTextFile"\nObject class = ', 'ooTextFile short"\n').encode(), id="old header"),
        pytest.param(CHRONOLOGICAL_TEXTGRID.encode(), id="chronological"),
    ],
)
def test_textgrid_variants_give_exact_times(content):
    Path("talk.TextGrid").write_bytes(content)
    assert Segments("talk.TextGrid").of("talk.wav").spans == SPANS


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(re.sub(r' (xmlns|xsi):\w+="[^"]*"', "", EAF).encode(), id="no schema location"),
        pytest.param(EAF.replace("<HEADER", "<LICENSE>CC BY</LICENSE><HEADER").encode(), id="licence without URL"),
        pytest.param(EAF.replace(' TIME_UNITS="milliseconds"', "").encode(), id="default time units"),
        pytest.param(EAF.replace('"4000"', '" +4000 "').encode(), id="signed integer"),
        pytest.param(EAF.replace('"a1"', '"first.annotation"').encode(), id="id without digits"),
        pytest.param(EAF.replace(">a<", "><").encode("utf-16"), id="UTF-16 and empty value"),
    ],
)
def test_schema_valid_eaf_variants_give_exact_times(content):
    Path("talk.eaf").write_bytes(content)
    assert Segments("talk.eaf").of("talk.wav").spans == SPANS
    assert Segments(write_copy("talk.eaf", "copy.eaf"), ["language@turns"]).of("talk.wav").spans == SPANS


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("x.TextGrid", b"ooBinaryFile\x08TextGrid", "binary format"),
        ("x.TextGrid", TEXTGRID.replace('"a"', '"é"').encode("latin-1"), "not valid UTF-8"),
        ("x.TextGrid", TEXTGRID.removesuffix('"b"\n').encode(), "line 17.*truncated"),
        ("x.TextGrid", TEXTGRID.replace('"a"', '"say "no" now"').encode(), "line 15.*not doubled"),
        ("x.TextGrid", TEXTGRID.replace("8.5", "8.5.1").encode(), "line 17.*8.5.1"),
        ("x.TextGrid", (TEXTGRID + '8.5\n12\n"c"\n').encode(), "line 19.*more tiers or entries"),
        ("x.TextGrid", TEXTGRID.replace('"TextGrid"', '"Pitch 1"').encode(), "Pitch 1"),
        ("x.eaf", EAF[:-9].encode(), "XML cannot be parsed"),
        ("x.eaf", b"<html/>", "<html>"),
        ("x.eaf", EAF.replace("milliseconds", "PAL-frames").encode(), "PAL-frames"),
        ("x.eaf", EAF.replace('"8500"', '"8.5 s"').encode(), 'TIME_VALUE is "8.5 s"'),
        ("x.eaf", EAF.replace('"a2"', '"a1"').encode(), 'ANNOTATION_ID "a1"'),
    ],
)
def test_malformed_file_raises_with_its_cause(name, content, expected_message):
    Path(name).write_bytes(content)
    with pytest.raises(AnnotationError, match=expected_message):
        Segments(name).of("talk.wav")


def test_negative_start_is_clamped_for_audio_and_kept_in_copy(caplog):
    intervals = [(-3, -2, "before"), (-2, 4, "a")]
    write_text("talk.TextGrid", format_short_textgrid([("turns", intervals)], start=-3))
    assert Segments("talk.TextGrid").of("talk.wav").spans == [(0, 4, None)]
    assert '"before" at -3 s ends before the recording starts' in caplog.text
    values = list_praat_values(write_copy("talk.TextGrid", "copy.TextGrid").read_text())
    assert values[-13:] == ["language", -3, 12, 3, -3, -2, "", -2, 4, "eu", 4, 12, ""]


def test_rounding_overlap_and_empty_interval_give_one_language_tier():
    intervals = [(0, 5.0000001, "a"), (5, 5, "sp"), (5, 12, "b")]
    write_text("talk.TextGrid", format_short_textgrid([("turns", intervals)]))
    values = list_praat_values(write_copy("talk.TextGrid", "copy.TextGrid").read_text())
    assert values[-10:] == ["language", 0, 12, 2, 0, 5, "eu", 5, 12, "eu"]


def test_unlabelled_intervals_are_segments_only_in_tier_without_text():
    tiers = [("blank", [(0, 12, "")]), ("cuts", [(0, 4, ""), (4, 8.5, "")]), ("turns", [(0, 1, ""), (1, 2, "a")])]
    write_text("talk.TextGrid", format_short_textgrid(tiers))
    write_text("cuts.TextGrid", format_short_textgrid(tiers[:2]))
    assert Segments("talk.TextGrid").of("talk.wav").spans == [(1, 2, None)]
    assert Segments("talk.TextGrid", ["cuts"]).of("talk.wav").spans == SPANS
    assert Segments("cuts.TextGrid").of("talk.wav").spans == SPANS


def test_annotations_without_times_are_skipped():
    turns = ('TIER_ID="turns"', [(0, 4, "a"), (4, None, "unaligned"), (5, 5, "empty"), (6, 7, "b")])
    parts = ('TIER_ID="parts" PARENT_REF="turns"', [(1, "one"), (1, "two"), (4, "only"), (8, "cycle"), (99, "lost")])
    write_eaf("talk.eaf", [turns, parts])
    segments = Segments("talk.eaf").of("talk.wav")
    assert segments.spans == [(0, 4, None), (6, 7, None)]
    assert len(segments.warnings) == 2
    assert Segments("talk.eaf", ["parts"]).of("talk.wav").spans == [(6, 7, None)]


def test_eaf_copy_in_another_directory_links_same_recording():
    recording = write_noise("in #1/talk.wav")
    write_eaf("in #1/talk.eaf", [('TIER_ID="turns"', INTERVALS)], 'MEDIA_URL="x" RELATIVE_MEDIA_URL="file:./talk.wav"')
    descriptor = ElementTree.parse(write_copy(recording.with_suffix(".eaf"), "out/x.eaf")).find("*/MEDIA_DESCRIPTOR")
    assert descriptor.get("RELATIVE_MEDIA_URL") == "../in %231/talk.wav"


def test_eaf_copy_reuses_no_id_and_no_incompatible_type():
    content = EAF.replace('"t"', '"language of segment"').replace('"ts1"', '"a40"')
    write_text("talk.eaf", content.replace("</HEADER>", '<PROPERTY NAME="lastUsedAnnotationId">7</PROPERTY></HEADER>'))
    root = ElementTree.parse(write_copy("talk.eaf", "copy.eaf")).getroot()
    assert [element.get("ANNOTATION_ID") for element in root.iter("REF_ANNOTATION")] == ["a41", "a42"]
    assert root.findtext("HEADER/PROPERTY") == "42"
    assert root.findall("TIER")[1].get("LINGUISTIC_TYPE_REF") == "language of segment (2)"


def test_copy_requires_one_result_per_segment():
    segments = Segments(write_text("talk.eaf", EAF)).of("talk.wav")
    with pytest.raises(InvalidArgumentError, match=r"0 segments.*has 2"):
        phonolid.write_timeline("copy.eaf", Answer(None), "talk.wav", given=segments)


SYNTAX_FRAGMENTS = st.sampled_from(['"', '""', "!", " ", "\n", "\t", "xmin = 3", "item [1]:", "<&>", "]]>", "e\u0301"])
TEXTS = st.lists(SYNTAX_FRAGMENTS | st.characters(exclude_categories=["Cs", "Cc", "Cn"]), max_size=5).map("".join)
TIMES = st.floats(-1e5, 1e5)
TEXTGRID_ENTRIES = st.lists(st.tuples(TIMES, TIMES, TEXTS), max_size=4) | st.lists(st.tuples(TIMES, TEXTS), max_size=4)


@seed(25)
@settings(max_examples=100, deadline=None, database=None)
@given(
    tiers=st.lists(st.tuples(TEXTS | st.just("language"), TEXTGRID_ENTRIES), max_size=4),
    label=TEXTS,
    start=TIMES,
    end=TIMES,
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_textgrid_copy_keeps_every_value(tiers, label, start, end, encoding):
    original = format_short_textgrid([("turns", [(0, 4, f"a{label}")]), *tiers], start, end)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "talk.TextGrid")
        path.write_bytes(original.encode(encoding))
        actual = list_praat_values(write_copy(path, Path(directory, "copy.TextGrid")).read_bytes().decode())
    expected = list_praat_values(original)
    expected[4] += 1  # the number of tiers
    assert actual[: len(expected)] == expected
    assert actual[len(expected)] == "IntervalTier"
    assert actual[len(expected) + 1].startswith("language")


def list_xml_nodes(content):
    """Return the depth, tag, attributes and text of each element, comment and processing instruction."""
    parser = ElementTree.XMLPullParser(["start", "end", "comment", "pi"])
    parser.feed(content)
    nodes = []
    depth = 0
    for event, element in parser.read_events():
        depth += {"start": 1, "end": -1}.get(event, 0)
        if event != "end":
            nodes.append((depth, element.tag, element.attrib, None if len(element) else element.text))
    return nodes


@seed(25)
@settings(max_examples=100, deadline=None, database=None)
@given(
    tiers=st.lists(st.tuples(TEXTS, st.lists(TEXTS | st.just("a\r\nb"), max_size=3)), max_size=3),
    text=TEXTS,
    comment=st.text("abc <&", max_size=5),
    encoding=st.sampled_from(["utf-8", "utf-16"]),
)
def test_eaf_copy_keeps_every_node(tiers, text, comment, encoding):
    eaf_tiers = [('TIER_ID="turns"', INTERVALS)]
    for index, (title, labels) in enumerate(tiers):
        attributes = f"TIER_ID={quoteattr(f'{index}{title}')} PARTICIPANT={quoteattr(text)}"
        annotations = [(start, start + 1, escape(label, {"\r": "&#13;"})) for start, label in enumerate(labels)]
        eaf_tiers.append((attributes, annotations))
    footer = (
        f'<!--{comment}--><LOCALE LANGUAGE_CODE="en"/><CONTROLLED_VOCABULARY CV_ID="cv"><CV_ENTRY_ML CVE_ID="entry">'
        f'<CVE_VALUE LANG_REF="und">{escape(text)}</CVE_VALUE></CV_ENTRY_ML></CONTROLLED_VOCABULARY>'
        f'<x:extension xmlns:x="urn:x" x:value={quoteattr(text)}><![CDATA[{comment}]]></x:extension>'
    )
    original = format_eaf(eaf_tiers).replace("</ANNOTATION_DOCUMENT>", f"{footer}</ANNOTATION_DOCUMENT>")
    original = f'<?xml-stylesheet href="a.xsl"?><!--{comment}-->{original}<!--end-->'.encode(encoding)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "talk.eaf")
        path.write_bytes(original)
        actual = list_xml_nodes(write_copy(path, Path(directory, "copy.eaf")).read_bytes())
    expected = list_xml_nodes(original)
    remaining_nodes = iter(actual)
    assert all(node in remaining_nodes for node in expected)  # `expected` is a subsequence of `actual`
    labelled_tiers = [annotations for _, annotations in eaf_tiers if annotations]
    assert len(actual) == len(expected) + 2 + sum(1 + 3 * len(annotations) for annotations in labelled_tiers)
