"""A workspace as the methods see it: the observed profile, and the ensembles that follow from it."""

import math
from functools import cached_property

import numpy as np

from hepsearch_root.errors import ComputationError, InputError, NotApplicableError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.fitter import Fitter, Minimizer
from hepsearch_root.fitting.levels import level_set
from hepsearch_root.fitting.profile import Profile
from hepsearch_root.model.channel_choice import fitted_part
from hepsearch_root.model.data import Data
from hepsearch_root.model.linearity import only_shapes
from hepsearch_root.model.model import POI, NegativeMeanError
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.roots import falling_root
from hepsearch_root.sampling.ensembles import Ensemble, Family


class OutOfReachError(ComputationError):
    """The engine cannot resolve a probability this far from the bulk of the ensemble."""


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
        self.poi = workspace.poi
        self.workspace = workspace
        self.model = workspace.model
        self.executor = executor or Executor()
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

    @property
    def is_linear(self) -> bool:
        """Whether the yields are a straight line in mu, and no formula gives the likelihood a second minimum."""
        return not self.model.nonlinear

    @cached_property
    def is_monotonic(self) -> bool:
        """Whether no bin's count turns back as mu rises from 0, or as another parameter moves."""
        branches = self.fitter.within(self.model.positive_range).branches
        return not any(each.turns for each in branches.values())

    @property
    def is_one_sided(self) -> bool:
        """Whether mu has the range [0, inf), and the test looks for a positive mu alone."""
        return self.model.bounds() == (0, math.inf) and not self.model.two_sided

    def check_testable(self) -> None:
        """Refuse a range of mu in which there is no hypothesis mu = 0 to test, or nothing above it."""
        lower, upper = self.model.bounds()
        if lower == upper:
            raise InputError(f"'{self.poi}' is fixed, so there is nothing to test: only a fit can be made")
        if not lower <= 0 < upper:
            raise InputError(
                f"tests and limits need a range of '{self.poi}' that holds 0, for no signal, and values above it; "
                f"not [{lower:g}, {upper:g}]"
            )

    def require_rising_signal(self, method: str, *, any_range: bool = False) -> None:
        """Refuse a method that ranks outcomes by how much signal they show. With `any_range`, it uses only mu >= 0."""
        if not self.is_monotonic:
            reason = f"the expected counts are not monotonic in {self.poi}"
        elif self.model.two_sided:
            reason = "the test is two-sided"
        elif not (self.is_one_sided or any_range):
            reason = "the range of {} is [{:g}, {:g}], not [0, inf)".format(self.poi, *self.model.bounds())
        else:
            return
        raise NotApplicableError(f"{method} needs a signal that only grows from 0, but {reason}")

    @property
    def observed_z(self) -> float:
        """The root of the discovery statistic q0."""
        return math.sqrt(self.observed.for_discovery.t(0.0))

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
        background = self.model.expected(point)
        point[POI] = 1.0
        if POI in self.model.nonlinear:
            return self.model.expected(point) - background
        return self.model.rate_derivatives(point, np.eye(1, len(point)))[0]

    @cached_property
    def scale(self) -> float:
        """The signal strength that is expected to be one standard deviation from the background."""
        size = np.abs(self.signal)
        information = float((size**2 / (1 + self.null.centre[: self.model.bins])).sum())
        if not self.is_linear:
            scale = level_set(self.asimov.positive, 1.0, 1.0, 1e-2)[0][1]
        elif information:
            scale = falling_root(lambda mu: 1 - math.sqrt(self.asimov.t(mu)), information**-0.5, 1e-2)
        else:
            scale = 0.0
        if not 0 < scale < math.inf:
            raise InputError(
                f"the data say nothing about '{self.model.names[POI]}': the other parameters can mimic any signal"
            )
        return scale

    def profile_of(self, means: Array, start: Array | None = None) -> Profile:
        """The profile of the dataset that equals these means."""
        return Profile(self.fitter, Data(means, self.model.bins), self.observed.point() if start is None else start)

    def expected_z(self, means: Array) -> float:
        """The root of q0 for the dataset that equals these means: its asymptotic significance."""
        return math.sqrt(self.profile_of(means).for_discovery.t(0.0))

    def unexplained_bins(self) -> list[str]:
        """The bins that have events but no background, which make the background hypothesis impossible."""
        empty = (self.null.centre[: self.model.bins] == 0) & (self.observed.data.counts[0] > 0)
        return [self.model.bin_name(index) for index in np.flatnonzero(empty).tolist()]

    def exposed_bins(self) -> list[str]:
        """The bins that have signal but no background, where a single event would be a discovery."""
        if only_shapes(self.workspace.spec, self.poi):  # a mass of 0 is no hypothesis
            return []
        empty = (self.null.centre[: self.model.bins] == 0) & (self.signal > 0)
        return [self.model.bin_name(index) for index in np.flatnonzero(empty).tolist()]

    def _scale(self) -> float:
        return self.scale

    def _profiled_at(self, mu: float) -> Ensemble:
        if mu != 0 and self.observed.t(mu) == math.inf:
            raise NegativeMeanError(f"at mu = {mu:.4g}, the model predicts no events, or fewer, where some were seen")
        return Ensemble(mu, self.model.means(self.observed.point(mu)))

    def _post_fit_at(self, mu: float) -> Ensemble:
        point = self.observed.point(0.0).copy()
        point[POI] = mu
        means = self.model.means(point)
        same = mu == 0 or not self.model.has_nuisances
        return Ensemble(mu, means, name=self.profiled.at(mu).name if same else "")

    def _best_fit_at(self, mu: float) -> Ensemble:
        best = self.observed.for_discovery
        if self.blinded or not self.model.has_nuisances or best.estimate == 0:
            return self.post_fit.at(mu)
        point = best.point().copy()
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
