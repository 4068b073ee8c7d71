"""Loading the sources that a corpus's settings list, as one set of utterances."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from zlib import crc32

from phonolid.common.errors import CorpusError

# Lazy, so that planning a run on a synthetic corpus does not import the audio libraries.
lazy from phonolid.corpus import Utterance, open_corpus

# One entry of a task or recogniser in a corpus's settings: `path`, and optionally `format`, `languages` and so on.
type Source = dict[str, Any]

# A subsample takes at most 1 / this of its utterances from one speaker, if the source has enough speakers.
MIN_SUBSAMPLE_SPEAKER_COUNT = 20


@contextmanager
def suppress_import_log() -> Iterator[None]:
    """Disable the library's logger. The job that prepares a source reports the utterances that it drops."""
    logger = logging.getLogger("phonolid")
    was_disabled = logger.disabled
    logger.disabled = True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def load_utterances(sources: Sequence[Source], without_speakers_of: Sequence[Source] = ()) -> list[Utterance]:
    """Import and merge sources.

    Args:
        sources: The sources to merge. An id that an earlier source already uses gets the suffix `-source<N>`.
        without_speakers_of: Test sources. Their speakers outside the train and dev subsets are excluded.

    Returns:
        The utterances, sorted by id.

    Raises:
        CorpusError: A source is invalid, or no utterance remains.
    """
    with suppress_import_log():
        test_utterances = [utterance for source in without_speakers_of for utterance in _import_source(source)]
    test_speakers = {utterance.speaker_id for utterance in test_utterances if utterance.part not in ("train", "dev")}
    utterances_by_id: dict[str, Utterance] = {}
    for source_number, source in enumerate(sources, 1):
        for utterance in _import_source(source, test_speakers):
            is_duplicate = utterance.id in utterances_by_id
            unique_id = f"{utterance.id}-source{source_number}" if is_duplicate else utterance.id
            utterances_by_id[unique_id] = replace(utterance, id=unique_id)
    if not utterances_by_id:
        raise CorpusError(
            f"{sources[0]['path']}: every speaker is also a test speaker. Set max_utterances on the tasks' sources."
        )
    return [utterances_by_id[utterance_id] for utterance_id in sorted(utterances_by_id)]


def list_source_languages(sources: Sequence[Source]) -> list[str]:
    """Return the sources' distinct languages, after `rename`. A source that lists its `languages` is not read."""
    languages = []
    for source in sources:
        with suppress_import_log():
            names = source.get("languages") or sorted({utterance.language for utterance in _import_source(source)})
        languages += [source.get("rename", {}).get(name, name) for name in names]
    return list(dict.fromkeys(languages))


def _import_source(source: Source, excluded_speakers: Collection[str] = ()) -> list[Utterance]:
    utterances = open_corpus(
        source["path"], source.get("format"), languages=source.get("languages"), **source.get("options", {})
    )
    if "only_parts" in source:
        utterances = [utterance for utterance in utterances if utterance.part in source["only_parts"]]
    utterances_by_language = defaultdict(list)
    for utterance in utterances:
        if utterance.speaker_id not in excluded_speakers:
            language = source.get("rename", {}).get(utterance.language, utterance.language)
            subset = source.get("part", utterance.part)
            utterances_by_language[language].append(replace(utterance, language=language, part=subset))
    selected = []
    for language_utterances in utterances_by_language.values():
        max_count = source.get("max_utterances", len(language_utterances))
        selected += _subsample_by_speaker(language_utterances, max_count)
    return selected


def _subsample_by_speaker(utterances: list[Utterance], max_count: int) -> list[Utterance]:
    """Select a deterministic subsample one speaker at a time, which leaves most speakers for other datasets."""
    block_size = max(1, max_count // MIN_SUBSAMPLE_SPEAKER_COUNT)
    counts_by_speaker: Counter[str] = Counter()

    def compute_sort_key(utterance: Utterance) -> tuple[int, int]:
        block_index = counts_by_speaker[utterance.speaker_id] // block_size
        counts_by_speaker[utterance.speaker_id] += 1
        return block_index, crc32(utterance.speaker_id.encode())

    return sorted(utterances, key=compute_sort_key)[:max_count]
