"""Chunks, tasks, workers and URLs change no number."""

import http.server
import os
import re
import threading
from collections import Counter
from functools import partial

import awkward as ak
import numpy as np
import pytest
import uproot
from ntuples import CORPUS, EDGES, draw, events, expected, run, write_trees

import hepsearch_root as hs
from hepsearch_root.execution.executor import Executor
from hepsearch_root.io.ntuples import streaming


@pytest.fixture
def _small_chunks(monkeypatch):
    monkeypatch.setattr(streaming, "CHUNK_ENTRIES", 70)
    monkeypatch.setattr(streaming, "TASK_ENTRIES", 300)


def write_in_baskets(path, kind, size=1000, basket=130):
    columns = events(1, size)
    jets = ak.unflatten(np.random.default_rng(2).exponential(30, columns["n"].sum()), columns["n"])
    branches = {"met": columns["met"], "w": columns["w"], "jets": jets, "unused": columns["n"]}
    with uproot.recreate(path) as file:
        tree = getattr(file, kind)("events", {key: value[:basket] for key, value in branches.items()})
        for start in range(basket, size, basket):
            tree.extend({key: value[start : start + basket] for key, value in branches.items()})
    return columns, jets


@pytest.mark.usefixtures("_small_chunks")
@pytest.mark.parametrize("kind", ["mktree", "mkrntuple"])
def test_chunks_and_workers(tmp_path, kind):
    columns, jets = write_in_baskets(tmp_path / "a.root", kind)
    passing = (ak.to_numpy(ak.sum(jets > 20, axis=1)) > 0) & (np.arange(1000) % 3 != 0)
    serial, threads = (
        draw(
            tmp_path / "a.root", "met", "Sum$(jets > 20) > 0 && Entry$ % 3 != 0", "w", EDGES, executor=Executor(workers)
        )
        for workers in (1, 3)
    )
    np.testing.assert_allclose(serial.sumw, expected(columns, passing, columns["w"]))
    np.testing.assert_allclose(serial.sumw2, expected(columns, passing, columns["w"] ** 2))
    np.testing.assert_array_equal(threads.sumw, serial.sumw)


def two_channels(path):
    return hs.Analysis(
        tree="events",
        files=path,
        variable="met",
        edges=EDGES,
        blind=True,
        channels={"low": {"selection": "Length$(jets) < 2"}, "high": {"selection": "Length$(jets) >= 2"}},
        samples={"s": {"signal": True, "scale": 0.1}, "b": {"weight": "w"}},
        systematics={
            "x": {"samples": "b", "shape": {"up": {"weight": "w^2"}, "down": {"replace": {"met": "met*0.9"}}}}
        },
    )


def test_each_needed_basket_is_read_once(tmp_path, monkeypatch):
    write_in_baskets(tmp_path / "a.root", "mktree")
    monkeypatch.setattr(streaming, "CHUNK_ENTRIES", 70)
    read, original = Counter(), uproot.TBranch.entries_to_ranges_or_baskets

    def counting(branch, start, stop):
        found = original(branch, start, stop)
        read.update((branch.name, number) for number, _ in found)
        return found

    monkeypatch.setattr(uproot.TBranch, "entries_to_ranges_or_baskets", counting)
    hs.load(two_channels(tmp_path / "a.root"))
    assert read == {(name, number): 1 for name in ("met", "w", "jets") for number in range(8)}


@pytest.mark.usefixtures("_small_chunks")
def test_a_dask_cluster_gives_the_same(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    write_in_baskets(tmp_path / "a.root", "mktree", size=60)
    write_in_baskets(tmp_path / "b.root", "mkrntuple", size=50)
    (tmp_path / "worker").mkdir()
    write_in_baskets(tmp_path / "worker" / "a.root", "mktree", size=30)
    monkeypatch.chdir(tmp_path)
    analysis = two_channels("*.root")
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        client.run(os.chdir, tmp_path / "worker")
        remote = hs.load(analysis, scheduler=client)
        with pytest.raises(hs.InputError, match="no branch 'MET'"):
            hs.load(analysis.model_copy(update={"variable": ["MET"]}), scheduler=client)
    for theirs, ours in zip(remote.spec.channels, hs.load(analysis, workers=1).spec.channels, strict=True):
        np.testing.assert_array_equal(theirs.samples[1].yields, ours.samples[1].yields)
        np.testing.assert_array_equal(theirs.samples[1].modifiers[0].up, ours.samples[1].modifiers[0].up)


def test_a_worker_that_has_another_file_at_the_path_is_noticed(tmp_path):
    here = write_trees(tmp_path / "here.root", events={"met": [1.0]})
    there = write_trees(tmp_path / "there.root", events={"met": [1.0, 2.0]})

    class OtherDisk(Executor):
        def map(self, function, context, tasks, label=""):
            os.rename(here, tmp_path / "kept.root")
            os.rename(there, here)
            outputs = [function(context, task) for task in tasks]
            os.rename(tmp_path / "kept.root", here)
            return outputs

    with pytest.raises(hs.InputError, match=r"here\.root .* is another file on a worker"):
        draw(here, "met", executor=OtherDisk(client="a cluster"))


def test_entry_numbers_run_through_a_chain(tmp_path, capsys):
    files = [write_trees(tmp_path / f"{i}.root", events={"x": [1.0] * size}) for i, size in enumerate((3, 2))]
    for name, counts in ("Entry$", [1, 1, 1, 1, 1]), ("LocalEntry$", [2, 2, 1, 0, 0]), ("Entries$-1", [0, 0, 0, 0, 5]):
        assert (
            run(capsys, "hist", *files, "--tree=events", "--variable", name, "--edges=0,1,2,3,4,5")[1]["sumw"] == counts
        )


class RangeHandler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        file, asked = CORPUS / self.path.lstrip("/"), re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        if not (asked and file.is_file()):
            super().do_GET()
            return
        part = file.read_bytes()[int(asked[1]) : int(asked[2]) + 1]
        self.send_response(206)
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        self.wfile.write(part)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(RangeHandler, directory=CORPUS)) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.mark.parametrize("name", ["events.root", "rntuple.root", "chain[12]*.root"])
def test_a_url_reads_as_the_file_does(server, name):
    local, remote = (draw(f"{place}/{name}", "met", "n > 1", "w", EDGES) for place in (CORPUS, server))
    assert list(remote.sumw) == list(local.sumw)
    assert local.sumw.all()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.root", "no such file"),
        ("truncated_tail.root", "truncated"),
        ("unclosed_autosave.root", "not closed"),
        ("html.root", r"html\.root"),
        ("absent*.root", "no file matches"),
    ],
)
def test_a_bad_url_is_refused(server, name, message):
    with pytest.raises(hs.InputError, match=message):
        draw(f"{server}/{name}", "met")
