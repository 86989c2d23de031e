"""Which ROOT files and objects are taken as whole, here and over HTTP."""

import http.server
import shutil
import struct
import threading

import numpy as np
import pytest
import uproot
from fsspec.asyn import sync
from fsspec.implementations.http import HTTPFileSystem
from ntuples import CORPUS
from support import SHARED

import hepsearch_root as hs
from hepsearch_root.io import remote
from hepsearch_root.io.histograms import read_histogram
from hepsearch_root.io.inspection import view_object
from hepsearch_root.io.rootfile import open_root

OVERWRITTEN = CORPUS / "closed_after_overwrite.root"
EDGES = np.arange(3.0)


def contents(path, name="h", **options):
    with open_root(path) as file:
        return read_histogram(file, name, **options).values.tolist()


def write(path, *cycles):
    with uproot.recreate(path) as file:
        for values in cycles:
            file["h"] = np.array(values, dtype=float), EDGES
    return path


def test_a_closed_file_may_be_longer_than_its_header_says():
    assert OVERWRITTEN.stat().st_size > uproot.open(OVERWRITTEN).file.fEND
    assert contents(OVERWRITTEN) == [5, 3, 2]


def test_a_file_whose_update_died_is_refused(tmp_path):
    end = uproot.open(OVERWRITTEN).file.fEND
    record = struct.pack(">ihiIhhi", 100, 4, 60, 2**32 - 1, 40, 1, end).ljust(100, b"\0")
    (tmp_path / "died.root").write_bytes(OVERWRITTEN.read_bytes()[:end] + record)
    with pytest.raises(hs.InputError, match="not closed"):
        contents(tmp_path / "died.root")


def test_a_writer_that_died_just_after_an_autosave_is_noticed(tmp_path):
    source = CORPUS / "unclosed_autosave.root"
    (tmp_path / "died.root").write_bytes(source.read_bytes()[: uproot.open(source).file.fEND])
    with pytest.raises(hs.InputError, match="not closed"):
        contents(tmp_path / "died.root")


def test_an_older_cycle_that_is_listed_first_needs_a_choice(tmp_path):
    path = write(tmp_path / "cycles.root", [1, 2], [3, 4])
    with pytest.raises(hs.InputError, match=r"ROOT would read 'h;1'.*'h;2' is newer"):
        contents(path)
    assert contents(path, "h;2") == [3, 4]
    assert contents(path, first_listed=True) == [1, 2]
    assert contents(write(tmp_path / "alike.root", [1, 2], [1, 2])) == [1, 2]


@pytest.mark.parametrize("name", ["th1c_saturated", "th1i_weighted"])
def test_a_histogram_that_lost_events_is_not_fitted(name):
    with pytest.raises(hs.InputError, match=f"{name}.*as a TH1D"):
        contents(CORPUS / "hists.root", name)


def test_files_with_no_uuid_are_told_apart_by_their_contents(tmp_path):
    for name, values in ("a", [1, 2]), ("b", [2, 1]):
        path = tmp_path / f"{name}.root"
        with uproot.recreate(path, compression=None) as file:
            file["h"] = np.array(values, dtype=float), EDGES
        path.write_bytes(path.read_bytes().replace(uproot.open(path).file.uuid.bytes, bytes(16)))
    with open_root(tmp_path / "a.root") as first, open_root(tmp_path / "b.root") as second:
        assert first.input.checksum != second.input.checksum
    assert view_object([str(tmp_path / "*.root")], "h").sumw.tolist() == [3, 3]
    shutil.copy(tmp_path / "a.root", tmp_path / "c.root")
    with pytest.raises(hs.InputError, match=r"c\.root is a copy of .*a\.root"):
        view_object([str(tmp_path / "*.root")], "h")


@pytest.fixture
def serve(monkeypatch):
    """Serves one ROOT file on this machine, after answering the first requests with the given failures."""
    monkeypatch.setattr(remote, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(remote, "PATIENCE", 0.5)
    HTTPFileSystem.clear_instance_cache()
    content = OVERWRITTEN.read_bytes()
    failures = []
    finished = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            failure = failures.pop(0) if failures else None
            if failure == "stall":
                finished.wait()
                return
            if failure == "busy":
                self.send_error(503)
                return
            first, last = self.headers.get("Range", f"bytes=0-{len(content)}").removeprefix("bytes=").split("-")
            part = content[int(first) : int(last) + 1]
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Length", str(len(part)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(part[:10] if failure == "broken" else part)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    def start(*given):
        failures.extend(given)
        return f"http://127.0.0.1:{server.server_port}/file.root"

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield start
        finished.set()
        server.shutdown()


@pytest.mark.parametrize("failure", ["busy", "stall", "broken"])
def test_a_failed_request_is_tried_again_and_announced(serve, failure, capsys):
    url = serve(failure)
    assert contents(url + "?token=secret") == [5, 3, 2]
    said = capsys.readouterr().err
    assert f"Waiting for {url}, " in said
    assert "secret" not in said


@pytest.mark.parametrize(("failure", "message"), [("busy", "503"), ("stall", "does not answer")])
def test_a_server_that_keeps_failing_is_given_up(serve, failure, message):
    with pytest.raises(hs.InputError, match=rf"file\.root.*{message}"):
        contents(serve(*[failure] * remote.ATTEMPTS))


def test_connections_are_closed_even_if_fsspec_cannot_wait_for_its_loop():
    filesystem = HTTPFileSystem(skip_instance_cache=True, **remote.storage_options("http://127.0.0.1")["http"])
    client = sync(filesystem.loop, filesystem.set_session)
    assert not client._client.closed
    filesystem.close_session(None, client)
    assert client._client.closed


@pytest.mark.shared
def test_a_histogram_written_by_geant4():
    assert contents(SHARED / "data" / "formats" / "uproot-issue-250.root", "Eabs")[5] == 616
