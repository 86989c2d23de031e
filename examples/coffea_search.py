"""From NanoAOD-style files, through a coffea processor, to a search for a dimuon resonance and a Combine datacard.

The events are simulated here from a seed: a falling Drell-Yan spectrum, top pairs with b jets, and a Z' of 400 GeV,
which the "data" hold at the nominal rate. Needs coffea: pip install coffea
"""

import tempfile
from pathlib import Path

import awkward as ak
import hist
import numpy as np
import uproot
from coffea import processor
from coffea.nanoevents import NanoAODSchema

import hepsearch_root as hs

EXPECTED_EVENTS = {"drell_yan": 3000, "top": 1000, "zprime": 45}
SIMULATED_EVENTS = 30_000

NanoAODSchema.warn_missing_crossrefs = False


def simulate(rng, process, size):
    """Two muons, back to back in the transverse plane, and up to two jets."""
    if process == "zprime":
        mass = rng.normal(400, 12, size)
    else:
        mass = 150 + rng.exponential(110 if process == "drell_yan" else 80, size)
    eta, phi = rng.normal(0, 1, (size, 2)), rng.uniform(-np.pi, 0, (size, 1)) + np.array([0, np.pi])
    pt = np.repeat(mass / (2 * np.cosh((eta[:, 0] - eta[:, 1]) / 2)), 2).reshape(size, 2)
    muons = {"pt": pt, "eta": eta, "phi": phi, "mass": np.full((size, 2), 0.106), "charge": np.tile([1, -1], (size, 1))}
    jets = np.full(size, 2) if process == "top" else rng.integers(0, 3, size)
    tag = rng.beta(3, 1, jets.sum()) if process == "top" else rng.beta(1, 4, jets.sum())
    jet = {"pt": 30 + rng.exponential(40, jets.sum()), "btagDeepB": tag}
    jet |= {
        "eta": rng.normal(0, 1, jets.sum()),
        "phi": rng.uniform(-3, 3, jets.sum()),
        "mass": np.full(jets.sum(), 5.0),
    }
    return {
        "run": np.ones(size, dtype=np.uint32),
        "luminosityBlock": np.ones(size, dtype=np.uint32),
        "event": np.arange(size, dtype=np.uint64),
        "Muon": ak.unflatten(ak.zip({key: value.ravel() for key, value in muons.items()}), 2 * np.ones(size, int)),
        "Jet": ak.unflatten(ak.zip(jet), jets),
    }


def write_files(folder):
    """Write one file for each process and one for the data, and return coffea's fileset."""
    rng = np.random.default_rng(1)
    datasets = {name: simulate(rng, name, SIMULATED_EVENTS) for name in EXPECTED_EVENTS}
    for name, branches in datasets.items():
        branches["genWeight"] = np.full(SIMULATED_EVENTS, EXPECTED_EVENTS[name] / SIMULATED_EVENTS)
    parts = [simulate(rng, name, rng.poisson(mean)) for name, mean in EXPECTED_EVENTS.items()]
    datasets["data"] = {key: ak.concatenate([part[key] for part in parts]) for key in parts[0]}
    for name, branches in datasets.items():
        with uproot.recreate(folder / f"{name}.root") as file:
            file.mktree("Events", branches)
    return {name: {"files": {str(folder / f"{name}.root"): "Events"}} for name in datasets}


class Dimuon(processor.ProcessorABC):
    """The dimuon mass with and without a b jet, for the nominal and for a shifted muon momentum scale."""

    def process(self, events):
        dataset = events.metadata["dataset"]
        histogram = hist.Hist(
            hist.axis.StrCategory([], name="process", growth=True),
            hist.axis.StrCategory([], name="region", growth=True),
            hist.axis.StrCategory([], name="variation", growth=True),
            hist.axis.Regular(15, 200, 575, name="mass", label="dimuon mass [GeV]"),
            storage=hist.storage.Weight(),
        )
        events = events[ak.sum(abs(events.Muon.eta) < 2.4, axis=1) == 2]
        mass = (events.Muon[:, 0] + events.Muon[:, 1]).mass
        tagged = ak.any(events.Jet.btagDeepB > 0.7, axis=1)
        weight = np.ones(len(events)) if dataset == "data" else events.genWeight
        scales = {"nominal": 1.0} | ({} if dataset == "data" else {"muon_scaleUp": 1.01, "muon_scaleDown": 0.99})
        for variation, scale in scales.items():
            for region, passing in ("signal", ~tagged), ("top_control", tagged):
                histogram.fill(dataset, region, variation, scale * mass[passing], weight=weight[passing])
        return {"mass": histogram}

    def postprocess(self, accumulator):
        return accumulator


with tempfile.TemporaryDirectory() as scratch:
    runner = processor.Runner(processor.IterativeExecutor(status=False), schema=NanoAODSchema)
    output = runner(write_files(Path(scratch)), processor_instance=Dimuon())

workspace = hs.from_hist(
    output["mass"],
    data="data",
    signal="zprime",
    systematics={"luminosity": {"samples": "zprime", "normalization": "2%"}},
    normfactors={"k_drell_yan": {"samples": "drell_yan"}, "k_top": {"samples": "top"}},
)
print(workspace)
print(hs.search(workspace, engine="asymptotic"))

# A datacard for Combine. Its treatment of MC statistics differs a little, which the result lists.
print(hs.convert(workspace, "dimuon.txt", approximate=True, overwrite=True))
