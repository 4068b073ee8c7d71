"""Training of the acoustic network. Skipped without the `recognisers` extra."""

import json
from pathlib import Path

import numpy as np
import pytest

import phonolid
from fixture_corpora import write_audio, write_fixture_corpus
from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.acoustic.nnet.dataset import DATASET_FILE_DTYPES, TEACHER_HOP_SAMPLES, DistillationDataset
from phonolid.augmentation.rir_noise_bank import simulate_room_impulse_responses
from phonolid.common.archive import load_archive, save_archive
from phonolid.common.constants import SAMPLE_RATE
from phonolid.kernels.linear import QuantisedLinear

pytestmark = pytest.mark.torch

torch = pytest.importorskip("torch")
pytest.importorskip("pyroomacoustics")
optimisation = pytest.importorskip("phonolid.acoustic.nnet.optimisation")
torch_layers = pytest.importorskip("phonolid.acoustic.nnet.torch_layers")
training = pytest.importorskip("phonolid.acoustic.nnet.training")
write_whisper = pytest.importorskip("whisper_reference").write_whisper

FEATURE_DIMENSION = 67


@pytest.fixture
def torch_network():
    """A small network whose parameters are all non-zero, and exactly representable in float16."""
    torch.manual_seed(0)
    model = torch_layers.Network(32, 9)
    for parameter in model.parameters():
        parameter.data = (parameter.data + 0.1 * torch.randn_like(parameter)).half().float()
    return model


def test_exported_network_matches_pytorch(torch_network, monkeypatch):
    features = torch.randn(60, FEATURE_DIMENSION)
    expected = torch_network(features[None])[0].detach().numpy()
    int8_outputs = torch_network.export_layer()(features.numpy())
    assert np.std(int8_outputs - expected) < 0.06 * np.std(expected)

    def make_float32_linear(weights, bias, **_):
        return QuantisedLinear(weights, bias, use_float32=True)

    monkeypatch.setattr("phonolid.acoustic.nnet.network.QuantisedLinear", make_float32_linear)
    np.testing.assert_allclose(torch_network.export_layer()(features.numpy()), expected, atol=1e-3)
    assert torch_network.export_layer()(features[:1].numpy()).shape == (1, 9)


def test_import_weights_restores_every_parameter(torch_network):
    restored = torch_layers.Network(32, 9)
    restored.import_weights(torch_network.export_layer())
    torch.testing.assert_close(restored.state_dict(), torch_network.state_dict(), rtol=0, atol=0)


def test_simulated_rooms_are_reverberant_with_near_and_far_microphones():
    impulse_responses = list(simulate_room_impulse_responses(24, np.random.default_rng(0)))
    direct_energies = [np.square(response[:48]).sum() for response in impulse_responses]
    assert min(direct_energies) < 0.3 < 0.6 < max(direct_energies)
    assert max(np.square(response[SAMPLE_RATE // 5 :]).sum() for response in impulse_responses) > 0.01


def test_recognisers_target_trains_and_fine_tunes_network(clips, run_snakemake, tmp_path):
    write_fixture_corpus("manifest", tmp_path / "read", [clip for clip in clips if clip.language == "es"])
    write_fixture_corpus("folders", tmp_path / "more", [clip for clip in clips if clip.language == "eu"])
    write_audio(tmp_path / "noise.wav", np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE))
    write_whisper(tmp_path / "whisper", 0)
    corpus_settings = {
        "title": "x",
        "folds": 3,
        "root": str(tmp_path),
        "tasks": {},
        "noises": "*.wav",
        "recognisers": {"es": [{"path": "read/manifest.csv"}]},
        "more_speech": {"eu": [{"path": "more"}]},
    }
    Path("conf/x.yaml").write_text(json.dumps(corpus_settings))
    # The first round runs past the learning-rate warm-up, and the second round is one step.
    network_settings = "{width: 32, epochs: [50, 1], teacher: ./whisper, rooms: 4}"
    run_snakemake("recognisers", corpus="x", hmm="{mixtures: 1}", li="{units: 12}", network=network_settings)
    assert len(phonolid.phones(clips[50].samples, SAMPLE_RATE, recogniser="exp/x/results/recognisers.phonolid")) > 3

    features = np.random.default_rng(0).normal(size=(60, FEATURE_DIMENSION)).astype(np.float32)
    first_outputs, second_outputs = (
        load_archive(Path(f"exp/x/02_network/round{index}/recognisers.phonolid"), AcousticModel).network(features)
        for index in (0, 1)
    )
    assert 0 < np.std(second_outputs - first_outputs) < 0.1 * np.std(first_outputs)


@pytest.fixture
def dataset(tmp_path):
    """Two utterances of white noise, with random targets."""
    rng = np.random.default_rng(0)
    metadata = {"names": ["x"], "phones": [["sil", "a", "b"]], "languages": ["es", "eu"], "frames": [300, 100]}
    (tmp_path / "metadata.json").write_text(json.dumps(metadata))
    arrays = {
        "samples": rng.normal(0, 3000, (400, TEACHER_HOP_SAMPLES)),
        "posteriors": rng.dirichlet(np.ones(3), 400),
        "description": rng.normal(size=(400, 4)),
    }
    for name, dtype in DATASET_FILE_DTYPES.items():
        arrays[name].astype(dtype).tofile(tmp_path / name)
    return DistillationDataset(tmp_path, [np.ones(1, np.float32)], [])


class PartialDataset(dict):
    """Has only the batches `batch_indices` of `dataset`. Reading any other raises KeyError."""

    def __init__(self, dataset, batch_indices):
        super().__init__({index: dataset[index] for index in batch_indices})
        self.phones = dataset.phones
        self.output_count = dataset.output_count


def test_resumed_training_gives_same_network(dataset, tmp_path):
    def train_and_serialise(name, batches):
        network = training.train_network(
            batches,
            width=16,
            steps=4,
            jobs=1,
            checkpoint_path=tmp_path / f"{name}.pt",
            run_id="",
            options=optimisation.OptimisationOptions(checkpoint_interval_steps=2),
        )
        save_archive(tmp_path / name, network)
        return (tmp_path / name).read_bytes()

    expected = train_and_serialise("uninterrupted", dataset)
    with pytest.raises(KeyError):
        train_and_serialise("resumed", PartialDataset(dataset, [0, 1, 2]))
    assert train_and_serialise("resumed", PartialDataset(dataset, [2, 3])) == expected
