"""`phonolid embed`."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import override

from phonolid.cli.batch import BatchTask, collect_options, run_batch
from phonolid.cli.formatters import EmbeddingFormatter
from phonolid.cli.models import load_model
from phonolid.common.errors import InvalidArgumentError
from phonolid.corpus.items import Item
from phonolid.inference.results import Embedding
lazy from phonolid.cli.collectors import EmbeddingCollector


def run_command(args: Namespace) -> int:
    if args.output and args.resume:
        raise InvalidArgumentError("--output is written once, so it cannot be combined with --resume. Use one of them.")
    if args.resume and args.resume.suffix.lower() in (".csv", ".npz"):
        raise InvalidArgumentError(f"--resume appends JSON Lines, got {args.resume}. Name a .jsonl file.")
    args.output_format = None if args.output else "json"
    return run_batch(args, EmbeddingTask(args))


class EmbeddingTask(BatchTask[Embedding]):
    """Computes each item's language embedding."""

    def __init__(self, args: Namespace) -> None:
        self._jobs = args.jobs
        self._model = load_model(args.model, neural=args.neural, weights=args.weights)
        dimension = sum(self._model.get_plda_backend("embed").subsystem_dimensions)
        self._options = collect_options(args, "max_seconds", "channel")
        self.formatter = EmbeddingFormatter()
        self.options_text = f"embed {self._options}"
        super().__init__(args)
        if args.output:
            self.collectors.append(EmbeddingCollector(args, dimension))

    @override
    def process_items(self, items: Iterable[Item]) -> Iterator[Embedding]:
        return self._model.embed_many(items, jobs=self._jobs, **self._options)
