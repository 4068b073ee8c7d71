"""The Whisper encoder, on a tiny model with random weights."""

import shutil

import numpy as np
import pytest

import phonolid
from fixture_corpora import make_tone
from phonolid import DependencyError, Identifier, ModelError, SpeechChunk
from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.common.constants import SAMPLE_RATE
from phonolid.encoders.registry import match_weights
from phonolid.encoders.whisper.encoder import WhisperEncoder
from phonolid.encoders.whisper.weights import PINNED_REVISIONS, load_decoder, load_encoder
from whisper_reference import run_encoder, run_first_decoder_step, write_whisper


@pytest.fixture(autouse=True)
def clear_weights_cache():
    yield
    load_encoder.cache_clear()
    load_decoder.cache_clear()


@pytest.fixture
def hub_cache(monkeypatch, tmp_path):
    """An empty hub cache, with downloads disabled."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    return tmp_path


@pytest.fixture(scope="module")
def chunk(clips):
    return SpeechChunk.make_dummy(AcousticModel.load_shipped(), SAMPLE_RATE).replace_samples(clips[0].samples)


@pytest.mark.parametrize("duration_seconds", [0.31, 2.0])
def test_encoder_matches_the_reference_without_padding(tmp_path, duration_seconds):
    weights, _ = write_whisper(tmp_path, 0)
    samples = make_tone(duration_seconds)
    encoder = WhisperEncoder.open(str(tmp_path), quantised=False)
    actual = encoder.compute_layer_outputs(samples)[-1]
    assert len(actual) == np.ceil(duration_seconds * 50)
    np.testing.assert_allclose(actual, run_encoder(weights, encoder.compute_log_mel(samples)), atol=1e-3)
    quantised = WhisperEncoder.open(str(tmp_path)).compute_layer_outputs(samples)[-1]
    assert 0 < np.std(quantised - actual) < 0.15 * np.std(actual)


def test_language_head_matches_the_reference_in_each_window(tmp_path, chunk):
    _, weights = write_whisper(tmp_path, 0)
    encoder = WhisperEncoder.open(str(tmp_path), quantised=False).add_language_head()
    windows = [chunk.full_window, slice(0, 1), slice(20, 22)]
    outputs = encoder.encode(chunk, windows)
    frames = encoder.compute_layer_outputs(chunk.get_samples(SAMPLE_RATE))[-1]
    steps = [run_first_decoder_step(weights, frames[window]) for window in chunk.rescale_windows(windows, len(frames))]
    expected_states, expected_posteriors = map(np.array, zip(*steps, strict=True))
    np.testing.assert_allclose(outputs["decoder_state"], expected_states, atol=0.02)
    np.testing.assert_allclose(outputs["language_posteriors"] ** 2, expected_posteriors, atol=0.01)
    assert np.abs(expected_states[1:] - expected_states[0]).max() > 0.05  # so the windows are distinguishable


def test_weights_with_another_decoder_are_rejected(tmp_path, chunk):
    for name, decoder_seed in (("original", 0), ("copy", 0), ("fine_tuned", 1)):
        write_whisper(tmp_path / name, 0, decoder_seed)
    encoder = WhisperEncoder.open(str(tmp_path / "original")).add_language_head()
    assert match_weights(encoder, str(tmp_path / "copy")).source == str(tmp_path / "copy")
    assert match_weights(encoder, str(tmp_path / "fine_tuned")) is None
    with pytest.raises(ModelError, match="decoder's digest"):
        encoder.relocate_weights(tmp_path / "fine_tuned").encode(chunk, [chunk.full_window])


def test_pretrained_model_pins_its_revision_and_decoder():
    _, encoder = phonolid.ready_model(neural=True).extractor.encoders
    assert encoder.revision == PINNED_REVISIONS["openai/whisper-base"]
    assert len(encoder.decoder_digest) == 64


def test_pinned_revision_is_used_although_the_hub_has_a_later_one(hub_cache):
    repository = hub_cache / "models--openai--whisper-tiny"
    pinned_directory = repository / "snapshots" / PINNED_REVISIONS["openai/whisper-tiny"]
    write_whisper(pinned_directory, 0)
    write_whisper(repository / "snapshots" / ("f" * 40), 1)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("f" * 40)
    assert WhisperEncoder.open("tiny").encoder_digest == WhisperEncoder.open(str(pinned_directory)).encoder_digest


def test_neural_model_needs_the_weights_that_it_was_trained_with(audio_directories, clips, tmp_path):
    write_whisper(tmp_path / "original", 0)
    write_whisper(tmp_path / "other", 1)
    model, _ = phonolid.train(audio_directories["train"], languages=["eu", "fr"], neural=str(tmp_path / "original"))
    model.save(tmp_path / "model")
    shutil.move(tmp_path / "original", tmp_path / "moved")
    load_encoder.cache_clear()
    model = Identifier.load(tmp_path / "model", weights=tmp_path / "moved")
    assert model.is_neural
    assert model.identify(clips[5].samples, SAMPLE_RATE).language == "eu"
    assert model.identify(make_tone(5), SAMPLE_RATE).reason == "no speech"
    for weights, expected_message in ((tmp_path / "other", "encoder's digest"), (None, "no config")):
        with pytest.raises(ModelError, match=expected_message):
            Identifier.load(tmp_path / "model", weights=weights).identify(clips[5].samples, SAMPLE_RATE)


def test_missing_weights_without_a_network_name_the_remedy(hub_cache):
    with pytest.raises(DependencyError, match=r"cannot be downloaded.*--weights"):
        WhisperEncoder.open("tiny")
