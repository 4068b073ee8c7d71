"""The audio objects that the Python API accepts, and lazy batches of them."""

import io
import itertools
import os
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from phonolid import AudioError, InvalidArgumentError
from phonolid.audio import embedded
from phonolid.common import parallel, spawned_workers
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.parallel import map_in_order
from phonolid.inference.batch import BatchProcessor

TIMEOUT_SECONDS = 120


@pytest.fixture(scope="module")
def samples(recording_paths):
    return soundfile.read(recording_paths[0], dtype="float32")[0]


@pytest.fixture
def threaded_host(monkeypatch):
    """A second thread, which makes forking unsafe. Worker processes are started without a delay."""
    monkeypatch.setattr(spawned_workers, "SPAWN_DELAY_SECONDS", 0)
    stop_event = threading.Event()
    thread = threading.Thread(target=stop_event.wait)
    thread.start()
    yield
    stop_event.set()
    thread.join()


class UnseekableFile:
    def __init__(self, data):
        self.read = io.BytesIO(data).read


@pytest.mark.parametrize(
    "convert",
    [
        bytes,
        bytearray,
        memoryview,
        io.BytesIO,
        UnseekableFile,
        lambda data: {"bytes": data, "path": None},
        lambda data: {"audio": {"bytes": data, "path": "/absent/x"}, "text": "a"},
        lambda data: {"speech": {"bytes": data, "path": None}, "path": "/absent/x"},
        lambda data: {"__key__": "x", "flac": data, "txt": b"a"},
    ],
)
def test_encoded_audio_gives_the_result_of_its_file(pretrained_model, recording_paths, file_results, convert):
    assert [pretrained_model.identify(convert(path.read_bytes()), jobs=1) for path in recording_paths] == file_results


@pytest.mark.parametrize(
    "convert",
    [
        lambda samples: (samples, SAMPLE_RATE),
        lambda samples: (SAMPLE_RATE, (samples * 2**15).astype(np.int16)),
        lambda samples: (samples.tolist(), np.array(SAMPLE_RATE)),
        lambda samples: (samples[None], SAMPLE_RATE),
        lambda samples: (samples[None, None], SAMPLE_RATE),
        lambda samples: (np.stack([samples, samples]), SAMPLE_RATE),
        lambda samples: (np.stack([samples, samples], axis=1), SAMPLE_RATE),
        lambda samples: {"array": samples.astype(float), "sampling_rate": SAMPLE_RATE, "path": "absent.wav"},
        lambda samples: {"audio": samples, "sampling_rate": SAMPLE_RATE},
        lambda samples: SimpleNamespace(get_all_samples=lambda: SimpleNamespace(data=samples, sample_rate=SAMPLE_RATE)),
    ],
)
def test_samples_give_the_result_of_their_file(pretrained_model, samples, file_results, convert):
    assert pretrained_model.identify(convert(samples), jobs=1) == file_results[0]


@pytest.mark.torch
def test_tensor_gives_the_result_of_its_file(pretrained_model, samples, file_results):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(samples[None], requires_grad=True)
    assert pretrained_model.identify((tensor, SAMPLE_RATE), jobs=1) == file_results[0]
    assert pretrained_model.identify(tensor.bfloat16(), SAMPLE_RATE, jobs=1).language == file_results[0].language


def test_file_object_at_its_end_is_read_from_its_start(pretrained_model, recording_paths, file_results):
    with recording_paths[1].open("rb") as file:
        assert [pretrained_model.identify(file, jobs=1) for _ in range(2)] == [file_results[1]] * 2


@pytest.mark.parametrize(
    ("audio", "rate", "error_type", "expected_message"),
    [
        ((np.zeros(9), 8000), 16000, InvalidArgumentError, "16000.*8000"),
        (np.zeros((40, 40)), 16000, InvalidArgumentError, r"\(40, 40\)"),
        ([[0.0], [0.0, 1.0], [1.0]], 16000, InvalidArgumentError, "audio must be"),
        ({"text": "a"}, None, InvalidArgumentError, "0 audio values.*text"),
        ({"wav": b"a", "flac": b"b"}, None, InvalidArgumentError, "2 audio values"),
        (b"", None, AudioError, "the bytes: .*empty"),
        ({"bytes": b"not audio", "path": "x.mp3"}, None, AudioError, "x.mp3: .*not audio"),
    ],
)
def test_invalid_audio_is_rejected(pretrained_model, audio, rate, error_type, expected_message):
    with pytest.raises(error_type, match=expected_message):
        pretrained_model.identify(audio, rate)


def test_endless_file_object_is_rejected_at_the_size_limit(pretrained_model, monkeypatch):
    monkeypatch.setattr(embedded, "MAX_EMBEDDED_BYTES", 3_000_000)
    with pytest.raises(AudioError, match="3,000,000"):
        pretrained_model.identify(SimpleNamespace(read=bytes))


@pytest.mark.parametrize("jobs", [1, 2])
def test_batch_keeps_order_and_ids_and_fails_bad_inputs_alone(pretrained_model, recording_paths, file_results, jobs):
    def generate_inputs():
        yield recording_paths[0]
        with recording_paths[1].open("rb") as file:
            yield file
        yield {"id": 7, "audio": {"bytes": b"corrupt", "path": "bad.wav"}}
        yield None
        yield {"id": "last", "audio": {"bytes": None, "path": str(recording_paths[2])}}

    first, second, corrupt, missing, last = pretrained_model.identify_many(generate_inputs(), jobs=jobs)
    assert [first, second, last] == [*file_results[:2], replace(file_results[2], id="last")]
    assert (corrupt.failed, corrupt.id, missing.failed) == (True, "7", True)
    assert corrupt.reason.startswith("bad.wav")


def test_caller_may_reuse_its_buffer(pretrained_model, samples, file_results):
    def generate_inputs():
        buffer = np.empty_like(samples)
        for _ in range(3):
            buffer[:] = samples
            yield buffer
            buffer[:] = 0

    assert list(pretrained_model.identify_many(generate_inputs(), rate=SAMPLE_RATE, jobs=2)) == [file_results[0]] * 3


def test_first_result_precedes_the_second_input_and_read_ahead_is_bounded(pretrained_model):
    counter = itertools.count()
    results = pretrained_model.verify_many(((np.zeros(9), SAMPLE_RATE) for _ in counter), language="eu", jobs=2)
    next(results)
    assert next(counter) == 1
    assert len(list(itertools.islice(results, 100))) == 100
    assert next(counter) <= 103 + 2 * parallel.MAX_PENDING_ITEMS_PER_WORKER
    results.close()


def test_read_ahead_is_bounded_in_bytes():
    counter = itertools.count()
    results = map_in_order(lambda _: time.sleep(0.02), counter, 2, get_size=lambda _: 1 << 30)
    next(results)
    assert next(counter) <= 3
    results.close()


def test_results_precede_an_error_of_the_iterable(pretrained_model, recording_paths, file_results):
    def generate_inputs():
        yield from recording_paths
        raise KeyError("source")

    results = pretrained_model.identify_many(generate_inputs(), jobs=2)
    assert list(itertools.islice(results, 3)) == file_results
    with pytest.raises(KeyError, match="source"):
        next(results)


def test_threaded_host_gets_worker_processes_with_equal_results(
    pretrained_model, recording_paths, file_results, threaded_host
):
    def identify_with_process_id(audio, **options):
        return replace(pretrained_model.identify(audio, **options), reason=os.getpid())

    def generate_inputs():
        while time.monotonic() < deadline:
            yield recording_paths[0]
            time.sleep(0.1)

    deadline = time.monotonic() + TIMEOUT_SECONDS
    processor = BatchProcessor(identify_with_process_id, type(file_results[0]), {}, SAMPLE_RATE)
    results = processor.map_inputs(generate_inputs(), 2)
    worker_result = next(result for result in results if result.reason != os.getpid())
    results.close()
    assert replace(worker_result, reason=file_results[0].reason) == file_results[0]


def test_function_that_cannot_be_pickled_stays_on_threads(threaded_host):
    lock = threading.Lock()
    results = map_in_order(lambda value: (lock.locked(), value), range(9), 2, fork=True, spawn=True)
    assert list(results) == [(False, value) for value in range(9)]


def test_embedding_is_a_unit_vector_that_every_input_reproduces(pretrained_model, recording_paths):
    embedding = pretrained_model.embed(recording_paths[0], jobs=1)
    inputs = [recording_paths[0].read_bytes(), recording_paths[1], (np.zeros(SAMPLE_RATE), SAMPLE_RATE)]
    same, other, silent = pretrained_model.embed_many(inputs, jobs=1)
    assert np.linalg.norm(embedding) == pytest.approx(1)
    assert np.array_equal(embedding, same)
    assert np.dot(embedding, other) < 0.9
    assert (silent.vector, silent.reason, silent.failed) == (None, "no speech", False)
    with pytest.raises(AudioError, match="no speech"):
        np.asarray(silent)
