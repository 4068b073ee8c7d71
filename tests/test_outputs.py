"""Every output has one owner, and survives kills, a full disk and concurrent runs."""

import csv
import json
import multiprocessing
import os
import random
import shutil
import sys
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import phonolid
from fixture_corpora import make_tone, write_audio
from phonolid import Answer, Segment
from phonolid.cli import main
from phonolid.common.errors import OutputError
from phonolid.common.outputs import write_output_file
from phonolid.scoring.plots import plot_confusions

requires_fork = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and resource limits")
TWO_SEGMENTS = Answer("eu", timeline=(Segment(0.0, 1.0, "eu"), Segment(1.0, 2.0, "fr")))
KILL_COUNT = 12


@pytest.fixture(autouse=True)
def change_to_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_text_output(path, text, source):
    return write_output_file(Path(path), lambda temporary_path: temporary_path.write_text(text), source=Path(source))


def read_table(path, delimiter="\t"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def list_clips(directory):
    return sorted(path.relative_to(directory).as_posix() for path in Path(directory).glob("*/[!.]*.wav"))


def start_command(*arguments):
    """Run `phonolid` in a forked process, which starts at once because the modules are already imported."""
    process = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(main(list(map(str, arguments)))))
    process.start()
    return process


@contextmanager
def limit_file_size(max_bytes):
    """Make writes beyond `max_bytes` fail part of the way through, as they do on a full disk."""
    import resource

    previous_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, previous_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous_limits)


def test_output_is_replaced_only_by_its_owner():
    for text in ("first run", "second run"):
        assert write_text_output("out/a.txt", f"day1 {text}", "day1/a.wav") == Path("out/a.txt")
        assert write_text_output("out/a.txt", f"day2 {text}", "day2/a.wav") == Path("out/a-2.txt")
    assert [Path(f"out/{name}.txt").read_text() for name in ("a", "a-2")] == ["day1 second run", "day2 second run"]


def test_edited_output_is_kept():
    write_text_output("a.txt", "generated", "a.wav").write_text("edited")
    assert write_text_output("a.txt", "generated", "a.wav") == Path("a-2.txt")
    assert Path("a.txt").read_text() == "edited"


def test_ownership_survives_moving_the_project():
    write_text_output("project/out/a.txt", "old", "project/a.wav")
    Path("project").rename("moved")
    assert write_text_output("moved/out/a.txt", "new", "moved/a.wav") == Path("moved/out/a.txt")


def test_output_of_standard_input_is_never_replaced():
    assert [write_text_output("a.txt", text, "-").name for text in ("first", "second")] == ["a.txt", "a-2.txt"]


def test_directory_with_the_requested_name_is_kept():
    Path("a.txt").mkdir()
    assert write_text_output("a.txt", "text", "a.wav") == Path("a-2.txt")


def test_concurrent_writers_get_distinct_files():
    with ThreadPoolExecutor(4) as executor:
        paths = list(executor.map(lambda index: write_text_output("a.txt", str(index), f"{index}.wav"), range(12)))
    assert [path.read_text() for path in paths] == list(map(str, range(12)))


def test_long_names_are_shortened_and_stay_distinct(run_command, model_path, audio_directories):
    names = [f"{'語' * 41}{character}{'語' * 41}.wav" for character in "ab"]
    for name in names:
        shutil.copy(min(audio_directories["test"].rglob("*.wav")), name)
    for _ in range(2):
        assert run_command("identify", "-m", model_path, "--eaf", "out", "--cut", "clips", *names)[0] == 0
    assert len(list(Path("out").glob("*.wav.languages.eaf"))) == 2
    assert {Path(row["source"]).name for row in read_table("clips/manifest.tsv")} == set(names)


def test_write_error_names_its_path_and_affects_only_its_recording(run_command, model_path, audio_directories):
    files = [min((audio_directories["test"] / language).rglob("*.wav")) for language in ("eu", "fr")]
    Path("clips").mkdir()
    Path("clips/eu").write_text("a file where a directory is needed")
    status, output, errors = run_command("identify", "-m", model_path, "--json", "--cut", "clips", *files)
    assert (status, str(Path("clips/eu")) in errors) == (1, True)
    assert [json.loads(line)["language"] for line in output.splitlines()] == [None, "fr"]


def test_evaluate_keeps_an_existing_image(run_command, model_path, audio_directories):
    Path("plot.png").write_text("the user's image")
    run_command("evaluate", "-m", model_path, audio_directories["test"], "--plot", "plot.png")
    assert Path("plot.png").read_text() == "the user's image"
    assert Path("plot-2.png").read_bytes().startswith(b"\x89PNG")


def test_plot_treats_dollar_signs_as_text_and_leaves_matplotlib_settings_unchanged():
    with matplotlib.rc_context({"text.parse_math": True}):
        plot_confusions(Path("plot.png"), np.eye(2, dtype=int), [r"$\invalid$", "$x^$"], r"$\title$")
        assert matplotlib.rcParams["text.parse_math"]


@pytest.fixture
def recording():
    return write_audio(Path("café.wav"), make_tone(2) * np.linspace(0, 1, len(make_tone(2))))


def test_users_manifest_is_not_changed(recording):
    content = 'path\tlanguage\tspeaker\nde.wav\tde\t"s1'
    Path("clips").mkdir()
    Path("clips/manifest.tsv").write_text(content)
    for _ in range(2):
        phonolid.cut_clips("clips", TWO_SEGMENTS, recording)
    assert Path("clips/manifest.tsv").read_text() == content
    assert [row["path"] for row in read_table("clips/manifest-2.tsv")] == list_clips("clips")


def test_edited_manifest_is_continued_in_its_layout(recording):
    phonolid.cut_clips("clips", Answer("eu", timeline=TWO_SEGMENTS.timeline[:1]), recording)
    header, row = Path("clips/manifest.tsv").read_text().splitlines()
    header = header.replace("place_in_source", "Place In Source")
    row = unicodedata.normalize("NFD", row)
    Path("clips/manifest.tsv").write_bytes(f"\ufeffspeaker\t{header}\r\nAna\t{row}".encode())
    phonolid.cut_clips("clips", TWO_SEGMENTS, recording)
    rows = read_table("clips/manifest.tsv")
    assert [(row["speaker"], row["language"]) for row in rows] == [("Ana", "eu"), ("", "fr")]


@pytest.mark.parametrize("removed_byte_count", [0, 1, 5, 40, 10_000])
def test_second_cut_restores_missing_clips_and_rows_without_repeating_any(recording, removed_byte_count):
    clip_paths = phonolid.cut_clips("clips", TWO_SEGMENTS, recording)
    expected_content = Path("clips/manifest.tsv").read_bytes()
    os.truncate("clips/manifest.tsv", max(0, len(expected_content) - removed_byte_count))
    clip_paths[0].unlink()
    assert phonolid.cut_clips("clips", TWO_SEGMENTS, recording) == clip_paths
    assert Path("clips/manifest.tsv").read_bytes() == expected_content
    assert len(list_clips("clips")) == 2


def test_name_of_a_deleted_clip_is_not_given_to_another_recording(recording):
    phonolid.cut_clips("clips", TWO_SEGMENTS, recording)[0].unlink()
    other_recording = write_audio(Path("day2/café.wav"), make_tone(2))
    clip_paths = phonolid.cut_clips("clips", TWO_SEGMENTS, other_recording)
    sources = {row["path"]: row["source"] for row in read_table("clips/manifest.tsv")}
    assert {sources[path.relative_to("clips").as_posix()] for path in clip_paths} == {str(other_recording.resolve())}


@requires_fork
def test_failed_manifest_write_leaves_no_partial_row(recording):
    short_segments = [Segment(index / 100, index / 100 + 0.001, "eu") for index in range(20)]
    answer = Answer("eu", timeline=tuple(short_segments))
    with pytest.raises(OutputError, match=r"manifest\.tsv"), limit_file_size(1000):
        phonolid.cut_clips("clips", answer, recording)
    assert Path("clips/manifest.tsv").read_text().endswith(" s\n")
    phonolid.cut_clips("clips", answer, recording)
    assert [row["path"] for row in read_table("clips/manifest.tsv")] == list_clips("clips")
    assert len(list_clips("clips")) == 20


@pytest.fixture
def make_batch_arguments(model_path, audio_directories):
    """Return a function that gives the arguments of a batch with every type of output under one directory."""

    def make_arguments(directory, results_name="results.csv"):
        outputs = ["--resume", f"{directory}/{results_name}", "--cut", f"{directory}/clips", "--rttm", directory]
        return ["identify", "-j", 1, "-m", model_path, audio_directories["test"], *outputs]

    return make_arguments


def read_batch_outputs(directory):
    """Return the content of each visible output, with rows sorted because their order depends on retries."""
    paths = [path for path in Path(directory).rglob("[!.]*") if path.suffix in (".csv", ".tsv", ".wav", ".rttm")]
    return {path.relative_to(directory): sorted(path.read_bytes().splitlines()) for path in paths}


@requires_fork
def test_kills_at_random_times_lose_no_row_or_clip(run_command, make_batch_arguments):
    run_command(*make_batch_arguments("expected"))
    start_time = time.monotonic()
    run_command(*make_batch_arguments("timed"))
    batch_seconds = time.monotonic() - start_time
    rng = random.Random(0)
    for _ in range(KILL_COUNT):
        process = start_command(*make_batch_arguments("actual"))
        time.sleep(rng.uniform(0, batch_seconds / 3))
        process.kill()
        process.join()
    assert run_command(*make_batch_arguments("actual"))[0] == 0
    assert read_batch_outputs("actual") == read_batch_outputs("expected")


@requires_fork
def test_full_disk_loses_no_row_or_clip(run_command, make_batch_arguments):
    run_command(*make_batch_arguments("expected"))
    for max_bytes in (20, 300, 1000, 3000, 30_000):
        with limit_file_size(max_bytes):
            status, _, errors = run_command(*make_batch_arguments("actual"))
        assert (status, "actual/" in errors.splitlines()[-1]) == (1, True)
    assert run_command(*make_batch_arguments("actual"))[0] == 0
    assert read_batch_outputs("actual") == read_batch_outputs("expected")


@requires_fork
def test_concurrent_batches_repeat_no_clip_or_timeline(run_command, make_batch_arguments):
    run_command(*make_batch_arguments("expected"))
    processes = [start_command(*make_batch_arguments("actual", name)) for name in ("results.csv", "other.jsonl")]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0]
    assert read_batch_outputs("actual") == read_batch_outputs("expected")


@requires_fork
@pytest.mark.parametrize("old_model", ["model", "original"])
def test_concurrent_training_runs_lose_no_language(model_path, audio_directories, old_model):
    shutil.copy(model_path, old_model)
    for name, language in (("first", "eu"), ("second", "fr")):
        shutil.copytree(audio_directories["test"] / language, f"{name}/{name}")
    processes = {
        name: start_command("train", "-j", 1, name, "--add-to", old_model, "-o", "model")
        for name in ("first", "second")
    }
    for process in processes.values():
        process.join()
    added_languages = {name for name, process in processes.items() if process.exitcode == 0}
    assert len(added_languages) == (2 if old_model == "model" else 1)
    assert set(phonolid.Identifier.load("model").languages) == {"eu", "es", "fr"} | added_languages
