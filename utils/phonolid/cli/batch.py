"""The loop of `identify`, `verify` and `embed`: it outputs each result when it is ready, and continues after errors."""

import hashlib
import sys
from abc import ABC, abstractmethod
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from phonolid.cli.formatters import ResultFormatter
from phonolid.cli.pipes import buffer_pipes
from phonolid.cli.printers import CsvPrinter, JsonLinesPrinter, TablePrinter, make_printable_line
from phonolid.common.errors import PhonolidError
from phonolid.common.files import is_pipe
from phonolid.common.packaged_models import PRETRAINED_MODEL_PATH
from phonolid.common.progress import track_progress, write_above_progress_bar
from phonolid.corpus.inputs import FILES_FORMAT, LAZY_FORMATS, find_sources, read_source_items
from phonolid.corpus.items import Item
from phonolid.inference.results import Answer, Embedding, Verdict
lazy from phonolid.cli.collectors import Collector
lazy from phonolid.cli.resume import ResumeFile, open_resume_file
lazy from phonolid.cli.resume_ledger import Recording
lazy from phonolid.common.row_files import CsvFile, JsonLinesFile


class BatchTask[Result: (Answer, Verdict, Embedding)](ABC):
    """What one command does with each item of a batch.

    Attributes:
        sources: The inputs.
        items: The items of this shard. It is a list unless a source is read lazily.
        formatter: Converts results for output.
        options_text: The options that affect the results. `--resume` requires the same text in every run, and
            existing ledgers contain it, so its format must not change.
        collectors: The outputs that cover the whole batch.
    """

    formatter: ResultFormatter[Result]
    options_text: str

    def __init__(self, args: Namespace) -> None:
        # A shell pattern such as * also matches the results file, which would be read as a manifest.
        names = [name for name in args.files if not (args.resume and _is_same_file(name, args.resume))]
        self.sources = find_sources(names, args.format)
        self.items: Iterable[Item] = read_source_items(
            self.sources, shard=args.shard, allow_commands=args.allow_commands
        )
        if not any(source.format in LAZY_FORMATS for source in self.sources):
            self.items = list(self.items)
        self.collectors: list[Collector] = []

    @property
    def has_ids(self) -> bool:
        """Whether the inputs include a corpus. It is the same for every shard of a manifest or an archive."""
        is_corpus = any(source.format != FILES_FORMAT for source in self.sources)
        return is_corpus or any(item.id for item in self.items)

    @abstractmethod
    def process_items(self, items: Iterable[Item]) -> Iterator[Result]:
        """Yield a result for each of `items`."""

    def finish_result(self, item: Item, result: Result) -> Result:
        """Write any other outputs of a successful `result`, and return the result to report."""
        return result

    def get_input_state(self, file: str) -> str:
        """Return text that changes whenever an input other than the recording `file` changes its result."""
        return ""


def collect_options(args: Namespace, *names: str) -> dict[str, Any]:
    """Return the options `names`, and `track` if it is set, as keyword arguments for the model."""
    options = {name: getattr(args, name) for name in names}
    if args.track:
        options["track"] = args.track
    return options


def run_batch(args: Namespace, task: BatchTask[Any]) -> int:
    """Process the items of `task`, and return the exit status, which is 1 if any of them failed."""
    with ExitStack() as stack:
        for collector in task.collectors:
            stack.enter_context(closing(collector))
        failure_count = _append_results(args, task) if args.resume else _print_results(args, task)
        for collector in task.collectors:
            collector.write_output()
    return 1 if failure_count else 0


def _print_results(args: Namespace, task: BatchTask[Any]) -> int:
    """Print the results to standard output, and return the number of failures."""
    printer: TablePrinter | JsonLinesPrinter | CsvPrinter
    match args.output_format:
        case "json":
            printer = JsonLinesPrinter(task.formatter)
        case "csv":
            printer = CsvPrinter(task.formatter, has_ids=task.has_ids)
        case _:
            printer = TablePrinter(task.formatter, task.items if isinstance(task.items, list) else None)
    sys.stdout.write(printer.header)
    failure_count = 0
    for _, item, result in _generate_results(task, task.items, lambda item: (item, item.path)):
        failure_count += result.failed
        write_above_progress_bar(printer.format_result(item, result), sys.stdout)
        for collector in task.collectors:
            collector.add_record(item, collector.make_record(item, result))
    return failure_count


def _append_results(args: Namespace, task: BatchTask[Any]) -> int:
    """Append the results that the `--resume` file lacks, and return the number of failures."""
    output_format = args.output_format or ("csv" if args.resume.suffix.lower() == ".csv" else "json")
    printer: JsonLinesPrinter | CsvPrinter = JsonLinesPrinter(task.formatter)
    if output_format == "csv":
        printer = CsvPrinter(task.formatter, has_ids=task.has_ids)
    row_file = CsvFile(args.resume, printer.columns) if isinstance(printer, CsvPrinter) else JsonLinesFile(args.resume)
    model_digest = hashlib.sha256((args.model or PRETRAINED_MODEL_PATH).read_bytes()).hexdigest()
    batch_id = f"{model_digest} {output_format} {task.options_text}"
    if not args.model and (args.neural or args.weights):
        batch_id += " neural"

    failure_count = 0
    with open_resume_file(row_file, batch_id) as resume_file:
        all_items: list[tuple[Item, str]] = []  # For the collectors: each item without its audio, and its row's name.
        pending: Iterable[Recording] = _generate_pending(task, resume_file, all_items)
        if isinstance(task.items, list):
            pending = list(pending)
            done_count = resume_file.count_done({recording.name for recording in pending})
            print(f"{done_count} already done in {args.resume}; {len(pending)} to do.", file=sys.stderr)
        new_records: dict[str, dict[str, Any]] = {}
        processed_names = set()
        for recording, item, result in _generate_results(task, pending, lambda entry: (entry.item, entry.path)):
            failure_count += result.failed
            processed_names.add(recording.name)
            records = {collector.name: collector.make_record(item, result) for collector in task.collectors}
            if records:
                new_records[recording.name] = records
            fields = printer.get_fields(replace(item, path=recording.path), result)
            resume_file.record_result(recording, fields, failed=result.failed, output_records=records)
        if not isinstance(task.items, list):
            done_count = resume_file.count_done(processed_names)
            print(f"{done_count} already done in {args.resume}; {len(processed_names)} processed.", file=sys.stderr)
        for item, name in all_items:
            records = new_records.get(name) or resume_file.get_output_records(name)
            for collector in task.collectors:
                collector.add_record(item, records[collector.name])
    return failure_count


def _generate_pending(
    task: BatchTask[Any], resume_file: ResumeFile, all_items: list[tuple[Item, str]]
) -> Iterator[Recording]:
    """Yield the recordings that lack an up-to-date result, or a record that a collector needs."""
    collector_names = {collector.name for collector in task.collectors}
    pending_names = set()
    for recording in resume_file.name_items(task.items, task.get_input_state):
        name = recording.name
        if collector_names:
            all_items.append((replace(recording.item, audio=""), name))
        if name in pending_names:
            continue
        is_done = resume_file.is_up_to_date(recording)
        if not is_done or (collector_names and not collector_names <= resume_file.get_output_records(name).keys()):
            pending_names.add(name)
            yield recording


def _generate_results[Entry](
    task: BatchTask[Any], entries: Iterable[Entry], get_item_and_name: Callable[[Entry], tuple[Item, str]]
) -> Iterator[tuple[Entry, Item, Any]]:
    """Yield each entry with its item and its final result, and report each failure on standard error by name."""
    pipe_names = [source.name for source in task.sources if source.format == FILES_FORMAT and is_pipe(source.name)]
    if pipe_names and isinstance(entries, Sequence):  # A pipe can be read once, so only its own shard may read it.
        item_paths = {get_item_and_name(entry)[0].path for entry in entries}
        pipe_names = [name for name in pipe_names if name in item_paths]
    started_entries = deque[tuple[Entry, Item, str]]()
    with buffer_pipes(pipe_names) as copies:
        copies_by_name = dict(zip(pipe_names, copies, strict=True))

        def start_entry(entry: Entry) -> Item:
            item, name = get_item_and_name(entry)
            if item.path in copies_by_name and item.source_path is None:
                item = replace(item, audio=copies_by_name[item.path])
            started_entries.append((entry, item, name))
            return item

        entry_count = len(entries) if isinstance(entries, Sequence) else None
        items = map(start_entry, entries)
        results: Iterable[Any] = task.process_items(items if entry_count is None else list(items))
        if entry_count is None or entry_count > 1:
            results = track_progress(results, "recordings", entry_count, delay=0)
        for result in results:
            entry, item, name = started_entries.popleft()
            if not result.failed:
                try:
                    result = task.finish_result(item, result)
                except PhonolidError as error:
                    result = task.formatter.make_failure(str(error))
            elif not item.error:
                result = replace(result, reason=str(result.reason).replace(str(item.audio), name, 1))
            if result.failed:
                prefix = f"{item.id}: " if item.id and item.source_path else ""
                write_above_progress_bar(make_printable_line(f"phonolid: {prefix}{result.reason}"), sys.stderr)
            yield entry, item, result


def _is_same_file(name: str, path: Path) -> bool:
    return Path(name).name == path.name and Path(name).parent.resolve() == path.parent.resolve()
