"""Run by ROOT's Python: MIGRAD at strategy 0 on binned toys, with each backend. Making the NLL is not timed."""

import json
import statistics
import sys
from functools import partial

import ROOT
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


def fit(nll) -> None:
    parameters.assign(start)
    minimizer = ROOT.RooMinimizer(nll)
    minimizer.setPrintLevel(-1)
    minimizer.setStrategy(0)
    if minimizer.minimize("Minuit2", "Migrad") > 1:
        print("RooFit's fit did not converge", file=sys.stderr)


found = {}
for backend in "legacy", "cpu", "codegen":
    seconds = []
    estimates = []
    for toy in range(len(next(iter(channels.values()))["toys"])):
        data = dataset(toy)
        parameters.assign(start)
        measured = config.GetGlobalObservables() or ROOT.RooArgSet()
        nll = config.GetPdf().createNLL(data, GlobalObservables=measured, EvalBackend=backend)
        seconds.append(warm_seconds(partial(fit, nll), 5))
        estimates.append(config.GetParametersOfInterest().first().getVal())
    found[backend] = [statistics.mean(seconds), estimates]
print(json.dumps(found))
