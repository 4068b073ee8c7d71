"""Detecting identical audio that is labelled with two languages."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from phonolid.corpus.utterance import Utterance


@dataclass
class AudioFingerprint:
    """The length and CRC-32 of a stream of samples, and whether any of them is non-zero."""

    sample_count: int = 0
    checksum: int = 0
    has_signal: bool = False

    def track_blocks(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield `blocks` unchanged, updating the fingerprint with each."""
        for block in blocks:
            self.sample_count += len(block)
            self.checksum = crc32(block.data, self.checksum)
            self.has_signal = self.has_signal or bool(block.any())
            yield block


def find_conflicting_duplicates(fingerprints: Iterable[tuple[Utterance, AudioFingerprint]]) -> Iterator[str]:
    """Yield a message for each utterance whose audio equals that of an earlier one with another language."""
    first_utterances: dict[object, Utterance] = {}
    for utterance, fingerprint in fingerprints:
        key = (fingerprint.sample_count, fingerprint.checksum, utterance.start, utterance.end)
        first = first_utterances.setdefault(key, utterance)
        if fingerprint.has_signal and first.language != utterance.language:
            yield (
                f'{utterance.audio}: labelled "{utterance.language}", but the same audio is labelled '
                f'"{first.language}" in {first.audio}. Keep it under one language.'
            )
