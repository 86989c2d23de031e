"""One warm fit in each peer, from the model's starting values. Each gives (CPU seconds, best-fit mu)."""

import json
import multiprocessing
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from timing import warm_seconds

import hepsearch_root as hs
from hepsearch_root.io.roofit.bridge import root_environment, root_python


def apart(function, *arguments):
    """Run in a process of its own, so that no peer's threads or memory disturb the next one."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def pyhf_jax(path: Path) -> tuple[float, float]:
    import pyhf

    pyhf.set_backend("jax")
    workspace = pyhf.Workspace(json.loads(path.read_text()))
    model = workspace.model()
    data, found = workspace.data(model), []
    seconds = warm_seconds(lambda: found.append(pyhf.infer.mle.fit(data, model)), 3)
    return seconds, float(found[-1][model.config.poi_index])


def nextstat_fit(path: Path) -> tuple[float, float]:
    import nextstat

    nextstat.set_threads(1)
    model, found = nextstat.HistFactoryModel.from_workspace(path.read_text()), []
    seconds = warm_seconds(lambda: found.append(nextstat.fit(model)), 3)
    return seconds, float(found[-1].parameters[model.poi_index()])


def nextstat_limit(path: Path, upper: float) -> float:
    """The observed limit with its bands, from reading the file on. `upper` is the end of the range that it needs."""
    import nextstat

    nextstat.set_threads(1)

    def work() -> None:
        nextstat.upper_limit(nextstat.HistFactoryModel.from_workspace(path.read_text()), method="root", hi=upper)

    return warm_seconds(work, 1)


def roofit_codegen(path: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        exported = Path(folder, "workspace.root")
        hs.convert(hs.load(path), exported, approximate=True)
        command = [str(root_python()), str(Path(__file__).with_name("roofit_fit.py")), str(exported)]
        printed = subprocess.run(command, env=root_environment(), stdout=subprocess.PIPE, text=True, check=True).stdout
    seconds, mu = json.loads(printed.splitlines()[-1])
    return seconds, mu


PEERS = {"pyhf JAX": pyhf_jax, "NextStat": nextstat_fit, "RooFit codegen": roofit_codegen}
