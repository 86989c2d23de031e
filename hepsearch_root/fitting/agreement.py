"""How far two forms of one model differ in their results."""

import math

from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.profile import Profile
from hepsearch_root.model.data import Data
from hepsearch_root.model.workspace import Workspace

NEAREST = 0.2
FARTHEST = 2.0
"""In standard deviations above the best fit: the stretch in which likelihoods are compared, which holds the limit."""


class Reference:
    """The signed likelihood root of a model, at no signal and from its best fit to beyond its upper limit.

    A change of that root is the shift of the significance, the best fit and the limit, in standard deviations.
    `data` stand in for the observation, in this model and in those that are compared with it.
    """

    def __init__(self, workspace: Workspace, data: Data | None = None) -> None:
        self._data = data
        profile = self._profile(workspace)
        lower, upper = workspace.parameters[0].bounds
        self._roots = {mu: profile.signed_root(mu) for mu in [0.0] if lower <= mu <= upper}
        for power in range(-20, 60):
            mu = min(profile.estimate + 2.0**power, upper)
            root = profile.signed_root(mu)
            if root < -NEAREST or mu == upper:
                self._roots[mu] = root
            if root < -FARTHEST or mu == upper:
                break

    def shift_of(self, other: Workspace) -> float:
        """The largest difference of the other model's root."""
        profile = self._profile(other)
        pairs = [(root, profile.signed_root(mu)) for mu, root in self._roots.items()]
        return max((0.0 if ours == theirs else abs(ours - theirs) for ours, theirs in pairs), default=math.inf)

    def _profile(self, workspace: Workspace) -> Profile:
        return Profile(Fitter(workspace.model), workspace.data if self._data is None else self._data)
