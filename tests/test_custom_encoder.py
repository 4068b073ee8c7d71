"""A speech encoder that is defined outside the package, using only the public API."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import phonolid
from fixture_corpora import write_audio


@phonolid.register_encoder
@dataclass(frozen=True)
class BandEnergyEncoder(phonolid.SpeechEncoder):
    name = "band_energy"

    band_count: int = 16

    def encode(self, chunk, windows):
        samples = chunk.get_samples(self.sample_rate)
        frames = samples[: len(samples) // 256 * 256].reshape(-1, 256)
        power = np.abs(np.fft.rfft(frames)[:, 1:]) ** 2
        log_energies = np.log(power.reshape(len(frames), self.band_count, -1).sum(axis=2) + 1e-6)
        deviations = [log_energies[window].std(axis=0) for window in chunk.rescale_windows(windows, len(frames))]
        return {"deviation": np.array(deviations, np.float32)}


@pytest.fixture(scope="module")
def custom_model_path(audio_directories, tmp_path_factory):
    path = tmp_path_factory.mktemp("custom") / "model.phonolid"
    model, _ = phonolid.train(audio_directories["test"], encoders=[BandEnergyEncoder(band_count=32)])
    model.save(path)
    return path


def test_custom_encoder_is_trained_saved_loaded_and_used(custom_model_path, held_out_speech, monkeypatch):
    model = phonolid.Identifier.load(custom_model_path)
    assert model.extractor.encoders[-1] == BandEnergyEncoder(band_count=32)
    assert model.extractor.subsystem_dimensions[-1] == 32
    answer = model.identify(held_out_speech["fr"], 16000)
    assert answer.language == "fr"
    monkeypatch.setattr(BandEnergyEncoder, "encode", lambda _, __, windows: {"deviation": np.ones((len(windows), 32))})
    assert model.identify(held_out_speech["fr"], 16000).probabilities != answer.probabilities


def test_command_finds_a_custom_encoder_only_through_its_entry_point(custom_model_path, held_out_speech, tmp_path):
    audio_path = write_audio(tmp_path / "speech.wav", held_out_speech["fr"])
    command = [sys.executable, "-m", "phonolid", "identify", "--json", "-m", custom_model_path, audio_path]
    search_path = [str(tmp_path), str(Path(__file__).parent), *sys.path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(search_path)}
    assert (
        'unknown type "band_energy"' in subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    )

    distribution = tmp_path / "band_energy-1.dist-info"
    distribution.mkdir()
    (distribution / "METADATA").write_text("Metadata-Version: 2.1\nName: band_energy\nVersion: 1\n")
    (distribution / "entry_points.txt").write_text(f"[phonolid.stored_types]\nband_energy = {__name__}\n")
    assert json.loads(subprocess.check_output(command, env=environment))["language"] == "fr"


def test_encoder_can_be_named(audio_directories):
    model, _ = phonolid.train(audio_directories["test"], languages=["eu", "fr"], encoders=["band_energy"])
    assert model.extractor.encoders[-1] == BandEnergyEncoder()
    for name in ("missing", "Mfcc"):
        with pytest.raises(phonolid.InvalidArgumentError, match=f'No encoder is registered as "{name}"'):
            phonolid.train(audio_directories["test"], encoders=[name])


def test_encoder_with_a_wrong_output_shape_is_rejected_before_training(audio_directories, monkeypatch):
    monkeypatch.setattr(BandEnergyEncoder, "encode", lambda *_: {"deviation": np.ones(16)})
    with pytest.raises(phonolid.InvalidArgumentError, match=r"band_energy\.deviation has shape \(16,\)"):
        phonolid.train(audio_directories["test"], encoders=["band_energy"])
