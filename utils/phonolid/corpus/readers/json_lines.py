"""JSON Lines manifests: NeMo's, and lhotse's cuts, recordings and supervisions."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from phonolid.common.errors import CorpusError
from phonolid.corpus.fields import make_id, parse_seconds, resolve_listed_path, validate_segment_times
from phonolid.corpus.importers.manifest import COLUMN_ALIASES
from phonolid.corpus.items import ID_KEYS, LANGUAGE_KEYS, SPEAKER_KEYS, Item, find_text_field
from phonolid.corpus.readers.lines import BYTE_ORDER_MARK, read_lines

PATH_KEYS = ("audio_filepath", "audio_filename", *COLUMN_ALIASES["path"])
LHOTSE_CUT_TYPES = ("MonoCut", "MultiCut", "Cut")
LHOTSE_SYNTHETIC_CUT_TYPES = ("MixedCut", "PaddingCut")
LHOTSE_IGNORED_TRANSFORMS = ("Resample", "Volume", "LoudnessNormalization")  # These keep the times and the speech.

type Record = dict[str, Any]


def read_json_items(path: Path, *, allow_commands: bool = False) -> Iterator[Item]:
    """Yield an item for each non-blank line of a manifest.

    Raises:
        CorpusError: The file is not JSON Lines, cannot be read, or has a line that is too long.
    """

    @cache
    def get_recordings() -> dict[str, Record]:
        return _read_lhotse_recordings(path)

    for line_number, record in _read_records(path):
        location = f"{path}, line {line_number}"
        if isinstance(record, CorpusError):
            yield Item.from_error(location, str(record), path, line_number=line_number)
            continue
        recordings = get_recordings() if _is_lhotse_supervision(record) else {}
        try:
            if is_lhotse_record(record):
                item = _parse_lhotse_record(record, recordings, path.parent, allow_commands)
            else:
                item = _parse_nemo_record(record, path.parent)
        except CorpusError as error:
            item = Item.from_error(location, str(error), id=find_text_field(record, ID_KEYS))
        yield replace(item, line_number=line_number, source_path=path)


def parse_record(line: str) -> Record:
    """Return the JSON object on `line`, or raise CorpusError."""
    if re.search("[\udc80-\udcff]", line):
        raise CorpusError("not UTF-8 text. Save the file again as UTF-8.")
    try:
        record = json.loads(line.removeprefix(BYTE_ORDER_MARK))
    except (ValueError, RecursionError) as error:
        reason = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else "too large"
        raise CorpusError(f"invalid JSON ({reason}). Write one JSON object on each line.") from None
    if not isinstance(record, dict):
        raise CorpusError("the value is not a JSON object. Write one JSON object on each line.")
    return record


def is_lhotse_record(record: Record) -> bool:
    """Return whether `record` is a lhotse cut, recording or supervision."""
    is_cut = record.get("type") in (*LHOTSE_CUT_TYPES, *LHOTSE_SYNTHETIC_CUT_TYPES)
    return is_cut or is_lhotse_recording(record) or _is_lhotse_supervision(record)


def is_lhotse_recording(record: Record) -> bool:
    """Return whether `record` is a lhotse recording."""
    return "sources" in record and "sampling_rate" in record


def _is_lhotse_supervision(record: Record) -> bool:
    return {"recording_id", "start", "duration"} <= record.keys() and record.keys().isdisjoint(PATH_KEYS)


def _read_records(path: Path) -> Iterator[tuple[int, Record | CorpusError]]:
    is_first_record = True
    for line_number, line in read_lines(path):
        text = line.removeprefix(BYTE_ORDER_MARK).strip()
        if not text:
            continue
        # These affect every line, so they are reported once.
        if is_first_record and "\0" in text:
            raise CorpusError(f"{path}: not UTF-8 text. Save it again as UTF-8.")
        if is_first_record and (text == "{" or text.startswith("[")):
            raise CorpusError(f"{path}: this is one JSON document, not JSON Lines. Write one object on each line.")
        is_first_record = False
        try:
            yield line_number, parse_record(text)
        except CorpusError as error:
            yield line_number, error


def _parse_nemo_record(record: Record, directory: Path) -> Item:
    listed_path = next((record[key] for key in PATH_KEYS if isinstance(record.get(key), str) and record[key]), None)
    if listed_path is None:
        raise CorpusError(f'no "audio_filepath" string among the keys {list(record)!r:.200}. Add one.')
    audio_path = resolve_listed_path(listed_path, directory, Path())
    offset = _get_seconds(record, "offset", "start")
    start = offset or 0.0
    end = _get_seconds(record, "end")
    duration = _get_seconds(record, "duration")
    if end is None and duration is not None and duration > 0:  # NeMo reads the whole file for any other duration.
        end = round(start + duration, 6)
    start, end = validate_segment_times(start, end)
    channel_index = record.get("channel_selector")
    if channel_index not in (None, "average") and not (type(channel_index) is int and channel_index >= 0):
        raise CorpusError(f"channel_selector is {channel_index!r:.50}. Write one channel index, counted from 0.")
    default_id = make_id(audio_path.stem)
    if offset is not None and (start or end):
        default_id += "".join(f"-{round(seconds * 1000):08d}" for seconds in (start, end) if seconds is not None)
    return Item(
        path=str(audio_path),
        audio=audio_path,
        id=find_text_field(record, ID_KEYS) or default_id,
        start=start,
        end=end,
        channel=channel_index + 1 if isinstance(channel_index, int) else None,
        language=find_text_field(record, LANGUAGE_KEYS),
        speaker=find_text_field(record, SPEAKER_KEYS),
    )


def _get_seconds(record: Record, *keys: str) -> float | None:
    values = [record[key] for key in keys if record.get(key) not in (None, "")]
    return parse_seconds(str(values[0])[:50]) if values else None


def _read_lhotse_recordings(supervisions_path: Path) -> dict[str, Record]:
    """Return the recordings by id, from the file that lhotse's recipes write beside their supervisions."""
    path = supervisions_path.with_name("recordings".join(supervisions_path.name.rsplit("supervisions", 1)))
    if path == supervisions_path or not path.is_file():
        raise CorpusError(
            f'{supervisions_path}: lhotse supervisions need a file with the same name, but with "recordings" for '
            '"supervisions". Add it, or pass a manifest of cuts.'
        )
    return {str(record.get("id")): record for _, record in _read_records(path) if isinstance(record, dict)}


def _parse_lhotse_record(record: Record, recordings: dict[str, Record], directory: Path, allow_commands: bool) -> Item:
    if record.get("type") in LHOTSE_SYNTHETIC_CUT_TYPES:
        raise CorpusError(f"a {record['type']} has no single recording. Write its audio with CutSet.save_audios.")
    try:
        if is_lhotse_recording(record):
            return replace(_select_lhotse_source(record, None, directory, allow_commands), id=str(record["id"]))
        if _is_lhotse_supervision(record):
            recording = recordings.get(str(record["recording_id"]))
            supervisions = [record]
        else:
            recording = record.get("recording")
            supervisions = record.get("supervisions") or []
        if recording is None:
            raise CorpusError("its recording is missing. Write the manifest again with its recordings.")
        start = parse_seconds(str(record["start"]))
        start, end = validate_segment_times(start, round(start + parse_seconds(str(record["duration"])), 6))
        return replace(
            _select_lhotse_source(recording, record.get("channel"), directory, allow_commands),
            id=str(record["id"]),
            start=start,
            end=end,
            language=_find_common_field(supervisions, "language"),
            speaker=_find_common_field(supervisions, "speaker"),
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise CorpusError(f"malformed lhotse record ({error!r:.100}). Write the manifest with lhotse.") from None


def _select_lhotse_source(recording: Record, channel_ids: Any, directory: Path, allow_commands: bool) -> Item:
    """Return the item of the source that has `channel_ids`: one id, a list of them, or None for all."""
    for transform in recording.get("transforms") or []:
        if transform["name"] not in LHOTSE_IGNORED_TRANSFORMS:
            raise CorpusError(f"the transform {transform['name']} is unsupported. Apply it with CutSet.save_audios.")
    if channel_ids is None:
        channel_ids = [channel_id for source in recording["sources"] for channel_id in source["channels"]]
    selected_ids = set(channel_ids) if isinstance(channel_ids, list) else {channel_ids}
    source = next((source for source in recording["sources"] if selected_ids <= set(source["channels"])), None)
    if source is None or 1 < len(selected_ids) < len(source["channels"]):
        raise CorpusError(
            f"the channels {channel_ids!r:.50} are neither one channel nor one whole file. Use a MonoCut for each."
        )
    is_one_of_several = len(selected_ids) == 1 < len(source["channels"])
    channel = source["channels"].index(*selected_ids) + 1 if is_one_of_several else None
    if source["type"] == "command":
        command = source["source"].rstrip(" |") + " |"
        return Item(command, command, channel=channel, is_trusted_command=allow_commands)
    if source["type"] != "file":
        raise CorpusError(
            f"the source type is {source['type']!r:.50}. Use local files or, for lhotse Shar, pass its tar files."
        )
    audio_path = resolve_listed_path(source["source"], directory, Path())
    return Item(str(audio_path), audio_path, channel=channel)


def _find_common_field(supervisions: list[Record], key: str) -> str | None:
    values = {find_text_field(supervision, [key]) for supervision in supervisions}
    return values.pop() if len(values) == 1 else None
