"""The reference cases for the command. Each is a test of its own, so that they spread over the cores."""

import json
import runpy
from functools import cache

import pytest
from support import SHARED

from hepsearch_root.cli import main

FOLDER = SHARED / "conformance"

FILES = [
    "bayes",
    "combine",
    "edits",
    "frequentist",
    "general",
    "inputs",
    "parametric",
    "roofit",
    "rooworkspace",
    "scan",
    "search",
    "slips",
    "statistics",
    "toys",
]
"""The case files that must pass."""

MUST_ANSWER = ["fault/second_minimum", "fault/negative_coefficient", "fault/jeffreys_is_invariant"]
"""Cases that would also let a refusal pass."""

NEED_ROOT = ["parametric", "rooworkspace"]


def cases():
    if not SHARED.is_dir():
        yield pytest.param(None, id="all")
        return
    for name in FILES:
        marks = [pytest.mark.root] if name in NEED_ROOT else []
        for line in (FOLDER / f"{name}.jsonl").read_text(encoding="utf-8").splitlines():
            case = json.loads(line)
            if case["id"] in MUST_ANSWER:
                del case["may_refuse"]
            yield pytest.param(case, id=f"{name}:{case['id']}", marks=marks)


@cache
def judge():
    """The reference runner's own verdict on an outcome: what is wrong with it, or None."""
    return runpy.run_path(str(FOLDER / "run"))["fault"]


@pytest.mark.shared
@pytest.mark.parametrize("case", list(cases()))
def test_case(case, capfd, monkeypatch):
    monkeypatch.chdir(FOLDER / case.get("cwd", "."))
    status = main([*case["args"], "--json"])
    printed = capfd.readouterr()
    assert judge()(case, status, printed.out, printed.err) is None, "hepsearch " + " ".join(case["args"])
