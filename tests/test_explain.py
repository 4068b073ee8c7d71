"""`phonolid explain`. The speech is synthetic, so these tests show function and not accuracy."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import phonolid
from phonolid import InvalidArgumentError, ModelError
from phonolid.common.constants import SAMPLE_RATE
from phonolid.encoders.embedded import EmbeddedEncoder
from phonolid.encoders.phone_bigrams import PHONE_BIGRAMS

STORED_DIRECTORY = Path(__file__).parent / "stored"
SPEECH_PATH = STORED_DIRECTORY / "speech.flac"


def compute_log_odds(explanation):
    probabilities = explanation.answer.probabilities
    return math.log(probabilities[explanation.best] / probabilities[explanation.runner_up])


@pytest.mark.parametrize("languages", [None, ["es", "fr"]])
def test_margin_is_the_log_odds_that_identify_reports(languages):
    explanation = phonolid.explain(SPEECH_PATH, languages=languages, ngram_count=3)
    assert explanation.answer == phonolid.ready_model().identify(SPEECH_PATH, languages=languages)
    assert [explanation.best, explanation.runner_up] == list(explanation.answer.probabilities)[:2]
    assert explanation.margin == pytest.approx(compute_log_odds(explanation), abs=1e-3)
    contributions = [ngram.contribution for ngram in explanation.ngrams]
    assert len(contributions) == 3
    assert contributions == sorted(contributions, reverse=True)
    assert explanation.explained_fraction == pytest.approx(sum(contributions) / explanation.margin)


def test_contribution_is_the_margin_lost_when_a_bigram_is_reset_to_its_mean(model, clips, monkeypatch):
    samples = clips[5].samples
    explanation = phonolid.explain(samples, SAMPLE_RATE, model=model)
    ngram = explanation.ngrams[0]
    bigrams = [(first, second) for phones in model.acoustic_model.phones for first in phones for second in phones]
    transform = model.extractor.subsystems[0].transform
    is_selected = np.isin(transform.columns, [index for index, bigram in enumerate(bigrams) if bigram == ngram.phones])
    columns = transform.columns[is_selected]
    original_encode = EmbeddedEncoder.encode

    def encode_without_bigram(self, chunk, windows):
        outputs = original_encode(self, chunk, windows)
        features = outputs[PHONE_BIGRAMS]
        features[:, columns] = np.minimum(features[:, columns], transform.mean[is_selected])
        return outputs

    monkeypatch.setattr(EmbeddedEncoder, "encode", encode_without_bigram)
    ablated = replace(explanation, answer=model.identify(samples, SAMPLE_RATE))
    # The tolerance covers the change in the embedding's norm.
    assert explanation.margin - compute_log_odds(ablated) == pytest.approx(ngram.contribution, rel=0.35)


def test_times_lie_in_the_speech_of_the_main_language(model, held_out_speech):
    minor_speech = held_out_speech["fr"][: 8 * SAMPLE_RATE]
    samples = np.concatenate([minor_speech, np.zeros(SAMPLE_RATE, np.float32), held_out_speech["eu"]])
    explanation = phonolid.explain(samples, SAMPLE_RATE, model=model)
    assert explanation.answer.mixed
    assert explanation.best == "eu"
    assert explanation.margin == pytest.approx(compute_log_odds(explanation), abs=1e-3)
    times = [time for ngram in explanation.ngrams for occurrence in ngram.occurrences for time in occurrence]
    assert 8 < min(times) < max(times) <= len(samples) / SAMPLE_RATE
    assert explanation.phones[0].start > 8


def test_separate_channels_are_explained_as_they_are_scored(model, held_out_speech):
    samples = np.zeros((28 * SAMPLE_RATE, 2), np.float32)
    samples[: 18 * SAMPLE_RATE, 1] = held_out_speech["eu"][: 18 * SAMPLE_RATE]
    samples[18 * SAMPLE_RATE :, 0] = held_out_speech["fr"][: 10 * SAMPLE_RATE]
    explanation = phonolid.explain(samples, SAMPLE_RATE, model=model)
    assert {segment.channel for segment in explanation.answer.timeline} == {1, 2}
    assert explanation.margin == pytest.approx(compute_log_odds(explanation), abs=1e-3)


def test_command_prints_the_same_ngrams_as_text_and_as_json(run_command):
    status, text, _ = run_command("explain", SPEECH_PATH, "--ngrams", 4)
    record = json.loads(run_command("explain", SPEECH_PATH, "--ngrams", 4, "--json")[1])
    assert status == 0
    assert len(record["ngrams"]) == 4
    assert all(f"| {' '.join(ngram['phones'])} " in text for ngram in record["ngrams"])
    assert f"{record['explained_fraction']:.0%} of the margin" in text
    assert " ".join(phone["name"] for phone in record["phones"][:3]) in text


def test_silence_has_no_explanation(model):
    explanation = phonolid.explain(np.zeros(SAMPLE_RATE), SAMPLE_RATE, model=model)
    assert (explanation.answer.reason, explanation.best, explanation.explained_fraction) == ("no speech", None, None)


def test_classifier_and_invalid_count_are_rejected():
    with pytest.raises(ModelError, match="cannot explain"):
        phonolid.explain(SPEECH_PATH, model=STORED_DIRECTORY / "format2.phonolid")
    with pytest.raises(InvalidArgumentError, match="ngram_count"):
        phonolid.explain(SPEECH_PATH, ngram_count=0)
