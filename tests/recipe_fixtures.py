"""Corpora and settings files for the recipe's tests."""

import json
import re
from dataclasses import replace
from pathlib import Path

from fixture_corpora import Clip, write_fixture_corpus

RECOGNISER_SPEAKERS = ("m1", "f1")
SMALL_EXPERIMENT = {
    "study": "eleven_languages",
    "li": {"units": 20, "sizes": [10, 20]},
    "curve_durations": [5, 10],
    "hmm": {"mixtures": 2},
    "durations": [10],
}


def write_settings(path: str | Path, settings: object) -> str:
    """Write settings as JSON, which is a subset of YAML, and return the path."""
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps(settings), encoding="utf-8")
    return str(path)


def read_settings(path: str | Path) -> dict:
    """Read a file from `write_settings`."""
    return json.loads(Path(path).read_text(encoding="utf-8"))


def write_small_corpus(clips: list[Clip], working_directory: Path) -> dict[str, str]:
    """Write the corpus `mine`, with 84 test utterances, and the experiment `small`. Return their `--config`."""
    root = working_directory / "mon {corpus}; $é's"  # needs quoting for both Snakemake and the shell
    write_fixture_corpus("folders", root / "task", _select_task_clips(clips))
    write_fixture_corpus("manifest", root / "training", [clip for clip in clips if clip.speaker in RECOGNISER_SPEAKERS])
    corpus = {
        "title": "a <b>test</b>",
        "folds": 4,
        "tasks": {"eleven_languages": [{"format": "folders", "path": "task", "languages": ["eu", "es", "fr"]}]},
        "recognisers": {
            "fr": [{"path": "training/manifest.csv", "languages": ["fr"]}],
            "iberian": [{"path": "training/manifest.csv", "languages": ["es", "eu"]}],
        },
    }
    write_settings(working_directory / "conf/mine.yaml", corpus)
    experiment = write_settings(working_directory / "conf/small.yaml", SMALL_EXPERIMENT)
    return {"corpus": "mine", "root": str(root), "experiment": experiment}


def add_basque_spanish_task(clips: list[Clip], root: str, **source_settings: object) -> dict:
    """Add a transcribed two-language task to the corpus `mine` of the working directory, and return its settings."""
    task_clips = [replace(clip, part=None) for clip in _select_task_clips(clips) if clip.language != "fr"]
    write_fixture_corpus("manifest", Path(root, "pair"), task_clips)
    corpus = read_settings("conf/mine.yaml") | {"root": root, "adapt_from": "iberian"}
    corpus["tasks"]["basque_spanish"] = [{"path": "pair/manifest.csv", **source_settings}]
    write_settings("conf/mine.yaml", corpus)
    return corpus


def parse_planned_rules(dry_run_output: str) -> set[str]:
    """Return the names of the rules that a dry run would execute."""
    return set(re.findall(r"^(?:local)?rule (\w+):", dry_run_output, re.MULTILINE))


def _select_task_clips(clips: list[Clip]) -> list[Clip]:
    return [clip for clip in clips if clip.speaker not in RECOGNISER_SPEAKERS]
