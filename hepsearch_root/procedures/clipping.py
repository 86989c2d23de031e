"""How much a search depends on whether samples are clipped at 0, where ROOT and pyhf differ."""

from dataclasses import replace

import numpy as np

from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.profile import Profile
from hepsearch_root.model import description as d
from hepsearch_root.model.edits import with_samples
from hepsearch_root.model.model import POI
from hepsearch_root.model.workspace import Workspace

REACH = 5.0
"""In standard deviations: how far the systematics are followed."""


def samples_that_go_negative(spec: d.Description) -> list[str]:
    """The samples that their shifts, taken together, can push below 0."""
    found = []
    for channel in spec.channels:
        for sample in channel.samples:
            templates = np.array([(m.up, m.down) for m in sample.modifiers if isinstance(m, d.Shift)])
            if len(templates):
                sizes = np.abs(templates - sample.yields).max(axis=1)
                if (sample.yields < REACH * np.linalg.norm(sizes, axis=0)).any():
                    found.append(sample.name)
    return list(dict.fromkeys(found))


def clipping_effect(workspace: Workspace) -> float:
    """The most that switching the clipping moves the signed likelihood root, from mu = 0 to beyond the upper limit.

    That is the shift of the significance, best fit and limit, in standard deviations. A blinded model is tried on its
    nominal background.
    """
    clipped = _with_floor(workspace, 0.0).model
    plain = _with_floor(workspace, None).model
    background = clipped.start.copy()
    background[POI] = 0.0
    data = clipped.asimov(background) if workspace.blinded else workspace.data
    first, second = Profile(Fitter(clipped), data), Profile(Fitter(plain), data)
    shift = 0.0
    for mu in 0.0, *(first.estimate + 2.0**power for power in range(-20, 60)):
        roots = first.signed_root(mu), second.signed_root(mu)
        shift = max(shift, 0.0 if roots[0] == roots[1] else abs(roots[0] - roots[1]))
        if roots[0] < -2:
            break
    return shift


def _with_floor(workspace: Workspace, floor: float | None) -> Workspace:
    def edited(sample: d.Sample[d.Effect]) -> d.Sample[d.Effect]:
        is_shifted = any(isinstance(effect, d.Shift) for effect in sample.modifiers)
        return replace(sample, floor=floor) if is_shifted else sample

    return with_samples(workspace, edited)
