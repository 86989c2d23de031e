"""Small spectra for the tests of scans."""

import numpy as np

import hepsearch_root as hs
from hepsearch_root.model import spec as s

EDGES = np.linspace(0, 30, 31)
QUICK = {"engine": "asymptotic", "limits": False, "bayes": "none", "workers": 1}


def bump(mass, width=1.5):
    """A peak of one event."""
    centres = (EDGES[1:] + EDGES[:-1]) / 2
    shape = np.exp(-0.5 * ((centres - mass) / width) ** 2)
    return shape / shape.sum()


def spectrum(counts, background, signal=None, modifiers=()):
    signal = s.Sample("signal", np.ones(len(counts)) if signal is None else signal, [s.NormFactor("mu")])
    channel = s.Channel("mass", [signal, s.Sample("background", background, modifiers)], EDGES[: len(counts) + 1])
    return hs.Workspace(s.ModelSpec([channel]), {"mass": counts})


def column(result, key):
    return np.array([getattr(point, key) for point in result.channels], dtype=float)
