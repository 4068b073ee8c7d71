"""`phonolid identify`."""

import hashlib
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import override

from phonolid.audio import is_command
from phonolid.cli.batch import BatchTask, collect_options, run_batch
from phonolid.cli.formatters import IdentificationFormatter
from phonolid.cli.models import load_model
from phonolid.common.errors import InvalidArgumentError, OutputError, PhonolidError
from phonolid.common.files import IMAGE_SUFFIXES, check_writable
from phonolid.corpus.inputs import Source, read_source_items
from phonolid.corpus.items import Item
from phonolid.inference.audio_input import spans_recording
from phonolid.inference.results import Answer, Span
lazy from phonolid.cli.collectors import AnnotationCollector, CatalogueCollector
lazy from phonolid.cli.stream import run_stream
lazy from phonolid.exports.clips import cut_clips
lazy from phonolid.exports.segments import ReferenceSegments, Segments
lazy from phonolid.exports.timelines import write_timeline

MAX_UNNAMED_LANGUAGE_COUNT = 50  # For a larger model, the table shows English names beside the codes.
SUFFIXES_BY_OPTION = {"textgrid": ".TextGrid", "eaf": ".eaf", "rttm": ".rttm", "audacity": ".txt", "plot": ".png"}
COPIED_ANNOTATION_SUFFIXES = (".eaf", ".textgrid")  # A timeline in these formats is a copy of the --segments file.


def run_command(args: Namespace) -> int:
    if args.stream or args.rate:
        return run_stream(args)
    return run_batch(args, IdentificationTask(args))


class IdentificationTask(BatchTask[Answer]):
    """Identifies each recording, and writes its timelines and clips."""

    def __init__(self, args: Namespace) -> None:
        self._args = args
        self._model = load_model(args.model, neural=args.neural, weights=args.weights)
        self._options = collect_options(args, "languages", "max_seconds", "min_confidence", "channel")
        super().__init__(args)

        include_timeline = args.timeline or bool(args.segments)
        languages = self._model.languages
        candidates = [languages[index] for index in self._model.get_language_indices(args.languages)]
        show_language_names = len(languages) > MAX_UNNAMED_LANGUAGE_COUNT
        self.formatter = IdentificationFormatter(candidates, include_timeline, show_language_names, args.top)

        path_option_names = ("eaf", "rttm", "audacity", "plot", "cut", "segments", "tier")
        path_options = {name: str(getattr(args, name)) for name in path_option_names if getattr(args, name)}
        self.options_text = f"{self._options | path_options} {include_timeline} {args.textgrid}"
        if args.top:
            self.options_text += f" top={args.top}"

        file_options = [option for option in (*SUFFIXES_BY_OPTION, "cut", "segments") if getattr(args, option)]
        # These are the files of all shards, so that every shard names its timelines in the same way.
        self._files = _list_whole_files(self.sources, file_options[0]) if file_options else []
        self._segments = _open_segments(args, self._files) if args.segments else None
        self._timeline_paths = [
            _choose_timeline_paths(getattr(args, option), suffix, self._files)
            for option, suffix in SUFFIXES_BY_OPTION.items()
            if getattr(args, option)
        ]
        if args.cut:
            check_writable(args.cut)
        if args.annotate:
            self.collectors.append(AnnotationCollector(args, self.sources))
        if args.catalogue:
            self.collectors.append(CatalogueCollector(args))

    @override
    def process_items(self, items: Iterable[Item]) -> Iterator[Answer]:
        def get_spans(item: Item) -> Sequence[Span]:
            return [] if item.error else self._read_segments(item.path).spans

        segments = get_spans if self._segments else None
        return self._model.identify_many(items, segments=segments, jobs=self._args.jobs, **self._options)

    @override
    def finish_result(self, item: Item, result: Answer) -> Answer:
        args = self._args
        file = item.path
        reference = self._read_segments(file) if self._segments else None
        exports: list[Callable[..., object]] = [
            partial(write_timeline, paths[file], given=reference) for paths in self._timeline_paths
        ]
        if args.cut:
            exports.append(partial(cut_clips, args.cut))
        error_messages = []
        for export in exports:
            try:
                export(
                    result, file, channel=item.channel or args.channel, track=args.track, source=Path(str(item.audio))
                )
            except PhonolidError as error:
                error_messages.append(str(error))
        if error_messages:
            raise OutputError(" ".join(error_messages))
        return replace(result, warnings=(*result.warnings, *reference.warnings)) if reference else result

    @override
    def get_input_state(self, file: str) -> str:
        if not self._segments:
            return ""
        # An RTTM or Kaldi file covers many recordings, so only this recording's segments are hashed.
        reference = self._read_segments(file)
        digest = hashlib.sha256(repr(reference.spans).encode())
        if reference.path.suffix.lower() in COPIED_ANNOTATION_SUFFIXES:
            digest.update(reference.path.read_bytes())
        return digest.hexdigest()[:16]

    def _read_segments(self, file: str) -> ReferenceSegments:
        assert self._segments is not None
        return self._segments.of(file, allow_name_mismatch=len(self._files) == 1, log_warnings=False)


def _list_whole_files(sources: Sequence[Source], option: str) -> list[str]:
    """Return the path of each item, or raise an error that names `option` if one is not a whole file on disk."""
    files = []
    for item in read_source_items(sources):
        if item.error:
            continue
        if item.is_embedded or is_command(item.audio) or not spans_recording(item):
            raise InvalidArgumentError(
                f'--{option} needs whole audio files, but the item "{item.id}" of {item.source_path} is a segment, is '
                f"in an archive or is a command. Pass the recordings themselves, or omit --{option}."
            )
        files.append(item.path)
    return files


def _open_segments(args: Namespace, files: Sequence[str]) -> Segments:
    segments = Segments(args.segments, args.tier, recordings=files, channel=args.channel, track=args.track)
    if segments.is_single_recording and len(files) > 1:
        raise InvalidArgumentError(
            f"{args.segments} annotates one recording, but there are {len(files)} recordings. "
            "Give --segments the directory of their annotation files."
        )
    return segments


def _choose_timeline_paths(destination: Path, suffix: str, files: Sequence[str]) -> dict[str, Path]:
    """Return the timeline path of each of `files`, given the file or directory `destination`.

    In a directory, the names contain ".languages", so that they are not mistaken for the user's own annotations.
    If two recordings have the same name, the recordings' directory tree is reproduced under `destination`.
    """
    accepted_suffixes = IMAGE_SUFFIXES if suffix in IMAGE_SUFFIXES else (suffix.lower(),)
    if destination.suffix.lower() in accepted_suffixes and not destination.is_dir():
        if len(files) > 1:
            raise InvalidArgumentError(
                f"{destination} is one file, but there are {len(files)} recordings. Name a directory instead."
            )
        check_writable(destination.parent)
        return dict.fromkeys(files, destination)
    check_writable(destination)
    names = {file: f"{Path(file).name}.languages{suffix}" for file in files}
    if len(set(names.values())) == len(names):
        return {file: destination / name for file, name in names.items()}
    return {file: destination.joinpath(*Path(file).resolve().parent.parts[1:], name) for file, name in names.items()}
