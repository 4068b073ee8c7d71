"""Which segments a recording gets: RTTM and Kaldi lines, channels, time origins and pairing."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import phonolid
from annotation_fixtures import format_eaf, format_rttm, format_short_textgrid, write_eaf, write_noise, write_text
from fixture_corpora import SAMPLE_RATE, write_audio
from phonolid import Answer, Segment, Segments
from phonolid.common.errors import AnnotationError, InvalidArgumentError
from phonolid.corpus import open_corpus

TURNS = [('TIER_ID="turns"', [(1, 2, "a")])]
SPANS = [(1, 2, None)]


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def call():
    """A 12 s call with crosstalk: channel 1 is active from 0 to 8 s, and channel 2 from 4 to 12 s."""
    samples = np.random.default_rng(0).normal(0, 0.1, (12 * SAMPLE_RATE, 2))
    samples[8 * SAMPLE_RATE :, 0] = 0
    samples[: 4 * SAMPLE_RATE, 1] = 0
    return write_audio(Path("call.wav"), samples + 0.1 * samples[:, ::-1])


def format_annotations(suffix, start):
    """Return a file that links no medium, with one segment of `rec` from `start` to 2 s."""
    if suffix == "eaf":
        return format_eaf([('TIER_ID="language"', [(start, 2, "eu")])])
    if suffix == "TextGrid":
        return format_short_textgrid([("language", [(start, 2, "eu")])])
    return format_rttm("rec", [(start, 2)])


@pytest.mark.parametrize(
    "line",
    [
        "SPEAKER talk 1 x 1 <NA> <NA> a <NA> <NA>",
        "SPEAKER talk 1 3 0 <NA> <NA> a <NA> <NA>",
        "SPEAKER talk 1 3 -1 <NA> <NA> a <NA> <NA>",
        "SPEAKER talk 1 3,5 1,5 <NA> <NA> a <NA> <NA>",
        "SPEAKER talk ? 3 1 <NA> <NA> a <NA> <NA>",
        "SPEAKER talk 1 3 1",
    ],
)
def test_bad_line_affects_only_itself(line, caplog):
    segments = Segments(write_text("all.rttm", f"{line}\n{format_rttm('talk', [(1, 2)])}{format_rttm('b', [(1, 2)])}"))
    assert segments.of("b.wav").warnings == ()
    assert segments.of("talk.wav").spans == segments.of("talk.wav").spans == SPANS
    assert caplog.text.count("Skipped: all.rttm") == 1


def test_file_without_valid_line_raises():
    with pytest.raises(AnnotationError, match="line 2: expected `SPEAKER"):
        Segments(write_text("x.rttm", ";; comment\n0.5 1.5 a label\n")).of("talk.wav")


def test_rttm_id_may_contain_spaces_and_other_line_types_are_ignored():
    content = "SPKR-INFO my_talk 1 <NA> <NA> <NA> unknown a <NA>\n" + format_rttm("my talk 2", [(1, 2)])
    segments = Segments(write_text("x.rttm", content)).of("my talk 2.wav", allow_name_mismatch=False)
    assert (segments.spans, segments.warnings) == (SPANS, ())


@pytest.mark.parametrize(("first", "second"), [("1", "2"), ("A", "B"), ("0", "1")])
def test_rttm_channels_are_honoured(call, first, second):
    write_text("call.rttm", format_rttm("call", [(4, 8)], second) + format_rttm("call", [(4, 8)], first))
    assert Segments("call.rttm").of(call).spans == [(4, 8, 1), (4, 8, 2)]


@pytest.mark.parametrize(
    ("spans", "written_channel", "expected_channel"),
    [
        pytest.param([(0, 3), (4, 8)], 1, 1, id="first side"),
        pytest.param([(4, 12)], 2, 2, id="second side"),
        pytest.param([(0, 3), (9, 12)], 1, None, id="diarised downmix"),
        pytest.param([(2, 12)], 1, None, id="one segment over both sides"),
    ],
)
def test_lone_rttm_channel_is_resolved_from_audio(call, spans, written_channel, expected_channel):
    write_text("call.rttm", format_rttm("call", spans, written_channel))
    assert Segments("call.rttm").of(call).spans == [(*span, expected_channel) for span in spans]


@pytest.mark.parametrize(("gains", "written_channel"), [([1], 1), ([1], 2), ([1, 0.5], 1), ([0, 1], 1)])
def test_lone_rttm_channel_is_downmix_of_mono_or_ordinary_stereo(gains, written_channel):
    write_audio(Path("talk.wav"), np.random.default_rng(0).normal(0, 0.1, (3 * SAMPLE_RATE, 1)) * gains)
    assert Segments(write_text("x.rttm", format_rttm("talk", [(1, 2)], written_channel))).of("talk.wav").spans == SPANS


def test_selected_channel_overrides_lone_rttm_channel_1_and_is_written(call):
    assert Segments(write_text("x.rttm", format_rttm("call", [(1, 2)])), channel=2).of(call).spans == SPANS
    phonolid.write_timeline("y.rttm", Answer(None, timeline=(Segment(4, 8, "eu"),)), call, channel=2)
    assert Segments("y.rttm").of(call).spans == [(4, 8, 2)]


@pytest.mark.parametrize(
    "tables",
    [
        {"segments": "u1 call 0 8 0\nu2 call 4 12 1\n"},
        {"segments": "u1 call 0 8\nu2 call 4 12\n", "utt2channel": "u1 1\nu2 2\n"},
        {"segments": "u1 r-A 0 8\nu2 r-B 4 12\n", "reco2file_and_channel": "r-A call A\nr-B call B\n"},
    ],
)
def test_kaldi_channels_are_honoured(call, tables):
    for name, content in tables.items():
        write_text(Path("data", name), content)
    assert Segments("data").of(call).spans == [(0, 8, 1), (4, 12, 2)]


def test_kaldi_id_is_not_applied_to_namesake_of_its_file():
    write_text("segments", "u rec 1 2\n")
    write_text("wav.scp", f"rec {write_noise('day1/rec.wav', 1)}\n")
    assert Segments("segments").of("day1/rec.wav").spans == SPANS
    with pytest.raises(AnnotationError, match=r"matches .*day1"):
        Segments("segments").of(write_noise("day2/rec.wav", 2))


@pytest.mark.parametrize("path", ["annotations", "annotations/rec.rttm"])
def test_name_that_fits_two_recordings_is_ambiguous(path):
    recordings = [write_noise("day1/rec.wav", 1), write_noise("day2/rec.wav", 2)]
    write_text("annotations/rec.rttm", format_rttm("rec", [(1, 2)]))
    assert Segments(path, recordings=recordings[:1]).of(recordings[0]).spans == SPANS
    with pytest.raises(AnnotationError, match="matches day2"):
        Segments(path, recordings=recordings).of(recordings[0])


def test_each_medium_has_its_own_time_origin():
    write_eaf(
        "talk.eaf", TURNS, 'MEDIA_URL="/a/room.wav" TIME_ORIGIN="100"', 'MEDIA_URL="/a/lapel.wav" TIME_ORIGIN="3200"'
    )
    assert Segments("talk.eaf").of("room.wav").spans == [(1.1, 2.1, None)]
    assert Segments("talk.eaf").of("lapel.flac").spans == [(4.2, 5.2, None)]
    with pytest.raises(AnnotationError, match="different time origins"):
        Segments("talk.eaf").of("talk.wav")


@pytest.mark.parametrize("suffix", ["eaf", "TextGrid", "rttm"])
def test_file_beside_one_recording_is_not_applied_to_namesake(suffix):
    write_text(f"day1/rec.{suffix}", format_annotations(suffix, 1))
    recordings = [write_noise("day1/rec.wav", 1), write_noise("day2/rec.wav", 2)]
    assert Segments(".").of(recordings[0]).spans == SPANS
    with pytest.raises(AnnotationError, match="matches day1"):
        Segments(".").of(recordings[1])


@pytest.mark.parametrize("suffix", ["eaf", "TextGrid", "rttm"])
def test_parallel_trees_are_paired_by_directory(suffix):
    recordings = [write_noise(f"audio/day{day}/rec.wav", day) for day in range(3)]
    for day in range(2):
        write_text(f"annotations/day{day}/rec.{suffix}", format_annotations(suffix, day))
    segments = Segments("annotations", recordings=recordings)
    assert [segments.of(recording).spans for recording in recordings[:2]] == [[(0, 2, None)], [(1, 2, None)]]
    with pytest.raises(AnnotationError, match="no annotation file belongs"):
        segments.of(recordings[2])


def test_eaf_in_directory_belongs_to_linked_recording_whatever_its_name():
    linked = write_noise("audio/ZOOM0001.wav", 1)
    write_eaf("eaf/session.eaf", TURNS, f'MEDIA_URL="{linked.absolute().as_uri()}"')
    write_eaf("eaf/interview.eaf", TURNS, 'MEDIA_URL="file:///E:/moved.wav"')
    assert Segments("eaf").of(linked).spans == SPANS
    assert Segments("eaf").of(write_noise("audio/moved.wav", 2)).spans == SPANS
    assert Segments("eaf").of(shutil.copy(linked, "session.wav")).spans == SPANS
    with pytest.raises(AnnotationError, match="ZOOM0001"):
        Segments("eaf").of(write_noise("eaf/session.wav", 3))


def test_explicit_eaf_applies_to_processed_copy_but_not_to_another_recording():
    write_eaf("talk.eaf", TURNS, f'MEDIA_URL="{write_noise("talk.wav", 1, 3)}"')
    segments = Segments("talk.eaf").of(write_noise("denoised/talk.wav", 2, 3))
    assert segments.spans == SPANS
    assert "it links" in segments.warnings[0]
    with pytest.raises(AnnotationError, match=r"3\.0 s and 6\.0 s"):
        Segments("talk.eaf").of(write_noise("other/talk.wav", 3, 6))


def test_tiers_must_be_list():
    with pytest.raises(InvalidArgumentError, match="'words'"):
        Segments("talk.eaf", "words")


def count_calls(function):
    """Return the number of Python and C function calls that `function` makes: a deterministic measure of cost."""
    call_count = 0

    def record_event(frame, event, argument):
        nonlocal call_count
        call_count += event in ("call", "c_call")

    sys.setprofile(record_event)
    try:
        function()
    finally:
        sys.setprofile(None)
    return call_count


@pytest.mark.parametrize("name_format", ["rec{}", "day{}/rec"])
@pytest.mark.parametrize("operation", ["segments", "training"])
def test_cost_per_file_does_not_grow_with_directory_size(name_format, operation):
    def measure_calls_per_file(file_count):
        root = Path(f"corpus{file_count}")
        recordings = [write_text(root / f"{name_format.format(index)}.wav", str(index)) for index in range(file_count)]
        for recording in recordings:
            write_text(recording.with_suffix(".TextGrid"), format_annotations("TextGrid", 1))
        if operation == "training":
            return count_calls(lambda: open_corpus(root, "annotated")) / file_count
        segments = Segments(root, recordings=recordings)
        return count_calls(lambda: list(map(segments.of, recordings))) / file_count

    measure_calls_per_file(1)  # triggers the lazy imports
    assert measure_calls_per_file(200) < 1.15 * measure_calls_per_file(20)
