"""How much a search depends on the floors of its samples, in which ROOT, pyhf and Combine differ."""

import math

import numpy as np

from hepsearch_root.fitting.agreement import Reference
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.model import description as d
from hepsearch_root.model.model import POI
from hepsearch_root.model.workspace import Workspace

REACH = 5.0
"""In standard deviations: how far the systematics are followed."""


def reaches_its_floor(sample: d.Sample[d.Effect]) -> bool:
    """Whether the sample's shifts, taken together, can push it below its floor, or without one below 0."""
    templates = np.array([(x.up, x.down) for x in sample.modifiers if isinstance(x, d.Shift)])
    if not len(templates):
        return False
    sizes = np.abs(templates - sample.yields).max(axis=1)
    return bool((sample.yields - (sample.floor or 0.0) < REACH * np.linalg.norm(sizes, axis=0)).any())


def clipping_effect(workspace: Workspace, other: Workspace) -> float:
    """The most that the other's floors move the significance, best fit and limit, in standard deviations.

    A blinded model is tried on its nominal background. One without a signal is judged by its best fit's likelihood.
    """
    data = workspace.data
    if workspace.blinded:
        background = workspace.model.start.copy()
        if workspace.pois:
            background[POI] = 0.0
        data = workspace.model.asimov(background)
    if workspace.pois:
        return Reference(workspace, data).shift_of(other)
    first, second = (Fitter(each.model).fit(data, each.model.start).nll[0] for each in (workspace, other))
    return math.sqrt(2 * abs(first - second))
