"""Parquet files with embedded audio, as Hugging Face `datasets` writes them."""

import io
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import soundfile

from phonolid.audio.embedded import EncodedAudio, check_embedded_size
from phonolid.common.errors import AudioError, CorpusError, DependencyError
from phonolid.corpus.items import ID_KEYS, LANGUAGE_KEYS, SPEAKER_KEYS, Item, find_text_field

MAX_BATCH_ROW_COUNT = 64
BATCH_BYTES = 8 << 20
READ_BUFFER_BYTES = 1 << 20  # Without a buffer, pyarrow reads a whole column of a row group at once.


def read_parquet_items(path: Path) -> Iterator[Item]:
    """Yield an item for each row. A row group that cannot be read becomes one item with an error.

    Raises:
        CorpusError: The file is not Parquet, or does not have exactly one audio column.
        DependencyError: pyarrow is not installed.
    """
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise DependencyError(
            f"{path}: reading Parquet needs pyarrow. Run `pip install 'phonolid[parquet]'`."
        ) from None
    read_errors = (pyarrow.ArrowException, OSError, UnicodeDecodeError)
    with path.open("rb") as file:
        try:
            parquet_file = pyarrow.parquet.ParquetFile(file, buffer_size=READ_BUFFER_BYTES, pre_buffer=False)
            schema = parquet_file.schema_arrow
        except read_errors as error:
            raise CorpusError(f"{path}: not a complete Parquet file ({error}). Copy it again.") from None
        audio_column = _find_audio_column(path, schema)
        columns = [audio_column, *(key for key in (*ID_KEYS, *LANGUAGE_KEYS, *SPEAKER_KEYS) if key in schema.names)]
        row_index = 0
        for group_index in range(parquet_file.num_row_groups):
            group = parquet_file.metadata.row_group(group_index)
            end_index = row_index + group.num_rows
            mean_row_bytes = group.total_byte_size // max(1, group.num_rows)
            batch_size = max(1, min(MAX_BATCH_ROW_COUNT, BATCH_BYTES // max(1, mean_row_bytes)))
            try:
                check_embedded_size("their mean size is too large", mean_row_bytes)
                for batch in parquet_file.iter_batches(batch_size, [group_index], columns, use_threads=False):
                    for row in batch.to_pylist():
                        yield _make_item(path, row_index, row, audio_column)
                        row_index += 1
            except (*read_errors, AudioError) as error:
                message = f"the rows {row_index} to {end_index - 1} cannot be read: {' '.join(str(error).split())}"
                yield Item.from_error(f"{path}#{row_index}", message, path)
            row_index = end_index


def _find_audio_column(path: Path, schema: Any) -> str:
    names = [field.name for field in schema if _is_audio_type(field.type)]
    if "audio" in names:
        return "audio"
    if len(names) != 1:
        raise CorpusError(
            f"{path}: {len(names)} of the columns {schema.names!r:.200} can hold audio. "
            'Store the audio files\' bytes in a column named "audio".'
        )
    return names[0]


def _is_audio_type(data_type: Any) -> bool:
    field_names = set(getattr(data_type, "names", ()))
    is_binary = str(data_type) in ("binary", "large_binary", "binary_view")
    return is_binary or "bytes" in field_names or {"array", "sampling_rate"} <= field_names


def _make_item(path: Path, row_index: int, row: dict[str, Any], audio_column: str) -> Item:
    name = f"{path}#{row_index}"
    value = row[audio_column] if isinstance(row[audio_column], dict) else {"bytes": row[audio_column]}
    stored_name = PurePosixPath(str(value.get("path") or ""))
    item_id = find_text_field(row, ID_KEYS) or stored_name.stem or str(row_index)
    try:
        audio = EncodedAudio(name, _get_encoded_bytes(value))
    except AudioError as error:
        return Item.from_error(name, str(error), path, id=item_id)
    language = find_text_field(row, LANGUAGE_KEYS)
    return Item(name, audio, item_id, language=language, speaker=find_text_field(row, SPEAKER_KEYS), source_path=path)


def _get_encoded_bytes(value: dict[str, Any]) -> bytes:
    if isinstance(value.get("bytes"), bytes):
        return value["bytes"]
    if value.get("array") is None:
        raise AudioError("the row has no embedded audio. Write the file again with the audio files' bytes.")
    wav_file = io.BytesIO()
    try:
        soundfile.write(wav_file, np.array(value["array"], np.float32), value["sampling_rate"], "FLOAT", format="WAV")
    except (TypeError, ValueError, OverflowError, soundfile.LibsndfileError) as error:
        raise AudioError(f"invalid array or sampling_rate ({error}). Store mono samples and their rate.") from None
    return wav_file.getvalue()
