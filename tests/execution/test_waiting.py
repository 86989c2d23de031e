import operator
import queue
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster

from hepsearch_root.errors import ComputationError
from hepsearch_root.execution import executor, progress

PATIENCE = 60
"""Seconds after which a test gives up, in place of hanging."""


@pytest.fixture
def lines(monkeypatch):
    written = queue.Queue()
    for module in executor, progress:
        monkeypatch.setattr(module, "message", written.put)
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    return written


def test_redirected_progress_is_written_as_lines(lines, monkeypatch):
    monkeypatch.setattr(progress, "LINE_SECONDS", 0.01)
    with progress.progress("Toys", 8) as advance, progress.progress("Fits", 3):
        advance(2)
        while (line := lines.get(timeout=PATIENCE)).startswith("Toys: 0%"):
            pass
    assert line.startswith("Toys: 25% after 0:00:")


def test_many_short_steps_are_a_long_run(lines, monkeypatch):
    monkeypatch.setattr(progress, "LINE_SECONDS", 0.05)
    for _ in range(20):
        with progress.progress("Toys", 1):
            time.sleep(0.01)
    assert not lines.empty()


def test_short_work_writes_nothing(lines):
    assert list(executor.Executor().map(operator.mul, 2, [1, 2], "Toys")) == [2, 4]
    assert lines.empty()


@pytest.fixture
def waiting(lines, monkeypatch):
    """A cluster with no workers, its client, and the future results of tasks that were sent to it."""
    monkeypatch.setattr(executor, "POLL_SECONDS", 0.05)
    settings = {"n_workers": 0, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with (
        ThreadPoolExecutor(1) as pool,
        LocalCluster(host="127.0.0.1", protocol="tcp", **settings) as cluster,
        Client(cluster.scheduler_address, set_as_default=False, timeout=2) as client,
    ):
        yield cluster, client, pool.submit(list, executor.Executor(client=client).map(operator.mul, 2, [1, 2, 3]))


def test_a_wait_for_workers_is_announced_and_ends_when_one_comes(lines, waiting):
    cluster, _, outputs = waiting
    assert f"has none. Start one with: dask worker {cluster.scheduler_address}" in lines.get(timeout=PATIENCE)
    cluster.scale(1)
    assert outputs.result(PATIENCE) == [2, 4, 6]


def test_a_lost_scheduler_is_an_error(lines, waiting):
    cluster, _, outputs = waiting
    lines.get(timeout=PATIENCE)
    cluster.close()
    with pytest.raises(ComputationError, match="scheduler was lost"):
        outputs.result(PATIENCE)
