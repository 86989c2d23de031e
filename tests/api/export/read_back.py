"""Runs in ROOT's Python: every object of some files, as ROOT reads and draws it. Usage: python read_back.py FILE..."""

import json
import sys

import ROOT

ROOT.gROOT.SetBatch(True)
canvas = ROOT.TCanvas()


def labels(axis):
    return [axis.GetBinLabel(i + 1) for i in range(axis.GetNbins())]


def cell(leaf):
    return leaf.GetValueString() if leaf.IsA().GetName() == "TLeafC" else leaf.GetValue()


def contents(item):
    if item.InheritsFrom("TDirectory"):
        return {key.GetName(): contents(key.ReadObj()) for key in item.GetListOfKeys()}
    if item.InheritsFrom("TObjString"):
        return json.loads(item.GetName())
    if item.InheritsFrom("TTree"):
        return [{leaf.GetName(): cell(leaf) for leaf in item.GetListOfLeaves()} for _ in item]
    item.Draw("AL" if item.InheritsFrom("TGraph") else "")
    canvas.Update()
    axis = item.GetXaxis()
    found = {"title": item.GetTitle(), "x_title": axis.GetTitle()}
    if item.InheritsFrom("TGraph"):
        return found | {"x": list(item.GetX()), "y": list(item.GetY())}
    bins = range(1, item.GetNbinsX() + 1)
    if item.InheritsFrom("TH2"):
        values = [[item.GetBinContent(i, j) for j in bins] for i in bins]
        return found | {"values": values, "labels": [labels(axis), labels(item.GetYaxis())]}
    return found | {
        "values": [item.GetBinContent(i) for i in bins],
        "errors": [item.GetBinError(i) for i in bins],
        "edges": [axis.GetBinLowEdge(1), *map(axis.GetBinUpEdge, bins)],
        "labels": labels(axis),
        "integral": item.Integral(),
    }


files = {path: ROOT.TFile.Open(path) for path in sys.argv[1:]}
print(json.dumps({path: contents(file) for path, file in files.items()}))
