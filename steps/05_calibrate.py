#!/usr/bin/env python3
"""Fit each split's back end, such as bias removal, LDA or fusion, and score the split's test trials with it.

A back end is never fitted on its split's test speakers. The output is trials.tsv, which has every trial's scores.
"""

from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from phonolid.backend.rules import fit_decision_rule
from phonolid.corpus.task import Task
from phonolid.scoring.trials import UTTERANCE_DURATION, Trials, write_trials
from phonolid.systems.scores import SplitScores
from phonolid_recipe.stage import Stage

TrialRows = list[list[int]]  # The utterance indices of each trial.


def score_trials(
    task: Task, row: Sequence[str], trials_by_duration: Mapping[str, Sequence[TrialRows]]
) -> Iterator[Trials]:
    """Yield one system's scored trials for each duration that has any, pooled over the splits.

    Args:
        task: The task, which defines the splits.
        row: The fields of one --row option.
        trials_by_duration: For each duration, the test trials of each split.
    """
    system, condition, back_end, *subsystem_directories = row
    split_scores = [SplitScores.read(subsystem_directories, split.name) for split in task.splits]
    decision_rules = [
        fit_decision_rule(back_end, task, split, scores)
        for split, scores in zip(task.splits, split_scores, strict=True)
    ]
    for duration, trials_by_split in trials_by_duration.items():
        all_trials: TrialRows = []
        trial_scores = []
        for decision_rule, scores, trials in zip(decision_rules, split_scores, trials_by_split, strict=True):
            if trials:
                all_trials += trials
                trial_scores.append(decision_rule(scores.scores.sum_by_trial(trials)))
        if all_trials:
            yield Trials.from_task(system, condition, duration, task, all_trials, np.concatenate(trial_scores))


def main(args: Namespace, output_directory: Path) -> None:
    task = Task.read(args.data, args.languages)
    trials_by_duration = {}
    for duration_seconds in [None, *(args.duration or ())]:
        duration = f"{duration_seconds:g}" if duration_seconds else UTTERANCE_DURATION
        trials_by_duration[duration] = [task.make_trials(split.test, duration_seconds) for split in task.splits]
    trial_sets = [trials for row in args.row for trials in score_trials(task, row, trials_by_duration)]
    write_trials(output_directory / "trials.tsv", trial_sets)


if __name__ == "__main__":
    stage = Stage(__doc__, "--row --data --language")
    stage.add_argument(
        "--duration",
        type=float,
        nargs="*",
        action="extend",
        metavar="SECONDS",
        help="In addition to single utterances, score trials of these durations, made by concatenating utterances.",
    )
    stage.run(main)
