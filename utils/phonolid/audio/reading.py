"""Reading any audio source as validated mono samples at one sample rate."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np
import soxr

from phonolid.audio.channels import downmix_to_mono
from phonolid.audio.dc_offset import remove_dc_offset
from phonolid.audio.decoder import AudioBlock, DecodeError, Decoder, DecodeReport, check_duration
from phonolid.audio.sources import AudioSource, open_decoders
from phonolid.common.progress import track_recording_progress

MAX_PEAK = 65536.0  # Float samples may exceed 1, or have the scale of 16-bit integers. Larger values are corrupt.
MAX_LOST_FRACTION = 0.6  # A download that was interrupted halfway is still usable.
NO_SAMPLES_MESSAGE = "the file contains no samples. Copy or record it again."


def stream_audio(
    source: AudioSource,
    rate: int,
    *,
    channel: int | None = None,
    suppress_crosstalk: bool = False,
    track: int | None = None,
    allow_commands: bool = False,
    keep_dc_offset: bool = False,
    report: DecodeReport | None = None,
) -> Iterator[np.ndarray]:
    """Decode a recording block by block, in bounded memory. Corrupt regions are replaced by silence.

    Args:
        source: A path, a Kaldi archive entry (`wav.ark:OFFSET`), embedded audio, or a str with a shell command that
            ends in "|".
        rate: The output sample rate in Hz.
        channel: The channel to read, from 1. None downmixes the channels.
        suppress_crosstalk: Whether to silence `channel` wherever it only picks up another channel's signal.
        track: The audio track, from 1. None selects the default track.
        allow_commands: Whether a shell command may be executed.
        keep_dc_offset: Whether to leave a DC offset in the samples.
        report: Receives the warnings. If it is None, they are logged.

    Yields:
        float32 arrays of shape (sample_count,), with a full scale of 1.

    Raises:
        AudioError: The source cannot be decoded, exceeds a limit, or lacks `channel` or `track`.
    """
    should_log_warnings = report is None
    decode_report = report or DecodeReport()

    def correct_blocks(blocks: Iterator[AudioBlock]) -> Iterator[AudioBlock]:
        return blocks if keep_dc_offset else remove_dc_offset(blocks)

    # GeneratorExit is suppressed so that the warnings are logged even if the caller stops early.
    with suppress(GeneratorExit), open_decoders(source, track, allow_commands) as decoders:
        blocks = track_recording_progress(
            _read_validated_blocks(decoders, decode_report),
            lambda: decode_report.decoded_seconds,
            partial(_sum_durations, decoders),
        )
        mono_blocks = downmix_to_mono(
            correct_blocks(blocks),
            lambda: correct_blocks(_read_validated_blocks(decoders, DecodeReport())),
            channel,
            decode_report,
            suppress_crosstalk,
        )
        for native_rate, same_rate_blocks in groupby(mono_blocks, lambda block: block.sample_rate):
            yield from resample_blocks((block.samples[0] for block in same_rate_blocks), native_rate, rate)
    if should_log_warnings:
        for warning in decode_report.warnings:
            logging.getLogger("phonolid").warning("%s: %s", source, warning)


def read_audio(source: AudioSource, rate: int, **options: Any) -> np.ndarray:
    """Decode a complete recording into one float32 array. The arguments and errors are those of `stream_audio`."""
    return np.concatenate([np.empty(0, np.float32), *stream_audio(source, rate, **options)])


def get_audio_duration(source: AudioSource, *, track: int | None = None, allow_commands: bool = False) -> float:
    """Return a recording's duration in seconds, from its header if that is reliable.

    The arguments and errors are those of `stream_audio`.
    """
    with open_decoders(source, track, allow_commands) as decoders:
        duration_seconds = _sum_durations(decoders)
        if duration_seconds == 0:
            raise DecodeError(NO_SAMPLES_MESSAGE)
        check_duration(duration_seconds)
        return duration_seconds


def get_channel_count(source: AudioSource, *, track: int | None = None, allow_commands: bool = False) -> int:
    """Return the channel count at the start of a recording. The arguments and errors are those of `stream_audio`."""
    with open_decoders(source, track, allow_commands) as decoders:
        return len(next(_read_validated_blocks(decoders, DecodeReport())).samples)


def resample_audio(samples: np.ndarray, from_rate: float, to_rate: float) -> np.ndarray:
    """Resample an array of shape (sample_count,) from `from_rate` to `to_rate` Hz, and return it as float32."""
    samples = np.asarray(samples, np.float32)
    return samples if from_rate == to_rate else soxr.resample(samples, from_rate, to_rate)


def _sum_durations(decoders: list[Decoder]) -> float:
    return sum(decoder.get_duration() for decoder in decoders)


def resample_blocks(blocks: Iterable[np.ndarray], from_rate: int, to_rate: int) -> Iterator[np.ndarray]:
    """Resample consecutive mono float32 `blocks` from `from_rate` to `to_rate` Hz, as one signal."""
    if from_rate == to_rate:
        yield from map(np.ascontiguousarray, blocks)
        return
    resampler = soxr.ResampleStream(from_rate, to_rate, 1)
    for block in blocks:
        samples = resampler.resample_chunk(np.ascontiguousarray(block))
        if len(samples):
            yield samples
    samples = resampler.resample_chunk(np.empty(0, np.float32), last=True)
    if len(samples):
        yield samples


def _read_validated_blocks(decoders: list[Decoder], report: DecodeReport) -> Iterator[AudioBlock]:
    """Yield the blocks of all decoders with invalid samples zeroed, and enforce the duration and loss limits."""
    for block in chain.from_iterable(decoder.read_blocks(report) for decoder in decoders):
        if not max(block.samples.max(), -block.samples.min()) <= MAX_PEAK:  # The negated form also catches NaN.
            is_invalid = ~(np.abs(block.samples) <= MAX_PEAK).all(axis=0)
            report.add_corrupt_region(
                report.decoded_seconds + is_invalid.argmax() / block.sample_rate,
                is_invalid.sum() / block.sample_rate,
                "has samples that are NaN or far outside [-1, 1]",
            )
            block = block._replace(samples=np.where(is_invalid, np.float32(0), block.samples))
        report.decoded_seconds += block.duration_seconds
        check_duration(report.decoded_seconds)
        yield block

    total_seconds = report.decoded_seconds + report.truncated_seconds
    if report.lost_seconds > MAX_LOST_FRACTION * total_seconds:
        raise DecodeError(
            f"{report.lost_seconds:.2f} s of {total_seconds:.2f} s cannot be decoded, and the limit is "
            f"{MAX_LOST_FRACTION:.0%} ({report.corruption_warnings[0]}). Copy or export the file again."
        )
    if report.decoded_seconds == 0:
        if report.corruption_warnings:
            raise DecodeError("the file is truncated or corrupt, and no samples can be decoded. Copy it again.")
        raise DecodeError(NO_SAMPLES_MESSAGE)
