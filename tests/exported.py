"""Results that the tests of both export formats share."""

import math
from dataclasses import replace
from functools import cache

from exchange import standard_model
from scipy import stats

import hepsearch_root as hs
from hepsearch_root.model import spec as s

ASYMPTOTIC = {"engine": "asymptotic", "workers": 1}
MASSES = [300.0, 100.0, 200.0]


@cache
def search():
    return hs.search(standard_model(), **ASYMPTOTIC)


@cache
def blinded():
    model = standard_model()
    return hs.search(replace(model, observed={**model.observed, "SR": None}), **ASYMPTOTIC)


def _counted(n, signal):
    samples = s.Sample("signal", [signal], (s.NormFactor("mu"),)), s.Sample("background", [3.0], ())
    return hs.Workspace(s.ModelSpec((s.Channel("SR", samples),)), {"SR": [n]})


@cache
def mass_scan():
    """Seven events over a background of three, and a signal of mass / 100 events. The masses are out of order."""
    return hs.scan({mass: _counted(7, mass / 100) for mass in MASSES}, global_toys=0, workers=1)


@cache
def table_scan():
    """Channels with no position. One has no events, and so Z = -inf."""
    return hs.scan({"name": ["0-1", "é"], "n": [7, 0], "b": [3.0, 2.0]}, workers=1)


def cls(n, b, signal):
    return stats.poisson.cdf(n, b + signal) / stats.poisson.cdf(n, b)


@cache
def awkward_fit():
    """Names that collide or mean something to ROOT, YAML or HEPData; an open bin; a count of nine digits."""
    signal = s.Sample("data", [4.0, 2.0], (s.NormFactor("mu"),))
    backgrounds = s.Sample("W+jets", [123456700.0, 5.0], ()), s.Sample("W/jets", [1.0, 1.0], ())
    channels = (
        s.Channel("a/b; c: é", (signal, *backgrounds), [0.1234567, 200.0, math.inf], "p_{T}; lead [GeV]"),
        s.Channel("A/B; c: é", (signal, s.Sample("no", [3.0, 4.0], ())), bin_labels=("0-1", "2-3")),
        s.Channel("long " * 30, (s.Sample("top", [3.0], ()),), [-math.inf, math.inf]),
    )
    counts = [123456789, 9], [8, 5], [2]
    return hs.fit(hs.Workspace(s.ModelSpec(channels), {x.name: n for x, n in zip(channels, counts, strict=True)}))
