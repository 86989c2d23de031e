"""Runs in ROOT's Python: RooFit's own answers for a list of jobs. Usage: python in_root.py JOBS.json ANSWERS.json"""

import json
import os
import sys

import ROOT

ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.ERROR)
alive = []


def open_workspace(path):
    if path.endswith(".json"):
        workspace = ROOT.RooWorkspace("combined")
        assert ROOT.RooJSONFactoryWSTool(workspace).importJSON(path)
    else:
        alive.append(ROOT.TFile.Open(path))
        workspace = alive[-1].Get("combined")
    alive.append(workspace)
    return workspace


def answer(job):
    workspace = open_workspace(job["path"])
    config, data = workspace.obj("ModelConfig"), workspace.data("obsData")
    found = {
        "datasets": sorted(x.GetName() for x in workspace.allData()),
        "floating": sorted(
            x.GetName() for x in config.GetPdf().getParameters(config.GetObservables()) if not x.isConstant()
        ),
        "nuisances": sorted(x.GetName() for x in config.GetNuisanceParameters() or ()),
    }
    if "export" in job:
        ROOT.RooJSONFactoryWSTool(workspace).exportJSON(job["export"])
    if not data:
        return found
    told = {"GlobalObservables": config.GetGlobalObservables()} if job.get("tell_globals") else {}
    nll = config.GetPdf().createNLL(data, Offset="bin", **told)
    alive.append(nll)
    for name, value in job.get("start", {}).items():
        workspace.var(name).setVal(value)
    if job.get("null"):
        config.GetParametersOfInterest().first().setVal(0)
        config.GetParametersOfInterest().first().setConstant()
    if job.get("fit"):
        minimizer = ROOT.RooMinimizer(nll)
        minimizer.setPrintLevel(-1)
        minimizer.setStrategy(0)
        minimizer.setEps(0.01)
        found["status"] = minimizer.minimize("Minuit2", "Migrad")
        found["mu_hat"] = config.GetParametersOfInterest().first().getVal()
        found["minimum"] = nll.getVal()
    found["nll"] = []
    for point in job.get("points", ()):
        for name, value in point.items():
            workspace.var(name).setVal(value)
        found["nll"].append(nll.getVal())
    return found


with open(sys.argv[1]) as stream:
    answers = {name: answer(job) for name, job in json.load(stream).items()}
with open(sys.argv[2], "w") as stream:
    json.dump(answers, stream)
os._exit(0)
