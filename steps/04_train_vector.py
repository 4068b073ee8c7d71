#!/usr/bin/env python3
"""Train and score the system of `phonolid train` in each split: PLDA on embeddings of expected phone bigram counts."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from phonolid.common.archive import save_archive
from phonolid.common.progress import track_progress
from phonolid.corpus.task import Task
from phonolid.systems.scores import Scores, SplitScores
from phonolid.training.corpus_embedding import embed_corpus
from phonolid.training.model_setup import fit_missing_transforms, make_empty_model
from phonolid.training.trainer import enrol_and_cross_validate
from phonolid_recipe.stage import Stage


def main(args: Namespace, output_directory: Path) -> None:
    task = Task.read(args.data, args.languages)
    in_task = task.labels >= 0
    empty_model = make_empty_model(args.recogniser or (), args.neural)
    empty_model, raw_table = embed_corpus(empty_model, task.select_utterances(in_task), args.allow_commands, args.jobs)
    task_rows = np.flatnonzero(in_task)[raw_table.utterance_indices]  # the task's utterance for each table row
    for split in track_progress(task.splits, "splits"):
        training_rows = np.flatnonzero(split.non_test_mask[task_rows])
        model, table = fit_missing_transforms(empty_model, raw_table, training_rows)
        model, validation_rows, validation_llrs = enrol_and_cross_validate(model, table, training_rows, args.jobs)

        # The training utterances get their cross-validated scores, on which a later stage can fit a back end.
        is_original = table.is_original[validation_rows]
        test_rows = np.flatnonzero(split.test[task_rows] & table.is_original)
        test_llrs = model.backend.get_scorer()(table.pool_trials(list(test_rows[:, None])))
        rows = np.append(validation_rows[is_original], test_rows)
        llrs = np.vstack([validation_llrs[is_original], test_llrs])
        columns = [model.get_language_index(language) for language in task.languages]
        scores = Scores.of_stream(llrs[:, columns], table.speech_seconds[rows])
        SplitScores.from_rows(scores, task_rows[rows].tolist(), split.non_test_mask).write(output_directory, split.name)
        if split is task.splits[0]:
            save_archive(output_directory / "identifier.phonolid", model)


if __name__ == "__main__":
    stage = Stage(__doc__, "--neural --allow-commands --jobs --language data")
    stage.add_argument(
        "--recogniser",
        nargs="*",
        action="extend",
        metavar="FILE",
        help="Use these recogniser files in place of the shipped recognisers.",
    )
    stage.run(main)
