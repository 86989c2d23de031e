"""A toy fit of three parametric models, here and by each of RooFit's backends, on the same binned toys.

    python benchmarks/parametric.py

Needs HEPSEARCH_ROOT_PYTHON, and the RooWorkspaces in the folder that HEPSEARCH_PARAMETRIC names. Times are CPU time.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
from timing import warm_seconds

import hepsearch_root as hs
from hepsearch_root.fitting.fits import Fits
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.io.roofit.bridge import root_environment, root_python

FOLDER = Path(os.environ.get("HEPSEARCH_PARAMETRIC", Path(__file__).parents[2] / "shared/data/parametric"))
MODELS = ("gauss_exp_binned", "cb_chebychev_constrained", "simultaneous")

TOYS = 1000
ROOFIT_TOYS = 8


def compare(name: str) -> None:
    path = FOLDER / f"{name}.root"
    workspace = hs.load(path)
    model = workspace.model
    toys = model.sample(model.start, np.random.default_rng(0), TOYS)
    toys.values[:, model.bins :] = workspace.data.auxiliary  # RooFit keeps the file's global observables
    fitter = Fitter(model)

    def fit_toys() -> np.ndarray:
        return Fits(fitter, toys, lambda mu: model.start).mu_hat(np.arange(TOYS))

    seconds = warm_seconds(fit_toys, 5) / TOYS
    estimates = fit_toys()

    request = {
        channel.name: {
            "centres": ((channel.edges[1:] + channel.edges[:-1]) / 2).tolist(),
            "toys": toys.counts[:ROOFIT_TOYS, model.channel_bins[channel.name]].tolist(),
        }
        for channel in workspace.spec.channels
    }
    command = [str(root_python()), str(Path(__file__).with_name("roofit_toys.py")), str(path)]
    done = subprocess.run(
        command, input=json.dumps(request), env=root_environment(), stdout=subprocess.PIPE, text=True, check=True
    )
    print(f"{name}: {model.bins} bins, {(~model.fixed).sum()} parameters, {1e3 * seconds:.3f} ms for a toy fit")
    for backend, (theirs, their_estimates) in json.loads(done.stdout.splitlines()[-1]).items():
        difference = np.abs(estimates[:ROOFIT_TOYS] - their_estimates).max() / estimates.std()
        print(f"  {backend}: {1e3 * theirs:.2f} ms, {theirs / seconds:.1f} times; mu differs by {difference:.3f} sigma")


if __name__ == "__main__":
    for each in MODELS:
        compare(each)
