"""A workspace as the methods see it: the observed profile, and the ensembles that follow from it."""

import math
from functools import cached_property

import numpy as np

from hepsearch_root.errors import ComputationError, InputError, NotApplicableError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.fitter import Fitter, Minimizer
from hepsearch_root.fitting.profile import Profile
from hepsearch_root.model.channel_choice import fitted_part
from hepsearch_root.model.data import Data
from hepsearch_root.model.model import POI, NegativeMeanError
from hepsearch_root.model.spec import Array
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.roots import falling_root
from hepsearch_root.sampling.ensembles import Ensemble, Family


class OutOfReachError(ComputationError):
    """The engine cannot resolve a probability this far from the bulk of the ensemble."""


def check_answerable(workspace: Workspace) -> None:
    """Refuse a model whose tested parameter the methods cannot follow: they need yields that are linear in it."""
    tested = workspace.poi
    if workspace.parameters[POI].fixed:
        return
    if not workspace.is_linear_in(tested) or workspace.parameters[POI].bounds != (0, math.inf):
        raise NotApplicableError(
            f"the signal is not linear in '{tested}', or its range is not [0, inf), so that the best fit, the limits "
            "and the intervals could be wrong. Take the factor on the signal as the parameter of interest."
        )


class Experiment:
    """Holds the fits that all methods share. It is a cache: use one from a single thread.

    `profiled` has the nuisance parameters at their conditional fit to the observed data: the ensemble of tests, limits
    and intervals. `post_fit` keeps them at the background-only fit for every mu, as suits what is expected without
    a signal. `best_fit` keeps them at the fit with mu free, where they have not absorbed an excess: the ensemble of the
    power and the sensitivity.

    The counts of blinded channels are replaced by the background that the other channels predict, so `observed` then
    serves expected results only.
    """

    def __init__(self, workspace: Workspace, minimizer: Minimizer = "newton", executor: Executor | None = None) -> None:
        self.with_validation = workspace
        """The workspace as it was given. Its validation channels are not in `workspace`, which is what is fitted."""
        workspace = fitted_part(workspace)
        check_answerable(workspace)
        self.workspace, self.model, self.executor = workspace, workspace.model, executor or Executor()
        self.fitter = Fitter(self.model, minimizer)
        self.blinded = bool(workspace.blinded)
        self.observed = Profile(self.fitter, self._stand_in() if self.blinded else workspace.data)
        self.profiled = Family(self.model, "profiled", self._profiled_at, self._scale)
        self.post_fit = Family(self.model, "post-fit background", self._post_fit_at, self._scale)
        self.best_fit = Family(self.model, "best-fit background", self._best_fit_at, self._scale)

    @property
    def expected_from(self) -> str:
        """What the background of expected results was fitted to."""
        if not self.blinded:
            return "post-fit"
        seen = ~np.isnan(self.workspace.data.counts[0])
        if any(seen[self.model.channel_bins[name]].any() for name in self.workspace.blinded):
            return "sidebands"
        return "control regions" if seen.any() else "pre-fit"

    @property
    def is_plain_count(self) -> bool:
        """Whether there is one bin, over a known background."""
        return self.model.bins == 1 and not self.model.has_nuisances

    @cached_property
    def null(self) -> Ensemble:
        return self.profiled.at(0.0)

    @cached_property
    def asimov(self) -> Profile:
        """The profile of the background-only Asimov dataset."""
        return self.profile_of(self.null.centre, self.observed.point(0.0))

    @cached_property
    def signal(self) -> Array:
        """The signal in each bin for mu = 1, with the other parameters at the background-only fit."""
        point = self.observed.point(0.0).copy()
        background, point[POI] = self.model.expected(point), 1.0
        slope = self.model.rate_derivatives(point, np.eye(1, len(point)))[0]
        return slope if slope.any() else self.model.expected(point) - background

    @cached_property
    def scale(self) -> float:
        """The signal strength that is expected to be one standard deviation from the background."""
        size = np.abs(self.signal)
        information = float((size**2 / (1 + self.null.centre[: self.model.bins])).sum())
        scale = falling_root(lambda mu: 1 - math.sqrt(self.asimov.t(mu)), information**-0.5, 1e-2) if information else 0
        if not 0 < scale < math.inf:
            raise InputError(
                f"the data say nothing about '{self.model.names[POI]}': the other parameters can mimic any signal"
            )
        return scale

    def profile_of(self, means: Array, start: Array | None = None) -> Profile:
        """The profile of the dataset that equals these means."""
        return Profile(self.fitter, Data(means, self.model.bins), self.observed.point() if start is None else start)

    def expected_z(self, means: Array) -> float:
        """The asymptotic significance of the dataset that equals these means."""
        return math.sqrt(self.profile_of(means).t(0.0))

    def unexplained_bins(self) -> list[str]:
        """The bins that have events but no background, which make the background hypothesis impossible."""
        empty = (self.null.centre[: self.model.bins] == 0) & (self.observed.data.counts[0] > 0)
        return [self.model.bin_name(index) for index in np.flatnonzero(empty).tolist()]

    def exposed_bins(self) -> list[str]:
        """The bins that have signal but no background, where a single event would be a discovery."""
        empty = (self.null.centre[: self.model.bins] == 0) & (self.signal > 0)
        return [self.model.bin_name(index) for index in np.flatnonzero(empty).tolist()]

    def _scale(self) -> float:
        return self.scale

    def _profiled_at(self, mu: float) -> Ensemble:
        if mu > 0 and self.observed.t(mu) == math.inf:
            raise NegativeMeanError(f"at mu = {mu:.4g}, the model predicts no events, or fewer, where some were seen")
        return Ensemble(mu, self.model.means(self.observed.point(mu)))

    def _post_fit_at(self, mu: float) -> Ensemble:
        point = self.observed.point(0.0).copy()
        point[POI] = mu
        means = self.model.means(point)
        same = mu == 0 or not self.model.has_nuisances
        return Ensemble(mu, means, name=self.profiled.at(mu).name if same else "")

    def _best_fit_at(self, mu: float) -> Ensemble:
        if self.blinded or not self.model.has_nuisances or self.observed.estimate == 0:
            return self.post_fit.at(mu)
        point = self.observed.point().copy()
        point[POI] = mu
        return Ensemble(mu, self.model.means(point))

    def _stand_in(self) -> Data:
        values = self.workspace.data.values.copy()
        hidden = np.isnan(values[0, : self.model.bins])
        values[0, np.flatnonzero(hidden)] = 0
        control = Fitter(self.model.without_bins(hidden), self.fitter.minimizer)
        background = Profile(control, Data(values, self.model.bins), self.model.start).point(0.0)
        values[0, np.flatnonzero(hidden)] = self.model.means(background)[: self.model.bins][hidden]
        return Data(values, self.model.bins)
