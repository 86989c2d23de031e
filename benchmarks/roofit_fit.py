"""Run by ROOT's Python: MIGRAD at strategy 0 on a compiled NLL with automatic gradients. Compiling is not timed."""

import json
import sys

import ROOT
from roofit_migrad import migrad
from timing import warm_seconds

ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.FATAL)
file = ROOT.TFile.Open(sys.argv[1])
workspace = file["combined"]
config = workspace["ModelConfig"]
nll = config.GetPdf().createNLL(
    workspace["obsData"], GlobalObservables=config.GetGlobalObservables(), EvalBackend="codegen"
)
parameters = nll.getParameters(workspace["obsData"])
start = parameters.snapshot()


def fit() -> None:
    parameters.assign(start)
    migrad(nll)


print(json.dumps([warm_seconds(fit, 3), config.GetParametersOfInterest().first().getVal()]))
