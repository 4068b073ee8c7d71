"""Importing recordings with EAF files and TextGrids as a corpus."""

from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from annotation_fixtures import format_short_textgrid, write_eaf, write_noise, write_text
from phonolid import PhonolidError
from phonolid.corpus import open_corpus
from phonolid.corpus.annotations.overlaps import LanguageInterval, resolve_overlaps

MOVED_MEDIUM = 'MEDIA_URL="file:///C:/Users/Ana/my%20talk%20%C3%A9.wav"'
TRANSCRIPT = ('TIER_ID="tx@Ana" PARTICIPANT="Ana"', [(1, 2, "kaixo lagun"), (3, 4, "bonjour")])
WORDS = ('TIER_ID="words" PARENT_REF="tx@Ana"', [(1, None, "kaixo"), (None, 2, "lagun")])
DEPENDENT_TRANSLATION = ('TIER_ID="English" PARENT_REF="tx@Ana"', [(1, "hello friend"), (2, "good day")])
INDEPENDENT_TRANSLATION = ('TIER_ID="English"', [(1.05, 2, "hello friend"), (3, 4.05, "good day")])
LANGUAGE_TIER = ('TIER_ID="language@Ana"', [(1, 2, "eu"), (3, 4, "fr")])


@pytest.fixture(autouse=True)
def recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_noise("my talk é.wav")


def import_intervals(eaf_tiers, **options):
    write_eaf("session.eaf", eaf_tiers, MOVED_MEDIUM)
    return sorted((utterance.start, utterance.end, utterance.language) for utterance in open_corpus(".", **options))


@pytest.mark.parametrize(
    "tiers",
    [
        pytest.param(
            [
                TRANSCRIPT,
                WORDS,
                DEPENDENT_TRANSLATION,
                ('TIER_ID="Language" PARENT_REF="tx@Ana"', [(1, "eu "), (2, "fr")]),
            ],
            id="dependent labels",
        ),
        pytest.param(
            [
                ('TIER_ID="eu@Ana"', [(1, 2, "kaixo lagun")]),
                ('TIER_ID="fr@Ana"', [(3, 4, "")]),
                ('TIER_ID="notes"', [(0, 9, "windy")]),
                ('TIER_ID="default"', [(5, 6, "")]),
                ('TIER_ID="Luc"', [(7, 8, "Luc"), (8, 9, "oui"), (9, 10, "merci")]),
                ('TIER_ID="CHI"', [(6, 7, "more juice")]),
            ],
            id="tier names",
        ),
        pytest.param([('TIER_ID="who" PARTICIPANT="Ana"', [(1, 2, "eu"), (3, 4, "fr"), (5, 6, "")])], id="labels"),
        pytest.param([('TIER_ID="eu@Ana"', [(1, 2, "eu"), (3, 4, "fr")])], id="corrected label"),
        pytest.param([INDEPENDENT_TRANSLATION, ('TIER_ID="todo"', [(5, 6, "")]), LANGUAGE_TIER], id="translation"),
        pytest.param([LANGUAGE_TIER, ('TIER_ID="lang"', [(1, 2, "Basque")])], id="repeated in another tier"),
        pytest.param(
            [LANGUAGE_TIER, ('TIER_ID="lang@Ana"', [(5, None, "eu"), (6, 6, "fr"), (8, 7, "fr")])], id="unusable times"
        ),
    ],
)
def test_eaf_is_imported_although_recording_has_moved(recording, tiers):
    write_eaf("session.eaf", tiers, MOVED_MEDIUM)
    audio = str(recording.absolute())
    for root in (".", "session.eaf"):
        actual = [(row.audio, row.start, row.end, row.language, row.speaker) for row in open_corpus(root)]
        assert actual == [(audio, 1, 2, "eu", "Ana"), (audio, 3, 4, "fr", "Ana")]


def test_time_origin_of_existing_medium_is_added_and_own_language_can_be_named(recording):
    media = ['MEDIA_URL="lost.wav" TIME_ORIGIN="100"', f'MEDIA_URL="{recording}" TIME_ORIGIN="2500"']
    write_eaf("x.eaf", [('TIER_ID="Mixtec"', [(1, 2, "some words")])], *media)
    assert [(row.start, row.language) for row in open_corpus(".", languages=["Mixtec"])] == [(3.5, "Mixtec")]


def test_negative_textgrid_times_are_clamped(recording):
    intervals = [(-3, -2, "fr"), (-2, 4, "eu")]
    write_text(recording.with_suffix(".TextGrid"), format_short_textgrid([("language", intervals)], start=-3))
    assert [(row.start, row.end, row.language) for row in open_corpus(".")] == [(0, 4, "eu")]


def test_nested_tier_overrides_its_parent_without_cutting_it_into_words():
    utterances = ('TIER_ID="utterance language"', [(0, 12, "en"), (20, 21, "en")])
    words = [(0, 1, "en"), (1, 4, "en"), (4, 6, "ja"), (6.1, 8, "ja"), (20, 21, "ja")]
    actual = import_intervals([utterances, ('TIER_ID="word language" PARENT_REF="utterance language"', words)])
    assert actual == [(0, 4, "en"), (4, 6, "ja"), (6.1, 8, "ja"), (8, 12, "en"), (20, 21, "ja")]


def test_simultaneous_speakers_are_both_imported():
    tiers = [('TIER_ID="eu@Ana"', [(1, 4, "kaixo")]), ('TIER_ID="fr@Luc"', [(1, 4, "salut")])]
    assert import_intervals(tiers) == [(1, 4, "eu"), (1, 4, "fr")]


def test_contradictory_span_is_skipped_alone(caplog):
    assert import_intervals([LANGUAGE_TIER, ('TIER_ID="lang@Ana"', [(3, 4, "es")])]) == [(1, 2, "eu")]
    assert "different languages: 1" in caplog.text


@seed(25)
@settings(max_examples=200, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(1, 9), st.sampled_from("xyz"), st.sampled_from([None, "A"]))))
def test_each_instant_gets_language_of_shortest_interval(rows):
    intervals = [
        LanguageInterval(start, start + duration, language, speaker, None, (index,))
        for index, (start, duration, language, speaker) in enumerate(rows)
    ]
    resolved, _ = resolve_overlaps(intervals)
    for time in range(21):
        covering = [interval for interval in intervals if interval.start <= time < interval.end]
        covering.sort(key=lambda interval: (interval.end - interval.start, -interval.rank[0]))
        actual = [interval.language for interval in resolved if interval.start <= time < interval.end]
        assert actual == [interval.language for interval in covering[:1]]


@pytest.mark.parametrize("name", ["tx", "tx@Ana"])
def test_transcript_tier_is_assigned_its_language(name):
    tiers = [TRANSCRIPT, INDEPENDENT_TRANSLATION, ('TIER_ID="lang" PARENT_REF="tx@Ana"', [(2, "fr")])]
    assert import_intervals(tiers, tiers={name: "Mixtec"}) == [(1, 2, "Mixtec"), (3, 4, "fr")]


def test_tier_that_no_file_has_raises():
    with pytest.raises(PhonolidError, match=r'tier "txt".*language@Ana'):
        import_intervals([LANGUAGE_TIER], tiers={"txt": "eu"})


@pytest.mark.parametrize(
    ("tiers", "medium", "expected_message"),
    [
        (
            [TRANSCRIPT, ('TIER_ID="lang" PARENT_REF="tx@Ana"', [(1, None, "eu"), (None, 2, "fr")])],
            "x.wav",
            '"lang", "eu" is not time-aligned',
        ),
        ([('TIER_ID="eu"', [(1, 2, "")])], "lost.wav", r"lost\.wav, was not found"),
        ([('TIER_ID="eu"', [(1, 2, "a")]), ('TIER_ID="en"', [(1, 2, "b")])], "my talk é.wav", "is a translation"),
        ([TRANSCRIPT, INDEPENDENT_TRANSLATION], "my talk é.wav", '"tx@Ana" and "English".*is a translation'),
        ([('TIER_ID="eu" <', [])], "x.wav", "not an ELAN file"),
        ([TRANSCRIPT, DEPENDENT_TRANSLATION], "my talk é.wav", "no tier says which language"),
    ],
)
def test_unusable_eaf_raises_with_its_cause(tiers, medium, expected_message):
    write_eaf("session.eaf", tiers, f'MEDIA_URL="{medium}"')
    with pytest.raises(PhonolidError, match=expected_message):
        open_corpus(".")


def test_recordings_with_one_name_are_paired_by_directory():
    for day, language in enumerate(["eu", "fr"]):
        write_noise(f"corpus/audio/day{day}/rec.wav", day)
        write_text(f"corpus/grids/day{day}/rec.TextGrid", format_short_textgrid([("language", [(0, 1, language)])]))
    actual = [(Path(utterance.audio).parent.name, utterance.language) for utterance in open_corpus("corpus")]
    assert actual == [("day0", "eu"), ("day1", "fr")]


def test_spellings_of_one_language_are_merged_across_files():
    for index, label in enumerate(["French", "french", "fra", "fr", "Mixtec", "mixtec"]):
        write_noise(f"corpus/{index}.wav", index)
        write_text(f"corpus/{index}.TextGrid", format_short_textgrid([("language", [(0, 1, label)])]))
    assert [utterance.language for utterance in open_corpus("corpus")] == ["fr"] * 4 + ["Mixtec"] * 2
