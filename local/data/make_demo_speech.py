#!/usr/bin/env python3
"""Synthesise speech from the demo grammars with espeak-ng, and list the recordings in manifest.tsv.

Each voice has its own pitch and speaking rate. Each combination of voice and language has its own simulated microphone,
room and noise level.
"""

import io
import random
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import numpy as np
import soundfile

from demo_grammar import Grammar
from phonolid.audio import resample_audio
from phonolid.augmentation import effects
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.progress import track_progress
from phonolid.common.tables import write_tsv
from phonolid.lm.g2p import get_espeak_voice, run_espeak
from phonolid_recipe.stage import Stage

POOL_COUNT = 3
EXTRA_CANDIDATE_COUNT = 30  # Drawn in addition to twice the expected need, so that small requests are also met.


@dataclass(frozen=True)
class SynthesisOptions:
    """The random variation of the synthetic speech. Each range is sampled uniformly.

    Attributes:
        pitch_range: A speaker's mean pitch, on espeak-ng's scale of 0 to 99.
        pitch_deviation: The standard deviation of the pitch between a speaker's utterances.
        words_per_minute_range: A speaker's mean speaking rate.
        words_per_minute_deviation: The standard deviation of the speaking rate between a speaker's utterances.
        speed_range: A channel's speed perturbation factor.
        equaliser_gain_db: The standard deviation of the gains of a channel's random equaliser.
        snr_offset_range_db: A channel's offset from the mean signal-to-noise ratio.
        padding_range_samples: The silence at each end of an utterance.
        peak_amplitude_range: An utterance's peak amplitude.
    """

    pitch_range: tuple[float, float] = (25, 75)
    pitch_deviation: float = 5
    words_per_minute_range: tuple[float, float] = (145, 200)
    words_per_minute_deviation: float = 10
    speed_range: tuple[float, float] = (0.92, 1.08)
    equaliser_gain_db: float = 5
    snr_offset_range_db: tuple[float, float] = (-6, 6)
    padding_range_samples: tuple[int, int] = (1000, 4000)
    peak_amplitude_range: tuple[float, float] = (0.2, 0.9)


DEFAULT_SYNTHESIS_OPTIONS = SynthesisOptions()


def draw_sentences(grammar: Grammar, symbol: str, count: int, pool: int) -> list[str]:
    """Return up to `count` distinct sentences. A sentence's checksum determines its pool, so pools are disjoint."""
    candidate_count = 2 * POOL_COUNT * count + EXTRA_CANDIDATE_COUNT
    candidates = grammar.generate_sentences(symbol, candidate_count, random.Random(pool))
    return [sentence for sentence in candidates if crc32(sentence.encode()) % POOL_COUNT == pool][:count]


def make_rng(*keys: str) -> np.random.Generator:
    """Return a generator whose seed depends only on `keys`."""
    return np.random.default_rng([crc32(key.encode()) for key in keys])


def synthesise_sentence(
    sentence: str, language: str, voice: str, mean_snr_db: float, options: SynthesisOptions = DEFAULT_SYNTHESIS_OPTIONS
) -> np.ndarray:
    """Return the samples of `sentence` at SAMPLE_RATE, as spoken by `voice` through its channel for `language`."""
    speaker_rng = make_rng(voice)
    channel_rng = make_rng(voice, language)
    utterance_rng = make_rng(voice, sentence)

    pitch = speaker_rng.uniform(*options.pitch_range) + utterance_rng.normal(0, options.pitch_deviation)
    words_per_minute = speaker_rng.uniform(*options.words_per_minute_range)
    words_per_minute += utterance_rng.normal(0, options.words_per_minute_deviation)
    espeak_arguments = ["-p", f"{pitch:.0f}", "-s", f"{words_per_minute:.0f}", "--stdout"]
    wav_bytes = run_espeak(f"{get_espeak_voice(language)}+{voice}", espeak_arguments, sentence)
    samples, espeak_sample_rate = soundfile.read(io.BytesIO(wav_bytes), dtype="float32")

    perturbed_sample_rate = round(espeak_sample_rate * channel_rng.uniform(*options.speed_range), -1)
    samples = resample_audio(samples, perturbed_sample_rate, SAMPLE_RATE)
    samples = np.pad(samples, utterance_rng.integers(*options.padding_range_samples, 2))
    samples = effects.apply_random_equaliser(samples, channel_rng, options.equaliser_gain_db)
    samples = effects.add_synthetic_reverb(samples, SAMPLE_RATE, channel_rng)
    noise = effects.generate_coloured_noise(len(samples), utterance_rng)
    samples = effects.mix_at_snr(samples, noise, mean_snr_db + channel_rng.uniform(*options.snr_offset_range_db))
    return samples * (utterance_rng.uniform(*options.peak_amplitude_range) / np.abs(samples).max())


def generate_manifest_rows(args: Namespace) -> Iterator[dict[str, str]]:
    """Yield one row per utterance, assigning the sentences to the voices in rotation."""
    sentences_per_symbol = len(args.voices) * args.sentences // len(args.symbols)
    for language, grammar_path in args.grammar:
        grammar = Grammar.read(Path(grammar_path))
        for symbol in args.symbols:
            for index, text in enumerate(draw_sentences(grammar, symbol, sentences_per_symbol, args.pool)):
                voice = args.voices[index % len(args.voices)]
                utterance_id = f"{language}-{voice}-{args.pool}-{index:04d}-{symbol}"
                yield {
                    "id": utterance_id,
                    "path": f"{utterance_id}.wav",
                    "language": language,
                    "speaker": voice,
                    "text": text,
                    "style": "fixed" if symbol == "fixed" else "spontaneous",
                }


def main(args: Namespace, output_directory: Path) -> None:
    rows = list(generate_manifest_rows(args))
    for row in track_progress(rows, "synthesising"):
        samples = synthesise_sentence(row["text"], row["language"], row["speaker"], args.snr)
        soundfile.write(output_directory / row["path"], samples, SAMPLE_RATE)
    write_tsv(output_directory / "manifest.tsv", rows)


if __name__ == "__main__":
    stage = Stage(__doc__)
    stage.add_argument(
        "--grammar",
        nargs=2,
        action="append",
        required=True,
        metavar=("LANGUAGE", "YAML"),
        help="Add a language and its grammar file. Repeat the option for each language.",
    )
    stage.add_argument(
        "--symbols",
        nargs="+",
        required=True,
        metavar="SYMBOL",
        help="Draw the same number of sentences from each of these start symbols.",
    )
    stage.add_argument(
        "--voices",
        nargs="+",
        required=True,
        metavar="VOICE",
        help="Use these espeak-ng voice variants. Each is one speaker.",
    )
    stage.add_argument(
        "--sentences",
        type=int,
        default=8,
        metavar="N",
        help="Synthesise N sentences per voice and language. The default is %(default)s.",
    )
    stage.add_argument(
        "--pool",
        type=int,
        choices=range(POOL_COUNT),
        default=0,
        help="Draw sentences from this pool. No sentence is in two pools. The default is %(default)s.",
    )
    stage.add_argument(
        "--snr",
        type=float,
        default=15,
        metavar="DB",
        help="Set the mean signal-to-noise ratio in dB. The default is %(default)s.",
    )
    stage.run(main)
