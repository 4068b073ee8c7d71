"""The augmented copies of enrolment speech. Every language gets the same ones, so none is identified by its channel."""

from collections.abc import Iterator
from enum import IntEnum
from zlib import crc32

import numpy as np

from phonolid.augmentation import effects
from phonolid.augmentation.rir_noise_bank import RirNoiseBank
from phonolid.common.constants import SAMPLE_RATE
from phonolid.encoders.speech_chunk import SpeechChunk

SPEED_FACTORS = (0.9, 1.06, 1.17)  # assigned at random to the three enrolled copies
CHILD_SPEED_RANGE = (1.15, 1.4)
NOISE_SNR_RANGE_DB = (0, 12)
NOISY_RIR_SNR_RANGE_DB = (10, 25)
CHILD_SNR_RANGE_DB = (5, 40)
CROP_RANGE_SECONDS = (0.4, 3.0)


class Augmentation(IntEnum):
    """The type of a copy, in the order in which copies are generated."""

    ORIGINAL = 0
    RIR = 1
    NOISE = 2
    TELEPHONE_OR_NOISY_RIR = 3
    SYNTHETIC_REVERB = 4
    CHILD = 5
    CROP = 6


# The remaining types serve only to estimate the within-class covariance and the score model.
ENROLLED_AUGMENTATIONS = (
    Augmentation.ORIGINAL,
    Augmentation.RIR,
    Augmentation.NOISE,
    Augmentation.TELEPHONE_OR_NOISY_RIR,
)


def generate_augmented_copies(chunk: SpeechChunk, bank: RirNoiseBank) -> Iterator[SpeechChunk]:
    """Yield one copy of `chunk` for each Augmentation, in order. The random seed depends only on its samples."""
    samples = chunk.audio.samples
    rng = np.random.default_rng(crc32(samples.data))

    def add_noise(signal: np.ndarray, snr_range_db: tuple[float, float]) -> np.ndarray:
        return effects.mix_at_snr(signal, bank.generate_noise(len(signal), rng), rng.uniform(*snr_range_db))

    yield chunk
    rir_input, noise_input, channel_input = (
        effects.change_speed(samples, speed) for speed in rng.permutation(SPEED_FACTORS)
    )
    yield chunk.replace_samples(bank.apply_random_rir(rir_input, rng))
    yield chunk.replace_samples(add_noise(noise_input, NOISE_SNR_RANGE_DB))
    if rng.random() < 0.5:
        yield chunk.replace_samples(
            effects.simulate_telephone(effects.apply_random_clipping(channel_input, rng), SAMPLE_RATE)
        )
    else:
        yield chunk.replace_samples(add_noise(bank.apply_random_rir(channel_input, rng), NOISY_RIR_SNR_RANGE_DB))
    yield chunk.replace_samples(
        effects.add_synthetic_reverb(
            samples, SAMPLE_RATE, rng, rt60_range_seconds=(0.3, 1.0), reverb_gain_range=(0.5, 2.2)
        )
    )
    child_voice = effects.change_speed(samples, rng.uniform(*CHILD_SPEED_RANGE))
    yield chunk.replace_samples(add_noise(child_voice, CHILD_SNR_RANGE_DB))
    crop_length = min(len(samples), int(SAMPLE_RATE * np.exp(rng.uniform(*np.log(CROP_RANGE_SECONDS)))))
    crop_start = rng.integers(len(samples) - crop_length + 1)
    yield chunk.replace_samples(samples[crop_start : crop_start + crop_length])
