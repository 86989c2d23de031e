"""No output replaces the user's data unasked, and no failure to write loses a result."""

import errno
import json
import subprocess
import sys
import tarfile

import pytest

import hepsearch_root as hs
from hepsearch_root.api import outputs, toy_saving
from hepsearch_root.cli import main
from hepsearch_root.files import atomic_path
from hepsearch_root.io import toy_files
from hepsearch_root.sampling import toy_pool

COUNT = ["--n", "7", "--b", "1.2"]
TABLE = {"name": ["ee", "mm"], "n": [7, 2], "b": [1.2, 2.5]}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def full_disk(path):
    with atomic_path(path):
        raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("option", "name"),
    [("report", "a.html"), ("root", "a.root"), ("hepdata", "a.tar.gz"), ("hepdata", "a.zip"), ("csv", "a.csv")],
)
def test_a_file_is_replaced_only_if_asked_or_if_it_is_an_earlier_output(option, name, tmp_path):
    path = tmp_path / name
    path.write_text("name,n,b\nprecious,1,2\n")
    with pytest.raises(hs.InputError, match="may hold your data"):
        hs.scan(TABLE, limits=False, **{option: name})
    assert path.read_text() == "name,n,b\nprecious,1,2\n"
    hs.scan(TABLE, limits=False, overwrite=True, **{option: name})
    assert b"precious" not in path.read_bytes()
    outputs.OUTPUTS[option].check(name, False)


def test_an_archive_of_the_users_is_not_taken_for_a_submission(tmp_path):
    (tmp_path / "submission.yaml").write_text("comment: my own tables")
    with tarfile.open("mine.tar.gz", "w:gz") as archive:
        archive.add("submission.yaml")
    with pytest.raises(hs.InputError, match="may hold your data"):
        hs.limit(n=0, b=3, hepdata="mine.tar.gz")


@pytest.mark.parametrize("write", [hs.write_tables, hs.write_plots])
def test_a_folder_is_written_again_but_keeps_a_file_of_the_users(write):
    result = hs.scan(TABLE, limits=False, bayes="none")
    files = write(result, "out")
    assert write(result, "out") == files
    for file in files:
        file.unlink()
    files[-1].write_text("precious")
    with pytest.raises(hs.InputError, match=files[-1].name):
        write(result, "out")
    assert [file.read_text() for file in files[0].parent.iterdir()] == ["precious"]
    assert write(result, "out", overwrite=True) == files


@pytest.mark.parametrize(
    "name", ["ntuple.root", "model.json", "model.hs3.json", "top.xml", "top_inputs/histograms.root"]
)
def test_convert_replaces_no_file_unasked(name, tmp_path, capsys):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("precious")
    out = "top.xml" if name.startswith("top") else name
    assert main(["convert", out, *COUNT]) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.rglob("*.*")] == ["precious"]
    if out != "ntuple.root":  # which would need ROOT
        assert main(["convert", out, *COUNT, "--overwrite"]) == 0
        assert b"precious" not in path.read_bytes()


def test_the_same_model_may_be_written_again_but_not_another():
    for _ in range(2):
        hs.convert(hs.counting(7, 1.2), "model.json")
    with pytest.raises(hs.InputError, match="may hold your data"):
        hs.convert(hs.counting(8, 1.2), "model.json")


def test_overwrite_spares_inputs_and_toys():
    hs.example("h4l", ".")
    with pytest.raises(hs.InputError, match="the model was read from it"):
        hs.fit("analysis.yml", root="h4l.root", overwrite=True)
    with pytest.raises(hs.InputError, match="the model was read from it"):
        hs.fill("analysis.yml", "h4l.root", overwrite=True)
    with pytest.raises(hs.InputError, match="file of toys"):
        hs.limit(n=0, b=3, root="toys.root", save_toys="./toys.root", overwrite=True)


def test_a_failed_write_keeps_the_result_and_the_other_files(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(outputs, "write_text", lambda path, text: full_disk(path))
    expected = hs.limit(n=0, b=3).upper_limit.observed
    with pytest.raises(hs.WriteError, match="No space left") as caught:
        hs.limit(n=0, b=3, tables="tables", root="limit.root")
    assert caught.value.result.upper_limit.observed == expected
    assert [file.name for file in tmp_path.iterdir()] == ["limit.root"]
    assert main(["limit", "--n", "0", "--b", "3", "--tables", "tables", "--json"]) == 2
    assert json.loads(capsys.readouterr().out)["upper_limit"]["observed"] == expected


def test_toys_that_cannot_be_saved_end_neither_the_run_nor_its_outputs(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(toy_files, "write_toys", lambda toys, path: full_disk(path))
    monkeypatch.setattr(toy_saving, "CHECKPOINT_SECONDS", 0.0)
    expected = hs.significance(n=7, b=1.2, engine="toys", toys=100).discovery.p
    with pytest.raises(hs.WriteError, match="No space left") as caught:
        hs.significance(n=7, b=1.2, toys=100, save_toys="toys.root", tables="tables")
    assert caught.value.result.discovery.p == expected
    assert list((tmp_path / "tables").iterdir())
    assert "the toys are not saved" in capsys.readouterr().err
    assert main(["significance", *COUNT, "--toys", "100", "--save-toys", "toys.root", "--json"]) == 2
    assert json.loads(capsys.readouterr().out)["discovery"]["p"] == expected


def test_sigterm_saves_the_toys():
    job = """
import os, signal, sys
from hepsearch_root.api.toy_saving import ToySaver
from hepsearch_root.cli import main

ToySaver.__call__ = lambda self, snapshot: os.kill(os.getpid(), signal.SIGTERM)  # at the first checkpoint
sys.exit(main("significance --n 7 --b 1.2 --toys 500 --seed 4 --workers 1 --save-toys toys.root".split()))
"""
    done = subprocess.run([sys.executable, "-c", job], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (143, ""), done.stderr
    assert toy_files.read_toys("toys.root").seeds == {4}
    resumed = hs.significance(n=7, b=1.2, toys=500, seed=4, save_toys="toys.root")
    assert resumed.discovery.p == hs.significance(n=7, b=1.2, toys=500, seed=4, engine="toys").discovery.p


def test_too_many_toys_are_refused_before_one_is_thrown(monkeypatch):
    monkeypatch.setattr(toy_pool.ToySource, "throw", lambda *arguments: pytest.fail("a toy was thrown"))
    hs.example("h4l", ".")
    with pytest.raises(hs.InputError, match="10,000,000 toys for each hypothesis would hold over"):
        hs.search("analysis.yml", engine="toys", toys=10_000_000)


def test_a_mass_is_refused_where_there_is_no_tree_of_limits(tmp_path):
    with pytest.raises((hs.InputError, TypeError), match="mh"):
        hs.significance(n=7, b=1.2, root="z.root", mh=125)
    with pytest.raises(hs.InputError, match="tree of limits"):
        hs.write_root(hs.significance(n=7, b=1.2), "z.root", mh=125)
    assert not list(tmp_path.iterdir())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_tables_of_an_earlier_run_are_moved_aside_and_the_users_files_stay(tmp_path, capsys):
    folder = tmp_path / "tables"
    hs.limit(n=7, b=1.2, tables=folder)
    first = contents(folder)
    own = {"copy.tex": first["upper_limit.tex"], "mine.tex": b"text", "mine.csv": b"1,2"}
    for name, content in own.items():
        (folder / name).write_bytes(content)
    main(["significance", *COUNT, "--tables", "tables"])
    assert "earlier_1" in capsys.readouterr().err
    hs.significance(n=7, b=1.2, tables="fresh")
    fresh = contents(tmp_path / "fresh")
    assert contents(folder).keys() == fresh.keys() | own.keys()
    assert contents(folder / "earlier_1") == {name: first[name] for name in first.keys() - fresh.keys()}
    hs.significance(n=7, b=1.2, tables=folder)
    assert not (folder / "earlier_2").exists()


def test_figures_of_an_earlier_run_are_moved_aside(tmp_path):
    folder = tmp_path / "figures"
    result = hs.looks(n=[1, 7], b=[0.4, 1.2])
    for path in hs.write_plots(result, folder):
        path.rename(path.with_stem("old"))
    (folder / "paper.pdf").write_bytes((folder / "old.pdf").read_bytes())
    hs.write_plots(result, folder)
    assert contents(folder).keys() == {"looks.pdf", "looks.png", "paper.pdf"}
    assert contents(folder / "earlier_1").keys() == {"old.pdf", "old.png"}
