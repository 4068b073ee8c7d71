"""Converting items to utterances, for operations that read a labelled corpus several times."""

import tempfile
import weakref
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from phonolid.audio.embedded import ArchiveMember, EncodedAudio
from phonolid.common.errors import CorpusError, report_skipped_utterances
from phonolid.common.files import append_bytes, translate_write_errors
from phonolid.common.progress import logger
from phonolid.corpus.fields import check_languages_present, make_id, match_languages
from phonolid.corpus.importing import detect_corpus_format
from phonolid.corpus.inputs import FILES_FORMAT, LAZY_FORMATS, find_sources, read_source_items
from phonolid.corpus.items import Item
from phonolid.corpus.utterance import Utterance

UNLABELLED_LANGUAGE = "unlabelled"


class _TemporaryArchive:
    """One temporary file for audio that can only be read sequentially. It is deleted with its last member."""

    def __init__(self) -> None:
        with tempfile.NamedTemporaryFile(prefix="phonolid-", delete=False) as file:
            self._path = Path(file.name)
        self._size = 0
        weakref.finalize(self, self._path.unlink, missing_ok=True)

    def add_member(self, audio: EncodedAudio) -> ArchiveMember:
        with translate_write_errors(self._path):
            append_bytes(self._path, audio.data)
        member = ArchiveMember(audio.name, self._path, self._size, len(audio.data), owner=self)
        self._size += member.size
        return member


def read_item_utterances(path: Path, languages: list[str] | None) -> list[Utterance] | None:
    """Read a corpus that `open_corpus` cannot: JSON Lines, tar or Parquet, or any corpus without labels.

    If no item has a label, all get the language UNLABELLED_LANGUAGE.

    Args:
        path: The corpus.
        languages: The only languages to read. None reads all.

    Returns:
        The utterances, or None for a corpus that is left to `open_corpus`.

    Raises:
        CorpusError: Too many items cannot be read, or one of `languages` is absent.
    """
    sources = find_sources([str(path)])
    source = sources[0]
    if source.format == FILES_FORMAT:
        is_flat = source.audio_paths and all(audio_path.parent == path for audio_path in source.audio_paths)
        has_annotations = any(file.suffix.lower() in (".eaf", ".textgrid") for file in path.glob("*"))
        if not is_flat or has_annotations or detect_corpus_format(path) not in ("folders", "annotated"):
            return None
    elif source.format not in (*LAZY_FORMATS, "kaldi", "manifest"):
        return None
    items = _load_items(read_source_items(sources))
    valid_items = [item for item in items if not item.error]
    has_labels = any(item.language for item in valid_items)
    if source.format not in LAZY_FORMATS and (has_labels or not valid_items):
        return None
    error_messages = [item.error for item in items if item.error]
    if not valid_items:
        raise CorpusError(error_messages[0])
    report_skipped_utterances(error_messages, len(items))

    labels = [item.language if has_labels else UNLABELLED_LANGUAGE for item in valid_items]
    if None in labels:
        logger.warning("%s: skipped items without a language: %d", path, labels.count(None))
    names = sorted(set(filter(None, labels)))
    check_languages_present(path, languages, names)
    merged_names = match_languages(names, languages)
    return [
        _make_utterance(item, merged_names[label])
        for item, label in zip(valid_items, labels, strict=True)
        if label in merged_names
    ]


def _load_items(items: Iterable[Item]) -> list[Item]:
    """Return `items` with any audio in memory moved to a temporary archive."""
    archive = None
    loaded_items = []
    for item in items:
        if isinstance(item.audio, EncodedAudio):
            archive = archive or _TemporaryArchive()
            item = replace(item, audio=archive.add_member(item.audio))
        loaded_items.append(item)
    return loaded_items


def _make_utterance(item: Item, language: str) -> Utterance:
    audio = item.audio if isinstance(item.audio, str) else str(item.audio)
    utterance_id = item.id or make_id(Path(item.path).stem)
    return Utterance(utterance_id, audio, language, item.speaker, item.start, item.end, item.channel)
