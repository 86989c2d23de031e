"""Saving, resuming and merging toys, and running them on a cluster."""

import json
import os
import signal
import threading
import time
from dataclasses import replace

import pytest
from models import everything
from support import DATA

import hepsearch_root as hs
from hepsearch_root.api import toy_saving
from hepsearch_root.cli import main
from hepsearch_root.fitting import fits
from hepsearch_root.io.toy_files import read_toys
from hepsearch_root.sampling.toy_pool import ToySource


def counting_fits(monkeypatch, stop_after=None):
    real, counts = fits._fit_block, []

    def counted(fitter, task):
        if len(counts) == stop_after:
            raise KeyboardInterrupt
        counts.append(len(task[0]))
        return real(fitter, task)

    monkeypatch.setattr(fits, "_fit_block", counted)
    return counts


def test_an_interrupted_run_resumes_to_the_same_result(tmp_path, monkeypatch):
    workspace, options = everything(0), {"engine": "toys", "toys": 1100, "workers": 1}
    whole, path = hs.limit(workspace, **options), tmp_path / "toys.root"
    with monkeypatch.context() as patch:
        before = counting_fits(patch, stop_after=12)
        with pytest.raises(KeyboardInterrupt):
            hs.limit(workspace, save_toys=path, **options)
    after = counting_fits(monkeypatch)
    assert hs.limit(workspace, save_toys=path, **options).to_json() == whole.to_json()
    assert sum(before) + sum(after) == whole.method.fits
    assert [file.name for file in tmp_path.iterdir()] == ["toys.root"]


def test_checkpoints_are_written_during_a_run(tmp_path, monkeypatch):
    path, seen = tmp_path / "toys.root", []
    monkeypatch.setattr(toy_saving, "CHECKPOINT_SECONDS", 0.0)
    real = fits._fit_block
    monkeypatch.setattr(fits, "_fit_block", lambda *task: (seen.append(path.exists()), real(*task))[1])
    hs.significance(everything(0), toys=300, save_toys=path, workers=1)
    assert (seen[0], seen[-1]) == (False, True)


def test_batch_jobs_merge(tmp_path, monkeypatch, capsys):
    workspace = everything(0)
    paths = [tmp_path / f"{seed}.root" for seed in range(4)]
    jobs = [hs.limit(workspace, mu=1, toys=1000, seed=seed, save_toys=path).cls for seed, path in enumerate(paths)]
    assert main(["merge-toys", str(tmp_path / "all.root"), *map(str, paths), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["seeds"] == [0, 1, 2, 3]
    counts = counting_fits(monkeypatch)
    merged = hs.limit(workspace, mu=1, load_toys=tmp_path / "all.root")
    assert counts == []
    assert (merged.method.toys, merged.method.seeds) == (4000, [0, 1, 2, 3])
    assert merged.cls.expected[2] == pytest.approx(sum(job.expected[2] for job in jobs) / 4, rel=0.03)
    assert merged.cls.to_json() == hs.limit(workspace, mu=1, load_toys=paths).cls.to_json()


def test_foreign_toys_are_refused_and_nothing_is_overwritten(tmp_path):
    first, second, other = tmp_path / "a.root", tmp_path / "b.root", tmp_path / "notes.root"
    for path in first, second:
        hs.significance(hs.counting(7, 2.0), toys=100, save_toys=path)
    other.write_text("precious")
    saved = first.read_bytes()
    with pytest.raises(hs.InputError, match="both hold toys of seed 0"):
        hs.merge_toys(tmp_path / "all.root", [first, second])
    for workspace in hs.counting(7, 2.1), hs.counting(8, 2.0):
        with pytest.raises(hs.InputError, match="another model"):
            hs.significance(workspace, save_toys=first)
    with pytest.raises(hs.InputError, match="not a ROOT file"):
        hs.significance(hs.counting(7, 2.0), save_toys=other)
    with pytest.raises(hs.InputError, match="may hold your data"):
        hs.merge_toys(other, [first])
    assert (first.read_bytes(), other.read_text()) == (saved, "precious")
    assert not (tmp_path / "all.root").exists()


def test_a_stored_file_of_format_1_still_opens(monkeypatch):
    path = DATA / "toys_format_1.root"
    assert read_toys(path).seeds == {7}
    counts = counting_fits(monkeypatch)
    found = hs.limit(hs.counting(4, m=5, tau=2.0), mu=6, toys=250, load_toys=path).cls
    assert counts == []
    exact = hs.limit(hs.counting(4, m=5, tau=2.0), mu=6).cls.observed
    assert found.observed == pytest.approx(exact, abs=3 * found.observed_error)


def test_a_cluster_gives_the_same_result_even_if_a_worker_dies(tmp_path, monkeypatch):
    from distributed import Client, LocalCluster

    workspace, options = everything(0), {"engine": "toys", "toys": 12_000, "mu": 1}
    monkeypatch.setattr("hepsearch_root.fitting.fits._WORK_PER_TASK", 200_000)
    here = hs.limit(workspace, **options).to_json()
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(**settings, local_directory=str(tmp_path), silence_logs=50) as cluster, Client(cluster) as client:
        assert hs.limit(workspace, scheduler=cluster.scheduler_address, **options).to_json() == here

        pid, busy = cluster.workers[0].pid, threading.Event()

        def kill_when_busy():
            for _ in range(20_000):
                if cluster.scheduler.workers[cluster.workers[0].worker_address].processing:
                    busy.set()
                    os.kill(pid, signal.SIGKILL)
                    break
                time.sleep(0.001)

        killer = threading.Thread(target=kill_when_busy)
        killer.start()
        there = hs.limit(workspace, scheduler=client, **options).to_json()
        killer.join()
        assert busy.is_set()
        assert pid not in client.run(os.getpid).values()
    assert there == here


def test_the_shortcuts_for_large_models_change_no_result_and_can_be_resumed(tmp_path, monkeypatch):
    workspace = everything(0)
    monkeypatch.setattr("hepsearch_root.fitting.fitter.TINY_MODEL", workspace.model.size)
    plain = hs.limit(workspace, toys=250).upper_limit
    monkeypatch.setattr("hepsearch_root.fitting.fitter.TINY_MODEL", 0)
    monkeypatch.setattr("hepsearch_root.fitting.fitter.LARGE_MODEL", 0)
    quick = hs.limit(workspace, toys=250, workers=1).upper_limit
    assert [quick.observed, *quick.expected] == pytest.approx([plain.observed, *plain.expected], rel=2e-3)
    hs.significance(workspace, toys=250, save_toys=tmp_path / "toys.root")
    resumed = hs.limit(workspace, toys=250, workers=2, save_toys=tmp_path / "toys.root").upper_limit
    assert (resumed.observed, resumed.expected) == (quick.observed, quick.expected)


@pytest.fixture
def client_in_this_process():
    from distributed import Client

    with Client(n_workers=1, threads_per_worker=2, processes=False, dashboard_address=None, silence_logs=50) as client:
        yield client


def test_workers_throw_the_toys_that_they_fit(client_in_this_process, monkeypatch):
    workspace, options = everything(0), {"engine": "toys", "toys": 600}
    monkeypatch.setattr("hepsearch_root.fitting.fits._WORK_PER_TASK", 1)
    here = hs.significance(workspace, **options).to_json()
    throw_rows, thrown = ToySource.__call__, []
    monkeypatch.setattr(ToySource, "__call__", lambda source, rows: thrown.extend(rows) or throw_rows(source, rows))
    assert hs.significance(workspace, scheduler=client_in_this_process, **options).to_json() == here
    assert len(thrown) >= 600


def test_a_worker_that_throws_other_toys_is_noticed(client_in_this_process, monkeypatch):
    monkeypatch.setattr("hepsearch_root.fitting.fits._WORK_PER_TASK", 1)
    throw_rows = ToySource.__call__
    monkeypatch.setattr(ToySource, "__call__", lambda source, rows: throw_rows(replace(source, seed=99), rows))
    with pytest.raises(hs.ComputationError, match="a worker throws other toys"):
        hs.significance(everything(0), engine="toys", toys=600, scheduler=client_in_this_process)
