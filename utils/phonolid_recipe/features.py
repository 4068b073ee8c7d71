"""Feature extraction for the stages that read audio."""

from collections.abc import Iterator, Sequence

import numpy as np

from phonolid.acoustic.interface import FrontEnd
from phonolid.corpus import Utterance
from phonolid.corpus.reading import process_utterances


def generate_features(
    utterances: Sequence[Utterance],
    front_end: FrontEnd,
    allow_commands: bool,
    jobs: int = 1,
    *,
    keep_dc_offset: bool = False,
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each utterance's id and features. The other arguments are those of `process_utterances`.

    Unreadable utterances get the features of empty audio, so that later stages find every id.
    """

    def compute_features(blocks: Iterator[np.ndarray]) -> np.ndarray:
        return front_end(np.concatenate([np.empty(0, np.float32), *blocks]))

    processed_indices = set()
    results = process_utterances(
        utterances, front_end.rate, compute_features, allow_commands, jobs, keep_dc_offset=keep_dc_offset
    )
    for index, features, _ in results:
        processed_indices.add(index)
        yield utterances[index].id, features
    for index, utterance in enumerate(utterances):
        if index not in processed_indices:
            yield utterance.id, compute_features(iter([]))
