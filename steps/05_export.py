#!/usr/bin/env python3
"""Package systems as models for `phonolid identify`. With cross-validation, each model is that of the first split."""

import re
import shutil
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.backend.rules import fit_decision_rule
from phonolid.common.archive import load_archive
from phonolid.corpus.task import Task
from phonolid.inference.classifier_models import assemble_classifier, calibrate_classifier
from phonolid.inference.identifier import Identifier
from phonolid.systems.scores import SYSTEMS_FILE, SplitScores
from phonolid_recipe.stage import Stage

SPEECH_FRACTION = 0.6  # of a recorded sentence's duration; an identifier measures durations without pauses


def get_first_shard(subsystem: str) -> Path:
    """Return the first of a subsystem's comma-separated score directories."""
    return Path(subsystem.split(",")[0])


def build_classifier(task: Task, back_end: str, subsystems: Sequence[str]) -> Identifier:
    """Return the calibrated identifier of the systems whose score directories are `subsystems`."""
    split = task.splits[0]
    split_scores = SplitScores.read(subsystems, split.name)
    rows = np.flatnonzero(split_scores.calibration_mask)
    systems = [
        system for subsystem in subsystems for system in load_archive(get_first_shard(subsystem) / SYSTEMS_FILE, tuple)
    ]
    encoder, backend = calibrate_classifier(
        task.languages,
        systems,
        fit_decision_rule(back_end, task, split, split_scores),
        split_scores.scores[rows],
        SPEECH_FRACTION * task.durations_seconds[rows],
        task.labels[rows],
        task.speakers[rows],
    )
    return assemble_classifier(replace(AcousticModel.load_shipped(), rir_noise_bank=None), encoder, backend)


def main(args: Namespace, output_directory: Path) -> None:
    task = Task.read(args.data, args.languages)
    for system, condition, back_end, *subsystems in args.row:
        model_path = output_directory / (re.sub(r"[^\w+]+", "-", f"{system} {condition}") + ".phonolid")
        trained_model_path = get_first_shard(subsystems[0]) / "identifier.phonolid"
        if trained_model_path.exists():
            shutil.copyfile(trained_model_path, model_path)
        else:
            build_classifier(task, back_end, subsystems).save(model_path)


if __name__ == "__main__":
    Stage(__doc__, "--row --data --language").run(main)
