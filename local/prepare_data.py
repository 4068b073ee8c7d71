#!/usr/bin/env python3
"""Import a corpus as a Kaldi data directory, with utterance durations and speaker-disjoint subsets."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from phonolid.audio import get_audio_duration
from phonolid.common.errors import CorpusError, PhonolidError, report_skipped_utterances
from phonolid.common.progress import logger, track_progress
from phonolid.corpus import Utterance
from phonolid.corpus.samples import check_segment_bounds
from phonolid.corpus.splits import assign_fold_subsets, assign_held_out_subset, make_splits
from phonolid.corpus.task import Task, split_long_utterance
from phonolid_recipe.sources import load_utterances
from phonolid_recipe.stage import Stage
from phonolid_recipe.yaml_files import parse_yaml


def measure_durations(utterances: Sequence[Utterance], allow_commands: bool) -> dict[str, float]:
    """Return the duration in seconds of each usable utterance, by id, and report the others as skipped."""
    recording_seconds = {}
    utterance_seconds = {}
    error_messages = []
    for utterance in track_progress(utterances, "measuring durations"):
        try:
            if utterance.audio not in recording_seconds:
                recording_seconds[utterance.audio] = get_audio_duration(utterance.audio, allow_commands=allow_commands)
            check_segment_bounds(utterance, recording_seconds[utterance.audio])
        except PhonolidError as error:
            error_messages.append(str(error))
        else:
            end_seconds = min(utterance.end or np.inf, recording_seconds[utterance.audio])
            utterance_seconds[utterance.id] = end_seconds - utterance.start
    report_skipped_utterances(error_messages, len(utterances))
    return utterance_seconds


def assign_subsets(utterances: list[Utterance], fold_count: int | None) -> list[Utterance]:
    """Assign speakers to folds or to a held-out subset. A corpus's own test subset or folds are kept."""
    subsets = {utterance.part or "" for utterance in utterances}
    if not fold_count or "test" in subsets:
        return assign_held_out_subset(utterances, for_test=bool(fold_count))
    if all(subset.startswith("fold") for subset in subsets):
        return utterances
    return assign_fold_subsets(utterances, fold_count)


def main(args: Namespace, output_directory: Path) -> None:
    imported = load_utterances(args.source, args.without_speakers_of or ())
    seconds_by_id = measure_durations(imported, args.allow_commands)
    usable = [utterance for utterance in imported if utterance.id in seconds_by_id]
    empty_languages = {utterance.language for utterance in imported} - {utterance.language for utterance in usable}
    if empty_languages:
        raise CorpusError(
            f'The language "{min(empty_languages)}" has no usable speech, because all of its utterances were skipped. '
            "Fix its audio files, or remove the language."
        )

    usable = assign_subsets(usable, args.folds)
    make_splits(usable)  # Raises an error if a speaker is in both the training and the test subset of a split.
    segments = [(utterance, seconds_by_id[utterance.id]) for utterance in usable]
    if args.folds:
        segments = [segment for utterance, seconds in segments for segment in split_long_utterance(utterance, seconds)]
    durations_seconds = np.array([seconds for _, seconds in segments])
    Task([utterance for utterance, _ in segments], durations_seconds, ()).write(output_directory)
    logger.debug("%d utterances, %.1f minutes", len(usable), sum(seconds_by_id.values()) / 60)


if __name__ == "__main__":
    stage = Stage(__doc__, "--allow-commands")
    stage.add_argument(
        "--source",
        type=parse_yaml,
        nargs="+",
        action="extend",
        required=True,
        help="Import these sources. Each is a YAML mapping as in a corpus's configuration file, such as "
        "'{format: commonvoice, path: cv, languages: [eu]}'.",
    )
    stage.add_argument(
        "--without-speakers-of",
        type=parse_yaml,
        nargs="*",
        action="extend",
        metavar="SOURCE",
        help="Exclude every speaker who also occurs in these sources.",
    )
    stage.add_argument(
        "--folds",
        type=int,
        metavar="N",
        help="Prepare a test task, with N folds unless the corpus defines its own test subset or folds. "
        "Without this option, the output is a training set for a recogniser.",
    )
    stage.run(main)
