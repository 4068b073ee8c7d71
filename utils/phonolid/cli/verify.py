"""`phonolid verify`."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import override

from phonolid.cli.batch import BatchTask, collect_options, run_batch
from phonolid.cli.formatters import VerificationFormatter
from phonolid.cli.models import load_model
from phonolid.corpus.items import Item
from phonolid.inference.results import Verdict


def run_command(args: Namespace) -> int:
    return run_batch(args, VerificationTask(args))


class VerificationTask(BatchTask[Verdict]):
    """Computes each recording's probability of being in the target language."""

    def __init__(self, args: Namespace) -> None:
        self._jobs = args.jobs
        self._model = load_model(args.model, neural=args.neural, weights=args.weights)
        self._options = collect_options(args, "language", "max_seconds", "channel")
        self.formatter = VerificationFormatter(self._model.languages[self._model.get_target_index(args.language)])
        self.options_text = str(self._options)
        super().__init__(args)

    @override
    def process_items(self, items: Iterable[Item]) -> Iterator[Verdict]:
        return self._model.verify_many(items, jobs=self._jobs, **self._options)
