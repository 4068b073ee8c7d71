"""Converting the blocks that a caller passes to a stream into mono float32 samples at the model's rate."""

from typing import Any

import numpy as np
import soxr

from phonolid.audio.channels import downmix_to_mono
from phonolid.audio.decoder import MAX_CHANNEL_COUNT, AudioBlock, DecodeReport
from phonolid.audio.reading import MAX_PEAK
from phonolid.common.arguments import make_argument_error
from phonolid.common.errors import InvalidArgumentError

PCM_DTYPE = np.dtype("<i2")


class SampleConverter:
    """Validates, downmixes and resamples consecutive blocks.

    Args:
        input_rate: The sample rate of the blocks, in Hz.
        output_rate: The sample rate of the results, in Hz.
    """

    def __init__(self, input_rate: int, output_rate: int) -> None:
        self._input_rate = input_rate
        self._resampler = None if input_rate == output_rate else soxr.ResampleStream(input_rate, output_rate, 1)
        self._partial_sample = b""

    def convert_block(self, block: Any) -> np.ndarray:
        """Return a new array, because callers such as audio callbacks reuse the memory of `block`.

        Raises:
            InvalidArgumentError: If `block` has an unsupported type or shape, or invalid values. It is then ignored.
        """
        if isinstance(block, bytes | bytearray):
            data = self._partial_sample + block
            block = np.frombuffer(data, PCM_DTYPE, len(data) // PCM_DTYPE.itemsize)
            self._partial_sample = data[block.nbytes :]
        samples = _scale_to_float32(block)
        if not samples.size:
            return np.empty(0, np.float32)
        if samples.ndim == 2:
            (mono_block,) = downmix_to_mono([AudioBlock(samples.T, self._input_rate)], tuple, None, DecodeReport())
            samples = np.ascontiguousarray(mono_block.samples[0])
        return self._resampler.resample_chunk(samples) if self._resampler else samples

    def flush_samples(self) -> np.ndarray:
        """Return the samples that the resampler has delayed, at the end of the input."""
        no_samples = np.empty(0, np.float32)
        return self._resampler.resample_chunk(no_samples, last=True) if self._resampler else no_samples


def _scale_to_float32(block: Any) -> np.ndarray:
    """Return a copy with a full scale of 1. The dtype sets the scale, because one block's peak does not reveal it."""
    try:
        samples = np.asarray(block)
    except TypeError, ValueError, RuntimeError:
        raise make_argument_error("samples", "an array or bytes", block) from None
    is_pcm = samples.dtype.kind == "i" and samples.itemsize in (2, 4)
    if not (is_pcm or samples.dtype.kind == "f"):
        raise InvalidArgumentError(f"samples has dtype {samples.dtype}. Pass floats, int16, int32 or bytes.")
    if not (samples.ndim == 1 or (samples.ndim == 2 and samples.shape[1] <= MAX_CHANNEL_COUNT)):
        if samples.ndim != 2 or len(samples) > MAX_CHANNEL_COUNT:
            raise InvalidArgumentError(
                f"samples has shape {samples.shape}. Pass (samples,) or (samples, channels), with at most "
                f"{MAX_CHANNEL_COUNT} channels."
            )
        samples = samples.T
    if is_pcm:
        return samples.astype(np.float32) * np.float32(2.0 ** (1 - 8 * samples.itemsize))
    if not float(np.abs(samples).max(initial=0)) <= MAX_PEAK:  # The negated form also catches NaN.
        raise InvalidArgumentError(f"samples has values that are NaN or exceed {MAX_PEAK:g}. Scale them to [-1, 1].")
    return samples.astype(np.float32)
