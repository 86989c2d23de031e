"""What every command promises: strict JSON, exit statuses, a quick start, and no file that was not asked for."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hepsearch_root as hs
from hepsearch_root.cli import main
from hepsearch_root.fitting.fitter import Fitter

COUNT = ["--n", "7", "--b", "1.2"]


def python(code, folder=None, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("command", ["search", "fit", "significance", "limit", "compare", "bayes"])
def test_json_is_strict_and_is_the_functions_result(command, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main([command, *COUNT, "--json"]) == 0
    document = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert document == getattr(hs, command)(hs.counting(7, 1.2)).to_dict()
    assert isinstance(document["warnings"], list)
    assert not list(tmp_path.iterdir())


def test_an_infinity_is_a_string(capsys):
    main(["search", "--n", "15", "--b", "3", "--json"])
    assert json.loads(capsys.readouterr().out)["upper_limit"]["conditional"] == "inf"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "SOURCE"),
        (["missing.yml"], "missing.yml"),
        (["--n", "-1", "--b", "1"], "n must be"),
        (["--n", "3"], "background"),
        (["--n", "3", "--b", "nan"], "b must be"),
        ([*COUNT, "--cl", "95"], "0.95"),
        ([*COUNT, "--engine", "toy"], "toys"),
        ([*COUNT, "--patch", "signal.json"], "--patch"),
        ([*COUNT, "--report", "analysis.yml"], ".html"),
        ([*COUNT, "--workers", "0"], "workers"),
        ([*COUNT, "--colour"], "--colour"),
    ],
)
def test_bad_input_has_status_2_and_names_the_cause(arguments, words, capsys):
    assert main(["search", *arguments]) == 2
    printed = capsys.readouterr()
    assert words in printed.err
    assert (printed.out, "Traceback" in printed.err) == ("", False)


def test_a_failed_computation_has_status_1(monkeypatch, capsys):
    def fail(*arguments, **keywords):
        raise hs.ComputationError("no minimum")

    monkeypatch.setattr(Fitter, "fit_holding", fail)
    assert main(["limit", *COUNT]) == 1
    assert capsys.readouterr().err == "Error: no minimum\n"


def test_help_imports_nothing_heavy():
    code = """
import sys
from hepsearch_root.cli import main
for command in [], ["search"], ["scan"], ["hist"]:
    assert main([*command, "--help"]) == 0
print(sorted({"numba", "uproot", "iminuit", "matplotlib", "scipy"} & set(sys.modules)))
"""
    assert python(code).stdout.splitlines()[-1] == "[]"


def test_kernels_compile_once_with_a_message_and_write_nothing_to_the_install_folder(tmp_path):
    install = tmp_path / "install"
    shutil.copytree(Path(hs.__file__).parent, install / "hepsearch_root", ignore=shutil.ignore_patterns("__pycache__"))
    before = sorted(install.rglob("*"))
    code = "import hepsearch_root as hs; print(hs.counting(3, 1.5).model.expected([2.0]))"
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache"), "NUMBA_CACHE_DIR": ""}
    first, second = (python(code, install, PYTHONDONTWRITEBYTECODE="1", **home) for _ in range(2))
    assert (first.stderr.count("Compiling"), second.stderr) == (1, "")
    assert first.stdout == second.stdout == "[3.5]\n"
    assert sorted(install.rglob("*")) == before


def test_one_count_imports_only_what_it_needs():
    hs.search(n=7, b=1.2)  # so that the kernels are in the cache
    code = """
import sys
from hepsearch_root.cli import main
assert main(["search", "--n", "7", "--b", "1.2"]) == 0
print(sorted({"awkward", "matplotlib", "pydantic", "scipy.stats", "uproot"} & set(sys.modules)))
"""
    assert python(code).stdout.splitlines()[-1] == "[]"
