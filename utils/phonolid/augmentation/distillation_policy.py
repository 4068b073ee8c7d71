"""The augmentation policy for distilling the network: which effects a training clip gets, and how often.

The order of the random draws is part of a batch's definition. Changing it changes the trained network.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from phonolid.augmentation import effects
from phonolid.common.constants import SAMPLE_RATE

SYNTHETIC_CLIP_SAMPLES = 4 * SAMPLE_RATE
STATIONARY_NOISE_COUNT = 100
# Repeats set the proportions.
SYNTHETIC_GENERATORS = (*[effects.generate_music] * 3, effects.generate_tones, effects.generate_modulated_noise)
CHANNEL_OFFSET_KNOT_COUNT = 7

type Range = tuple[float, float]  # the bounds of a uniform distribution


@dataclass(frozen=True)
class AugmentationOptions:
    """The probabilities and parameter ranges of `ClipAugmenter`. Log ratios are natural logarithms."""

    # Speaker and speaking rate.
    log_speed_range: Range = (-0.18, 0.18)
    child_voice_probability: float = 0.12
    child_log_speed_range: Range = (0.1, 0.47)
    log_tempo_range: Range = (-0.15, 0.15)

    # Reverberation: a simulated room's impulse response, or else exponentially decaying noise.
    reverb_probability: float = 0.42
    rir_fraction: float = 0.7
    rt60_range_seconds: Range = (0.2, 1.0)
    reverb_gain_range: Range = (0.3, 2.5)

    # Additive noise. A speech clip gets at most one of these four types.
    recorded_noise_probability: float = 0.3
    recorded_noise_snr_range_db: Range = (0, 20)
    stationary_noise_probability: float = 0.12
    stationary_noise_snr_range_db: Range = (3, 30)
    babble_probability: float = 0.05
    babble_snr_range_db: Range = (6, 20)
    synthetic_noise_probability: float = 0.05
    synthetic_noise_snr_range_db: Range = (5, 22)
    # Recorded noises are few, so they are also resampled, and reversed a quarter of the time.
    noise_log_speed_range: Range = (-0.4, 0.4)

    # Channel. A clip gets at most one of these five effects.
    clipping_probability: float = 0.05
    telephone_probability: float = 0.15
    gsm_probability: float = 0.05
    mp3_probability: float = 0.01
    low_pass_probability: float = 0.08
    low_pass_cutoffs_hz: tuple[float, ...] = (3700, 3700, 5200, 6500)

    # Non-speech clips: a recorded or else a synthetic noise, possibly mixed with a second one, over stationary noise.
    non_speech_recorded_fraction: float = 0.65
    non_speech_mix_probability: float = 0.25
    non_speech_mix_snr_range_db: Range = (0, 15)
    non_speech_reverb_probability: float = 0.4
    non_speech_floor_snr_range_db: Range = (10, 90)

    # Features. A smooth offset across the bands simulates the inaccurate mean normalisation of a short recording.
    channel_offset_std: float = 0.12
    masking_probability: float = 0.5
    max_masked_bands: int = 7
    max_masked_frames: int = 9


@dataclass(frozen=True)
class ClipAugmenter:
    """Applies random effects to training clips at SAMPLE_RATE.

    Attributes:
        impulse_responses: Room impulse responses. There must be at least one.
        noises: Noise recordings. If there are none, synthetic noises replace them.
        clips_per_generator: How many clips to generate, on first use, with each entry of SYNTHETIC_GENERATORS.
        options: The probabilities and parameter ranges.
    """

    impulse_responses: Sequence[np.ndarray]
    noises: Sequence[np.ndarray]
    clips_per_generator: int
    options: AugmentationOptions = AugmentationOptions()

    def draw_speed(self, rng: np.random.Generator) -> float:
        """Draw a speed perturbation factor. The highest factors give the pitch and formants of a small child."""
        is_child = rng.random() < self.options.child_voice_probability
        log_speed_range = self.options.child_log_speed_range if is_child else self.options.log_speed_range
        return np.exp(rng.uniform(*log_speed_range))

    def draw_tempo(self, rng: np.random.Generator) -> float:
        """Draw a factor for the speaking rate."""
        return np.exp(rng.uniform(*self.options.log_tempo_range))

    def augment_speech(
        self,
        samples: np.ndarray,
        draw_babble: Callable[[int, np.random.Generator], np.ndarray],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Apply reverberation, additive noise and a channel effect, each with its probability.

        Args:
            samples: Speech, shape (sample_count,).
            draw_babble: Returns the given number of samples of overlapping speech.
            rng: The source of randomness.

        Returns:
            Shape (sample_count,).
        """
        if rng.random() < self.options.reverb_probability:
            samples = self._add_reverb(samples, rng)
        return self._apply_channel(self._add_noise(samples, draw_babble, rng), rng)

    def generate_non_speech(self, sample_count: int, rng: np.random.Generator) -> np.ndarray:
        """Generate a clip of noise, music or tones, as a negative example for speech detection."""
        options = self.options
        if rng.random() < options.non_speech_recorded_fraction:
            # The louder of two excerpts, because an excerpt may be silent.
            samples = max((self._draw_recorded_noise(sample_count, rng) for _ in range(2)), key=np.std)
        else:
            samples = self._draw_synthetic_noise(sample_count, rng)
        if rng.random() < options.non_speech_mix_probability:
            noise = self._draw_recorded_noise(sample_count, rng)
            samples = effects.mix_at_snr(samples, noise, rng.uniform(*options.non_speech_mix_snr_range_db))
        if rng.random() < options.non_speech_reverb_probability:
            samples = self._add_reverb(samples, rng)
        noise = self._draw_stationary_noise(sample_count, rng)
        samples = effects.mix_at_snr(samples, noise, rng.uniform(*options.non_speech_floor_snr_range_db))
        return self._apply_channel(samples, rng)

    def augment_features(self, features: np.ndarray, band_count: int, rng: np.random.Generator) -> None:
        """Add a channel offset and apply SpecAugment masks, in place.

        Args:
            features: Shape (frame_count, dimension).
            band_count: The number of leading columns that are log mel bands.
            rng: The source of randomness.
        """
        knot_offsets = rng.normal(0, self.options.channel_offset_std, CHANNEL_OFFSET_KNOT_COUNT)
        knot_bands = np.linspace(0, band_count, CHANNEL_OFFSET_KNOT_COUNT)
        features[:, :band_count] += np.interp(np.arange(band_count), knot_bands, knot_offsets)
        if rng.random() < self.options.masking_probability:
            first_band = rng.integers(band_count)
            first_frame = rng.integers(len(features))
            features[:, first_band : first_band + rng.integers(self.options.max_masked_bands + 1)] = 0
            features[first_frame : first_frame + rng.integers(self.options.max_masked_frames + 1)] = 0

    def _add_reverb(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        options = self.options
        if rng.random() < options.rir_fraction:
            impulse_response = self.impulse_responses[int(rng.integers(len(self.impulse_responses)))]
            return effects.apply_impulse_response(samples, impulse_response)
        return effects.add_synthetic_reverb(
            samples, SAMPLE_RATE, rng, options.rt60_range_seconds, options.reverb_gain_range
        )

    def _add_noise(
        self,
        samples: np.ndarray,
        draw_babble: Callable[[int, np.random.Generator], np.ndarray],
        rng: np.random.Generator,
    ) -> np.ndarray:
        options = self.options
        noise_type = _draw_category(
            rng,
            recorded=options.recorded_noise_probability,
            stationary=options.stationary_noise_probability,
            babble=options.babble_probability,
            synthetic=options.synthetic_noise_probability,
        )
        match noise_type:
            case "recorded":
                noise = self._draw_recorded_noise(len(samples), rng)
                snr_range_db = options.recorded_noise_snr_range_db
            case "stationary":
                noise = self._draw_stationary_noise(len(samples), rng)
                snr_range_db = options.stationary_noise_snr_range_db
            case "babble":
                noise = draw_babble(len(samples), rng)
                snr_range_db = options.babble_snr_range_db
            case "synthetic":
                noise = self._draw_synthetic_noise(len(samples), rng)
                snr_range_db = options.synthetic_noise_snr_range_db
            case _:
                return samples
        return effects.mix_at_snr(samples, noise, rng.uniform(*snr_range_db))

    def _apply_channel(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        options = self.options
        channel_effect = _draw_category(
            rng,
            clipping=options.clipping_probability,
            telephone=options.telephone_probability,
            gsm=options.gsm_probability,
            mp3=options.mp3_probability,
            low_pass=options.low_pass_probability,
        )
        match channel_effect:
            case "clipping":
                return effects.apply_random_clipping(samples, rng)
            case "telephone":
                return effects.simulate_telephone(samples, SAMPLE_RATE)
            case "gsm":
                return effects.apply_codec(samples, SAMPLE_RATE, "GSM610")
            case "mp3":
                return effects.apply_codec(samples, SAMPLE_RATE, "MPEG_LAYER_III")
            case "low_pass":
                return effects.limit_bandwidth(samples, SAMPLE_RATE, float(rng.choice(options.low_pass_cutoffs_hz)))
        return samples

    def _draw_recorded_noise(self, sample_count: int, rng: np.random.Generator) -> np.ndarray:
        speed = np.exp(rng.uniform(*self.options.noise_log_speed_range))
        excerpt = _draw_looped_excerpt(self.noises or self._synthetic_clips, int(sample_count * speed) + 4, rng)
        time_direction = rng.choice([1, 1, 1, -1])
        return effects.change_speed(excerpt, speed)[:sample_count][::time_direction]

    def _draw_stationary_noise(self, sample_count: int, rng: np.random.Generator) -> np.ndarray:
        return _draw_looped_excerpt(self._stationary_clips, sample_count, rng)

    def _draw_synthetic_noise(self, sample_count: int, rng: np.random.Generator) -> np.ndarray:
        return _draw_looped_excerpt(self._synthetic_clips, sample_count, rng)

    @cached_property
    def _synthetic_clips(self) -> list[np.ndarray]:
        rng = np.random.default_rng(0)
        generators = SYNTHETIC_GENERATORS * self.clips_per_generator
        return [generate(SYNTHETIC_CLIP_SAMPLES, SAMPLE_RATE, rng).astype(np.float32) for generate in generators]

    @cached_property
    def _stationary_clips(self) -> list[np.ndarray]:
        rngs = map(np.random.default_rng, range(STATIONARY_NOISE_COUNT))
        return [effects.generate_coloured_noise(SYNTHETIC_CLIP_SAMPLES, rng) for rng in rngs]


def _draw_category(rng: np.random.Generator, **probabilities: float) -> str | None:
    """Return one keyword with its probability, or None with the remaining probability."""
    draw = rng.random()
    for category, threshold in zip(probabilities, accumulate(probabilities.values()), strict=True):
        if draw < threshold:
            return category
    return None


def _draw_looped_excerpt(clips: Sequence[np.ndarray], sample_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `sample_count` samples from a random offset of a random clip, which repeats as often as needed."""
    clip = clips[int(rng.integers(len(clips)))]
    first_pass = clip[rng.integers(len(clip)) :]
    repeat_count = math.ceil((sample_count - len(first_pass)) / len(clip))
    return np.concatenate([first_pass, *[clip] * repeat_count])[:sample_count]
