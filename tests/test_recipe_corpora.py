"""Each corpus layout, as a generated fixture corpus, from its files to a results table."""

import json
from dataclasses import replace

import pytest

from fixture_corpora import write_fixture_corpus
from phonolid.common.tables import read_tsv
from recipe_fixtures import write_settings

ELEVEN_LANGUAGES = ("fr", "en", "de", "es", "ja", "ko", "zh-CN", "ta", "fa", "hi", "vi")
CLIPS_PER_LANGUAGE = 12


def write_fast_experiment(study, **settings):
    return write_settings("fast.yaml", {"study": study, "hmm": {"mixtures": 1}, **settings})


def relabel_clips(clips, languages):
    """Return copies of some Spanish clips labelled with each language, with separate speakers for each."""
    spanish_clips = [clip for clip in clips if clip.language == "es"][:CLIPS_PER_LANGUAGE]
    return [
        replace(clip, language=language, speaker=language + clip.speaker)
        for language in languages
        for clip in spanish_clips
    ]


def read_main_cells(table_path):
    """Return a table's systems and conditions, without variants such as "PDPhM as published"."""
    return {(row["system"], row["condition"]) for row in read_tsv(table_path) if " " not in row["system"]}


@pytest.mark.parametrize("layout", ["kaldi", "manifest", "folders"])
def test_vector_system_runs_on_generic_layout(layout, clips, build_target, tmp_path):
    path = write_fixture_corpus(layout, tmp_path / "corpus", clips[:24] + clips[-24:])
    tasks = {"eleven_languages": [{"format": layout, "path": str(path)}]}
    write_settings("conf/custom.yaml", {"title": "custom", "folds": 3, "tasks": tasks})
    assert float(read_tsv(build_target("run_vector", corpus="custom") / "run_vector.tsv")[0]["error_percent"]) < 25


@pytest.mark.parametrize("release", ["ogi_ts_1994", "ogi_ts_2006"])
def test_pprlm_runs_on_ogi_ts_at_8_khz(release, clips, build_target, tmp_path):
    write_fixture_corpus(release, tmp_path / "ogi_ts", relabel_clips(clips, ELEVEN_LANGUAGES))
    training_clips = [replace(clip, part=None) for clip in relabel_clips(clips, ELEVEN_LANGUAGES[:4])]
    write_fixture_corpus("kaldi", tmp_path / "ideal", training_clips)
    experiment = write_fast_experiment("eleven_languages")
    results = build_target("run_pprlm", corpus="ogi_ts", root=".", experiment=experiment)
    assert read_tsv(results / "run_pprlm.tsv")[0]["trials"] == "132"
    assert '"rate": 8000' in next(tmp_path.glob("exp/ogi_ts/01_features/*/feats.json")).read_text()


def test_fleurs_keeps_its_test_subset(clips, build_target, tmp_path):
    write_fixture_corpus("fleurs", tmp_path / "fleurs", relabel_clips(clips, ELEVEN_LANGUAGES))
    experiment = write_fast_experiment("eleven_languages")
    results = build_target("run_pprlm", corpus="fleurs", root="fleurs", experiment=experiment)
    assert read_tsv(results / "run_pprlm.tsv")[0]["trials"] == "22"


def test_openslr_gives_only_generic_cells(clips, build_target, tmp_path):
    write_fixture_corpus("openslr", tmp_path / "slr", clips[:24] + clips[42:66])
    experiment = write_fast_experiment("basque_spanish", decoding={"beam": 15})
    results = build_target("table1", corpus="openslr", root="slr", experiment=experiment)
    assert len(read_main_cells(results / "table1.tsv")) == 6
    assert "not available" in (results / "table1.md").read_text()


def test_meteus_gives_ten_cells_and_ten_models(clips, build_target, run_command, tmp_path):
    pair_clips = [clip for clip in clips if clip.language != "fr"]
    non_test_clips = [
        replace(clip, part="dev" if clip.speaker == "m5" else "train") for clip in pair_clips if clip.part == "train"
    ]
    for directory, subset in (("ehu_db16/train", "train"), ("ehu_db16/test", "dev")):
        basque_clips = [clip for clip in non_test_clips if (clip.language, clip.part) == ("eu", subset)]
        write_fixture_corpus("kaldi", tmp_path / directory, basque_clips)
    write_fixture_corpus("albayzin", tmp_path / "albayzin", [clip for clip in non_test_clips if clip.language == "es"])
    write_fixture_corpus("kaldi", tmp_path / "meteus", [clip for clip in pair_clips if clip.part == "test"])
    (tmp_path / "text").mkdir()
    for language in ("eu", "es"):
        sentences = [clip.text for clip in clips if clip.language == language]
        (tmp_path / f"text/{language}.txt").write_text("\n".join(sentences))
    min_counts = {"generic": 4, "specific": 4, "decoded": 3}
    experiment = write_fast_experiment("basque_spanish", sequences={"fewest": min_counts})
    config = {"corpus": "meteus", "root": ".", "experiment": experiment}

    assert len(read_main_cells(build_target("table1", **config) / "table1.tsv")) == 10
    line_counts = [len(path.read_text().splitlines()) for path in tmp_path.glob("exp/meteus/data/*.phones/task_text")]
    assert len(line_counts) == 2
    assert all(30 < line_count <= 35 for line_count in line_counts)  # 42, less the seven test sentences
    assert all(int(row["sequences"]) for row in read_tsv(build_target("sequences", **config) / "sequences.tsv"))
    model_paths = list((build_target("export", **config) / "models/basque_spanish").glob("*.phonolid"))
    assert len(model_paths) == 10
    for model_path in model_paths:
        _, output, _ = run_command("identify", "-m", model_path, "--json", tmp_path / "meteus/wav/00000.wav")
        assert json.loads(output)["language"]
