"""The recipe's target `identify`. tests/slurm.sh runs it on a cluster."""

import json
import re
import shlex
from pathlib import Path

import pytest

from fixture_corpora import write_audio
from phonolid.cli.resume import ResumeFile

DOCS_PATH = Path(__file__).parents[1] / "docs/streaming.md"


@pytest.fixture
def corpus_directory(clips, tmp_path):
    """Five recordings, and one file that is not audio."""
    directory = tmp_path / "my audio"
    directory.mkdir()
    for index, clip in enumerate(clips[::26]):
        write_audio(directory / f"{index}.wav", clip.samples)
    (directory / "corrupt.wav").write_text("not audio")
    return directory


def test_docs_example_equals_one_process(corpus_directory, plan_commands, run_stage, run_command):
    example = re.search(r"^snakemake (identify --config .*)", DOCS_PATH.read_text(encoding="utf-8"), re.MULTILINE)
    commands = plan_commands(*shlex.split(example[1].replace("../recordings", corpus_directory.name)))
    assert len(commands) == 8 + 1  # two of the shards are empty
    for command in commands:
        run_stage(command)
    _, expected_output, _ = run_command("identify", "--json", "--jobs", 1, corpus_directory)
    assert len(expected_output.splitlines()) == 6
    assert Path(commands[-1][-1]).read_text() == expected_output


def test_segments_of_commands_in_a_kaldi_directory_equal_one_process(
    corpus_directory, model_path, plan_commands, run_stage, run_command
):
    data_directory = Path("data").absolute()
    data_directory.mkdir()
    names = ("0", "1")
    (data_directory / "wav.scp").write_text(
        "".join(f"{name} cat '{corpus_directory}/{name}.wav' |\n" for name in names)
    )
    (data_directory / "segments").write_text("".join(f"{name}a {name} 0 1\n{name}b {name} 0.5 1.5\n" for name in names))
    settings = json.dumps({"audio": "data", "model": str(model_path), "languages": ["es", "eu"], "threads": 1})
    commands = plan_commands("identify", identify=settings, shards=2, allow_commands=True)
    for command in commands:
        run_stage(command)
    options = ["--json", "--allow-commands", "--languages=es,eu", "--jobs=1", "-m", model_path]
    exit_status, expected_output, _ = run_command("identify", *options, data_directory)
    assert (exit_status, len(expected_output.splitlines())) == (0, 4)
    assert Path(commands[-1][-1]).read_text() == expected_output


def test_interrupted_shard_resumes_unless_its_inputs_change(
    corpus_directory, model_path, plan_commands, run_stage, monkeypatch, capsys
):
    settings = json.dumps({"audio": str(corpus_directory), "model": str(model_path), "threads": 1})
    shard_command, _ = plan_commands("identify", identify=settings)
    record_result = ResumeFile.record_result

    def record_and_interrupt(*arguments, **keywords):
        record_result(*arguments, **keywords)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ResumeFile, "record_result", record_and_interrupt)
        for expected_count in (0, 1):
            with pytest.raises(KeyboardInterrupt):
                run_stage(shard_command)
            assert f"{expected_count} already done" in capsys.readouterr().err

    (corpus_directory / "0.wav").unlink()
    commands = plan_commands("identify", identify=settings)
    for command in commands:
        run_stage(command)
    results_path = Path(commands[-1][-1])
    names = [Path(json.loads(line)["path"]).stem for line in results_path.read_text().splitlines()]
    assert names == ["1", "2", "3", "4", "corrupt"]
    assert not list(results_path.parent.glob("*.checkpoint"))


def test_missing_audio_ends_the_run_before_any_job(run_snakemake):
    with pytest.raises(SystemExit, match=r'identify\.audio is "missing"'):
        run_snakemake("identify", identify="{audio: missing}")
