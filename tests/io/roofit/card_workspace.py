"""Runs in ROOT's Python: writes a datacard's workspace, and RooFit's fit of it. Usage: python card_workspace.py"""

import json
import os

import ROOT

ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.ERROR)
w = ROOT.RooWorkspace("w")
w.factory("Gaussian::peak(x[0,10], MH[3], width[0.5])")
w.factory("Exponential::fall(x, slope[-0.2,-1,0])")
w.factory("fall_norm[400,0,4000]")
w.factory("prod::peak_norm(efficiency[0.5], 4)")
w.factory("Johnson::other(x, 4, 1, 0, 1)")

# The likelihood of the test's card, written out, at the mass that the test gives.
w.factory("Gaussian::at_mass(x, 5, scatter[0.5,0.1,0.9])")
w.factory("SUM::sum(prod::events(r[1,0,9], 60) * at_mass, fall_norm * fall)")
w.factory("PROD::model(sum, Gaussian::measured(0.5, scatter, 0.1))")
ROOT.RooRandom.randomGenerator().SetSeed(1)
data = w["sum"].generate(w.argSet("x"), 460)
w.Import(data, Rename="data_obs")

w["x"].setBins(2)
for name, contents in {"top": [30, 10], "top_jesUp": [33, 9], "top_jesDown": [28, 12], "counts": [35, 8]}.items():
    histogram = ROOT.RooDataHist(name, name, w.argSet("x"))
    for i, content in enumerate(contents):
        histogram.set(i, content, 0.1 * content)
    w.Import(histogram)
w["x"].setBins(100)
w.writeToFile("shapes.root")

w["model"].fitTo(data, PrintLevel=-1, GlobalObservables=ROOT.RooArgSet())
with open("fit.json", "w") as stream:
    json.dump([w["r"].getVal(), w["r"].getError()], stream)
os._exit(0)
