"""Importing each corpus layout from a fixture corpus."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fixture_corpora import LAYOUTS, OGI_DIRECTORIES, Clip, make_tone, write_audio, write_fixture_corpus
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import CorpusError
from phonolid.corpus import FORMATS, import_corpus, load_samples, open_corpus, validate_corpus

SUPPORTED_FIELDS = {  # The fields that each layout stores, besides the audio and the language.
    "kaldi": "speaker text part style",
    "manifest": "speaker text part style",
    "folders": "speaker",
    "commonvoice": "speaker text",
    "fleurs": "text part",
    "openslr": "speaker text",
    "ogi_ts_1994": "speaker part style",
    "ogi_ts_2006": "speaker style",
    "albayzin": "speaker text part",
}


def make_clips(layout):
    """Return four clips, which are identified by their ascending frequencies."""
    second_language = {"openslr": "eu", "albayzin": "es"}.get(layout, "zh-CN")
    return [
        Clip("es", "ana", "El niño, ágil", make_tone(0.5, frequency_hz=300), "train", "fixed"),
        Clip("es", "ana", 'Di "sí', make_tone(0.5, frequency_hz=400), "train", "spontaneous"),
        Clip("es", "eva", "Ñu; Él", make_tone(0.5, frequency_hz=500), "dev", "short"),
        Clip(second_language, "li", "kaixo", make_tone(0.5, frequency_hz=600), "train", "spontaneous"),
    ]


def write_corpus(layout, root):
    return write_fixture_corpus(layout, root, make_clips(layout))


def estimate_frequency(samples):
    return round(np.abs(np.fft.rfft(samples)).argmax() * SAMPLE_RATE / len(samples), -2)


def get_values(utterances, *field_names):
    return [tuple(getattr(utterance, name) for name in field_names) for utterance in utterances]


def import_languages(path, **options):
    return sorted(utterance.language for utterance in open_corpus(path, **options))


def test_every_format_has_a_fixture():
    assert {format for format, _ in LAYOUTS.values()} == FORMATS.keys() - {"annotated"}  # That has separate tests.


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_is_detected_and_imported(tmp_path, layout):
    root = tmp_path / "my corpús [1] $(x) 'q'"
    path = write_corpus(layout, root)
    for directory in [root, *(entry for entry in root.rglob("*") if entry.is_dir())]:
        for file_name in (".DS_Store", "._a.wav", "._A.SES", "notes.txt"):
            (directory / file_name).write_text("not audio")

    utterances = open_corpus(path)
    assert utterances == import_corpus(LAYOUTS[layout][0], path)
    assert len(utterances) == 4
    by_frequency = {
        estimate_frequency(samples): utterance for utterance, samples in load_samples(utterances, SAMPLE_RATE)
    }
    assert sorted(by_frequency) == [300, 400, 500, 600]
    utterances = [by_frequency[frequency_hz] for frequency_hz in sorted(by_frequency)]
    supported_fields = ["language", *SUPPORTED_FIELDS[layout].split()]
    for field in ("language", "text", "part", "style"):
        expected = [getattr(clip, field) if field in supported_fields else None for clip in make_clips(layout)]
        assert [getattr(utterance, field) for utterance in utterances] == expected
    speakers = [utterance.speaker for utterance in utterances]
    expected_speaker_indices = [0, 0, 2, 3] if "speaker" in supported_fields else [0] * 4
    assert [speakers.index(speaker) for speaker in speakers] == expected_speaker_indices
    assert validate_corpus(path) == []


@pytest.mark.parametrize("layout", LAYOUTS)
def test_language_filter_accepts_any_name_and_rejects_absent_language(tmp_path, layout):
    path = write_corpus(layout, tmp_path)
    spanish_count = 4 if layout == "albayzin" else 3
    for name in ("es", "spa", "Spanish", "es-MX"):
        assert import_languages(path, languages=[name]) == [name] * spanish_count
    assert import_languages(path, languages=["spa", "es"]) == ["es"] * spanish_count
    with pytest.raises(CorpusError, match=r'unknown language "xx". Choose from: es'):
        open_corpus(path, languages=["es", "xx"])


@pytest.mark.parametrize("layout", ["kaldi", "manifest", "folders", "commonvoice"])
def test_synonyms_are_merged_and_varieties_stay_separate(tmp_path, caplog, layout):
    names = ["spa", "Spanish", "es-MX", "es", "pt-BR", "pt-PT", "zh-CN", "zh-HK", "Mixtec north", "Mixtec south"]
    path = write_fixture_corpus(layout, tmp_path, [replace(make_clips(layout)[0], language=name) for name in names])
    assert import_languages(path) == sorted(["es"] * 4 + names[4:])
    assert "['Spanish', 'es', 'es-MX', 'spa']" in caplog.text
    assert import_languages(path, languages=["spa", "pt-PT", "yue"]) == ["pt-PT", *["spa"] * 4, "yue"]
    assert import_languages(path, languages=["es", "es-MX"]) == ["es", "es", "es", "es-MX"]
    expected = ["es", "es", "es", "es-MX", "pt-BR", "pt-PT", "zh", "zh-HK"]
    assert import_languages(path, known_languages=["es", "es-MX", "pt", "zh"])[2:] == expected
    with pytest.raises(CorpusError, match=r'unknown language "pt".*pt-BR, pt-PT'):
        open_corpus(path, languages=["pt"])


@pytest.mark.parametrize("format", FORMATS)
def test_empty_directory_raises(tmp_path, format):
    with pytest.raises(CorpusError, match=str(tmp_path)):
        import_corpus(format, tmp_path)


@pytest.mark.parametrize(
    ("format", "options", "expected_message"),
    [
        ("timit", {}, "Choose from: kaldi"),
        ("commonvoice", {"tabel": "x"}, "options are: table"),
        ("ogi_ts", {"lists": ["a"]}, '"lists" cannot be'),
        ("ogi_ts", {"lists": {"eval": "a"}}, '"eval" is not a subset'),
        ("folders", {"languages": ["en", False]}, 'quote a code such as "no"'),
        ("folders", {"languages": "en"}, "must be a list"),
        ("folders", {"tiers": {"words": "en"}}, 'no option "tiers"'),
    ],
)
def test_invalid_options_raise(tmp_path, format, options, expected_message):
    with pytest.raises(CorpusError, match=expected_message):
        import_corpus(format, tmp_path, **options)


def test_commonvoice_quotes_extensions_and_single_words(tmp_path, caplog):
    (tmp_path / "no").mkdir()
    rows = [
        "sentence\tpath\tclient_id\tsegment",
        '"Hei\ta.mp3\tx\t',
        '"Si ""ja"""\tb\tx\t',
        '"Ja"\tc.mp3\tx\t',
        "sju\td.mp3\tx\tBenchmark",
        "ni\te.mp3\tx\tSingleword Benchmark",
    ]
    (tmp_path / "no" / "validated.tsv").write_text("\r\n".join(rows))
    utterances = open_corpus(tmp_path)
    expected = [("a", "no", '"Hei'), ("b", "no", 'Si "ja"'), ("c", "no", '"Ja"')]
    assert get_values(utterances, "id", "language", "text") == expected
    assert utterances[1].audio.endswith("no/clips/b.mp3")
    assert "Benchmark segment: 2" in caplog.text
    assert open_corpus(tmp_path / "no") == utterances


def test_commonvoice_table_with_every_cell_quoted(tmp_path):
    (tmp_path / "validated.tsv").write_text('"client_id"\t"path"\t"sentence"\n"x"\t"a.mp3"\t"Sí,\xa0tú"\n\t\t\n')
    assert get_values(open_corpus(tmp_path), "id", "speaker", "text") == [("a", "x", "Sí, tú")]


def test_commonvoice_predefined_split(tmp_path):
    utterances = open_corpus(write_corpus("commonvoice", tmp_path), languages=["es"], table=["train.tsv", "dev.tsv"])
    assert [utterance.part for utterance in utterances] == ["train", "train", "dev"]


def test_commonvoice_with_several_unpacked_archives(tmp_path):
    for release, clip in zip((22, 23, 23), make_clips("commonvoice")[1:], strict=True):
        write_fixture_corpus("commonvoice", tmp_path / f"cv-corpus-{release}.0-{clip.language}", [clip] * release)
    (tmp_path / "cv-corpus-22.0-es/es/validated.tsv").write_text("client_id\tpath\nana\tolder.mp3\n")
    assert [utterance.language for utterance in open_corpus(tmp_path)] == ["es"] * 23 + ["zh-CN"] * 23 + ["es"]


def test_commonvoice_spontaneous_speech(tmp_path, caplog):
    directory = tmp_path / "sps-corpus-3.0-2026-03-09-el-CY"
    rows = [
        "client_id|audio_file|prompt|transcription|language|split|quality_tags",
        'ana|a.mp3|Why?|[noise] say "so|Cypriot Greek|test|',
        "ana|b.mp3|Why?||Cypriot Greek|unassigned|",
        "eva|c.mp3|Why?||Cypriot Greek|unassigned|short-audio",
        "eva|d.mp3|Why?|hello|Cypriot Greek|unassigned|dataset-language-audio-mismatch",
    ]
    write_audio(directory / "audios/reported.wav", make_tone(0.1))
    (directory / "ss-corpus-el-CY.tsv").write_text("\n".join(rows).replace("|", "\t"))
    assert get_values(open_corpus(tmp_path), "audio", "language", "speaker", "text", "part") == [
        (f"{directory}/audios/a.mp3", "el-CY", "ana", 'say "so', "test"),
        (f"{directory}/audios/b.mp3", "el-CY", "ana", None, "test"),
        (f"{directory}/audios/c.mp3", "el-CY", "eva", None, None),
    ]
    assert open_corpus(directory) == open_corpus(tmp_path)
    assert "another language: 1" in caplog.text


@pytest.mark.parametrize("relative_root", ["", "data", "data/es_419"])
def test_fleurs_with_one_subset_downloaded(tmp_path, relative_root):
    language_directory = write_corpus("fleurs", tmp_path / "data") / "es_419"
    root = tmp_path / relative_root
    shutil.rmtree(language_directory / "audio/train")
    assert get_values(open_corpus(root, languages=["es"]), "part", "text") == [("dev", "Ñu; Él")]
    (language_directory / "train.tsv").unlink()
    assert len(open_corpus(root, languages=["es"])) == 1
    shutil.rmtree(language_directory / "audio/dev")
    with pytest.raises(CorpusError, match="Unpack"):
        open_corpus(root, languages=["es"])


def test_openslr_with_overwritten_index(tmp_path):
    for clip_id in ("euf_1_1", "eum_2_2", "eum_2_3"):
        write_audio(tmp_path / f"{clip_id}.wav", make_tone(0.1))
    (tmp_path / "line_index.tsv").write_text("eum_2_2\tbai\n")
    (tmp_path / "line_index_female.tsv").write_text("euf_1_1\tez\neuf_9_9\tnot downloaded\n")
    assert [utterance.text for utterance in open_corpus(tmp_path)] == ["ez", "bai", None]


@pytest.mark.parametrize(
    ("directory_name", "expected_message"),
    [("ES", '"es" is spelled "ES"'), ("es ", '"es " is spelled "es"'), (os.fsdecode(b"\xe7"), "UTF-8")],
)
def test_invalid_language_directory_name_raises(tmp_path, directory_name, expected_message):
    shutil.copytree(write_corpus("folders", tmp_path) / "es", tmp_path / directory_name)
    with pytest.raises(CorpusError, match=expected_message):
        open_corpus(tmp_path)


def test_directories_with_colliding_ids_and_decomposed_accents(tmp_path):
    for file_name in ("a b.wav", "a_b.wav", "a_b.flac"):
        write_audio(tmp_path / "Old franc\u0327ais" / file_name, make_tone(0.1))
    utterances = open_corpus(tmp_path, languages=["Old français"])
    assert len({utterance.id for utterance in utterances}) == 3
    assert set(get_values(utterances, "language", "speaker")) == {("Old français", None)}


@pytest.mark.parametrize(
    ("file_name", "expected_message"), [("notes.txt", "language has no audio"), ("a; b |", "parsed as a command")]
)
def test_invalid_language_directory_content_raises(tmp_path, file_name, expected_message):
    (write_corpus("folders", tmp_path) / "eu").mkdir()
    (tmp_path / "eu" / file_name).touch()
    with pytest.raises(CorpusError, match=expected_message):
        open_corpus(tmp_path)


@pytest.mark.parametrize("layout", ["ogi_ts_1994", "ogi_ts_2006"])
def test_ogi_ts_has_eleven_languages(tmp_path, layout):
    write_fixture_corpus(layout, tmp_path, [Clip(language, "a", "", make_tone(0.05)) for language in OGI_DIRECTORIES])
    utterances = open_corpus(tmp_path, languages=list(OGI_DIRECTORIES))
    assert len(utterances) == 11
    assert all(f"/{OGI_DIRECTORIES[utterance.language]}/" in utterance.audio for utterance in utterances)


def test_ogi_ts_with_custom_call_lists(tmp_path, caplog):
    write_corpus("ogi_ts_2006", tmp_path)
    (tmp_path / "custom.lst").write_text("spanish 2\n")

    def import_subsets(**options):
        return {utterance.speaker: utterance.part for utterance in open_corpus(tmp_path, **options)}

    actual = import_subsets(lists={"train": ["lists/train.lst"], "test": "custom.lst"})
    assert actual == {"ma001": "train", "sp001": "train", "sp002": "test"}
    actual = import_subsets(lists={"test": "custom.lst"}, unlisted="dev")
    assert actual == {"ma001": "dev", "sp001": "dev", "sp002": "test"}
    assert import_subsets(lists={"test": "custom.lst"}) == {"sp002": "test"}
    assert "es files in no list (see the option unlisted): 2" in caplog.text
    with pytest.raises(CorpusError, match=r"custom\.lst, line 1: this call is also listed for dev"):
        import_subsets(lists={"dev": "lists/dev.lst", "test": "custom.lst"})


def test_fleurs_options(tmp_path):
    for directory in write_corpus("fleurs", tmp_path).iterdir():
        (directory / "audio").rename(directory / "wav")
    utterances = open_corpus(tmp_path, audio_folder="wav/{part}", codes={"es_419": "spa"})
    assert any(utterance.language == "spa" and "/es_419/wav/dev/" in utterance.audio for utterance in utterances)


def test_openslr_options(tmp_path):
    utterances = open_corpus(write_corpus("openslr", tmp_path), codes={"co": "es-CO"}, speaker_fields=1)
    assert set(get_values(utterances, "language", "speaker")) == {("es-CO", "cof"), ("eu", "euf")}


def test_ogi_ts_options(tmp_path):
    path = write_corpus("ogi_ts_1994", tmp_path)
    utterances = open_corpus(path, styles={"nlg": "short"}, codes={"ma": "cmn"}, lists={})
    expected = {("cmn", "spontaneous", None), ("es", "short", None)}
    assert set(get_values(utterances, "language", "style", "part")) >= expected
    assert "fixed" not in {utterance.style for utterance in utterances}


def test_albayzin_options(tmp_path):
    utterances = open_corpus(write_corpus("albayzin", tmp_path), escapes={"x": "s"})
    assert "kaiso" in {utterance.text for utterance in utterances}


FUZZ_FRAGMENTS = [*'\t\n\r ,;"/\\|\0²é', "..", "-1", "1e999", "nan", "x" * 300]


@pytest.mark.parametrize(
    ("layout", "pattern"),
    [
        *(("kaldi", name) for name in ("wav.scp", "utt2lang", "segments", "utt2channel", "reco2file_and_channel")),
        ("manifest", "manifest.csv"),
        ("commonvoice", "es/validated.tsv"),
        ("fleurs", "es_419/train.tsv"),
        ("openslr", "*/line_index.tsv"),
        ("ogi_ts_1994", "trn_test/train.lst"),
        ("albayzin", "*/*/*/*/*.SEO"),
    ],
)
def test_corrupt_list_gives_utterances_or_corpus_error(tmp_path, layout, pattern):
    path = write_corpus(layout, tmp_path)
    if layout == "kaldi":
        write_audio(path / "wav/00001.wav", np.c_[make_tone(), make_tone()])
        (path / "segments").write_text("".join(f"utt0000{index} utt0000{index} 0.1 0.4\n" for index in range(4)))
        (path / "utt2channel").write_text("utt00000 1\n")
        (path / "reco2file_and_channel").write_text("utt00001 call B\n")
    list_path = min(tmp_path.glob(pattern))
    original = list_path.read_bytes()
    insertions = st.sampled_from(FUZZ_FRAGMENTS).map(str.encode) | st.binary(max_size=3)

    @settings(derandomize=True, database=None, deadline=None, max_examples=50)
    @given(st.lists(st.tuples(st.integers(0, len(original)), st.integers(0, 40), insertions), max_size=4))
    def check_edits(edits):
        content = bytearray(original)
        for offset, deleted_count, inserted_bytes in edits:
            content[offset : offset + deleted_count] = inserted_bytes
        list_path.write_bytes(content)
        try:
            utterances = open_corpus(path)
        except CorpusError as error:
            assert edits
            assert len(str(error).splitlines()) == 1
        else:
            assert len({utterance.id for utterance in utterances}) == len(utterances) > 0
            for utterance in utterances:
                assert utterance.id.split() == [utterance.id]
                assert utterance.language
                assert utterance.start >= 0

    check_edits()
