"""Training of the universal phone recogniser. Skipped without the `recognisers` extra."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fixture_corpora import write_fixture_corpus
from phonolid.common.errors import TrainingError
from phonolid.common.tables import read_tsv
from phonolid.encoders.universal.dataset import HeadDataset, write_dataset
from phonolid.encoders.universal.recogniser import load_neural_recogniser

pytestmark = pytest.mark.torch
torch = pytest.importorskip("torch")
muon = pytest.importorskip("phonolid.acoustic.nnet.muon")
training = pytest.importorskip("phonolid.encoders.universal.training")
write_whisper = pytest.importorskip("whisper_reference").write_whisper


@pytest.mark.parametrize("input_shift", [2, 3])
def test_exported_head_matches_pytorch(input_shift):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    input_mean, input_std = rng.uniform(1, 5, (2, 48)).astype(np.float32)
    model = training.TrainablePhoneHead(input_mean, input_std, input_shift, 32, 9)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    frames = rng.normal(input_mean, input_std, (60, 48)).astype(np.float32)
    expected = model(torch.tensor(frames)[None])[0].detach().numpy()
    assert expected.shape == (20 * input_shift, 9)
    assert np.std(model.export_head()(frames) - expected) < 0.06 * np.std(expected)


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
def test_float32_muon_matches_pytorch(shape):
    torch.manual_seed(0)
    initial, *gradients = torch.randn(4, *shape)
    settings = {"lr": 0.1, "weight_decay": 0.5, "momentum": 0.9, "ns_steps": 4}
    actual, expected = (torch.nn.Parameter(initial.clone()) for _ in range(2))
    optimisers = [
        muon.Float32Muon([actual], **settings),
        torch.optim.Muon([expected], adjust_lr_fn="match_rms_adamw", **settings),
    ]
    for gradient in gradients:
        actual.grad = gradient.clone()
        expected.grad = gradient.clone()
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close(actual, expected, rtol=0, atol=5e-3)


def test_dataset_without_utterances_is_rejected(tmp_path):
    write_dataset(tmp_path, ("sil",), load_neural_recogniser("whisper").front_end.encoder, [])
    with pytest.raises(TrainingError, match="none of the 0"):
        HeadDataset(tmp_path, "embedded")


def test_universal_target_trains_without_test_speakers_or_sentences(clips, run_snakemake, tmp_path):
    spanish_clips = [clip for clip in clips if clip.language == "es"]
    test_voices = sorted({clip.speaker for clip in spanish_clips})[:3]
    test_clips = [replace(clip, part=None) for clip in spanish_clips if clip.speaker in test_voices][:6]
    training_clips = [clip for clip in spanish_clips if clip.speaker not in test_voices]
    repeated_sentence = replace(test_clips[0], speaker="other", part="train")
    write_fixture_corpus("manifest", tmp_path / "test", test_clips)
    write_fixture_corpus("manifest", tmp_path / "train", [*spanish_clips, repeated_sentence])
    write_whisper(tmp_path / "whisper", 0)
    corpus_settings = {
        "title": "x",
        "folds": 3,
        "root": str(tmp_path),
        "tasks": {"spanish": [{"path": "test/manifest.csv"}]},
        "transcribed_speech": [{"path": "train/manifest.csv"}],
    }
    Path("conf/x.yaml").write_text(json.dumps(corpus_settings))
    model_path = "exp/x/results/universal.phonolid"
    sizes = "embedded_width: 32, embedded_epochs: 60, whisper_width: 16, whisper_epochs: 1"
    settings = f"{{{sizes}, weights: ./whisper, tested_model: {model_path}}}"
    run_snakemake("universal", "--cores=1", corpus="x", universal=settings)
    run_snakemake("universal_phone_error", "--cores=1", corpus="x", universal=settings)

    metadata = json.loads(Path("exp/x/02_universal/dataset/dataset.json").read_text())
    test_sentences = {clip.text for clip in test_clips}
    assert len(metadata["utterances"]) == sum(clip.text not in test_sentences for clip in training_clips)
    (row,) = read_tsv(Path("exp/x/results/universal_phone_error.tsv"))
    assert row["trained_on"] == "yes"
    assert float(row["embedded_percent"]) < 50
