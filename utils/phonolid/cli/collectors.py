"""The outputs that cover a whole batch: `--annotate`, `--catalogue`, and the archive of `embed`.

Each spools its records to a temporary file, so that memory use is constant, and is written when the batch is complete.
"""

import hashlib
import json
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any, override

import numpy as np

from phonolid.common.errors import InvalidArgumentError, OutputError
from phonolid.common.files import (
    check_writable,
    get_file_signature,
    is_pipe,
    make_relative_path,
    translate_write_errors,
)
from phonolid.common.outputs import write_output_file
from phonolid.common.tables import format_csv_rows
from phonolid.corpus.inputs import Source
from phonolid.corpus.items import Item
from phonolid.exports.annotated_manifests import Annotation, ManifestAnnotator
from phonolid.exports.catalogue import CATALOGUE_COLUMNS, make_catalogue_rows
from phonolid.inference.results import Answer, Embedding

CONFIDENCE_DECIMALS = 4


class Collector(ABC):
    """An output file with a record for each item.

    Attributes:
        name: The key of its records in a `--resume` ledger.
    """

    name: str

    def __init__(self, path: Path, args: Namespace) -> None:
        if path.is_dir():
            raise InvalidArgumentError(f"{path} is a directory. Name the output file.")
        check_writable(path.parent)
        self._path = path
        self._owner = _get_owner(args.files, args.shard)
        self._spool = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115  `close` closes it.

    @abstractmethod
    def make_record(self, item: Item, result: Any) -> Any:
        """Return what the output needs of `result`. For `--resume`, it must be a JSON value."""

    @abstractmethod
    def add_record(self, item: Item, record: Any) -> None:
        """Add the result of `make_record`. Items are added in input order, and their audio may have been removed."""

    @abstractmethod
    def _write_file(self, path: Path) -> None:
        """Write the output from the spool, which has been rewound."""

    def write_output(self) -> None:
        """Write the output file, unless that would replace one that was edited or belongs to other inputs."""
        self._spool.seek(0)
        print(f"Written: {write_output_file(self._path, self._write_file, source=self._owner)}", file=sys.stderr)

    def close(self) -> None:
        """Delete the spool."""
        self._spool.close()

    def _append_to_spool(self, data: bytes) -> None:
        with translate_write_errors(self._path):
            self._spool.write(data)


class CatalogueCollector(Collector):
    """Writes `--catalogue`."""

    name = "catalogue"

    def __init__(self, args: Namespace) -> None:
        super().__init__(args.catalogue, args)
        self._track = args.track
        self._delimiter = "\t" if args.catalogue.suffix.lower() == ".tsv" else ","
        # Excel needs the byte-order mark to detect UTF-8.
        self._append_to_spool(format_csv_rows([CATALOGUE_COLUMNS], self._delimiter).encode("utf-8-sig"))

    @override
    def make_record(self, item: Item, result: Answer) -> list[list[object]]:
        return make_catalogue_rows(item, result, self._track)

    @override
    def add_record(self, item: Item, record: list[list[object]]) -> None:
        text = format_csv_rows(([item.path, item.id, *cells] for cells in record), self._delimiter)
        self._append_to_spool(text.encode(errors="backslashreplace"))

    @override
    def _write_file(self, path: Path) -> None:
        with path.open("wb") as file:
            shutil.copyfileobj(self._spool, file)


class AnnotationCollector(Collector):
    """Writes `--annotate`."""

    name = "annotate"

    def __init__(self, args: Namespace, sources: Sequence[Source]) -> None:
        if len(sources) != 1 or sources[0].format not in ("jsonl", "manifest"):
            formats = ", ".join(dict.fromkeys(source.format for source in sources))
            raise InvalidArgumentError(
                f"--annotate needs exactly one CSV, TSV or JSON Lines manifest, got {len(sources)} inputs of the "
                f"format {formats}. For other inputs, use --csv or --json."
            )
        self._manifest_path = Path(sources[0].name)
        if is_pipe(self._manifest_path):
            raise InvalidArgumentError(f"--annotate reads {self._manifest_path} twice. Save it as a file.")
        self._signature = get_file_signature(self._manifest_path)
        self._annotator = ManifestAnnotator(self._manifest_path, is_json=sources[0].format == "jsonl")
        self._is_sharded = args.shard is not None
        super().__init__(args.annotate, args)

    @override
    def make_record(self, item: Item, result: Answer) -> list[object]:
        if result.language is None:
            return [None, None]
        return [result.language, round(result.probabilities[result.language], CONFIDENCE_DECIMALS)]

    @override
    def add_record(self, item: Item, record: list[object]) -> None:
        if item.line_number is not None:
            self._append_to_spool(f"{json.dumps([item.line_number, *record])}\n".encode())

    @override
    def _write_file(self, path: Path) -> None:
        annotations = (Annotation(*json.loads(line)) for line in self._spool)
        self._annotator.write_copy(path, annotations, keep_other_items=not self._is_sharded)
        if get_file_signature(self._manifest_path) != self._signature:
            raise OutputError(f"{self._manifest_path} changed during the run, so it was not annotated. Run it again.")


class EmbeddingCollector(Collector):
    """Writes the `.npz` archive of `embed`, with the arrays `embeddings`, `ids`, `paths` and `speech_seconds`."""

    name = "embeddings"

    def __init__(self, args: Namespace, dimension: int) -> None:
        if args.output.suffix.lower() != ".npz":
            raise InvalidArgumentError(f"--output must end in .npz, got {args.output}. Omit it to print JSON Lines.")
        super().__init__(args.output, args)
        self._dimension = dimension
        self._ids: list[str] = []
        self._paths: list[str] = []
        self._speech_seconds: list[float] = []

    @override
    def make_record(self, item: Item, result: Embedding) -> Embedding:
        return result

    @override
    def add_record(self, item: Item, record: Embedding) -> None:
        if record.vector is not None:
            self._append_to_spool(record.vector.astype("<f4").tobytes())
            self._ids.append(item.id or item.path)
            self._paths.append(item.path)
            self._speech_seconds.append(record.speech_seconds)

    @override
    def _write_file(self, path: Path) -> None:
        shape = (len(self._ids), self._dimension)
        self._spool.flush()
        embeddings = np.memmap(self._spool, "<f4", "r", shape=shape) if self._ids else np.empty(shape, np.float32)
        with path.open("wb") as file:
            np.savez(
                file,
                embeddings=embeddings,
                ids=np.array(self._ids, str),
                paths=np.array(self._paths, str),
                speech_seconds=np.array(self._speech_seconds, np.float32),
            )


def _get_owner(names: Sequence[str], shard: tuple[int, int] | None) -> Path:
    """Return the `source` of a batch's outputs, which differs for other inputs and for another shard."""
    pipe_names = list(filter(is_pipe, names))
    if pipe_names:
        return Path(pipe_names[0])
    paths = [Path(name).resolve() for name in names]
    if len(paths) == 1 and shard is None:
        return paths[0]
    relative_names = [make_relative_path(path, paths[0].parent) for path in paths]
    return paths[0] / hashlib.sha256(ascii((relative_names, shard)).encode()).hexdigest()
