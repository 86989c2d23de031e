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


def other_model(*commands, observables="x"):
    workspace = ROOT.RooWorkspace("w")
    for command in commands:
        workspace.factory(command)
    config = ROOT.RooStats.ModelConfig("config", workspace)
    config.SetPdf("model")
    config.SetObservables(observables)
    config.SetParametersOfInterest("mu")
    workspace.Import(config)
    return workspace


def fitted(*commands, observables="x", bins=None, events=600, **options):
    """Our best fit of generated data, RooFit's, and its error; and what the reading says."""
    workspace = other_model(*commands, observables=observables)
    ROOT.RooRandom.randomGenerator().SetSeed(3)
    data = workspace["model"].generate(workspace.argSet(observables), events)
    if bins:
        workspace["x"].setBins(bins)
        data = ROOT.RooDataHist("binned", "", workspace.argSet("x"), data)
        options["IntegrateBins"] = 1e-9
    workspace.Import(data, Rename="obsData")
    loaded = hs.load(workspace)
    minimizer = ROOT.RooMinimizer(nll := workspace["model"].createNLL(data, **options))
    minimizer.setPrintLevel(-1)
    minimizer.setEps(1e-4)
    minimizer.migrad()
    minimizer.hesse()
    kept.extend([workspace, data, nll, minimizer])
    return {
        "fits": [hs.fit(loaded, workers=1).fit.mu_hat, workspace["mu"].getVal(), workspace["mu"].getError()],
        "samples": [sample.name for sample in loaded.spec.channels[0].samples],
        "notes": loaded.notes,
        "warnings": loaded.warnings,
    }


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

kept = []
PEAK = "Gaussian::peak(x[0,9], 4, width[0.4,0.1,2])"
FALL = "Exponential::fall(x, slope[-0.2,-2,1])"
SUM = "SUM::model(mu[100,0,900]*peak, b[500,0,9000]*fall)"
answers["extended"] = fitted(PEAK, FALL, SUM)
answers["coarse"] = fitted(PEAK, FALL, SUM, bins=14)
answers["fractions"] = fitted(PEAK, FALL, "RSUM::model(mu[0.2,0,1]*peak, 0.3*Uniform::flat(x), fall)")
answers["all extended"] = fitted(
    "CrystalBall::peak(x[0,9], PolyVar::mean(pull[0,-5,5], {4, 0.1}), 0.4, -1.1, 3)",
    "Polynomial::fall(x, {a[-0.005,-0.012,0.1]}, 2)",
    "AddPdf::total({ExtendPdf::s(peak, mu[100,0,900]), ExtendPdf::n(fall, b[500,0,9000])})",
    "PROD::model(total, Gaussian::measured(0.5, sum::twice(pull, pull), 2))",
    EvalBackend="legacy",  # the default backend of ROOT 6.38 does not find this peak
)
answers["counts"] = fitted(
    "Poisson::on(n[0,500], expr::both('mu * eff + b', mu[90,0,400], eff[0.8,0.1,2], b[40,0,200]))",
    "PROD::model(on, Poisson::off(m[0,500], prod::side(3, b)), Gaussian::known(y[-9,9], eff, 0.05))",
    observables="n,m,y",
    events=1,
)
answers["unknown class"] = outcome(other_model("Johnson::peak(x[0,9], 4, 1, 0, 1)", FALL, SUM))
answers["whole division"] = outcome(other_model(PEAK, "EXPR::fall('1/2 + x', x)", SUM))
answers["two dimensions"] = outcome(
    other_model(
        PEAK, FALL, SUM.replace("model", "one"), "PROD::model(one, Gaussian::two(y[0,9], 4, 1))", observables="x,y"
    )
)
ranged = other_model(PEAK, "Chebychev::curve(x, {0.3, 0.2})", SUM.replace("fall", "curve"))
ranged["x"].setRange("part", 2, 5)
ranged["curve"].setNormRange("part")
answers["own range"] = outcome(ranged)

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
