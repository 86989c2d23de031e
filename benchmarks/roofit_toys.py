"""Run by ROOT's Python: MIGRAD at strategy 0 on binned toys, with each backend. Making the NLL is not timed."""

import itertools
import json
import sys
from functools import partial

import ROOT
from roofit_migrad import migrad
from timing import warm_seconds

ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.FATAL)
file = ROOT.TFile.Open(sys.argv[1])
config = file["w"]["ModelConfig"]
observables = config.GetObservables()
parameters = config.GetPdf().getParameters(observables)
start = parameters.snapshot()
channels = json.load(sys.stdin)


def dataset(toy: int):
    """One entry at the centre of each bin, weighted by its count."""
    data = ROOT.RooDataSet("toy", "", observables, WeightVar="weight")
    for name, channel in channels.items():
        for centre, count in zip(channel["centres"], channel["toys"][toy], strict=True):
            for observable in observables:
                if observable.InheritsFrom("RooCategory"):
                    observable.setLabel(name)
                else:
                    observable.setVal(centre)
            data.add(observables, count)
    return data


def new_nll(data, backend: str):
    parameters.assign(start)
    measured = config.GetGlobalObservables() or ROOT.RooArgSet()
    return config.GetPdf().createNLL(data, GlobalObservables=measured, EvalBackend=backend)


def fit_all(nlls: list, estimates: list[float]) -> None:
    """`nlls` has one NLL that takes each toy in turn, as in RooStats, or one for each toy."""
    estimates.clear()
    for data, nll in zip(toys, itertools.cycle(nlls)):
        if len(nlls) == 1:
            nll.setData(data, False)
        parameters.assign(start)
        migrad(nll)
        estimates.append(config.GetParametersOfInterest().first().getVal())


toys = [dataset(toy) for toy in range(len(next(iter(channels.values()))["toys"]))]
found = {}
for backend in "legacy", "cpu", "codegen":
    # ROOT 6.38 crashes on setData for a model of several channels.
    nlls = [new_nll(data, backend) for data in (toys if len(channels) > 1 else toys[:1])]
    estimates: list[float] = []
    found[backend] = [warm_seconds(partial(fit_all, nlls, estimates), 5) / len(toys), estimates]
print(json.dumps(found))
