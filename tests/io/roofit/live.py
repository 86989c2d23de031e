"""Runs in ROOT's Python, with this package: loads live objects. Usage: python live.py WORKSPACE.root ANSWERS.json"""

import json
import os
import sys

import ROOT

import hepsearch_root as hs

ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.ERROR)


def outcome(workspace, **options):
    try:
        loaded = hs.load(workspace, **options)
    except hs.InputError as error:
        return {"error": str(error)}
    measured = dict(loaded.auxiliary)
    return {"observed": loaded.observed, "poi": loaded.poi, "warnings": loaded.warnings, "measured": measured}


def other_model(*commands):
    workspace = ROOT.RooWorkspace("w")
    for command in commands:
        workspace.factory(command)
    config = ROOT.RooStats.ModelConfig("config", workspace)
    config.SetPdf("model")
    config.SetObservables("x")
    config.SetParametersOfInterest("mu")
    workspace.Import(config)
    return workspace


def with_config(workspace, name, command):
    """Adds a ModelConfig whose pdf is the usual one times another."""
    workspace.factory(f"PROD::{name}_pdf(simPdf, {command})")
    config = ROOT.RooStats.ModelConfig(workspace.obj("ModelConfig"))
    config.SetName(name)
    config.SetPdf(f"{name}_pdf")
    workspace.Import(config)
    return name


def filled(kind, name, counts, weight):
    histogram = kind(name, ";mass", 2, 0.0, 2.0)
    for position, count in enumerate(counts):
        for _ in range(count):
            histogram.Fill(position + 0.5, weight)
    return histogram


file = ROOT.TFile.Open(sys.argv[1])
w = file.Get("combined")
before = [x.getVal() for x in w.allVars()]
answers = {"default": outcome(w), "unchanged": before == [x.getVal() for x in w.allVars()]}
answers["asimov"] = outcome(w, dataset="asimovData")
answers["poi"] = outcome(w, poi="k")
answers["no dataset"] = outcome(w, dataset="obsdata")
answers["no config"] = outcome(w, model_config="nothing")
answers["lognormal"] = outcome(w, model_config=with_config(w, "lognormal", "Lognormal::prior(k, 1, 1.2)"))
answers["extra"] = outcome(w, model_config=with_config(w, "extra", "Gaussian::measurement(k, 1.25, 0.5)"))
answers["twice"] = outcome(w, model_config=with_config(w, "twice", "Gaussian::again(alpha_shape, 0, 2)"))
w.var("nom_alpha_shape").setVal(0.75)
own = w.data("obsData").Clone("with_globals")
own.setGlobalObservables(ROOT.RooArgSet(w.var("nom_alpha_shape")))
w.var("nom_alpha_shape").setVal(0.3)
w.Import(own)
answers["own globals"] = outcome(w, dataset="with_globals")
w.function("top_line_epsilon").setGlobalBoundary(0.1)
answers["hidden setting"] = outcome(w)
answers["unbinned"] = outcome(
    other_model("SUM::model(mu[1,0,9]*Gaussian::peak(x[0,9],4,1), b[5,0,9]*Uniform::flat(x))")
)

histograms = {
    "data": filled(ROOT.TH1I, "data", [7, 4], 1.0),
    "signal": filled(ROOT.TH1F, "signal", [4, 8], 0.25),
    "background": filled(ROOT.TH1D, "background", [9, 4], 0.5),
}
loaded = hs.from_hist(histograms, signal="signal")
channel = loaded.spec.channels[0]
answers["histograms"] = {
    "yields": [sample.yields.tolist() for sample in channel.samples],
    "errors": channel.samples[1].modifiers[0].errors.tolist(),
    "counts": loaded.data.counts[0].tolist(),
    "label": channel.label,
}
with open(sys.argv[2], "w") as stream:
    json.dump(answers, stream)
os._exit(0)
