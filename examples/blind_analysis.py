"""One ntuple analysis from the choice of its bins, through blind fits and injection tests, to unblinding.

The events are simulated here from a seed: top pairs with a falling spectrum of missing momentum, and a harder signal,
which the "data" hold at the nominal rate. The data of the signal region are not counted before the last step.
"""

import contextlib
import tempfile

import numpy as np
import uproot

import hepsearch_root as hs

EXPECTED_EVENTS = {"top": 4000, "stop": 60}
SIMULATED_EVENTS = 40_000
FINE_EDGES = {"bins": 14, "low": 100, "high": 800}
SELECTIONS = {"CR": "nLeptons == 2", "VR": "nLeptons == 1", "SR": "nLeptons == 0"}


def simulate(rng, process, size):
    """The branches of some events, with a smeared copy of the variable and nine weights for the scales."""
    is_signal = process == "stop"
    met = 100 + (rng.gamma(5, 70, size) if is_signal else rng.exponential(70, size))
    return {
        "met": met,
        "met_smeared": met * rng.normal(1, 0.03, size),
        "nLeptons": rng.choice(3, size, p=[0.98, 0.02, 0] if is_signal else [0.25, 0.25, 0.5]),
        "LHEScaleWeight": 1 + np.outer(met / 3000, np.linspace(-1, 1, 9)),
    }


def write_ntuples():
    rng = np.random.default_rng(1)
    datasets = {name: simulate(rng, name, SIMULATED_EVENTS) for name in EXPECTED_EVENTS}
    parts = [simulate(rng, name, rng.poisson(mean)) for name, mean in EXPECTED_EVENTS.items()]
    datasets["data"] = {branch: np.concatenate([part[branch] for part in parts]) for branch in ("met", "nLeptons")}
    for name, branches in datasets.items():
        with uproot.recreate(f"{name}.root") as file:
            file.mktree("Events", branches)


def analysis(edges, blind=True):
    """The keys of an analysis file. `edges` has those of each channel."""
    channels = {name: {"selection": selection, "edges": edges[name]} for name, selection in SELECTIONS.items()}
    channels["CR"]["control"] = True
    channels["VR"]["validation"] = True
    channels["SR"]["blind"] = blind
    scales = {"weight_factor": "LHEScaleWeight[{i}]", "i": [0, 1, 3, 5, 7, 8]}
    return hs.Analysis(
        files="{sample}.root",
        tree="Events",
        variable="met",
        flow="fold_overflow",
        channels=channels,
        data={},
        samples={
            "stop": {"scale": EXPECTED_EVENTS["stop"] / SIMULATED_EVENTS, "signal": True},
            "top": {"scale": EXPECTED_EVENTS["top"] / SIMULATED_EVENTS},
        },
        systematics={
            "luminosity": {"samples": "stop", "normalization": "2%"},
            "scale": {"samples": "top", "shape": {"variations": scales, "combine": "envelope"}},
            "resolution": {"shape": {"up": {"replace": {"met": "met_smeared"}}}},
        },
        treatments=[{"prune": "0.5%"}, {"systematics": "resolution", "smooth": True}],
        normfactors={"k_top": {"samples": "top"}},
    )


def main():
    write_ntuples()

    print("1. Choose the bins, from the simulation alone.\n")
    binning = hs.binning(analysis(dict.fromkeys(SELECTIONS, FINE_EDGES)), min_background=5, max_mc_error=0.15)
    print(binning)
    blinded = hs.load(analysis(binning.edges))

    print("\n2. Fit the background in the control region, and check it in the validation region.\n")
    print(hs.fit(blinded, background_only=True))

    print("\n3. Ask what the search would find.\n")
    questions = {
        "as it is": {},
        "without systematics": {"stat_only": True},
        "with twice the data": {"lumi_scale": 2},
    }
    for label, changes in questions.items():
        expected = hs.significance(blinded, asimov=1, engine="asymptotic", **changes)
        print(f"Expected significance {label}: {expected.discovery.z:.1f}")

    print("\n4. Check that the fit recovers an injected signal.\n")
    print(hs.inject(blinded, mu=[0.5, 1], toys=500))

    print("\n5. Unblind.\n")
    print(hs.summary(hs.search(analysis(binning.edges, blind=False), engine="asymptotic")))


with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    main()
