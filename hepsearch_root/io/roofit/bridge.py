"""Running a script in a Python that has ROOT. It runs as a process of its own, because ROOT can crash."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hepsearch_root.errors import InputError

VARIABLE = "HEPSEARCH_ROOT_PYTHON"


def root_python() -> Path:
    """The Python that `HEPSEARCH_ROOT_PYTHON` names, or else this one if it has ROOT."""
    if named := os.environ.get(VARIABLE):
        if found := shutil.which(os.path.expanduser(named)):
            return Path(found).absolute()
        raise InputError(f"{VARIABLE} is '{named}', which is not a program. It must name a Python that has ROOT.")
    if importlib.util.find_spec("ROOT"):
        return Path(sys.executable)
    raise InputError(
        "a RooWorkspace needs ROOT, which this Python does not have. Install it (conda create -n root -c conda-forge "
        f"root) and set {VARIABLE} to that environment's python. Or use HS3 JSON, which needs no ROOT here: "
        'RooJSONFactoryWSTool(workspace).exportJSON("model.hs3.json") writes it, and importJSON reads it.'
    )


def root_environment() -> dict[str, str]:
    """Our environment with ROOT's programs first on the path: ROOT needs its compiler, activated or not."""
    return {**os.environ, "PATH": os.pathsep.join([str(root_python().parent), os.environ.get("PATH", os.defpath)])}


def run_script(name: str, request: dict[str, Any]) -> Any:
    """The answer of one of the scripts to a request."""
    python = root_python()
    script = Path(__file__).with_name("scripts") / f"{name}.py"
    with tempfile.TemporaryDirectory(prefix="hepsearch-") as folder:
        question = Path(folder, "request.json")
        answer = Path(folder, "answer.json")
        question.write_text(json.dumps(request), encoding="utf-8")
        try:
            # ROOT runs a rootlogon file that it finds in its working folder, so it gets an empty one.
            done = subprocess.run(
                [python, script, question, answer], cwd=folder, env=root_environment(), capture_output=True, input=b""
            )
        except OSError as error:
            raise InputError(f"cannot run {python}: {error.strerror}") from error
        if done.returncode == 0 and answer.exists():
            return json.loads(answer.read_bytes())
    last = (done.stderr.decode(errors="replace").strip().splitlines() or ["it gave no message"])[-1][:300]
    if "No module named 'ROOT'" in last:
        raise InputError(f"{python} has no ROOT. Set {VARIABLE} to a Python that has.")
    raise InputError(f"ROOT, in {python}, stopped with status {done.returncode}: {last}")
