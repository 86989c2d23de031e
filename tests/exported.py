"""Results that the tests of both export formats share."""

import math
from dataclasses import replace
from functools import cache

from exchange import standard_model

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
