"""`--resume`: skipping finished recordings without ever losing a row."""

import csv
import io
import json
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

from phonolid.common.row_files import CsvFile

STORED_DIRECTORY = Path(__file__).with_name("stored")
RESULT_FILE_NAMES = ["results.csv", "results.jsonl"]
BASQUE_FILE = "=1+1 é.wav"
FRENCH_FILE = 'fr, "b".wav'


@pytest.fixture
def resume(run_command, model_path, audio_directories, tmp_path, monkeypatch):
    """Create a Basque, a French and a corrupt recording, and return a function that runs `identify --resume`."""
    monkeypatch.chdir(tmp_path)
    for name, language in ((BASQUE_FILE, "eu"), (FRENCH_FILE, "fr")):
        shutil.copy(min((audio_directories["test"] / language).rglob("*.*")), name)
    Path("corrupt.wav").write_bytes(b"RIFF")
    return lambda *arguments: run_command("identify", "-j", 1, "-m", model_path, "--resume", *arguments)


def read_records(name, delimiter=","):
    text = Path(name).read_text(encoding="utf-8-sig")
    if str(name).endswith(".csv"):
        return list(csv.DictReader(io.StringIO(text), delimiter=delimiter))
    return [json.loads(line) for line in text.splitlines()]


def read_languages(name):
    return [(record["path"].removeprefix("'"), record["language"] or None) for record in read_records(name)]


def write_records(name, records, encoding="utf-8", **csv_options):
    with Path(name).open("w", encoding=encoding, newline="") as file:
        if name.endswith(".csv"):
            writer = csv.DictWriter(file, list(records[0]), **csv_options)
            writer.writeheader()
            writer.writerows(records)
        else:
            file.writelines(json.dumps(record) + "\n" for record in records)


def edit_records(name, **changes):
    write_records(name, [record | changes for record in read_records(name)])


@pytest.mark.parametrize("name", RESULT_FILE_NAMES)
def test_truncated_file_resumes_to_the_same_rows(resume, name):
    files = [BASQUE_FILE, "corrupt.wav", FRENCH_FILE]
    resume(name, *files)
    complete_content = Path(name).read_bytes()
    ledger_content = Path(f"{name}.batch").read_bytes()
    inside_accent = complete_content.find("é".encode()) + 1
    for length in [inside_accent, *range(1, len(complete_content), 23), len(complete_content) - 2]:
        Path(name).write_bytes(complete_content[:length])
        Path(f"{name}.batch").write_bytes(ledger_content)
        resume(name, *files)
        assert sorted(Path(name).read_bytes().splitlines()) == sorted(complete_content.splitlines())


@pytest.mark.parametrize("name", RESULT_FILE_NAMES)
def test_failed_recording_is_retried(resume, name):
    files = [BASQUE_FILE, "corrupt.wav", FRENCH_FILE]
    assert resume(name, *files)[0] == 1
    assert resume(name, *files)[0] == 1
    shutil.copy(BASQUE_FILE, "corrupt.wav")
    assert resume(name, *files)[0] == 0
    assert read_languages(name) == [(BASQUE_FILE, "eu"), (FRENCH_FILE, "fr"), ("corrupt.wav", "eu")]
    assert "failed" not in read_records(name)[-1]


def test_other_options_are_rejected(resume):
    resume("results", BASQUE_FILE)
    assert "these options" in resume("results", "--timeline", BASQUE_FILE)[2]


@pytest.mark.parametrize("name", RESULT_FILE_NAMES)
def test_changed_recording_gets_a_new_result_and_keeps_added_columns(resume, name):
    shutil.copy2(BASQUE_FILE, "a.wav")
    resume(name, "a.wav", "./a.wav")
    edit_records(name, notes="checked")
    shutil.copy2(FRENCH_FILE, "a.wav")
    resume(name, "a.wav", "./a.wav")
    assert read_languages(name) == [("a.wav", "fr")]
    assert read_records(name)[0]["notes"] == "checked"
    assert "0 to do" in resume(name, "a.wav", "./a.wav")[2]


@pytest.mark.parametrize("name", RESULT_FILE_NAMES)
def test_corrected_row_is_never_replaced(resume, name):
    resume(name, BASQUE_FILE)
    edit_records(name, language="corrected")
    Path(BASQUE_FILE).touch()
    resume(name, BASQUE_FILE)
    assert read_languages(name) == [(BASQUE_FILE, "corrected")]
    shutil.copy(FRENCH_FILE, BASQUE_FILE)
    resume(name, BASQUE_FILE)
    assert read_languages(name) == [(BASQUE_FILE, "corrected"), (BASQUE_FILE, "fr")]


@pytest.mark.parametrize("name", RESULT_FILE_NAMES)
def test_language_typed_into_a_failed_row_is_kept(resume, name):
    resume(name, "corrupt.wav")
    edit_records(name, language="typed")
    resume(name, "corrupt.wav")
    assert read_languages(name) == [("corrupt.wav", "typed")]


@pytest.mark.parametrize("name", RESULT_FILE_NAMES)
@pytest.mark.parametrize("argument", ["drive", "drive/a.wav"])
def test_unmounted_drive_changes_no_row(resume, name, argument):
    Path("drive").mkdir()
    shutil.copy(BASQUE_FILE, "drive/a.wav")
    resume(name, argument)
    expected_content = Path(name).read_bytes()
    shutil.rmtree("drive")
    assert resume(name, argument)[0] == 1
    assert Path(name).read_bytes() == expected_content


def test_csv_saved_by_a_european_spreadsheet_is_continued_in_its_layout(resume):
    resume("results.csv", BASQUE_FILE)
    (record,) = read_records("results.csv")
    cells = {column: cell if column == "path" else cell.replace(".", ",") for column, cell in reversed(record.items())}
    write_records("results.csv", [{"notes": "two\nlines"} | cells], encoding="utf-8-sig", delimiter=";")
    saved_content = Path("results.csv").read_bytes().removesuffix(b"\r\n")
    Path("results.csv").write_bytes(saved_content)
    assert "1 to do" in resume("results.csv", BASQUE_FILE, FRENCH_FILE)[2]
    assert Path("results.csv").read_bytes().startswith(saved_content + b"\r\n")
    new_record = read_records("results.csv", ";")[1]
    assert (new_record["notes"], new_record["path"], new_record["language"]) == ("", FRENCH_FILE, "fr")
    assert new_record["p(fr)"].startswith(("0,", "1,"))


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: "Results of 2027\n\n" + text,
        lambda text: text + "\n,,\nchecked by Ana",
        lambda text: text.replace("path,language", "Path,Language"),
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: text.replace("'=", "="),
        lambda text: text.replace("\n", "\r"),
    ],
    ids=["title", "footer", "capitals", "decomposed", "no apostrophe", "carriage returns"],
)
def test_edited_csv_keeps_its_text_and_its_rows_are_skipped(resume, edit):
    resume("results.csv", BASQUE_FILE)
    edited_content = edit(Path("results.csv").read_text(encoding="utf-8")).encode()
    Path("results.csv").write_bytes(edited_content)
    status, _, errors = resume("results.csv", BASQUE_FILE, FRENCH_FILE)
    assert (status, "1 to do" in errors) == (0, True)
    assert Path("results.csv").read_bytes().startswith(edited_content)


@pytest.mark.parametrize(
    ("edit", "expected_message"),
    [
        (lambda text: text.encode("cp1252"), "UTF-8"),
        (lambda text: text.encode("utf-16"), "UTF-8"),
        (lambda text: text.replace("path,", "file,").encode(), '"path"'),
        (lambda text: text.replace(",eu,", ',"eu,').encode(), "line 2"),
    ],
    ids=["cp1252", "utf-16", "no path column", "open quote"],
)
def test_unreadable_csv_is_rejected_and_unchanged(resume, edit, expected_message):
    resume("results.csv", BASQUE_FILE)
    edited_content = edit(Path("results.csv").read_text(encoding="utf-8"))
    Path("results.csv").write_bytes(edited_content)
    status, _, errors = resume("results.csv", BASQUE_FILE, FRENCH_FILE)
    assert (status, expected_message in errors) == (1, True)
    assert Path("results.csv").read_bytes() == edited_content


def test_missing_columns_are_added_without_displacing_cells(resume):
    resume("results.csv", BASQUE_FILE)
    header, row = (line.rsplit(",", 2)[0] for line in Path("results.csv").read_text(encoding="utf-8").splitlines())
    Path("results.csv").write_text(f"{header}\n{row},untitled note\n", encoding="utf-8")
    assert resume("results.csv", FRENCH_FILE)[0] == 0
    expected_start = f"{header},,warnings,unknown\n{row},untitled note,,\n"
    assert Path("results.csv").read_text(encoding="utf-8").startswith(expected_start)
    assert 0 <= float(read_records("results.csv")[1]["unknown"]) <= 1


def test_cell_above_the_csv_modules_limit_is_read_without_changing_that_limit(tmp_path):
    timeline = "0.0–1.0 s eu; " * 20_000
    (tmp_path / "results.csv").write_text(f"path,timeline\na.wav,{timeline}\n", encoding="utf-8")
    expected_limit = csv.field_size_limit()
    csv_file = CsvFile(tmp_path / "results.csv", ["path", "timeline"])
    csv_file.reload_if_changed()
    assert list(map(csv_file.parse_row, csv_file.rows)) == [{"path": "a.wav", "timeline": timeline}]
    assert csv.field_size_limit() == expected_limit < len(timeline)


def test_only_recordings_whose_segments_changed_are_processed_again(resume):
    shutil.copy(BASQUE_FILE, "a.wav")
    shutil.copy(FRENCH_FILE, "b.wav")
    for duration, expected_message in ((1.0, "2 to do"), (1.5, "1 to do"), (1.5, "0 to do")):
        lines = [f"SPEAKER a 1 0 {duration} <NA> <NA> x <NA> <NA>\n", "SPEAKER b 1 0 1 <NA> <NA> x <NA> <NA>\n"]
        Path("segments.rttm").write_text("".join(lines))
        assert expected_message in resume("results", "--segments", "segments.rttm", "a.wav", "b.wav")[2]
    end_times = {record["path"]: record["timeline"][0]["end"] for record in read_records("results")}
    assert (end_times, len(read_records("results"))) == ({"a.wav": 1.5, "b.wav": 1.0}, 2)


def test_same_name_in_two_directories_gets_two_rows(resume, tmp_path, monkeypatch):
    for directory, source in (("one", BASQUE_FILE), ("two", FRENCH_FILE)):
        Path(directory).mkdir()
        shutil.copy(source, Path(directory, "a.wav"))
    for directory in ("one", "two", "one", "two"):
        monkeypatch.chdir(tmp_path / directory)
        resume("../results", "a.wav")
    assert read_languages("../results") == [("a.wav", "eu"), (str(tmp_path / "two/a.wav"), "fr")]


def test_each_recording_from_standard_input_keeps_its_row(resume, monkeypatch):
    for source in (BASQUE_FILE, FRENCH_FILE):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(source).read_bytes())))
        resume("results", "-")
    assert read_languages("results") == [("-", "eu"), ("-", "fr")]


@pytest.mark.parametrize("content", ["my notes\n", "no line end"])
def test_unrelated_file_is_not_changed(resume, content):
    Path("notes").write_text(content)
    assert resume("notes", BASQUE_FILE)[0] == 1
    assert Path("notes").read_text() == content


def test_concurrent_runs_lose_no_row(model_path, audio_directories, tmp_path):
    command = [sys.executable, "-m", "phonolid", "identify", "-m", model_path, "-j", "1", "--resume", tmp_path / "out"]
    processes = [subprocess.Popen([*command, audio_directories[subset]]) for subset in ("train", "test")]
    assert [process.wait() for process in processes] == [0, 0]
    rows = read_languages(tmp_path / "out")
    assert len(set(rows)) == len(rows) == 126


@pytest.fixture
def resume_stored_batch(run_command, tmp_path, monkeypatch):
    """Copy the files that version 0.2.0 wrote, and return a function that repeats their command."""
    shutil.copytree(STORED_DIRECTORY / "batch_0.2.0", tmp_path, dirs_exist_ok=True)
    shutil.copy(STORED_DIRECTORY / "speech.flac", tmp_path)
    monkeypatch.chdir(tmp_path)
    arguments = ["identify", "-m", STORED_DIRECTORY / "format3.phonolid", "speech.flac", "missing.wav"]
    return lambda name: run_command(*arguments, "--resume", name, "--audacity", "labels")


@pytest.mark.parametrize("name", RESULT_FILE_NAMES)
def test_batch_of_version_0_2_0_is_continued(resume_stored_batch, name):
    successful_lines = Path(name).read_text().splitlines()[:-1]
    shutil.copy("speech.flac", "missing.wav")
    assert resume_stored_batch(name)[0] == 0
    assert Path(name).read_text().splitlines()[:-1] == successful_lines
    assert read_languages(name) == [("speech.flac", "no"), ("missing.wav", "no")]
    timeline_names = sorted(path.name for path in Path("labels").glob("*.txt"))
    assert timeline_names == ["missing.wav.languages.txt", "speech.flac.languages.txt"]
    assert "0 to do" in resume_stored_batch(name)[2]


@pytest.mark.parametrize("name", RESULT_FILE_NAMES)
def test_corrected_row_of_version_0_2_0_is_kept(resume_stored_batch, name):
    edit_records(name, language="corrected")
    resume_stored_batch(name)
    assert read_languages(name) == [("speech.flac", "corrected"), ("missing.wav", "corrected")]


@pytest.mark.parametrize("name", RESULT_FILE_NAMES)
def test_partial_row_of_version_0_2_0_is_removed(resume_stored_batch, name):
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: content.index(b"No such")])
    resume_stored_batch(name)
    assert read_languages(name) == [("speech.flac", "no"), ("missing.wav", None)]
