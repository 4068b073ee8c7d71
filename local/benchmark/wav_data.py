"""Conversion of a benchmark's audio to the format that every baseline reads."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import soundfile

from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import PhonolidError
from phonolid.corpus import Utterance, load_samples, write_kaldi


def write_wav_data_directory(directory: Path, utterances: Sequence[Utterance]) -> float:
    """Write a Kaldi data directory with one 16 kHz WAV file per utterance, and return its duration in seconds."""
    directory.mkdir()
    wav_utterances = []
    sample_count = 0
    for index, (utterance, samples) in enumerate(load_samples(utterances, SAMPLE_RATE)):
        if isinstance(samples, PhonolidError):
            raise samples
        path = directory / f"{index}.wav"
        soundfile.write(path, samples, SAMPLE_RATE)
        wav_utterances.append(replace(utterance, audio=str(path), start=0.0, end=None, channel=None))
        sample_count += len(samples)
    write_kaldi(directory, wav_utterances)
    return sample_count / SAMPLE_RATE
