"""Small models for the calibration studies: a peak on a falling background, or one bin."""

import numpy as np

import hepsearch_root as hs
from hepsearch_root.model import spec as s


def small_model(bins: int, background: float, nuisances: bool) -> s.ModelSpec:
    """mu is the signal in events. The nuisances are a 20% rate, a 10% tilt, and 10% of MC statistics per bin."""
    x = (np.arange(bins) + 0.5) / bins
    falling, peak = np.exp(-2 * x), np.exp(-0.5 * ((x - 0.6) / 0.15) ** 2)
    falling, peak, tilt = background * falling / falling.sum(), peak / peak.sum(), 0.2 * (x - 0.5)
    modifiers = [
        s.NormSys("rate", 1.2, 0.8),
        s.HistoSys("tilt", falling * (1 + tilt), falling * (1 - tilt)),
        s.StatError("stat", 0.1 * falling),
    ]
    kept = (modifiers if bins > 1 else modifiers[::2]) if nuisances else []
    samples = s.Sample("signal", peak, [s.NormFactor("mu")]), s.Sample("background", falling, kept)
    return s.ModelSpec([s.Channel("spectrum", samples)])


def pseudo_experiment(spec: s.ModelSpec, mu: float, rng: np.random.Generator) -> hs.Workspace:
    """Main and auxiliary data, drawn at this signal and the nominal nuisance parameters."""
    model = hs.Workspace(spec, {"spectrum": np.ones(spec.channels[0].bins)}).model
    data = model.sample(np.append(mu, model.start[1:]), rng, 1)
    names = [model.names[index] for index in model.constrained]
    return hs.Workspace(spec, {"spectrum": data.counts[0]}, dict(zip(names, data.auxiliary[0], strict=True)))
