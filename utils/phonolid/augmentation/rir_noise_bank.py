"""Room impulse responses (RIRs) and noise spectrograms, compact enough to be stored with the network."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
lazy import pyroomacoustics  # in the `recognisers` extra

from phonolid.augmentation import effects
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.stored_types import register_stored_type

SPEED_OF_SOUND_METRES_PER_SECOND = 343.0
SABINE_SECONDS_PER_METRE = 0.161
OCTAVE_CENTRES_HZ = (125, 250, 500, 1000, 2000, 4000, 8000)
SURFACES = ("east", "west", "north", "south", "floor", "ceiling")
SURFACE_SCATTERING = 0.2
MICROPHONES_PER_ROOM = 4
MIN_WALL_DISTANCE_METRES = 0.2
MAX_SIMULATED_RIR_SECONDS = 1.2
# pyroomacoustics delays every response by 40 samples for its fractional-delay filter. The last 8 are kept.
TRIMMED_DELAY_SAMPLES = 32

NOISE_HOP_SAMPLES = 256  # 16 ms
NOISE_FFT_SIZE = 2 * NOISE_HOP_SAMPLES
NOISE_BAND_COUNT = 20
NOISE_FRAME_COUNT = 256  # about 4 s
MAX_NOISE_ATTENUATION_DB = 100

MAX_STORED_RIR_COUNT = 32
MAX_STORED_RIR_SECONDS = 0.8
MAX_STORED_NOISE_COUNT = 120


@register_stored_type("Scenes", impulse_responses="rooms", noise_spectrograms="noises")
@dataclass(frozen=True)
class RirNoiseBank:
    """Rooms and noises for augmenting enrolment speech. All audio is at SAMPLE_RATE.

    Attributes:
        impulse_responses: The RIRs, in float16.
        noise_spectrograms: Coarse spectrograms of real noises, in dB below their peak, as uint8.
            Shape (noise_count, NOISE_FRAME_COUNT, NOISE_BAND_COUNT).
    """

    impulse_responses: tuple[np.ndarray, ...]
    noise_spectrograms: np.ndarray

    @classmethod
    def from_recordings(cls, impulse_responses: Sequence[np.ndarray], noises: Sequence[np.ndarray]) -> RirNoiseBank:
        """Subsample and compress RIRs from `simulate_room_impulse_responses`, and noise recordings."""
        selected_responses = impulse_responses[:: MICROPHONES_PER_ROOM + 1][:MAX_STORED_RIR_COUNT]  # one per room
        max_rir_samples = int(MAX_STORED_RIR_SECONDS * SAMPLE_RATE)
        noise_stride = max(1, math.ceil(len(noises) / MAX_STORED_NOISE_COUNT))
        spectrograms = np.array([_compute_noise_spectrogram(noise) for noise in noises[::noise_stride]], np.uint8)
        return cls(
            tuple(response[:max_rir_samples].astype(np.float16) for response in selected_responses),
            spectrograms.reshape(-1, NOISE_FRAME_COUNT, NOISE_BAND_COUNT),
        )

    def apply_random_rir(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Convolve `samples` with a random RIR, or with synthetic reverberation if the bank has none."""
        if not self.impulse_responses:
            return effects.add_synthetic_reverb(samples, SAMPLE_RATE, rng)
        impulse_response = self.impulse_responses[rng.integers(len(self.impulse_responses))]
        return effects.apply_impulse_response(samples, impulse_response.astype(np.float32))

    def generate_noise(self, sample_count: int, rng: np.random.Generator) -> np.ndarray:
        """Shape white noise by a random spectrogram, or generate coloured noise if the bank has none."""
        if not len(self.noise_spectrograms):
            return effects.generate_coloured_noise(sample_count, rng)
        first_frame = rng.integers(NOISE_FRAME_COUNT)
        frame_indices = (first_frame + np.arange(sample_count // NOISE_HOP_SAMPLES + 2)) % NOISE_FRAME_COUNT
        attenuations_db = self.noise_spectrograms[rng.integers(len(self.noise_spectrograms)), frame_indices]
        gains = np.float32(10) ** (attenuations_db / np.float32(-20)) @ _make_band_filters()
        white_spectra = rng.standard_normal((*gains.shape, 2), np.float32).view(np.complex64)[..., 0]
        frames = np.fft.irfft(gains * white_spectra) * np.sqrt(np.hanning(NOISE_FFT_SIZE), dtype=np.float32)
        halves = frames.reshape(-1, 2, NOISE_HOP_SAMPLES)
        return (halves[1:, 0] + halves[:-1, 1]).ravel()[:sample_count]  # overlap-add


def simulate_room_impulse_responses(response_count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Simulate rooms from the size of a kitchen to that of a hall, with microphones 0.55 to 5 m from the source.

    Args:
        response_count: The number of responses, which is rounded up to a multiple of MICROPHONES_PER_ROOM.
        rng: Draws the rooms. pyroomacoustics also draws from its own generator.

    Yields:
        Responses at SAMPLE_RATE that have unit energy and start at the direct path.
    """
    for _ in range(math.ceil(response_count / MICROPHONES_PER_ROOM)):
        base_size = rng.uniform([2.5, 2.5, 2.3], [6, 5, 3])
        room_size = base_size * np.exp(rng.random() ** 2 * np.array([1.2, 1.1, 0.6]))
        materials = _draw_materials(room_size, rng)
        room = pyroomacoustics.ShoeBox(
            room_size, fs=SAMPLE_RATE, materials=materials, max_order=3, air_absorption=True, use_rand_ism=True
        )
        room.set_ray_tracing(n_rays=2000)
        source = np.append(rng.uniform(0.15, 0.85, 2) * room_size[:2], rng.uniform(1, 1.8))
        microphones = _draw_microphone_positions(room_size, source, rng)
        room.add_source(source).add_microphone_array(np.transpose(microphones)).compute_rir()
        for microphone, (response,) in zip(microphones, room.rir, strict=True):
            delay_samples = int(np.linalg.norm(microphone - source) / SPEED_OF_SOUND_METRES_PER_SECOND * SAMPLE_RATE)
            trimmed = response[delay_samples + TRIMMED_DELAY_SAMPLES :][: int(MAX_SIMULATED_RIR_SECONDS * SAMPLE_RATE)]
            yield (trimmed / np.linalg.norm(trimmed)).astype(np.float32)


def _draw_materials(room_size: np.ndarray, rng: np.random.Generator) -> dict[str, pyroomacoustics.Material]:
    """Draw a reverberation time, and absorption coefficients around the one that Sabine's formula gives for it."""
    volume = room_size.prod()
    surface_area = 2 * room_size @ np.roll(room_size, 1)
    rt60_seconds = np.exp(rng.uniform(np.log(0.2), np.log(1.1))) * (volume / 60) ** 0.12
    mean_absorption = min(0.8, SABINE_SECONDS_PER_METRE * volume / surface_area / rt60_seconds)
    spectral_tilt = np.linspace(-1, 1, len(OCTAVE_CENTRES_HZ)) * rng.uniform(0, 0.5)
    octave_absorption = mean_absorption * np.exp(spectral_tilt + rng.normal(0, 0.15, len(OCTAVE_CENTRES_HZ)))
    materials = {}
    for surface in SURFACES:
        coefficients = np.clip(octave_absorption * rng.uniform(0.6, 1.4), 0.01, 0.95).tolist()
        absorption = {"coeffs": coefficients, "center_freqs": OCTAVE_CENTRES_HZ}
        materials[surface] = pyroomacoustics.Material(absorption, SURFACE_SCATTERING)
    return materials


def _draw_microphone_positions(room_size: np.ndarray, source: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Draw positions at log-uniform distances from `source`, and reject those that are not inside the room."""
    positions: list[np.ndarray] = []
    while len(positions) < MICROPHONES_PER_ROOM:
        direction = rng.normal(size=3) * [1, 1, 0.3]
        distance_metres = np.exp(rng.uniform(np.log(0.55), np.log(5)))
        position = source + direction / np.linalg.norm(direction) * distance_metres
        if ((position > MIN_WALL_DISTANCE_METRES) & (position < room_size - MIN_WALL_DISTANCE_METRES)).all():
            positions.append(position)
    return positions


@cache
def _make_band_filters() -> np.ndarray:
    """Return triangular filters that sum to 1 in every FFT bin, shape (NOISE_BAND_COUNT, bin_count)."""
    centres_hz = np.geomspace(300, SAMPLE_RATE / 2 + 300, NOISE_BAND_COUNT) - 300
    frequencies_hz = np.fft.rfftfreq(NOISE_FFT_SIZE, 1 / SAMPLE_RATE)
    filters = [np.interp(frequencies_hz, centres_hz, one_hot) for one_hot in np.eye(NOISE_BAND_COUNT)]
    return np.array(filters, np.float32)


def _compute_noise_spectrogram(noise: np.ndarray) -> np.ndarray:
    """Return the band levels in dB below their peak, shape (NOISE_FRAME_COUNT, NOISE_BAND_COUNT)."""
    looped = np.resize(noise, (NOISE_FRAME_COUNT + 1) * NOISE_HOP_SAMPLES)
    frames = np.lib.stride_tricks.sliding_window_view(looped, NOISE_FFT_SIZE)[::NOISE_HOP_SAMPLES]
    filters = _make_band_filters()
    power = np.abs(np.fft.rfft(frames * np.hanning(NOISE_FFT_SIZE))) ** 2 @ filters.T / filters.sum(axis=1) + 1e-20
    return np.minimum(10 * np.log10(power.max() / power), MAX_NOISE_ATTENUATION_DB).round().astype(np.uint8)
