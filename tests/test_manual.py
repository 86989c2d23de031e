"""The code in the manual and the examples runs and gives the numbers quoted; its YAML is valid, and its links work."""

import json
import os
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from support import PROJECT

from hepsearch_root.cli import main
from hepsearch_root.io.analysis.document import read_document
from hepsearch_root.io.analysis.plan import make_plan

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/**/*.md"))]
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "MPLBACKEND": "agg",
    "PYTHONDONTWRITEBYTECODE": "",  # or each of these processes would compile the package's sources anew
}

NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
QUOTING = re.compile(r"^(print\(.*\))  # (.*\d.*)$", re.MULTILINE)
"""A line that prints, with a comment that quotes the numbers."""


def blocks(page, language):
    """The README's two commands, which install the package, are run by .ci/run."""
    found = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return [block for block in found if not block.startswith("python3 -m venv")]


def run(command, folder):
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, tmp_path):
    assert main(["example", "h4l", str(tmp_path / "h4l")]) == 0
    run(["bash", "-euc", "\n".join(blocks(page, "sh"))], tmp_path)
    code = "\n".join(blocks(page, "python"))
    (tmp_path / "page.py").write_text(QUOTING.sub(r'print("<quoted>"); \1; print("</quoted>")', code), encoding="utf-8")
    printed = re.findall("<quoted>(.*?)</quoted>", run([sys.executable, "page.py"], tmp_path), re.DOTALL)
    for (statement, comment), output in zip(QUOTING.findall(code), printed, strict=True):
        assert agrees(comment, output), f"{statement} prints {output.strip()}, but the manual says {comment}"


def agrees(comment, output):
    """Whether the printed numbers round to the quoted ones, at their last digits."""
    quoted = [Decimal(number) for number in NUMBER.findall(comment)]
    printed = [Decimal(number) for number in NUMBER.findall(output)]
    return len(quoted) == len(printed) and all(
        got.quantize(said) == said for said, got in zip(quoted, printed, strict=True)
    )


def test_a_quoted_number_must_be_right_to_its_last_digit():
    assert QUOTING.findall("print(a, b)  # 17.7 and 2.5e-4\nprint(c)  # a table") == [
        ("print(a, b)", "17.7 and 2.5e-4")
    ]
    assert agrees("17.7 and 2.5e-4", "17.68 0.000251")
    assert not agrees("17.7 and 2.5e-4", "17.68 0.000256")
    assert not agrees("17.7", "17.68 60.6")


SMALLEST_ANALYSIS = {
    "files": "events.root",
    "tree": "Events",
    "variable": "met",
    "edges": [0, 100],
    "channels": {"SR": {}},
    "data": {},
    "samples": {"background": {}},
}


@pytest.mark.parametrize(
    "block",
    [pytest.param(block, id=f"{page.name}-{i}") for page in PAGES for i, block in enumerate(blocks(page, "yaml"))],
)
def test_a_yaml_block_is_a_valid_analysis_file(block, tmp_path):
    """A block without channels is an excerpt, and is set in a small analysis."""
    keys = YAML(typ="safe").load(block).keys()
    if "channels" not in keys:
        block += "".join(f"{key}: {json.dumps(value)}\n" for key, value in SMALLEST_ANALYSIS.items() if key not in keys)
    (tmp_path / "analysis.yml").write_text(block, encoding="utf-8")
    analysis, _ = read_document(tmp_path / "analysis.yml")
    assert make_plan(analysis).recipes


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(script, id=script.name, marks=[pytest.mark.root] * ("root" in script.name))
        for script in sorted(PROJECT.glob("examples/*.py"))
    ],
)
def test_an_example_runs_and_prints(script, tmp_path):
    assert run([sys.executable, script], tmp_path).strip()
