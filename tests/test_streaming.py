"""`Identifier.stream`, and the incremental segmenter and accumulator that it shares with batch identification."""

import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import phonolid
from phonolid.audio import resample_audio
from phonolid.common.constants import SAMPLE_RATE
from phonolid.frontend.segmentation import IncrementalSegmenter, segment_audio
from phonolid.inference import streaming
from phonolid.inference.audio_input import AudioInput

TURN_SECONDS = 10


@pytest.fixture(scope="module")
def short_speech(held_out_speech):
    return held_out_speech["eu"][: 4 * SAMPLE_RATE + 123]


@pytest.fixture(scope="module")
def two_turns(held_out_speech):
    return np.concatenate([held_out_speech[language][: TURN_SECONDS * SAMPLE_RATE] for language in ("eu", "fr")])


@pytest.fixture(scope="module")
def two_turn_results(model, two_turns):
    return run_stream(model, [two_turns])


def run_stream(model, blocks, **options):
    """Return all updates, including the final one, and the result."""
    stream = model.stream(**options)
    updates = [update for block in blocks for update in stream.accept_samples(block)]
    answer = stream.finalise()
    return [*(update for update in updates if not update.final), stream.latest_update], answer


def test_peeking_does_not_change_the_chunks(held_out_speech):
    samples = np.concatenate(list(held_out_speech.values()))
    segmenter = IncrementalSegmenter(SAMPLE_RATE)
    chunks = []
    for block in np.array_split(samples, 9):
        chunks += segmenter.accept_samples(block)
        list(segmenter.peek_chunks())
    assert chunks
    chunks += segmenter.peek_chunks()
    assert [chunk.spans for chunk in chunks] == [chunk.spans for chunk in segment_audio([samples], SAMPLE_RATE)]


def test_final_result_equals_batch_result(model, two_turns, two_turn_results):
    updates, answer = two_turn_results
    assert answer.mixed
    assert answer == model.identify(two_turns, SAMPLE_RATE)
    assert (updates[-1].language, updates[-1].confidence) == (answer.language, answer.probabilities[answer.language])


def test_updates_come_every_second_and_follow_the_language(two_turn_results):
    *updates, final_update = two_turn_results[0]
    assert [update.time for update in updates] == list(range(1, 2 * TURN_SECONDS + 1))
    assert final_update.final
    assert {update.language for update in updates[2:TURN_SECONDS]} == {"eu"}
    assert {update.language for update in updates[TURN_SECONDS + 3 :]} == {"fr"}


def test_segments_are_reported_once_and_before_the_end(two_turn_results):
    updates, answer = two_turn_results
    segments = [segment for update in updates for segment in update.segments]
    assert all(first.start < first.end <= second.start for first, second in pairwise(segments))
    assert {segment.language for segment in updates[-1].segments} == {"fr"}
    for language in ("eu", "fr"):
        actual_seconds, expected_seconds = (
            sum(segment.end - segment.start for segment in timeline if segment.language == language)
            for timeline in (segments, answer.timeline)
        )
        assert actual_seconds == pytest.approx(expected_seconds, abs=1)


def test_segment_without_a_pause_is_reported_in_parts(model):
    stream = model.stream()
    reported_times = [
        (segment.start, segment.end)
        for time in range(1, 70)
        for segment in stream._take_finished_segments([phonolid.Segment(max(0, time - 50), time, "eu")], time - 3)
    ]
    assert reported_times == [(0, 30), (30, 60)]


def test_block_sizes_and_sample_types_do_not_change_the_results(model, short_speech):
    pcm = (short_speech / np.abs(short_speech).max() * 30000).astype("<i2")
    data = pcm.tobytes()
    expected = run_stream(model, [pcm / 32768])
    assert run_stream(model, np.array_split(pcm, 301)) == expected
    assert run_stream(model, [data[start : start + 333] for start in range(0, len(data), 333)]) == expected
    assert run_stream(model, [pcm[:0], np.c_[pcm, pcm].astype(np.int32) << 16]) == expected


def test_caller_may_reuse_its_buffer(model, short_speech):
    def generate_blocks():
        buffer = np.empty(SAMPLE_RATE // 2, np.float32)
        for block in short_speech[: 4 * SAMPLE_RATE].reshape(8, -1):
            buffer[:] = block
            yield buffer

    assert run_stream(model, generate_blocks())[1] == model.identify(short_speech[: 4 * SAMPLE_RATE], SAMPLE_RATE)


def test_other_rate_and_dc_offset_give_the_batch_result(model, short_speech):
    samples = resample_audio(short_speech, SAMPLE_RATE, 44100) + 0.2
    updates, answer = run_stream(model, np.array_split(samples, 50), rate=44100)
    expected = model.identify(short_speech, SAMPLE_RATE)
    assert updates[-1].time == pytest.approx(len(samples) / 44100, abs=1e-3)
    assert answer.language == expected.language
    assert answer.speech_seconds == pytest.approx(expected.speech_seconds, abs=0.15)


def test_max_seconds_ends_the_stream_early(model, two_turns):
    stream = model.stream(max_seconds=2)
    updates = stream.accept_samples(two_turns)
    assert [update.final for update in updates] == [False] * (len(updates) - 1) + [True]
    assert 2 <= updates[-1].time <= 4
    assert stream.accept_samples(two_turns) == []
    answer = stream.finalise()
    assert answer.language == "eu"
    assert answer.speech_seconds == pytest.approx(2, abs=0.15)


def test_languages_and_min_confidence_apply_to_every_update(model, short_speech):
    updates, answer = run_stream(model, [short_speech], languages=["es", "fr"])
    assert {update.language for update in updates} <= {"es", "fr", None}
    assert answer == model.identify(short_speech, SAMPLE_RATE, languages=["es", "fr"])
    updates, answer = run_stream(model, [short_speech[: 2 * SAMPLE_RATE]], min_confidence=1)
    assert {update.language for update in updates} == {None}
    assert answer.reason == "low confidence"


@pytest.mark.parametrize("sample_count", [0, 1, 2 * SAMPLE_RATE])
def test_silence_has_no_language(model, sample_count):
    updates, answer = run_stream(model, [np.zeros(sample_count)])
    assert {(update.language, update.confidence, update.segments) for update in updates} == {(None, 0, ())}
    assert answer.reason == "no speech"


def test_long_stream_has_constant_state_and_the_batch_shares(model, two_turns, monkeypatch):
    monkeypatch.setattr(streaming, "OPTIONS", replace(streaming.OPTIONS, update_seconds=20, diarisation_chunk_count=10))
    stream = model.stream()
    state_sizes = []
    for _ in range(18):
        stream.accept_samples(two_turns)
        retained_chunks = [stream._batch_chunks, stream._live_chunks, stream._score_cache]
        state_sizes.append(len(pickle.dumps(retained_chunks)))
    assert max(state_sizes[9:]) < 1.25 * max(state_sizes[:9])
    answer = stream.finalise()
    expected = model.identify(np.tile(two_turns, 18), SAMPLE_RATE, jobs=1)
    assert answer.timeline[0].start > 200
    assert answer.shares == pytest.approx(expected.shares, abs=0.05)
    assert answer.speech_seconds == pytest.approx(expected.speech_seconds)
    assert answer.probabilities == pytest.approx(expected.probabilities, abs=1e-3)


def test_accumulating_in_parts_equals_pooling_at_once(model, held_out_speech):
    scorer, decider = model._prepare_identification(None, jobs=1)
    recording = AudioInput(held_out_speech["es"][: 15 * SAMPLE_RATE], SAMPLE_RATE)
    chunks = scorer.score_detected_speech(recording, None, score_windows=True).chunks
    accumulator = decider.make_accumulator()
    for part in (chunks[:2], chunks[2:]):
        replace(decider, chunks=part).accumulate_regions(accumulator)
    actual = accumulator.make_answer((), 0).probabilities
    expected = replace(decider, chunks=chunks).make_answer().probabilities
    assert np.log(list(actual.values())) == pytest.approx(np.log(list(expected.values())), abs=1e-3)


@pytest.mark.parametrize(
    ("samples", "expected_message"),
    [
        ("speech.wav", "dtype"),
        (None, "dtype"),
        (np.zeros(10, np.uint8), "uint8"),
        (np.zeros((2, 2, 2)), "shape"),
        (np.zeros((100, 100)), "shape"),
        (np.array([0, np.nan]), "NaN"),
        ([[0.0], [0.0, 0.0]], "an array or bytes"),
    ],
)
def test_invalid_block_is_refused_and_the_stream_continues(model, samples, expected_message):
    stream = model.stream()
    with pytest.raises(phonolid.InvalidArgumentError, match=expected_message):
        stream.accept_samples(samples)
    assert [update.time for update in stream.accept_samples(np.zeros(SAMPLE_RATE))] == [1]


@pytest.mark.parametrize("options", [{"rate": 0}, {"rate": None}, {"max_seconds": -1}, {"min_confidence": 2}], ids=str)
def test_invalid_option_is_refused(model, options):
    with pytest.raises(phonolid.InvalidArgumentError, match=next(iter(options))):
        model.stream(**options)


def test_finalised_stream_keeps_its_result_and_refuses_samples(model, short_speech):
    stream = model.stream()
    stream.accept_samples(short_speech[:SAMPLE_RATE])
    assert stream.finalise() == stream.finalise()
    with pytest.raises(phonolid.InvalidArgumentError, match="finalised"):
        stream.accept_samples(short_speech)
