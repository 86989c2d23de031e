"""From a model here to RooStats' AsymptoticCalculator.

The H -> 4l example is written as a RooWorkspace, RooStats computes the significance and CLs from that file, and both
answers are printed. This needs ROOT, in this Python or in the one that HEPSEARCH_ROOT_PYTHON names.
"""

import json
import subprocess
from pathlib import Path

import hepsearch_root as hs
from hepsearch_root.cli import main
from hepsearch_root.io.roofit.bridge import root_environment, root_python

MU = 2.0

IN_ROOT = f"""
import json, ROOT
from ROOT.RooStats import AsymptoticCalculator

ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.ERROR)
ROOT.Math.MinimizerOptions.SetDefaultTolerance(0.01)
AsymptoticCalculator.SetPrintLevel(-1)
file = ROOT.TFile.Open("h4l.root")
workspace = file["combined"]
data, config = workspace["obsData"], workspace["ModelConfig"]
poi = config.GetParametersOfInterest().first()

def hypothesis(name, mu):
    poi.setVal(mu)
    copy = config.Clone(name)
    copy.SetSnapshot(ROOT.RooArgSet(poi))
    return copy

background, signal = hypothesis("background", 0), hypothesis("signal", {MU})
exclusion = AsymptoticCalculator(data, background, signal)
exclusion.SetOneSided(True)
limit_test = exclusion.GetHypoTest()
limit_test.SetBackgroundAsAlt(True)
discovery = AsymptoticCalculator(data, signal, background)
discovery.SetOneSidedDiscovery(True)
with open("roostats.json", "w") as stream:
    json.dump(dict(cls=limit_test.CLs(), z=discovery.GetHypoTest().Significance()), stream)
"""

main(["example", "h4l", "h4l"])
workspace = hs.load("h4l/analysis.yml")
hs.convert(workspace, "h4l.root")
subprocess.run([root_python(), "-c", IN_ROOT], env=root_environment(), check=True, stdout=subprocess.DEVNULL)
theirs = json.loads(Path("roostats.json").read_text())

z = hs.significance(workspace, engine="asymptotic").discovery.z
cls = hs.limit(workspace, mu=MU, engine="asymptotic").cls.observed
print(f"\n{'':16}{'hepsearch_root':>16}{'RooStats':>12}")
for name, ours, other in ("Z", z, theirs["z"]), (f"CLs at mu = {MU:g}", cls, theirs["cls"]):
    print(f"{name:16}{ours:16.4f}{other:12.4f}")
    assert abs(ours - other) < 0.01 * other
