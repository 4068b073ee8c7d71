"""The `phonolid` command. `--resume` and output files have their own test modules."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from praatio import textgrid

import phonolid
from fixture_corpora import make_tone, write_audio
from phonolid.audio import read_audio
from phonolid.cli import main
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.packaged_models import SHIPPED_NETWORK_PATH

STORED_DIRECTORY = Path(__file__).with_name("stored")
PHONOLID_COMMAND = [sys.executable, "-m", "phonolid"]
BASQUE_FILE = "=1+1 é.wav"
FRENCH_FILE = 'z "$(x)".WAV'


@pytest.fixture
def batch_files(audio_directories, tmp_path, monkeypatch):
    """Two valid recordings with special characters in their names, a corrupt file and a tone."""
    monkeypatch.chdir(tmp_path)
    for name, language in ((BASQUE_FILE, "eu"), (FRENCH_FILE, "fr")):
        shutil.copy(min((audio_directories["test"] / language).rglob("*.*")), name)
    Path("corrupt.wav").write_bytes(b"RIFF")
    write_audio(tmp_path / "tone.wav", make_tone(3))
    return [BASQUE_FILE, "corrupt.wav", "./tone.wav", FRENCH_FILE]


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_version_is_that_of_the_installed_package(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"phonolid {version('phonolid')}\n"


def test_corrupt_file_is_reported_and_the_others_are_identified(run_command, model_path, batch_files):
    status, output, errors = run_command("identify", "-m", model_path, "--json", *batch_files)
    records = parse_json_lines(output)
    assert [record["path"] for record in records] == batch_files
    assert [record["language"] for record in records] == ["eu", None, None, "fr"]
    assert "corrupt.wav" in records[1]["reason"]
    assert records[2]["reason"] == "no speech"
    assert (status, errors.count("\n")) == (1, 1)


def test_csv_escapes_names_that_look_like_formulas(run_command, model_path, batch_files):
    rows = parse_csv(run_command("identify", "-m", model_path, "--csv", *batch_files)[1])
    assert [row["path"] for row in rows] == [f"'{BASQUE_FILE}", *batch_files[1:]]
    assert float(rows[0]["p(eu)"]) > 0.5


def test_table_has_a_row_for_each_file_in_a_directory(run_command, model_path, batch_files):
    assert len(run_command("identify", "-m", model_path, ".")[1].splitlines()) == 1 + len(batch_files)


def test_audio_is_read_from_a_pipe(model_path, batch_files):
    command = [*PHONOLID_COMMAND, "identify", "-m", model_path, "--json"]
    for name in ("-", "/dev/stdin"):
        record = json.loads(subprocess.check_output([*command, name], input=Path(FRENCH_FILE).read_bytes()))
        assert (record["path"], record["language"]) == (name, "fr")
    errors = subprocess.run([*command, "-"], input=b"", capture_output=True).stderr
    assert errors.startswith(b"phonolid: -: ")
    assert b"empty" in errors


def test_identify_and_resume_run_without_fcntl(model_path, batch_files):
    script = "import sys, numba; sys.modules['fcntl'] = None; from phonolid.cli import main; sys.exit(main())"
    arguments = ["identify", "-j", "1", "-m", model_path, "--resume", "results", "--rttm", "out", FRENCH_FILE]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert json.loads(Path("results").read_text())["language"] == "fr"


def test_truncation_is_reported_in_every_format_and_counted(
    run_command, model_path, audio_directories, batch_files, caplog
):
    shutil.copytree(audio_directories["test"], "audio")
    truncated_path = min(Path("audio/fr").rglob("*.wav"))
    os.truncate(truncated_path, truncated_path.stat().st_size - 900)
    record = json.loads(run_command("identify", "-m", model_path, "--json", truncated_path)[1])
    assert record["language"] == "fr"
    assert record["warnings"][0].startswith("truncated")
    assert record["warnings"][0] in run_command("identify", "-m", model_path, truncated_path)[1]
    (row,) = parse_csv(run_command("identify", "-m", model_path, "--csv", truncated_path)[1])
    assert [row["warnings"]] == record["warnings"]
    assert run_command("train", "audio", "-o", "model")[0] == 0
    assert run_command("validate", "audio")[0] == 1
    assert caplog.text.count("1 of 21 recordings") == 2


def test_file_names_need_not_be_utf8(audio_directories, tmp_path):
    corpus_directory = tmp_path / os.fsdecode(b"d\xe9j\xe0")
    model_path = tmp_path / os.fsdecode(b"mod\xe8le")
    shutil.copytree(audio_directories["test"], corpus_directory)
    (corpus_directory / "fr/f5").rename(corpus_directory / "fr" / os.fsdecode(b"Ren\xe9e"))
    resume_arguments = ["--resume", tmp_path / "results.csv", "--cut", tmp_path / "clips"]
    for arguments in (
        ["train", corpus_directory, "-o", model_path],
        ["evaluate", "-m", model_path, corpus_directory],
        ["identify", "-m", model_path, corpus_directory],
        ["identify", "-m", model_path, corpus_directory, *resume_arguments],
        ["identify", "-m", model_path, corpus_directory, *resume_arguments],
    ):
        process = subprocess.run([*PHONOLID_COMMAND, *arguments], check=True, capture_output=True)
    assert b"0 to do" in process.stderr


def test_ctm_has_the_selected_channel(run_command, batch_files):
    samples = read_audio(BASQUE_FILE, SAMPLE_RATE)
    write_audio(Path("call.wav"), np.column_stack([np.zeros_like(samples), samples]))
    lines = run_command("phones", "call.wav", "--channel", 2, "--format", "ctm")[1].splitlines()
    assert {line.split()[1] for line in lines} == {"2"}


def test_train_checks_its_output_path_before_reading_audio(run_command, batch_files):
    assert "cannot write there" in run_command("train", "no audio", "-o", "tone.wav/model")[2]
    shutil.copy(SHIPPED_NETWORK_PATH, "recognisers")
    assert "will not be replaced" in run_command("train", "no audio", "-o", "recognisers")[2]


def test_train_writes_through_a_symbolic_link(run_command, model_path, audio_directories, batch_files):
    Path("link").symlink_to(shutil.copy(model_path, "model"))
    run_command("train", audio_directories["test"], "-o", "link")
    assert Path("link").is_symlink()
    assert Path("model").read_bytes() != model_path.read_bytes()


@pytest.mark.parametrize("content", ["my notes\n", "no line end"])
def test_train_does_not_replace_a_file_that_is_not_a_model(run_command, audio_directories, tmp_path, content):
    (tmp_path / "notes").write_text(content)
    assert "will not be replaced" in run_command("train", audio_directories["test"], "-o", tmp_path / "notes")[2]
    assert (tmp_path / "notes").read_text() == content


def test_failed_training_leaves_the_old_model_unchanged(run_command, model_path, audio_directories, tmp_path):
    shutil.copy(model_path, tmp_path / "model")
    shutil.copytree(audio_directories["test"] / "eu", tmp_path / "audio/eu")
    write_audio(tmp_path / "audio/xx/tone.wav", make_tone(9))
    status, _, errors = run_command("train", tmp_path / "audio", "-o", tmp_path / "model")
    assert status == 1
    assert '"xx" has no usable speech' in errors
    assert (tmp_path / "model").read_bytes() == model_path.read_bytes()


def test_too_many_unreadable_files_stop_train_and_are_listed_by_validate(run_command, audio_directories, tmp_path):
    shutil.copytree(audio_directories["test"], tmp_path / "audio")
    for name in ("a.wav", "b.wav"):
        (tmp_path / "audio/eu" / name).touch()
    assert "2 of 23 utterances" in run_command("train", tmp_path / "audio", "-o", tmp_path / "model")[2]
    status, output, _ = run_command("validate", tmp_path / "audio")
    assert (status, output.count(".wav")) == (1, 2)


def test_tier_option_trains_on_existing_transcripts(run_command, held_out_speech, tmp_path):
    recording = write_audio(tmp_path / "talk.wav", np.concatenate([held_out_speech["eu"], held_out_speech["fr"]]))
    boundary_seconds = len(held_out_speech["eu"]) / SAMPLE_RATE
    end_seconds = boundary_seconds + len(held_out_speech["fr"]) / SAMPLE_RATE
    grid = textgrid.Textgrid(0, end_seconds)
    grid.addTier(textgrid.IntervalTier("tx=Ana", [(0, boundary_seconds, "kaixo lagun")], 0, end_seconds))
    grid.addTier(textgrid.IntervalTier("tx Luc", [(boundary_seconds, end_seconds, "bonjour à tous")], 0, end_seconds))
    grid.save(str(recording.with_suffix(".TextGrid")), "long_textgrid", True)
    arguments = ["train", tmp_path, "-o", tmp_path / "model.phonolid", "--tier", "tx=Ana=eu", "--tier", "tx Luc=fr"]
    assert run_command(*arguments)[0] == 0
    model = phonolid.Identifier.load(tmp_path / "model.phonolid")
    assert model.languages == ("eu", "fr")
    assert model.identify(held_out_speech["fr"], SAMPLE_RATE).language == "fr"
    assert '"fr" and "es"' in run_command(*arguments, "--tier", "tx Luc=es")[2]


def test_file_name_that_ends_with_a_pipe_symbol_is_not_executed(run_command, model_path, batch_files):
    assert run_command("identify", "-m", model_path, "touch executed |")[0] == 1
    assert not Path("executed").exists()


def test_textgrids_open_in_praatio(run_command, model_path, batch_files):
    run_command("identify", "-m", model_path, "--textgrid", "grids", *batch_files)
    language_tier = textgrid.openTextgrid(f"grids/{BASQUE_FILE}.languages.TextGrid", False).getTier("language")
    assert [interval.label for interval in language_tier.entries] == ["eu"]

    Path("phones").write_text(run_command("phones", BASQUE_FILE, "--format", "TextGrid")[1], encoding="utf-8")
    ctm_lines = run_command("phones", BASQUE_FILE, "--format", "ctm")[1].splitlines()
    phone_tier = textgrid.openTextgrid("phones", False).getTier("phones")
    assert [interval.label for interval in phone_tier.entries] == [line.split()[4] for line in ctm_lines]
    assert len(ctm_lines) > 10


def test_evaluate_reports_by_duration_and_writes_a_plot(run_command, model_path, audio_directories, tmp_path):
    plot_path = tmp_path / "plot.png"
    output = run_command("evaluate", "-m", model_path, audio_directories["test"], "--json", "--plot", plot_path)[1]
    rows = {row["duration"]: row for row in parse_json_lines(output)}
    assert rows["utterance"]["trials"] == 21
    assert rows["1"]["cllr_bits"] > rows["10"]["cllr_bits"]
    assert plot_path.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("stored_path", sorted(STORED_DIRECTORY.glob("*.phonolid")), ids=lambda path: path.stem)
def test_stored_model_of_each_format_gives_its_recorded_result(run_command, stored_path):
    actual = json.loads(run_command("identify", "-m", stored_path, "--json", STORED_DIRECTORY / "speech.flac")[1])
    expected = json.loads(stored_path.with_suffix(".json").read_text())
    assert actual["language"] == expected["language"]
    assert actual["probabilities"] == pytest.approx(expected["probabilities"], abs=0.002)


@pytest.mark.parametrize(
    ("module", "slow_modules"),
    [
        ("phonolid.cli", {"numpy"}),
        ("phonolid.cli.identify", {"sklearn", "librosa", "matplotlib", "safetensors", "scipy.optimize", "filelock"}),
    ],
)
def test_start_up_does_not_import_unneeded_modules(module, slow_modules):
    output = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert not slow_modules & set(output.split())
