"""The item: one recording, or one segment of a recording, to identify. Unlike an utterance, it needs no label."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from phonolid.audio.embedded import ArchiveMember, EncodedAudio
from phonolid.corpus.utterance import Utterance

# The fields of a JSON record or Parquet row that have these values, in order of priority.
ID_KEYS = ("id", "utt_id", "utterance_id", "audio_id", "key", "__key__")
LANGUAGE_KEYS = ("language", "lang", "locale", "language_code", "source_lang")
SPEAKER_KEYS = ("speaker", "speaker_id", "client_id")


@dataclass(frozen=True, slots=True)
class Item:
    """One input of a batch. `Identifier.identify_many` accepts it, and copies its `id` to the result.

    Attributes:
        path: The name of the audio: its file, `ARCHIVE#MEMBER` for a tar shard, or `FILE#ROW` for Parquet. For an
            entry that cannot be parsed, it is the entry's location.
        audio: What to decode: a path, a Kaldi `wav.scp` value or embedded audio. It is "" if `error` is set.
        id: The corpus's id of the item, or None for a file that is not part of a corpus.
        start: The start time in seconds.
        end: The end time in seconds. None means the end of the recording.
        channel: The channel, from 1. None uses all channels.
        language: The corpus's label, if there is one. Identification ignores it.
        speaker: The speaker's name, if known.
        error: Why the entry cannot be read, with its location.
        line_number: The line of the manifest on which the entry starts, from 1.
        source_path: The manifest, archive or data directory that lists the item. None if its file was named directly
            or found in a directory.
        is_trusted_command: Whether `audio` is a shell command that the user has allowed.
    """

    path: str
    audio: str | Path | EncodedAudio = field(repr=False)
    id: str | None = None
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    language: str | None = None
    speaker: str | None = None
    error: str | None = None
    line_number: int | None = None
    source_path: Path | None = None
    is_trusted_command: bool = False

    @classmethod
    def from_error(cls, location: str, message: str, source_path: Path | None = None, **fields: Any) -> Self:
        """Return an item that fails with `message`, to which `location` is prepended unless it starts with it."""
        error = message if message.startswith(location) else f"{location}: {message}"
        return cls(location, "", error=error, source_path=source_path, **fields)

    @classmethod
    def from_utterance(cls, utterance: Utterance, source_path: Path, **fields: Any) -> Self:
        """Return the item of an utterance that was imported from `source_path`."""
        return cls(
            path=utterance.audio,
            audio=utterance.audio,
            id=utterance.id,
            start=utterance.start,
            end=utterance.end,
            channel=utterance.channel,
            language=utterance.language or None,
            speaker=utterance.speaker,
            source_path=source_path,
            **fields,
        )

    @property
    def is_embedded(self) -> bool:
        """Whether the audio is inside a tar shard or a Parquet file."""
        return isinstance(self.audio, ArchiveMember | EncodedAudio)

    @property
    def is_segment(self) -> bool:
        """Whether the item has a start or an end time."""
        return self.start > 0 or self.end is not None


def find_text_field(record: Mapping[str, Any], keys: Iterable[str]) -> str | None:
    """Return the first non-empty string or integer that `record` has for one of `keys`, as a string."""
    return next(_iterate_text_fields(record, keys), None)


def _iterate_text_fields(record: Mapping[str, Any], keys: Iterable[str]) -> Iterator[str]:
    for key in keys:
        value = record.get(key)
        if isinstance(value, str | int) and not isinstance(value, bool) and str(value).strip():
            yield str(value).strip()
