"""The commands verify, audit and info. The speech is synthetic, so these tests show function and not accuracy."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import phonolid
from fixture_corpora import make_tone, write_audio
from phonolid.common.language_codes import LANGUAGE_NAMES

FORMAT_2_PATH = Path(__file__).with_name("stored") / "format2.phonolid"


@pytest.fixture
def speech_paths(held_out_speech, tmp_path):
    return {
        language: write_audio(tmp_path / f"{language}.wav", samples) for language, samples in held_out_speech.items()
    }


def test_model_of_one_language_verifies_but_does_not_identify(run_command, audio_directories, speech_paths, tmp_path):
    model_path = tmp_path / "model"
    status, output, _ = run_command("train", audio_directories["train"], "--languages", "eu", "-o", model_path)
    assert status == 0
    assert "verif" in output
    tone_path = write_audio(tmp_path / "tone.wav", make_tone(3))
    output = run_command("verify", "-m", model_path, "--json", *speech_paths.values(), tone_path)[1]
    basque, spanish, french, tone = map(json.loads, output.splitlines())
    assert basque["probability"] > max(0.9, spanish["probability"], french["probability"])
    assert (basque["path"], tone["probability"], tone["reason"]) == (str(speech_paths["eu"]), None, "no speech")
    assert "phonolid verify" in run_command("identify", "-m", model_path, speech_paths["eu"])[2]


def test_verify_uses_the_other_languages_and_resumes(run_command, model_path, speech_paths, tmp_path):
    results_path = tmp_path / "results.csv"
    for _ in range(2):
        run_command(
            "verify", "-m", model_path, "--language", "Spanish", "--resume", results_path, *speech_paths.values()
        )
    rows = csv.DictReader(results_path.read_text().splitlines())
    assert [float(row["probability"]) > 0.5 for row in rows] == [False, True, False]
    assert "Say which language" in run_command("verify", "-m", model_path, *speech_paths.values())[2]


def test_audit_ranks_a_mislabelled_file_first_and_escapes_its_name(
    run_command, audio_directories, held_out_speech, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(audio_directories["train"], "audio", ignore=shutil.ignore_patterns("es"))
    write_audio(Path("audio/eu/m1/<b>.wav"), held_out_speech["fr"])
    Path("audit.csv").write_text("my notes")
    assert run_command("audit", "audio")[0] == 0
    rows = list(csv.DictReader(Path("audit-2.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert len(rows) == 71
    assert (Path(rows[0]["path"]).name, rows[0]["language"], rows[0]["likelier"]) == ("<b>.wav", "eu", "fr")
    page = Path("audit-2.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;.wav" in page
    assert "<b>" not in page
    assert page.count("data:audio/mpeg") == 20
    assert Path("audit.csv").read_text() == "my notes"


def test_info_gives_the_enrolment_data_and_predicted_errors(run_command, model_path):
    summary = json.loads(run_command("info", model_path, "--json")[1])
    assert {language["name"]: language["speakers"] for language in summary["languages"]} == {"es": 5, "eu": 5, "fr": 5}
    assert summary["long_error_percent"] < summary["with_more_minutes"] < summary["error_percent"]
    assert "Predicted confusions: e" in run_command("info", "-m", model_path)[1]


def test_classifier_explains_that_it_must_be_retrained(run_command, audio_directories, tmp_path):
    audio = audio_directories["test"]
    for arguments in (
        ["verify", "-m", FORMAT_2_PATH, audio],
        ["audit", "-m", FORMAT_2_PATH, audio, "-o", tmp_path / "audit"],
        ["train", audio, "--add-to", FORMAT_2_PATH, "-o", tmp_path / "model"],
    ):
        assert "Train it again" in run_command(*arguments)[2]
    assert "Retrain it" in run_command("info", FORMAT_2_PATH)[1]


def test_pretrained_model_accepts_codes_locales_and_names(run_command, speech_paths):
    assert phonolid.ready_model().languages == tuple(sorted(LANGUAGE_NAMES))
    assert [phonolid.ready_model().name_for(name) for name in ("spa", "zh-Hant-HK", "Zapotec")] == ["es", "yue", None]
    record = json.loads(run_command("identify", "--json", "--languages", "French,zh-CN,nb", speech_paths["fr"])[1])
    assert next(iter(record["probabilities"])) == "fr"
    assert set(record["probabilities"]) == {"fr", "zh", "no"}
    assert "| eu (Basque) " in run_command("info")[1]
