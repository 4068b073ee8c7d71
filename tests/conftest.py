"""Fixtures that several test modules share: synthetic speech, a trained model, the command line and the recipe."""

import logging
import random
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import phonolid
from demo_grammar import Grammar
from fixture_corpora import Clip, write_fixture_corpus
from make_demo_speech import synthesise_sentence
from phonolid.cli import main
from pipeline_fixtures import file_results, pretrained_model, recording_paths  # noqa: F401
from recipe_fixtures import write_small_corpus

ROOT = Path(__file__).parents[1]
LANGUAGES = ("eu", "es", "fr")
VOICES = ("m1", "f1", "m3", "f3", "m5", "f5")
CLIPS_PER_LANGUAGE = 42
SNR_DB = 30


@pytest.fixture(scope="session")
def clips():
    """Synthetic speech in three languages. The last voice is the test subset, and the other five are for training."""
    all_clips = []
    for language in LANGUAGES:
        grammar = Grammar.read(ROOT / f"data/demo/{language}.yaml")
        for index, text in enumerate(grammar.generate_sentences("spontaneous", CLIPS_PER_LANGUAGE, random.Random(0))):
            voice = VOICES[index % len(VOICES)]
            subset = "test" if voice == VOICES[-1] else "train"
            all_clips.append(
                Clip(language, voice, text, synthesise_sentence(text, language, voice, SNR_DB), subset, "spontaneous")
            )
    return all_clips


@pytest.fixture(scope="session")
def audio_directories(clips, tmp_path_factory):
    """The train and test subsets of `clips`, each in the `folders` format."""
    root = tmp_path_factory.mktemp("audio")
    return {
        subset: write_fixture_corpus("folders", root / subset, [clip for clip in clips if clip.part == subset])
        for subset in ("train", "test")
    }


@pytest.fixture(scope="session")
def model_path(audio_directories, tmp_path_factory):
    """The file of a model trained on the train subset."""
    path = tmp_path_factory.mktemp("model") / "three.phonolid"
    trained_model, _ = phonolid.train(audio_directories["train"])
    trained_model.save(path)
    return path


@pytest.fixture(scope="session")
def model(model_path):
    return phonolid.Identifier.load(model_path)


@pytest.fixture(scope="session")
def held_out_speech(clips):
    """About 30 seconds of the test voice, by language."""
    test_clips = [clip for clip in clips if clip.part == "test"]
    return {
        language: np.concatenate([clip.samples for clip in test_clips if clip.language == language])
        for language in LANGUAGES
    }


@pytest.fixture
def write_test_file(tmp_path):
    """A function that writes bytes to a temporary file and returns its path."""

    def write_file(content: bytes, name: str = "clip") -> Path:
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write_file


@pytest.fixture
def run_command(capsys):
    """A function that runs `phonolid` in this process and returns its exit status, stdout and stderr."""

    def run_main(*arguments):
        capsys.readouterr()
        exit_status = main(list(map(str, arguments)))
        return exit_status, *capsys.readouterr()

    return run_main


@pytest.fixture
def run_snakemake(tmp_path, monkeypatch, run_command):
    """A function that runs Snakemake in a directory from `phonolid init`, which becomes the working directory.

    Its keyword arguments go to `--config`. It returns the output, or raises SystemExit with the output on failure.
    """
    monkeypatch.chdir(tmp_path)
    run_command("init", tmp_path)

    def run_process(*arguments, **config):
        command = [sys.executable, "-m", "snakemake", *arguments]
        if config:
            command += ["--config", *(f"{key}={value}" for key, value in config.items())]
        process = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if process.returncode:
            raise SystemExit(process.stdout)
        return process.stdout

    return run_process


@pytest.fixture
def plan_commands(run_snakemake):
    """A function that returns a dry run's Python commands in order, each as a script and its arguments."""

    def parse_dry_run(*arguments, **config):
        output = run_snakemake("-n", "-p", *arguments, **config)
        commands = re.findall(r"^Shell command: (.*?\.py.*)", output, re.MULTILINE)
        return [shlex.split(command)[1:] for command in commands]

    return parse_dry_run


@pytest.fixture
def run_stage(monkeypatch):
    """A function that runs one command of `plan_commands` in this process, which is much faster than a subprocess."""

    def run_script(command):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "argv", command)
            patch.syspath_prepend(Path(command[0]).parent)
            patch.setattr(logging.getLogger("phonolid"), "handlers", [])
            runpy.run_path(command[0], run_name="__main__")

    return run_script


@pytest.fixture
def build_target(plan_commands, run_stage):
    """A function that runs a target's commands with `run_stage` and returns the results directory."""

    def run_commands(target, **config):
        for command in plan_commands(target, **config):
            run_stage(command)
        experiment_name = Path(config.get("experiment", "")).stem
        return Path("exp", config.get("corpus", "demo"), "results", experiment_name).absolute()

    return run_commands


@pytest.fixture
def corpus_config(clips, tmp_path, run_snakemake):
    """The `--config` of a small experiment on a small corpus, in the directory of `run_snakemake`."""
    return write_small_corpus(clips, tmp_path)
