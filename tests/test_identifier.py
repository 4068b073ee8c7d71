"""Identification through the Python API. The speech is synthetic, so these tests show function and not accuracy."""

import io
import json
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import pytest
import soundfile
import soxr

import phonolid
from fixture_corpora import make_tone
from phonolid import AudioError, InvalidArgumentError, PhonolidError
from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.augmentation import effects
from phonolid.common.constants import SAMPLE_RATE
from phonolid.frontend.segmentation import MAX_SINGLE_CHUNK_FRAMES, segment_audio
from phonolid.inference.chunking import MIN_FORK_CHUNK_COUNT


def assert_same_answer(actual, expected):
    assert actual.language == expected.language
    assert actual.speech_seconds == pytest.approx(expected.speech_seconds, rel=0.01)
    assert actual.probabilities == pytest.approx(expected.probabilities, abs=0.02)


def test_unseen_speaker_is_identified_with_normalised_probabilities(model, held_out_speech):
    for language, samples in held_out_speech.items():
        answer = model.identify(samples, SAMPLE_RATE)
        assert (answer.language, answer.shares, answer.mixed) == (language, {language: 1}, False)
        assert sum(answer.probabilities.values()) == pytest.approx(1)
        assert 0.5 < answer.speech_seconds / (len(samples) / SAMPLE_RATE) < 1


@pytest.mark.parametrize(
    "transform",
    [
        lambda samples: samples * 0.001,
        lambda samples: np.pad(samples, (150 * SAMPLE_RATE, 40 * SAMPLE_RATE)),
        lambda samples: np.column_stack([0 * samples, samples]),
        lambda samples: effects.simulate_telephone(samples, SAMPLE_RATE),
    ],
    ids=["gain", "long silences", "one silent channel", "telephone"],
)
def test_channel_changes_do_not_change_the_language(model, held_out_speech, transform):
    expected = model.identify(held_out_speech["eu"], SAMPLE_RATE)
    actual = model.identify(transform(held_out_speech["eu"]), SAMPLE_RATE)
    assert actual.language == expected.language == "eu"
    assert actual.speech_seconds == pytest.approx(expected.speech_seconds, rel=0.1)


@pytest.fixture(scope="module")
def stereo_pcm(held_out_speech):
    """16-bit values: two seconds of speech at 44.1 kHz on one channel, and dither on the other."""
    speech = soxr.resample(held_out_speech["eu"][: 2 * SAMPLE_RATE], SAMPLE_RATE, 44100)
    dither = np.random.default_rng(0).integers(-2, 3, len(speech))
    return np.c_[np.rint(3000 * speech / np.abs(speech).max()), dither]


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        (np.int16, 1, 0),
        (np.int32, 2**16, 0),
        (np.int32, 2**8, 0),
        (np.int64, 1, 0),
        (np.uint16, 1, 2**15),
        (np.uint32, 2**16, 2**31),
    ],
)
def test_integer_array_gives_the_same_answer_as_floats(model, stereo_pcm, dtype, scale, offset):
    assert model.identify((stereo_pcm * scale + offset).astype(dtype), 44100) == model.identify(
        stereo_pcm / 2**15, 44100
    )


def test_unsigned_bytes_give_the_same_answer_as_floats(model, stereo_pcm):
    pcm = np.rint(stereo_pcm[:, 0] / 30)
    assert model.identify((pcm + 128).astype(np.uint8), 44100) == model.identify(pcm / 128, 44100)


@pytest.mark.parametrize("offset", [0.005, 0.5, (-0.3, 0.2)])
def test_dc_offset_does_not_change_the_answer(model, stereo_pcm, offset, tmp_path):
    samples = stereo_pcm / 2**15
    expected = model.identify(samples, 44100)
    soundfile.write(tmp_path / "offset.wav", samples + offset, 44100)
    assert_same_answer(model.identify(samples + offset, 44100), expected)
    assert_same_answer(model.identify(tmp_path / "offset.wav"), expected)


def test_dc_offset_does_not_hide_separate_speakers(model, held_out_speech, tmp_path):
    call = 0.2 * np.c_[held_out_speech["eu"][: 15 * SAMPLE_RATE], held_out_speech["fr"][: 15 * SAMPLE_RATE]]
    soundfile.write(tmp_path / "call.wav", call + 0.4, SAMPLE_RATE)
    timeline = model.identify(tmp_path / "call.wav").timeline
    assert {(segment.channel, segment.language) for segment in timeline} == {(1, "eu"), (2, "fr")}


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(0),
        np.zeros(5 * SAMPLE_RATE),
        make_tone(10),
        make_tone(10) * (np.arange(10 * SAMPLE_RATE) // 8000 % 2),
        np.pad(np.random.default_rng(0).normal(0, 0.1, 10 * SAMPLE_RATE), SAMPLE_RATE),
        effects.generate_coloured_noise(60 * SAMPLE_RATE, np.random.default_rng(1)),
    ],
    ids=["empty", "silence", "tone", "beeps", "white noise", "coloured noise"],
)
def test_non_speech_has_no_language(model, samples):
    answer = model.identify(samples, SAMPLE_RATE)
    assert (answer.language, answer.reason, answer.probabilities) == (None, "no speech", {})


@pytest.mark.parametrize("seed", range(5))
def test_music_has_no_language(model, seed):
    music = effects.generate_music(20 * SAMPLE_RATE, SAMPLE_RATE, np.random.default_rng(seed))
    assert model.identify(music, SAMPLE_RATE).language is None


def test_reverberant_noisy_and_fast_speech_is_identified(model, held_out_speech):
    rng = np.random.default_rng(0)
    bank = AcousticModel.load_shipped().rir_noise_bank
    french = held_out_speech["fr"]
    noisy = effects.mix_at_snr(french, bank.generate_noise(len(french), rng), 5)
    for samples in (bank.apply_random_rir(french, rng), noisy, effects.change_speed(french, 1.3)):
        assert model.identify(samples, SAMPLE_RATE).language == "fr"


def test_confidence_grows_with_duration_but_stays_below_one(model, held_out_speech):
    french = held_out_speech["fr"]

    def get_confidence(samples, max_seconds=None):
        return model.identify(samples, SAMPLE_RATE, max_seconds=max_seconds).probabilities["fr"]

    assert get_confidence(french, 0.5) < min(get_confidence(french, 5), get_confidence(french))
    assert model.identify(french, SAMPLE_RATE, max_seconds=4).speech_seconds == pytest.approx(4, abs=0.3)
    assert get_confidence(np.tile(french, 10)) < 1 - 1e-12


def test_mixed_recording_has_shares_and_a_timeline(model, held_out_speech):
    french = held_out_speech["fr"]
    answer = model.identify(np.concatenate([french, held_out_speech["eu"][: len(french)], french]), SAMPLE_RATE)
    turns = [next(segments) for _, segments in groupby(answer.timeline, lambda segment: segment.language)]
    assert [turn.language for turn in turns] == ["fr", "eu", "fr"]
    assert turns[1].start == pytest.approx(len(french) / SAMPLE_RATE, abs=0.5)
    assert answer.language == "fr"
    assert answer.shares["eu"] == pytest.approx(1 / 3, abs=0.15)
    record = json.loads(json.dumps(answer.to_dict(timeline=True)))
    assert (record["language"], record["timeline"][0]["start"]) == ("fr", turns[0].start)


def test_long_out_of_set_speech_is_unknown_and_short_speech_gets_the_best_language(model, held_out_speech):
    enrolments = model.backend.enrolments
    random_enrolments = replace(enrolments, means=np.random.default_rng(0).normal(size=enrolments.means.shape))
    mismatched_model = replace(model, backend=replace(model.backend, enrolments=random_enrolments))
    spanish = held_out_speech["es"]
    long_answer = mismatched_model.identify(np.tile(spanish, 2), SAMPLE_RATE)
    assert (long_answer.language, long_answer.reason, long_answer.shares) == (None, "unknown language", {})
    short_answer = mismatched_model.identify(spanish, SAMPLE_RATE, max_seconds=8)
    assert short_answer.language is not None
    assert short_answer.unknown > 0.5 > model.identify(spanish, SAMPLE_RATE, max_seconds=8).unknown


@pytest.mark.parametrize("languages", [["eu", "fr"], np.array(["eus", "French"]), {"eu-ES", "fra"}])
def test_candidates_can_be_restricted_by_any_equivalent_name(model, held_out_speech, languages):
    assert set(model.identify(held_out_speech["es"], SAMPLE_RATE, languages=languages).probabilities) == {"eu", "fr"}


def test_unreadable_segment_does_not_affect_the_others(model, held_out_speech):
    samples = held_out_speech["fr"]
    (expected,) = model.identify(samples, SAMPLE_RATE, segments=[(0, 9)]).timeline
    answer = model.identify(samples, SAMPLE_RATE, segments=[(-2, 9), (3, 3), (4, 8, 2), (900, 905)])
    assert answer.timeline[0] == replace(expected, start=-2)
    assert [(segment.start, segment.language, segment.confidence) for segment in answer.timeline[1:]] == [
        (3, None, 0),
        (4, None, 0),
        (900, None, 0),
    ]
    assert len(answer.warnings) == 3
    assert model.identify(samples, SAMPLE_RATE, segments=[(9, 900)]).language == "fr"
    with pytest.raises(PhonolidError, match="900"):
        model.identify(samples, SAMPLE_RATE, segments=[(900, 905)])
    with pytest.raises(AudioError, match="no channel 2"):
        model.identify(samples, SAMPLE_RATE, channel=2)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"rate": None}, "sample rate"),
        ({"rate": "16000"}, "sample rate"),
        ({"audio": np.full(SAMPLE_RATE, np.nan)}, "NaN"),
        ({"audio": np.zeros((17, SAMPLE_RATE))}, r"shape \(17, 16000\)"),
        ({"audio": np.zeros(SAMPLE_RATE, complex)}, "complex128"),
        ({"audio": None}, "audio must be"),
        ({"audio": io.StringIO("x")}, "text mode"),
        ({"audio": "null\0.wav"}, "audio must be"),
        ({"languages": ["no", "eu"]}, r'no language "no"\. Choose from: es, eu, fr'),
        ({"languages": ["eu", "Basque"]}, r"at least 2 languages, got 1 \(eu\)"),
        ({"languages": "eu,fr"}, "languages must be a list"),
        ({"languages": [1, 2]}, r"languages\[0\]"),
        ({"max_seconds": 0}, "max_seconds"),
        ({"max_seconds": 1, "segments": [(0, 1)]}, "max_seconds"),
        ({"min_confidence": float("nan")}, "min_confidence"),
        ({"min_confidence": None}, "min_confidence"),
        ({"channel": 1.5}, "channel"),
        ({"track": 0}, "track"),
        ({"jobs": -1}, "jobs"),
        ({"segments": [(np.nan, 1)]}, "segment"),
        ({"segments": [(1,)]}, "segment"),
        ({"segments": (0, 1)}, "segment"),
    ],
)
def test_invalid_argument_is_rejected(model, arguments, expected_message):
    with pytest.raises(InvalidArgumentError, match=expected_message):
        model.identify(**{"audio": make_tone(), "rate": SAMPLE_RATE} | arguments)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.identify_many("one.wav"),
        lambda model: model.identify_many(["a.wav"], min_confidence=2),
        lambda model: model.identify_many(["a.wav"], segments=[(0, 1)]),
        lambda model: model.verify("a.wav", language=3),
        lambda model: model.save(None),
        lambda model: phonolid.Identifier.load(3),
        lambda model: phonolid.train(3),
        lambda model: phonolid.train(["a.wav"]),
        lambda model: phonolid.train(text="eu.txt"),
        lambda model: phonolid.train("audio", recognisers="all.phonolid"),
        lambda model: phonolid.train("audio", add_to=3),
        lambda model: phonolid.evaluate("model.phonolid", "audio"),
        lambda model: phonolid.audit(None),
        lambda model: phonolid.summarise(None),
        lambda model: phonolid.phones([0.0]),
    ],
)
def test_other_api_calls_reject_invalid_arguments(model, call):
    with pytest.raises(InvalidArgumentError):
        call(model)


def test_chunks_do_not_depend_on_the_block_size(held_out_speech):
    samples = np.concatenate(list(held_out_speech.values()) * 2)
    expected = list(segment_audio([samples], SAMPLE_RATE))
    actual = list(segment_audio(np.array_split(samples, 777), SAMPLE_RATE))
    assert [chunk.spans for chunk in actual] == [chunk.spans for chunk in expected]
    assert max(len(chunk.samples) for chunk in expected) <= MAX_SINGLE_CHUNK_FRAMES * SAMPLE_RATE / 100
    assert sum(len(chunk.samples) for chunk in expected) > 0.9 * len(samples)


def test_long_recording_gets_the_same_answer_on_any_core_count(model, held_out_speech):
    samples = np.tile(np.concatenate(list(held_out_speech.values())), 4)
    assert len(list(segment_audio([samples], SAMPLE_RATE))) > MIN_FORK_CHUNK_COUNT
    assert model.identify(samples, SAMPLE_RATE, jobs=2) == model.identify(samples, SAMPLE_RATE, jobs=1)


def test_phones_are_ordered_and_lie_within_the_speech(held_out_speech):
    transcript = phonolid.phones(np.pad(held_out_speech["es"], (5 * SAMPLE_RATE, 0)), SAMPLE_RATE)
    assert 5 < transcript[0].start < 6
    assert all(phone.start < phone.end <= following.start for phone, following in pairwise(transcript))
    assert {"a", "e", "s", "n"} <= {phone.name for phone in transcript}
