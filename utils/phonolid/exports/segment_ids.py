"""Matching the recording ids of an RTTM or Kaldi segments file to audio files."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from phonolid.common.errors import AnnotationError, PhonolidError
from phonolid.corpus.annotations.pairing import is_same_recording, normalise_recording_name
from phonolid.corpus.annotations.tiers import Annotations, Tier
from phonolid.corpus.delimited import read_numbered_lines
from phonolid.corpus.fields import parse_channel
from phonolid.corpus.kaldi import read_recording_ids
from phonolid.corpus.report import ValidationReport
from phonolid.exports.segment_sources import RecordingOwnership


class RecordingIdResolver:
    """Finds a recording's segments in a segment list, with the help of the Kaldi tables beside that list.

    `wav.scp` gives the file of each id. `reco2file_and_channel` gives the file name and the channel of each side of a
    call, and `utt2channel` the channel of each utterance. Without them, an id is a file's name or stem.
    """

    def __init__(self, annotations: Annotations, ownership: RecordingOwnership | None = None) -> None:
        """With `ownership`, an id that fits several recordings applies only to the one nearest the list."""
        self._annotations = annotations
        self._ownership = ownership

    def _read_kaldi_table(self, name: str) -> dict[str, list[str]]:
        path = self._annotations.path.with_name(name)
        lines = read_numbered_lines(path, ValidationReport()) if path.is_file() else []
        return {key: values for key, *values in (text.split() for _, text in lines) if values}

    @cached_property
    def _ids_by_file(self) -> dict[Path, set[str]]:
        return read_recording_ids(self._annotations.path.parent)

    @cached_property
    def _files_by_id(self) -> dict[str, Path]:
        return {recording_id: path for path, ids in self._ids_by_file.items() for recording_id in ids}

    @cached_property
    def _call_sides(self) -> dict[str, list[str]]:
        return self._read_kaldi_table("reco2file_and_channel")

    @cached_property
    def _utterance_channels(self) -> dict[str, list[str]]:
        return self._read_kaldi_table("utt2channel")

    @cached_property
    def _ids_by_name(self) -> dict[str, list[str]]:
        ids_by_name = defaultdict(list)
        for recording_id in {*self._annotations.recording_tiers, *filter(None, self._annotations.line_errors)}:
            names = {recording_id, *self._call_sides.get(recording_id, [])[:1]}
            for name in names:
                ids_by_name[normalise_recording_name(name)].append(recording_id)
        return dict(ids_by_name)

    def find_tiers(self, recording: Path, *, allow_name_mismatch: bool) -> tuple[list[Tier], list[str]]:
        """Return the tiers of `recording`, and the errors of the lines that may be its own.

        Raises:
            AnnotationError: The id that matches the recording's name belongs to another recording, or is ambiguous.
        """
        annotations = self._annotations
        recording_ids = self._find_ids(recording)
        if not recording_ids and allow_name_mismatch and len(annotations.recording_tiers) == 1:
            recording_ids = list(annotations.recording_tiers)
            self._check_owner(recording_ids[0], recording.stem, recording)
        tiers = [
            channel_tier
            for recording_id in recording_ids
            for tier in annotations.recording_tiers.get(recording_id, ())
            for channel_tier in self._apply_channel_tables(recording_id, tier)
        ]
        errors = [error for key in (*recording_ids, None) for error in annotations.line_errors.get(key, ())]
        return tiers, errors

    def _find_ids(self, recording: Path) -> list[str]:
        listed_ids = self._ids_by_file.get(recording.resolve(), set()) & self._annotations.recording_tiers.keys()
        if listed_ids:
            return sorted(listed_ids)
        recording_ids = []
        for name in dict.fromkeys([recording.name, recording.stem]):
            for recording_id in sorted(self._ids_by_name.get(normalise_recording_name(name), ())):
                self._check_owner(recording_id, name, recording)
                recording_ids.append(recording_id)
        return recording_ids

    def _check_owner(self, recording_id: str, name: str, recording: Path) -> None:
        listed_file = self._files_by_id.get(recording_id)
        other_recording = None
        if listed_file and os.path.isfile(listed_file):  # noqa: PTH113 (a command may be too long for a file name)
            other_recording = None if is_same_recording(listed_file, recording) else listed_file
        elif self._ownership:
            other_recording = self._ownership.find_competitor(recording, name, self._annotations.path)
        if other_recording:
            raise AnnotationError(
                f'{self._annotations.path}: the id "{recording_id}" matches {other_recording}, so it is not applied '
                f"to {recording}. List each recording under an id of its own in a wav.scp beside that file."
            )

    def _apply_channel_tables(self, recording_id: str, tier: Tier) -> Sequence[Tier]:
        if tier.channel and not tier.is_default_channel:
            return [tier]
        side_channel = _parse_table_channel(self._call_sides.get(recording_id, [])[1:])
        if side_channel:  # recipes list channel A for the downmix too
            tier = replace(tier, channel=side_channel, is_default_channel=side_channel == 1)
        intervals_by_channel = defaultdict(list)
        for interval in tier.intervals:
            intervals_by_channel[_parse_table_channel(self._utterance_channels.get(interval.label, []))].append(
                interval
            )
        return [
            replace(tier, intervals=intervals, channel=channel, is_default_channel=False)
            if channel
            else replace(tier, intervals=intervals)
            for channel, intervals in intervals_by_channel.items()
        ]


def _parse_table_channel(values: Sequence[str]) -> int | None:
    """Parse the first of `values`. Return None, which means the downmix, if it is absent or not a channel."""
    if values:
        with suppress(PhonolidError):
            return parse_channel(values[0])
    return None
