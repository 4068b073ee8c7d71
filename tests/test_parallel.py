"""`map_in_order`, and the process-wide BLAS setting that it changes."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import scipy.linalg  # noqa: F401  Loads both BLAS libraries before their thread counts are set.
from threadpoolctl import OpenBLASController, ThreadpoolController, threadpool_limits

from phonolid.common.errors import InvalidArgumentError
from phonolid.common.parallel import map_in_order

HOST_THREAD_COUNT = 2
TIMEOUT_SECONDS = 30


@pytest.fixture
def get_blas_thread_counts():
    """Set the host's BLAS thread count, and return a function that reads the current counts."""
    controller = ThreadpoolController().select(user_api="blas")
    with threadpool_limits(HOST_THREAD_COUNT, "blas"):
        OpenBLASController.clear_controlling_thread()  # As in a host that has never called threadpoolctl.
        yield lambda: {library["num_threads"] for library in controller.info()}


@pytest.mark.parametrize(("item_count", "jobs"), [(0, 2), (1, 2), (30, 1), (30, 2), (1603, 2)])
def test_each_result_is_yielded_once_and_in_order(item_count, jobs):
    results = map_in_order(lambda value: -value, range(item_count), jobs, fork=True)
    assert list(results) == [-value for value in range(item_count)]


def test_single_job_does_not_read_ahead():
    started_items = []
    next(map_in_order(started_items.append, range(5000), 1, fork=True))
    assert started_items == [0]


@pytest.mark.parametrize("jobs", [-1, 1.5, "2"])
def test_invalid_job_count_is_rejected(jobs):
    with pytest.raises(InvalidArgumentError, match=repr(jobs)):
        list(map_in_order(abs, [1, 2], jobs))


@pytest.mark.parametrize(("jobs", "fork"), [(1, False), (2, False), (2, True)])
def test_blas_has_one_thread_in_workers_and_is_restored(get_blas_thread_counts, jobs, fork):
    assert list(map_in_order(lambda _: get_blas_thread_counts(), range(40), jobs, fork=fork)) == [{1}] * 40
    assert get_blas_thread_counts() == {HOST_THREAD_COUNT}


def test_blas_is_restored_while_an_iterator_is_suspended(get_blas_thread_counts):
    results = map_in_order(abs, range(5), 1)
    next(results)
    assert get_blas_thread_counts() == {HOST_THREAD_COUNT}


def test_blas_is_restored_after_an_exception(get_blas_thread_counts):
    with pytest.raises(ZeroDivisionError):
        list(map_in_order(lambda value: 1 / value, [1, 0, 2], 2))
    assert get_blas_thread_counts() == {HOST_THREAD_COUNT}


def test_blas_is_restored_when_overlapping_calls_end_in_their_starting_order(get_blas_thread_counts):
    first_started = threading.Event()
    second_started = threading.Event()

    def wait_for_second(_):
        first_started.set()
        assert second_started.wait(TIMEOUT_SECONDS)

    def wait_for_first(first_future):
        second_started.set()
        first_future.result(TIMEOUT_SECONDS)
        return get_blas_thread_counts()

    with ThreadPoolExecutor(1) as executor:
        first_future = executor.submit(list, map_in_order(wait_for_second, [0], 1))
        assert first_started.wait(TIMEOUT_SECONDS)
        assert list(map_in_order(wait_for_first, [first_future], 1)) == [{1}]
    assert get_blas_thread_counts() == {HOST_THREAD_COUNT}
