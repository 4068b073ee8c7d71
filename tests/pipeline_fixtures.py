"""Fixtures for comparing the kinds of input: three recordings, and their results as files."""

import random
from pathlib import Path

import pytest
import soundfile

import phonolid
from demo_grammar import Grammar
from make_demo_speech import synthesise_sentence
from phonolid.common.constants import SAMPLE_RATE

DEMO_DIRECTORY = Path(__file__).parents[1] / "data/demo"
FILE_NAMES = {"eu": "a.wav", "es": "b.flac", "fr": "c.mp3"}
SNR_DB = 30


@pytest.fixture(scope="session")
def pretrained_model():
    return phonolid.ready_model()


@pytest.fixture(scope="session")
def recording_paths(tmp_path_factory):
    """One synthetic sentence in each of three languages and file formats."""
    directory = tmp_path_factory.mktemp("recordings")
    for language, name in FILE_NAMES.items():
        grammar = Grammar.read(DEMO_DIRECTORY / f"{language}.yaml")
        (text,) = grammar.generate_sentences("spontaneous", 1, random.Random(0))
        soundfile.write(directory / name, synthesise_sentence(text, language, "m1", SNR_DB), SAMPLE_RATE)
    return [directory / name for name in FILE_NAMES.values()]


@pytest.fixture(scope="session")
def file_results(pretrained_model, recording_paths):
    """The results of `recording_paths`, which every other kind of input must reproduce."""
    results = [pretrained_model.identify(path, jobs=1) for path in recording_paths]
    assert len({tuple(result.probabilities.values()) for result in results if result.probabilities}) == len(results)
    return results
