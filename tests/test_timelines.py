"""Language timelines of synthetic speech, and the files that they are exported to."""

import csv
import json
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pympi
import pytest
from praatio import textgrid

import phonolid
from annotation_fixtures import format_rttm, write_eaf, write_text
from fixture_corpora import SAMPLE_RATE, write_audio
from phonolid import Answer, Segment
from phonolid.augmentation import effects
from phonolid.common.errors import InvalidArgumentError
from phonolid.corpus import open_corpus

SPECIAL_LABEL = "<a & \"b\" 'c' $d$>"


@pytest.fixture(scope="module")
def interview(clips):
    """Samples of one speaker who changes language with every sentence, and each sentence's (start, end, language)."""
    sentences = {
        language: [clip.samples for clip in clips if (clip.language, clip.part) == (language, "test")]
        for language in ("eu", "fr")
    }
    blocks = []
    turns = []
    for index in range(12):
        start = sum(map(len, blocks)) / SAMPLE_RATE
        language = ("eu", "fr")[index % 2]
        sentence = sentences[language][index // 2]
        blocks += [sentence, np.zeros(SAMPLE_RATE // 3, np.float32)]
        turns.append((round(start, 2), round(start + len(sentence) / SAMPLE_RATE, 2), language))
    return np.concatenate(blocks), turns


@pytest.fixture
def turns(interview):
    return interview[1]


@pytest.fixture
def recording(interview, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_audio(Path("my talk é.wav"), interview[0])


def make_answer(segments):
    return Answer(None, timeline=tuple(segments))


def sum_labelled_seconds(answer, language, start=0, end=np.inf):
    segments = (segment for segment in answer.timeline if segment.language == language)
    return sum(max(0, min(end, segment.end) - max(start, segment.start)) for segment in segments)


def test_timeline_follows_one_speaker_who_alternates_languages(model, interview):
    samples, turns = interview
    answer = model.identify(samples, SAMPLE_RATE)
    correct = [sum_labelled_seconds(answer, language, start, end) > (end - start) / 2 for start, end, language in turns]
    assert sum(correct) >= 11
    for segment, next_segment in pairwise(answer.timeline):
        assert segment.start < segment.end <= next_segment.start
        assert 0.3 < segment.confidence <= 1


@pytest.mark.parametrize(
    "non_speech",
    [np.zeros(40 * SAMPLE_RATE), effects.generate_music(40 * SAMPLE_RATE, SAMPLE_RATE, np.random.default_rng(0)) / 5],
    ids=["silence", "music"],
)
def test_segments_cover_only_speech(model, held_out_speech, non_speech):
    speech = held_out_speech["fr"]
    speech_seconds = len(speech) / SAMPLE_RATE
    answer = model.identify(np.concatenate([speech, np.pad(non_speech, SAMPLE_RATE // 4), speech]), SAMPLE_RATE)
    assert sum_labelled_seconds(answer, "fr", speech_seconds + 1, speech_seconds + 39) == 0
    assert sum_labelled_seconds(answer, "fr") > 1.3 * speech_seconds


@pytest.mark.parametrize("crosstalk_gain", [0, 0.1])
def test_each_channel_of_call_is_scored_once(model, held_out_speech, crosstalk_gain):
    turn_length = 10 * SAMPLE_RATE
    left = np.pad(held_out_speech["eu"][:turn_length], (0, turn_length))
    right = np.pad(held_out_speech["fr"][:turn_length], (turn_length, 0))
    answer = model.identify(np.c_[left + crosstalk_gain * right, right + crosstalk_gain * left], SAMPLE_RATE)
    assert {(segment.language, segment.channel) for segment in answer.timeline} == {("eu", 1), ("fr", 2)}
    assert answer.speech_seconds == pytest.approx(model.identify(left + right, SAMPLE_RATE).speech_seconds, rel=0.15)


def test_simultaneous_speakers_on_two_channels_are_both_scored(model, held_out_speech):
    samples = np.c_[held_out_speech["eu"][: 12 * SAMPLE_RATE], held_out_speech["fr"][: 12 * SAMPLE_RATE]]
    shares = model.identify(samples, SAMPLE_RATE).shares
    assert min(shares["eu"], shares["fr"]) > 0.35


def test_two_microphones_on_one_speaker_are_downmixed(model, held_out_speech):
    speech = held_out_speech["eu"][: 12 * SAMPLE_RATE]
    answer = model.identify(np.c_[speech, 0.1 * np.roll(speech, 40)], SAMPLE_RATE)
    assert {segment.channel for segment in answer.timeline} == {None}


def test_independent_readers_read_every_format(recording):
    segments = (Segment(0.5, 2.0, SPECIAL_LABEL, 0.9), Segment(2.0, 3.25, "fr", 0.8), Segment(4.0, 5.0, None, 0.7))
    answer = Answer(SPECIAL_LABEL, shares={SPECIAL_LABEL: 0.5, "fr": 0.3}, timeline=segments)
    expected = [(segment.start, segment.end, segment.label) for segment in segments]
    for suffix in ("eaf", "TextGrid", "rttm", "txt", "png"):
        phonolid.write_timeline(f"out/x.{suffix}", answer, recording)

    document = pympi.Eaf("out/x.eaf")
    eaf_intervals = [
        (start_ms / 1000, end_ms / 1000, title)
        for title in document.tiers
        for start_ms, end_ms, _ in document.get_annotation_data_for_tier(title)
    ]
    assert sorted(eaf_intervals) == expected
    descriptor = ElementTree.parse("out/x.eaf").find("*/MEDIA_DESCRIPTOR")
    assert Path("out", descriptor.get("RELATIVE_MEDIA_URL")).samefile(recording)
    assert list(map(tuple, textgrid.openTextgrid("out/x.TextGrid", False).getTier("language").entries)) == expected
    rows = csv.reader(Path("out/x.txt").read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    assert [(float(start), float(end), label) for start, end, label in rows] == expected
    assert Path("out/x.rttm").read_text().splitlines()[1] == "SPEAKER my_talk_é 1 2.000 1.250 <NA> <NA> fr 0.800 <NA>"
    assert Path("out/x.png").read_bytes().startswith(b"\x89PNG")


def test_unknown_suffix_raises_before_anything_is_written(recording):
    with pytest.raises(InvalidArgumentError, match=r"\.srt"):
        phonolid.write_timeline("out/x.srt", make_answer([]), recording)
    assert not Path("out").exists()


@pytest.mark.parametrize("suffix", ["eaf", "TextGrid"])
def test_exported_timeline_is_imported_with_its_channels(recording, suffix):
    segments = [
        Segment(0.5, 2.0, SPECIAL_LABEL, channel=1),
        Segment(1.0, 3.0, SPECIAL_LABEL, channel=2),
        Segment(4.0, 5.0, None),
    ]
    phonolid.write_timeline(f"out/{recording}.languages.{suffix}", make_answer(segments), recording)
    actual = [(Path(row.audio).name, row.start, row.end, row.language, row.channel) for row in open_corpus(".")]
    assert actual == [(recording.name, 0.5, 2.0, SPECIAL_LABEL, 1), (recording.name, 1.0, 3.0, SPECIAL_LABEL, 2)]


def test_edited_output_is_kept_and_unedited_output_is_replaced(run_command, model_path, recording):
    def export_timelines():
        run_command("identify", "-m", model_path, "--eaf", "out", "--audacity", "out", "--max-seconds", 9, recording)
        return sorted(path.name.partition(".wav.")[2] for path in Path("out").glob("my*"))

    assert export_timelines() == export_timelines() == ["languages.eaf", "languages.txt"]
    edited_path = Path(f"out/{recording}.languages.eaf")
    edited_text = edited_path.read_text().replace(">eu<", ">es<")
    edited_path.write_text(edited_text)
    assert export_timelines() == export_timelines() == ["languages-2.eaf", "languages.eaf", "languages.txt"]
    assert edited_path.read_text() == edited_text


def test_language_directories_that_contain_timelines_are_still_imported_as_directories(
    run_command, model_path, audio_directories, tmp_path
):
    root = shutil.copytree(audio_directories["test"], tmp_path / "audio")
    run_command("identify", "-m", model_path, "--textgrid", root / "eu/f5", root / "eu/f5")
    assert any(root.rglob("*.TextGrid"))
    assert len(open_corpus(root)) == 21


@pytest.mark.parametrize("file_format", ["eaf", "TextGrid", "rttm", "segments"])
def test_given_segments_keep_their_boundaries(run_command, model_path, recording, turns, file_format):
    pause_end = turns[6][0]
    expected_turns = [*turns[:6], (pause_end - 0.3, pause_end - 0.1, None)]
    spans = [(round(start, 2), round(end, 2)) for start, end, _ in expected_turns]
    if file_format == "segments":
        path = write_text("segments", "".join(f"u{start} r1 {start} {end}\nv r2 0 1\n" for start, end in spans))
        write_text("wav.scp", f"r1 {recording}\n")
    else:
        answer = make_answer(Segment(*span, "text") for span in spans)
        path = phonolid.write_timeline(f"given.{file_format}", answer, recording)
    _, output, _ = run_command("identify", "-m", model_path, "--json", "--segments", path, recording)
    timeline = json.loads(output)["timeline"]
    assert [(segment["start"], segment["end"]) for segment in timeline] == spans
    assert [segment["language"] for segment in timeline] == [language for *_, language in expected_turns]


@pytest.mark.parametrize(("channel", "expected_language"), [(1, "eu"), (2, "fr")])
def test_rttm_of_one_side_of_call_is_labelled_from_that_channel(
    model, held_out_speech, tmp_path, channel, expected_language
):
    samples = np.c_[held_out_speech["eu"][: 12 * SAMPLE_RATE], held_out_speech["fr"][: 12 * SAMPLE_RATE]]
    call = write_audio(tmp_path / "call.wav", samples)
    segments = phonolid.Segments(write_text(tmp_path / "call.rttm", format_rttm("call", [(0, 12)], channel))).of(call)
    (segment,) = model.identify(call, segments=segments.spans).timeline
    assert (segment.channel, segment.language) == (channel, expected_language)


def test_labelled_copy_keeps_original_tiers(run_command, model_path, recording, turns):
    tiers = [
        ('TIER_ID="tx@Ana"', [(start, end, "so &amp; on") for start, end, _ in turns[:4]]),
        ('TIER_ID="words" PARENT_REF="tx@Ana"', [(1, None, "kaixo"), (None, 2, "lagun")]),
        ('TIER_ID="English" PARENT_REF="tx@Ana"', [(1, "hello friend"), (2, "good day")]),
    ]
    original_text = write_eaf("mine.eaf", tiers, f'MEDIA_URL="x" RELATIVE_MEDIA_URL="./{recording}"').read_text()
    options = ["--segments", "mine.eaf", "--eaf", "out/x.eaf", "--textgrid", "out"]
    assert run_command("identify", "-m", model_path, *options, recording)[0] == 0

    original_tiers = pympi.Eaf("mine.eaf").tiers
    copied_tiers = pympi.Eaf("out/x.eaf").tiers
    assert {title: copied_tiers[title] for title in original_tiers} == original_tiers
    assert Path("out/x.eaf").read_text().count('CVE_REF="entry"') == original_text.count('CVE_REF="entry"')
    assert [(row.start, row.end, row.language) for row in open_corpus("out/x.eaf")] == turns[:4]

    textgrid_path = next(Path("out").glob("*.TextGrid"))
    run_command("identify", "-m", model_path, "--segments", textgrid_path, "--textgrid", "again.TextGrid", recording)
    assert textgrid.openTextgrid("again.TextGrid", False).tierNames == ("language", "language (2)")
    assert Path("mine.eaf").read_text() == original_text


def test_clips_are_cut_once_and_train_model(run_command, model_path, recording):
    run_command("identify", "-m", model_path, "--cut", "clips", recording)
    clip_paths = sorted(Path("clips").rglob("*.wav"))
    manifest_paths = sorted(Path(utterance.audio) for utterance in open_corpus("clips/manifest.tsv"))
    assert manifest_paths == [path.absolute() for path in clip_paths]
    clip_paths[0].rename(Path("clips/fr", clip_paths[0].name))
    run_command("identify", "-m", model_path, "--cut", "clips", recording)
    assert len(list(Path("clips").rglob("*.wav"))) == len(clip_paths) >= 10
    assert phonolid.train("clips")[0].languages == ("eu", "fr")


def test_language_name_cannot_escape_clip_directory(recording):
    (clip_path,) = phonolid.cut_clips("clips", make_answer([Segment(0, 1, "../x")]), recording)
    assert clip_path.resolve().parent.parent == Path("clips").resolve()


def test_annotations_train_model_and_evaluate_one_by_time(run_command, model_path, recording, turns):
    segments = [Segment(*turn) for turn in turns]
    phonolid.write_timeline("x.eaf", make_answer(segments), recording)
    assert run_command("train", ".", "-o", "mine.phonolid")[0] == 0
    scores = phonolid.evaluate(phonolid.Identifier.load(model_path), ".").timelines
    assert scores.time_error_percent < 10
    assert scores.languages["eu"]["recall_percent"] > 85

    phonolid.write_timeline("x.eaf", make_answer(replace(segment, language="fr") for segment in segments), recording)
    _, output, _ = run_command("evaluate", "-m", model_path, "--json", "x.eaf")
    mislabelled_scores = json.loads(output.splitlines()[-1])
    assert 35 < mislabelled_scores["time_error_percent"] < 65
    assert [mislabelled_scores["languages"][language]["precision_percent"] for language in ("eu", "fr")] == [0, 100]
