"""From a RooWorkspace to a full search.

ROOT's HistFactory builds a small workspace, and RooStats fits it. Then hepsearch_root reads the same file, and both
answers are printed. This needs ROOT, in this Python or in the one that HEPSEARCH_ROOT_PYTHON names.
"""

import json
import subprocess
from pathlib import Path

import hepsearch_root as hs
from hepsearch_root.io.roofit.bridge import root_environment, root_python

IN_ROOT = """
import json, ROOT
from ROOT.RooStats import HistFactory

def histogram(name, contents, relative_error=0.0):
    made = ROOT.TH1D(name, "", len(contents), 100, 200)
    ROOT.SetOwnership(made, False)
    for i, content in enumerate(contents, start=1):
        made.SetBinContent(i, content)
        made.SetBinError(i, relative_error * content)
    return made

signal, background = HistFactory.Sample("signal"), HistFactory.Sample("background")
signal.SetHisto(histogram("signal", [2, 14, 20, 3]))
signal.AddNormFactor("mu", 1, 0, 10)
signal.AddOverallSys("efficiency", 0.92, 1.08)
background.SetHisto(histogram("background", [160, 110, 75, 50], 0.06))
background.ActivateStatError()
background.AddOverallSys("cross_section", 0.95, 1.05)

channel = HistFactory.Channel("SR")
channel.SetData(histogram("data", [158, 131, 99, 51]))
channel.AddSample(signal)
channel.AddSample(background)
measurement = HistFactory.Measurement("measurement")
measurement.SetPOI("mu")
measurement.SetLumi(1.0)
measurement.SetLumiRelErr(0.02)
measurement.AddChannel(channel)
workspace = HistFactory.HistoToWorkspaceFactoryFast.MakeCombinedModel(measurement)
workspace.writeToFile("workspace.root")

config, data, mu = workspace["ModelConfig"], workspace["obsData"], workspace["mu"]
config.GetPdf().fitTo(data, GlobalObservables=config.GetGlobalObservables(), Strategy=2, PrintLevel=-1)
answer = {"mu_hat": mu.getVal()}
mu.setVal(0)
test = ROOT.RooStats.ProfileLikelihoodCalculator(data, config)
test.SetNullParameters(ROOT.RooArgSet(mu).snapshot())
answer["z"] = test.GetHypoTest().Significance()
with open("roostats.json", "w") as stream:
    json.dump(answer, stream)
"""

subprocess.run([root_python(), "-c", IN_ROOT], env=root_environment(), check=True, stdout=subprocess.DEVNULL)
theirs = json.loads(Path("roostats.json").read_text())

result = hs.search(hs.load("workspace.root"), engine="asymptotic")
print(result, end="\n\n")
print(f"{'':16}{'hepsearch_root':>16}{'RooStats':>12}")
for name, ours, other in ("best-fit mu", result.fit.mu_hat, theirs["mu_hat"]), ("Z", result.discovery.z, theirs["z"]):
    print(f"{name:16}{ours:16.3f}{other:12.3f}")
    assert abs(ours - other) < 0.01
