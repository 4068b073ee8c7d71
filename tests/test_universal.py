"""The universal phone recogniser that the package ships."""

from dataclasses import replace

import numpy as np
import pytest

import phonolid
from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.acoustic.recogniser import SILENCE
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import InvalidArgumentError, ModelError
from phonolid.common.packaged_models import UNIVERSAL_MODEL_PATH
from phonolid.decoding.constrained import ConstrainedDecoder
from phonolid.decoding.phone_loop import decode_phone_loop
from phonolid.decoding.tuning import compute_phone_error_rate
from phonolid.encoders.universal.networks import FRAME_SAMPLES, MAX_WINDOW_FRAMES
from phonolid.encoders.universal.recogniser import load_neural_recogniser
from phonolid.lm.g2p import phonemise_with_espeak
from phonolid.lm.inventory import convert_to_phone_ids
from phonolid.systems.phonotactics import EstimationOptions, PhonotacticEstimator


@pytest.fixture(scope="module")
def recogniser():
    return load_neural_recogniser("embedded")


def decode_emissions(recogniser, emissions):
    return decode_phone_loop(emissions, recogniser.transitions, recogniser.insertion_penalty)


def transcribe_clips(recogniser, clips, language):
    transcripts = phonemise_with_espeak([clip.text for clip in clips if clip.language == language], language)
    return [np.array(convert_to_phone_ids(transcript, recogniser.phones)) for transcript in transcripts]


def test_phone_loop_absorbs_blanks_merges_repeats_and_finds_pauses(recogniser):
    labels = ["sil", "sil", "t", "sil", "a", "a", "sil", "a", "s", "sil", "sil", "sil", "sil", "i"]
    silent_frames = [0, 1, 10, 11, 12]
    features = np.zeros((len(labels), sum(map(len, recogniser.front_end.inventories))), np.float32)
    features[np.arange(len(labels)), list(map(recogniser.phones.index, labels))] = 20
    features[silent_frames, recogniser.front_end.output_slices["LI"].start + SILENCE] = 20
    decoding = decode_emissions(recogniser, recogniser.compute_emissions(features))
    assert [recogniser.phones[unit] for unit in decoding.units] == ["sil", "t", "a", "s", "sil", "i"]
    assert decoding.end_frames.tolist() == [6, 12, 24, 30, 39, 42]


@pytest.mark.parametrize("size", ["embedded", "whisper"])
def test_phones_of_an_unseen_language_are_recognised(clips, size):
    recogniser = load_neural_recogniser(size)
    if size == "whisper":
        encoder = recogniser.front_end.encoder
        hub = pytest.importorskip("huggingface_hub")
        if not hub.try_to_load_from_cache(encoder.source, "model.safetensors", revision=encoder.revision):
            pytest.skip("Whisper base has not been downloaded.")
    assert "eu" not in recogniser.front_end.training_voices
    basque_clips = [clip for clip in clips if clip.language == "eu"][:12]
    hypotheses = [decode_emissions(recogniser, recogniser(clip.samples)).spoken for clip in basque_clips]
    # Synthetic speech is harder than real speech for these networks.
    assert compute_phone_error_rate(transcribe_clips(recogniser, basque_clips, "eu"), hypotheses) < 65


def test_constrained_search_prefers_the_text_of_the_spoken_language(recogniser, clips):
    decoders = {}
    for language in ("es", "eu"):
        sequences = transcribe_clips(recogniser, [clip for clip in clips if clip.part == "train"], language)
        estimator = PhonotacticEstimator(sequences, recogniser.phones, EstimationOptions(order=3))
        decoders[language] = ConstrainedDecoder(recogniser, estimator(np.ones(len(sequences))).graph, 20.0)
    is_correct = []
    for clip in clips:
        if clip.part == "test" and clip.language in decoders:
            results = {language: decoder(recogniser(clip.samples), 1.0) for language, decoder in decoders.items()}
            scores = {language: path.acoustic_score + log_prob for language, (path, log_prob) in results.items()}
            is_correct.append(max(scores, key=scores.get) == clip.language)
    assert np.mean(is_correct) >= 0.8


def test_other_recognisers_are_those_of_the_embedded_network(recogniser, clips):
    acoustic_model = AcousticModel.load_shipped()
    features = recogniser.front_end(clips[0].samples)
    for name, expected in zip(acoustic_model.names, acoustic_model(clips[0].samples).posteriors, strict=True):
        actual = np.exp(replace(recogniser, name=name).compute_log_posteriors(features))
        np.testing.assert_allclose(actual[: len(expected)], expected, atol=1e-4)


@pytest.mark.parametrize("sample_count", [0, 1, 511, FRAME_SAMPLES * 7, FRAME_SAMPLES * MAX_WINDOW_FRAMES * 2 + 1])
def test_audio_of_any_length_gives_finite_emissions_every_10_ms(recogniser, sample_count):
    emissions = recogniser(np.random.default_rng(0).normal(0, 0.1, sample_count).astype(np.float32))
    assert emissions.shape == (3 * -(-sample_count // FRAME_SAMPLES), 3, len(recogniser.phones))
    assert emissions.dtype == np.float32
    assert np.isfinite(emissions).all()


@pytest.mark.parametrize(("size", "name", "expected"), [("large", "universal", "whisper"), ("embedded", "fr", "zh-CN")])
def test_unknown_size_or_name_lists_the_choices(size, name, expected):
    with pytest.raises(InvalidArgumentError, match=expected):
        load_neural_recogniser(size, name)


def test_head_of_another_embedded_network_is_rejected(recogniser, clips):
    with pytest.raises(ModelError, match="0123456789ab"):
        replace(recogniser.front_end, encoder_digest="0123456789abcdef")(clips[0].samples)


def test_phones_uses_the_universal_recogniser_by_default(clips):
    def transcribe_clip(**options):
        return phonolid.phones(clips[0].samples, SAMPLE_RATE, **options)

    assert transcribe_clip() == transcribe_clip(recogniser="universal")
    assert transcribe_clip() == transcribe_clip(recogniser=UNIVERSAL_MODEL_PATH)
    assert transcribe_clip() != transcribe_clip(recogniser="multi")
