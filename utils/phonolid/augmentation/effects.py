"""Audio effects and synthetic non-speech signals, with which models learn to ignore the speaker and the channel.

All audio is mono, with shape (sample_count,). An effect returns a new array of the same length, unless stated.
"""

import io
from collections.abc import Sequence

import numpy as np
import soundfile
import soxr

TELEPHONE_LOW_HZ = 300
TELEPHONE_HIGH_HZ = 3400
MAX_TELEPHONE_CUTOFF_HZ = 4200  # `limit_bandwidth` treats a lower cutoff as a telephone line
MU_LAW_MU = 255
MU_LAW_MAX_CODE = 127
GSM_SAMPLE_RATE = 8000
FILTER_GRID_SIZE = 400  # frequencies at which a band-pass response is specified
WAVETABLE_SIZE = 2048


def change_speed(samples: np.ndarray, factor: float) -> np.ndarray:
    """Apply speed perturbation, which divides the length by `factor` and multiplies all frequencies by it.

    A factor above 1 simulates a shorter vocal tract.
    """
    return soxr.resample(samples, factor, 1.0, "LQ")


def apply_random_equaliser(samples: np.ndarray, rng: np.random.Generator, gain_std_db: float) -> np.ndarray:
    """Simulate a microphone, with normally distributed gains of deviation `gain_std_db` at nine frequencies."""
    return _apply_frequency_response(samples, 10 ** (rng.normal(0, gain_std_db, 9) / 20))


def simulate_telephone(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Apply the telephone band-pass filter and 8-bit μ-law quantisation."""
    edges_hz = [TELEPHONE_LOW_HZ - 100, TELEPHONE_LOW_HZ + 50, TELEPHONE_HIGH_HZ - 100, TELEPHONE_HIGH_HZ + 200]
    filtered = _apply_band_pass(samples, sample_rate, edges_hz)
    full_scale = 2 * np.abs(filtered).max(initial=1e-9)
    compressed = np.log1p(MU_LAW_MU * np.abs(filtered) / full_scale)
    codes = np.rint(compressed * np.float32(MU_LAW_MAX_CODE / np.log1p(MU_LAW_MU)))
    expanded = np.expm1(codes * np.float32(np.log1p(MU_LAW_MU) / MU_LAW_MAX_CODE))
    return np.sign(filtered) * expanded * (full_scale / MU_LAW_MU)


def apply_random_clipping(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Clip at a random level between 0 and 30 dB below the peak."""
    limit = np.abs(samples).max() * np.float32(10 ** rng.uniform(-1.5, 0))
    return samples.clip(-limit, limit)


def limit_bandwidth(samples: np.ndarray, sample_rate: int, cutoff_hz: float) -> np.ndarray:
    """Remove everything above `cutoff_hz`. A cutoff in the telephone range also removes the bass, as a line does."""
    is_telephone = cutoff_hz < MAX_TELEPHONE_CUTOFF_HZ
    lower_edges_hz = [TELEPHONE_LOW_HZ - 100, TELEPHONE_LOW_HZ + 50] if is_telephone else [-100, 0]
    return _apply_band_pass(samples, sample_rate, [*lower_edges_hz, cutoff_hz - 300, cutoff_hz])


def apply_codec(samples: np.ndarray, sample_rate: int, codec: str) -> np.ndarray:
    """Encode and decode with a lossy codec.

    Args:
        samples: The audio.
        sample_rate: In Hz.
        codec: libsndfile's "GSM610", the mobile telephone codec, or "MPEG_LAYER_III", used at its lowest quality.

    Returns:
        The decoded audio, with a peak amplitude of about 0.7.
    """
    if codec == "GSM610":
        codec_rate = GSM_SAMPLE_RATE
        format_options: dict[str, object] = {"format": "WAV"}
    else:
        codec_rate = sample_rate
        format_options = {"format": "MP3", "compression_level": 0.95}
    resampled = soxr.resample(samples, sample_rate, codec_rate, "LQ")
    encoded = io.BytesIO()
    soundfile.write(encoded, 0.7 * resampled / np.abs(resampled).max(initial=1e-9), codec_rate, codec, **format_options)
    decoded, _ = soundfile.read(io.BytesIO(encoded.getvalue()), dtype="float32")
    decoded = soxr.resample(decoded, codec_rate, sample_rate)
    return np.pad(decoded, (0, max(0, len(samples) - len(decoded))))[: len(samples)]


def apply_impulse_response(samples: np.ndarray, impulse_response: np.ndarray) -> np.ndarray:
    """Convolve with `impulse_response`, and truncate the result to the length of `samples`."""
    fft_size = _round_up_fft_size(len(samples) + len(impulse_response))
    spectrum = np.fft.rfft(samples, fft_size, norm="ortho") * np.fft.rfft(impulse_response, fft_size, norm="ortho")
    return np.fft.irfft(spectrum, fft_size)[: len(samples)] * np.float32(fft_size)


def add_synthetic_reverb(
    samples: np.ndarray,
    sample_rate: int,
    rng: np.random.Generator,
    rt60_range_seconds: tuple[float, float] = (0.1, 0.5),
    reverb_gain_range: tuple[float, float] = (0.1, 0.7),
) -> np.ndarray:
    """Convolve with a direct path followed by exponentially decaying noise.

    Args:
        samples: The audio.
        sample_rate: In Hz.
        rng: The source of randomness.
        rt60_range_seconds: The range from which the time to decay by 60 dB is drawn.
        reverb_gain_range: The range from which the reverberant-to-direct amplitude ratio is drawn.
    """
    length = int(sample_rate * rng.uniform(*rt60_range_seconds))
    impulse_response = (rng.normal(size=length) * np.geomspace(1, 1e-3, length)).astype(np.float32)
    impulse_response *= rng.uniform(*reverb_gain_range) / np.linalg.norm(impulse_response)
    impulse_response[0] = 1
    return apply_impulse_response(samples, impulse_response)


def mix_at_snr(samples: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    """Add `noise`, of the same length, scaled to give a signal-to-noise ratio of `snr_db`."""
    return samples + noise * np.float32(10 ** (-snr_db / 20) * samples.std() / (noise.std() + 1e-9))


def generate_coloured_noise(sample_count: int, rng: np.random.Generator) -> np.ndarray:
    """Generate stationary noise with a random spectral slope and ripple."""
    slope = np.arange(1, 34) ** -rng.uniform(0, 1.3)
    ripple = 10 ** (rng.normal(0, 3, 33) / 20)
    return _apply_frequency_response(rng.standard_normal(sample_count, np.float32), slope * ripple)


def generate_modulated_noise(sample_count: int, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    """Generate coloured noise under a random piecewise-linear envelope, from slow swells to short bursts."""
    knot_count = int(sample_count / sample_rate * 10 ** rng.uniform(0, 1.3)) + 2
    knot_gains = rng.random(knot_count) ** rng.uniform(0, 6)
    envelope = np.interp(np.arange(sample_count), np.linspace(0, sample_count, knot_count), knot_gains)
    return generate_coloured_noise(sample_count, rng) * envelope.astype(np.float32)


def generate_tones(sample_count: int, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    """Generate one or two gated tones, which resemble beeps, dialling, ringing, buzzers or a siren."""
    times = np.arange(sample_count) / sample_rate
    burst_rate_hz = 10 ** rng.uniform(-0.4, 0.9)
    burst_indices, burst_phases = np.divmod(times * burst_rate_hz, 1)
    sweep_depth = rng.choice([0, 0, 0, 0.1, 0.4])
    sweep = 1 + sweep_depth * np.sin(times * 10 ** rng.uniform(0, 1.4))
    varies_by_burst = rng.random() < 0.4
    samples = np.zeros(sample_count)
    for _ in range(rng.integers(1, 3)):
        base_frequency_hz = 10 ** rng.uniform(1.9, 3.4)
        burst_ratios = rng.uniform(0.75, 1.3, int(burst_indices[-1]) + 1)
        ratios = burst_ratios[burst_indices.astype(int)] if varies_by_burst else 1.0
        samples += np.sin(2 * np.pi * np.cumsum(base_frequency_hz * ratios * sweep) / sample_rate)
    if rng.random() < 0.3:
        distortion_gain = 10 ** rng.uniform(0, 1.5)
        samples = np.tanh(distortion_gain * (samples + rng.random()))
    duty_cycle = rng.uniform(0.15, 1.1)
    return (samples * (burst_phases < duty_cycle)).astype(np.float32)


def generate_music(sample_count: int, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    """Generate up to seven tracks of synthetic instruments and drums, which play random notes on a common beat."""
    samples = np.zeros(sample_count, np.float32)
    beat_samples = int(sample_rate * rng.uniform(0.07, 0.35))
    for _ in range(rng.integers(1, 8)):
        onset_interval_samples = beat_samples * rng.choice([1, 1, 2, 2, 4, 8])
        release_samples = int(sample_rate * rng.uniform(0, 0.4))
        times = np.arange(onset_interval_samples + release_samples) / sample_rate
        is_drum = rng.random() < 0.35
        notes = _synthesise_drum_hits(times, rng) if is_drum else _synthesise_notes(times, sample_rate, rng)
        gain = 10 ** rng.uniform(-0.7, 0)
        note_density = rng.uniform(0.5, 1.3)
        for onset in range(beat_samples * rng.integers(2), sample_count, onset_interval_samples):
            if rng.random() < note_density:
                note = notes[rng.integers(len(notes))]
                samples[onset : onset + len(times)] += gain * note[: sample_count - onset]
    saturation_gain = np.float32(10 ** rng.uniform(-1.5, 0.2) / (samples.std() + 1e-9))
    return np.tanh(samples * saturation_gain)


def _synthesise_drum_hits(times: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Return two exponentially decaying noise bursts, sampled at `times` in seconds."""
    hits = []
    for _ in range(2):
        noise = apply_random_equaliser(generate_coloured_noise(len(times), rng), rng, 8)
        hits.append(noise / noise.std() * np.exp(-times * rng.uniform(5, 50)))
    return hits


def _synthesise_notes(times: np.ndarray, sample_rate: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Return four notes or chords of one random timbre, which may have vibrato, a glide or decaying brightness."""
    lowest_pitch_hz = 2 ** rng.uniform(5.3, 9.5)
    chord_semitones = np.array([0, *rng.choice([0.1, 3, 4, 7, 12], rng.integers(3))])
    spectral_slope = np.arange(1, 81) ** -rng.uniform(0, 2)
    partial_amplitudes = spectral_slope * rng.random(80) ** rng.uniform(0, 3)
    decay = np.exp(-times * 12 * rng.random() ** 2)
    attack = np.minimum(times * 10 ** rng.uniform(0.7, 3), 1)
    envelope = decay * attack
    vibrato = rng.choice([0, 0, 0.0004]) * np.sin(35 * times)
    glide = rng.choice([0, 0, 0, 0.2, -0.1]) * times**2
    warped_times = times + vibrato + glide
    brightness = np.exp(-times * rng.choice([0, 5, 15]))
    notes = []
    for root_semitones in rng.integers(15, size=4):
        note = np.zeros(len(times))
        for pitch_hz in lowest_pitch_hz * 2 ** ((root_semitones + chord_semitones) / 12):
            spectrum = np.append(0, partial_amplitudes[: max(1, int(sample_rate / 2 / pitch_hz))])  # up to Nyquist
            low_pass_spectrum = spectrum / np.arange(1, len(spectrum) + 1) ** 2
            wavetable, low_pass_wavetable = np.fft.irfft([spectrum, low_pass_spectrum], WAVETABLE_SIZE)
            phases = (warped_times * pitch_hz * WAVETABLE_SIZE).astype(int) % WAVETABLE_SIZE
            note += brightness * wavetable[phases] + (1 - brightness) * low_pass_wavetable[phases]
        notes.append(note / note.std() * envelope)
    return notes


def _round_up_fft_size(length: int) -> int:
    """Round up to 4, 5, 6 or 7 times a power of two, for which the FFT is fast."""
    step = 1 << max(0, length.bit_length() - 3)
    return -(-length // step) * step


def _apply_band_pass(samples: np.ndarray, sample_rate: int, edges_hz: Sequence[float]) -> np.ndarray:
    """Apply a trapezoidal response, whose gains at the four `edges_hz` are 0, 1, 1 and 0."""
    frequencies_hz = np.linspace(0, sample_rate / 2, FILTER_GRID_SIZE)
    return _apply_frequency_response(samples, np.interp(frequencies_hz, edges_hz, [0, 1, 1, 0]))


def _apply_frequency_response(samples: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Apply a zero-phase filter that has `gains` at evenly spaced frequencies from 0 to Nyquist."""
    spectrum = np.fft.rfft(samples, _round_up_fft_size(len(samples) + 2), norm="ortho")
    bin_positions = np.linspace(0, len(gains) - 1, len(spectrum))
    spectrum *= np.interp(bin_positions, np.arange(len(gains)), gains).astype(np.float32)
    return np.fft.irfft(spectrum, norm="ortho")[: len(samples)]
