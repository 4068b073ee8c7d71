"""Conversion of the audio objects of other libraries, none of which is imported, to arrays, bytes or paths."""

import io
import os
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phonolid.audio.discovery import AUDIO_SUFFIXES
from phonolid.audio.embedded import ArchiveMember, EncodedAudio, check_embedded_size
from phonolid.common.arguments import check_number, convert_path, make_argument_error
from phonolid.common.errors import AudioError, InvalidArgumentError
from phonolid.corpus.items import ID_KEYS, Item, find_text_field

MIN_SAMPLE_RATE = 1000
MAX_SAMPLE_RATE = 1_000_000
MAX_ARRAY_CHANNEL_COUNT = 16
PCM_BIT_DEPTHS = (8, 16, 24, 32, 64)
READ_BLOCK_BYTES = 1 << 20
SAMPLE_KEYS = ("array", "raw", "waveform")  # As in datasets, transformers and pyannote.audio.
RATE_KEYS = ("sampling_rate", "sample_rate")
EXPECTED_AUDIO = "a path, bytes, a binary file, an array, (samples, rate) or a Hugging Face audio value"


class Waveform(NamedTuple):
    """Validated samples that no caller can modify.

    Attributes:
        samples: float32 with a full scale of 1, shape (channel_count, sample_count).
        rate: The sample rate in Hz.
    """

    samples: np.ndarray
    rate: int


type AudioValue = Path | ArchiveMember | EncodedAudio | Waveform | Item


def convert_audio(audio: Any, rate: int | None = None) -> AudioValue:
    """Convert an `audio` argument to a value that can be pickled, and that later changes to `audio` do not affect.

    Args:
        audio: Any of the types that `Identifier.identify` documents.
        rate: The sample rate in Hz of an array that does not carry one.

    Raises:
        InvalidArgumentError: The type, shape, samples or rate are invalid.
        AudioError: A file object cannot be read, or encoded audio exceeds MAX_EMBEDDED_BYTES.
    """
    match audio:
        case ArchiveMember() | EncodedAudio() | Waveform() | Item():
            return audio
        case str() | os.PathLike():
            return convert_path("audio", audio)
        case bytes() | bytearray() | memoryview():
            check_embedded_size("the bytes", memoryview(audio).nbytes)
            return EncodedAudio("the bytes", bytes(audio))
        case Mapping():
            return _convert_mapping(audio, rate)
        case [samples, embedded_rate] if _is_scalar(embedded_rate) and not _is_scalar(samples):
            return _make_waveform(samples, embedded_rate, rate)
        case [embedded_rate, samples] if _is_scalar(embedded_rate) and not _is_scalar(
            samples
        ):  # As in SciPy and Gradio.
            return _make_waveform(samples, embedded_rate, rate)
    if hasattr(audio, "get_all_samples"):
        return _convert_torchcodec_decoder(audio, rate)
    if hasattr(audio, "data") and hasattr(audio, "sample_rate"):  # torchcodec's AudioSamples
        return _make_waveform(audio.data, audio.sample_rate, rate)
    if hasattr(audio, "read"):
        return _read_file_object(audio)
    return _make_waveform(audio, None, rate)


def get_audio_id(audio: Any) -> str | None:
    """Return the id of an item, a dataset row or a WebDataset sample, and None for any other `audio`."""
    if isinstance(audio, Item):
        return audio.id
    return find_text_field(audio, ID_KEYS) if isinstance(audio, Mapping) else None


def convert_samples(samples: Any) -> np.ndarray:
    """Return a float32 copy of an array, a tensor or nested lists, with shape (channel_count, sample_count).

    Of two axes, the one with at most MAX_ARRAY_CHANNEL_COUNT entries has the channels. If both are that short, it is
    the second. Leading batch axes of length 1 are removed. Integers are scaled as PCM, so that full scale is 1.

    Raises:
        InvalidArgumentError: `samples` is not numeric, has no such axis, or has NaN or infinite values.
    """
    array = _convert_to_array(samples)
    shape = array.shape
    while array.ndim > 2 and len(array) == 1:
        array = array[0]
    if array.ndim == 1:
        array = array[:, None]
    elif array.ndim == 2 and not _is_channel_count(array.shape[1]):
        array = array.T
    if array.ndim != 2 or not _is_channel_count(array.shape[1]):
        raise InvalidArgumentError(
            f"The array has shape {shape}. Pass (samples,), (samples, channels) or (channels, samples), with at most "
            f"{MAX_ARRAY_CHANNEL_COUNT} channels."
        )
    if array.dtype.kind not in "iuf":
        raise InvalidArgumentError(f"The array has dtype {array.dtype}. Pass floats or integers.")
    return _convert_to_float32(array).T


def _is_scalar(value: object) -> bool:
    return isinstance(value, Real) or getattr(value, "ndim", None) == 0


def _is_channel_count(length: int) -> bool:
    return 1 <= length <= MAX_ARRAY_CHANNEL_COUNT


def _make_waveform(samples: Any, embedded_rate: Any, rate: int | None) -> Waveform:
    converted_samples = convert_samples(samples)
    if getattr(embedded_rate, "ndim", None) == 0:
        embedded_rate = embedded_rate.item()
    if embedded_rate is not None and rate is not None and embedded_rate != rate:
        raise InvalidArgumentError(f"rate is {rate}, but the audio has a sample rate of {embedded_rate} Hz. Omit rate.")
    sample_rate: Any = rate if embedded_rate is None else embedded_rate
    check_number("rate, the array's sample rate in Hz,", sample_rate, MIN_SAMPLE_RATE, MAX_SAMPLE_RATE)
    return Waveform(converted_samples, sample_rate)


def _convert_to_array(samples: Any) -> np.ndarray:
    values = samples
    if hasattr(values, "detach"):  # A PyTorch tensor may have a gradient, be on a GPU, or be bfloat16.
        values = values.detach().cpu()
        if values.is_floating_point():
            values = values.float()
    try:
        array = np.asarray(values)
    except TypeError, ValueError:
        raise make_argument_error("audio", EXPECTED_AUDIO, samples) from None
    if array.ndim == 0 and not isinstance(samples, np.ndarray):
        raise make_argument_error("audio", EXPECTED_AUDIO, samples)
    return array


def _convert_to_float32(samples: np.ndarray) -> np.ndarray:
    """Return a copy in C order, so that the rounding of later sums does not depend on the caller's axis order."""
    if samples.dtype.kind == "f":
        with np.errstate(over="ignore"):
            converted = np.array(samples, np.float32, order="C")
        if not np.isfinite(converted).all():
            raise InvalidArgumentError("The array has NaN or infinite samples. Remove them.")
        return converted
    is_unsigned = samples.dtype.kind == "u"
    magnitude = max(int(samples.max(initial=0)), -int(samples.min(initial=0)) - 1)
    # A wide dtype often holds narrower PCM, as when a list of 16-bit values becomes an int64 array.
    min_bit_depth = max(magnitude.bit_length() + (not is_unsigned), min(16, 8 * samples.itemsize))
    full_scale = 2.0 ** (next(depth for depth in PCM_BIT_DEPTHS if depth >= min_bit_depth) - 1)
    return np.array(samples / full_scale - is_unsigned, np.float32, order="C")


def _convert_mapping(mapping: Mapping[Any, Any], rate: int | None) -> AudioValue:
    """Convert an audio value of `datasets`, or a dataset row or WebDataset sample that contains one."""
    if mapping.get("audio") is not None:
        embedded_rate = _get_first_value(mapping, RATE_KEYS)
        return convert_audio(mapping["audio"], rate if embedded_rate is None else embedded_rate)
    samples = _get_first_value(mapping, SAMPLE_KEYS)
    if samples is not None:
        return _make_waveform(samples, _get_first_value(mapping, RATE_KEYS), rate)
    if isinstance(mapping.get("bytes"), bytes):
        return EncodedAudio(str(mapping.get("path") or "the bytes"), mapping["bytes"])
    audio_keys = [key for key, value in mapping.items() if _is_audio_field(str(key), value)]
    if len(audio_keys) == 1:
        value = mapping[audio_keys[0]]
        if isinstance(value, bytes):
            return EncodedAudio(f"{get_audio_id(mapping) or 'audio'}.{audio_keys[0]}", value)
        return convert_audio(value, rate)
    if not audio_keys and mapping.get("path") is not None:
        return convert_path("path", mapping["path"])
    raise InvalidArgumentError(
        f"The row has {len(audio_keys)} audio values among its keys {list(mapping)!r:.200}. Pass the one to identify."
    )


def _get_first_value(mapping: Mapping[Any, Any], keys: tuple[str, ...]) -> Any:
    return next((mapping[key] for key in keys if mapping.get(key) is not None), None)


def _is_audio_field(key: str, value: object) -> bool:
    if isinstance(value, Mapping):
        return "array" in value or "bytes" in value
    return hasattr(value, "get_all_samples") or f".{key.rpartition('.')[2].lower()}" in AUDIO_SUFFIXES


def _convert_torchcodec_decoder(decoder: Any, rate: int | None) -> AudioValue:
    # `datasets` attaches the encoded file. Using it moves decoding to the workers, and gives the results of the file.
    encoded = getattr(decoder, "_hf_encoded", None) or {}
    if encoded.get("bytes") or (encoded.get("path") and Path(encoded["path"]).is_file()):
        return _convert_mapping(encoded, rate)
    try:
        decoded = decoder.get_all_samples()
    except RuntimeError as error:
        raise AudioError(f"{encoded.get('path') or 'the decoder'}: {error}") from None
    return _make_waveform(decoded.data, decoded.sample_rate, rate)


def _read_file_object(file: Any) -> EncodedAudio:
    """Read `file` from its current position or, if that is its end, as after writing it, from its start."""
    name = getattr(file, "name", None)
    name = name if isinstance(name, str) and name else "the file object"
    if isinstance(file, io.TextIOBase):
        raise InvalidArgumentError(f'{name}: the file is open in text mode. Open it with the mode "rb".')
    try:
        data = _read_remaining_bytes(file, name)
        if not data and hasattr(file, "seekable") and file.seekable():
            file.seek(0)
            data = _read_remaining_bytes(file, name)
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise AudioError(f"{name}: the file cannot be read ({error}). Pass an open binary file.") from None
    return EncodedAudio(name, data)


def _read_remaining_bytes(file: Any, name: str) -> bytes:
    if isinstance(getattr(file, "raw", file), io.FileIO) and file.seekable():
        check_embedded_size(name, os.fstat(file.fileno()).st_size - file.tell())
    buffer = io.BytesIO()
    while block := file.read(READ_BLOCK_BYTES):
        buffer.write(block)
        check_embedded_size(name, buffer.tell())
    return buffer.getvalue()
