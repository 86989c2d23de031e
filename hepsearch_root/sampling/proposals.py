"""Proposals for importance sampling: where to throw toys so that they land in a far tail.

Any means will do for generating, since each toy is weighted by its likelihood ratio. The best ones lie where the tail
is most probable. For an excess or a deficit, that is along the *efficient direction*: the change that a little signal
makes in every column, main and auxiliary, once the nuisance parameters have absorbed what they can.

The name of a proposal keys its stored toys and its random stream, so it must not change.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from hepsearch_root.fitting.levels import basins, level_set
from hepsearch_root.model.data import Data
from hepsearch_root.model.model import POI
from hepsearch_root.model.observables import Observables
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.roots import falling_root, root_between
from hepsearch_root.numerics.tails import log_sum
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.importance import exponential_tilt

NEARBY_BRANCH = 3.0
"""In standard deviations. Fluctuations toward a branch that passes further beyond the threshold are too rare."""

LOWEST_BAND = "deficit of 2"
"""The label of the toys that aim at the lower bands of a limit."""

LARGEST_DROP = 0.7
"""The share of a count's mean that the tilt of a predictive ensemble may take away."""


def efficient_direction(experiment: Experiment) -> Array:
    """The change in the means of all columns per standard deviation of mu."""
    step = 0.02 if experiment.is_linear else 1.0  # a curve may have no slope at 0, or an infinite one
    nearby = experiment.model.means(experiment.asimov.point(step * experiment.scale))
    return (nearby - experiment.null.centre) / step


def effective_count(experiment: Experiment) -> float:
    """The background of the plain counting experiment whose estimate of mu is as skewed as this one's.

    Skews of either sign add, because the outcomes are just as coarse whether or not they cancel.
    """
    observables = experiment.model.observables
    null = experiment.null.centre
    direction = efficient_direction(experiment)
    poisson = observables.poisson
    if (direction[poisson & (null == 0)] > 1e-6).any():
        return 0.0
    variance = np.where(poisson, null, observables.sigma**2)
    slope = np.divide(direction, variance, out=np.zeros(len(null)), where=variance > 0)
    third = float((np.abs(slope) ** 3 * variance)[poisson].sum())
    return float((slope**2 * variance).sum()) ** 3 / third**2 if third else math.inf


class Proposals:
    """The proposals for one experiment's simple ensembles. Z is rounded, so that similar requests share their toys."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.observables = experiment.model.observables
        self._excess = cache(self._make_excess)
        self._held_back = cache(self._make_held_back)

    def excess(self, z: float) -> list[Ensemble]:
        """The background, pushed to a significance of z."""
        return self._excess(round(2 * z) / 2) if 1 <= z < math.inf else []

    def held_back(self, ensemble: Ensemble, z: float) -> Ensemble:
        """A signal ensemble, pulled back so that its significance is at most z."""
        return self._held_back(ensemble, round(2 * z) / 2)

    @cached_property
    def observation(self) -> Ensemble:
        """Like the observed data: the best fit, or for a deficit, the background pushed down to it."""
        experiment = self.experiment
        null = self.experiment.null.centre
        best = experiment.observed.for_discovery.point()
        if best[POI] != 0:
            return Ensemble(best[POI], self._supported(experiment.model.means(best)), name="best fit")
        variance = np.where(self.observables.poisson, null, self.observables.sigma**2)
        slope = np.divide(self._direction, variance, out=np.zeros(len(null)), where=variance > 0)
        score = slope @ (experiment.observed.data.values[0] - null)
        length = falling_root(lambda k: slope @ (self._along(-k) - null) - score, 1.0, 1e-2, 1e4) if score < 0 else 0
        return Ensemble(0.0, self._along(-min(length, 1e4)), name="deficit")

    @cached_property
    def lowest_band(self) -> Ensemble:
        """The background, pushed down by two standard deviations."""
        return Ensemble(0.0, self._along(-2.0), name=LOWEST_BAND)

    @cached_property
    def _direction(self) -> Array:
        return efficient_direction(self.experiment)

    def _supported(self, means: Array) -> Array:
        """Means that keep every outcome of the background possible, even where they would fall to 0."""
        null = self.experiment.null.centre
        return np.where(self.observables.poisson, np.maximum(means, np.minimum(0.3 * null, 0.5)), means)

    def _along(self, length: float, direction: Array | None = None) -> Array:
        direction = self._direction if direction is None else direction
        return self._supported(self.experiment.null.centre + length * direction)

    def _ways_to(self, z: float) -> dict[str, Array]:
        """The directions in which the background can fluctuate to a significance of z, by the name of their toys.

        A signal that follows a curve has one toward each place where that curve is about z deviations away.
        """
        experiment = self.experiment
        if experiment.is_linear:
            ways = {f"excess of {z}": self._direction}
            return ways | {f"two-sided deficit of {z}": -self._direction} if experiment.model.two_sided else ways
        asimov = experiment.asimov.for_discovery
        null = experiment.null.centre
        places = [end for piece in level_set(asimov, z * z, experiment.scale, 1e-2) for end in piece]
        places += [basin.bottom for basin in basins(asimov, (z + NEARBY_BRANCH) ** 2)]
        ways = {}
        for mu in places:
            if math.isfinite(mu) and 1 < asimov.t(mu) < math.inf:
                direction = (experiment.model.means(asimov.point(mu)) - null) / math.sqrt(asimov.t(mu))
                if not any(np.allclose(direction, other, rtol=0.05, atol=0) for other in ways.values()):
                    ways[f"excess of {z} toward {mu:.2g}, way {len(ways)}"] = direction
        return ways

    def _make_excess(self, z: float) -> list[Ensemble]:
        # Signal where there is no background is beyond any threshold, but has no weight under the background.
        possible = ~self.observables.poisson | (self.experiment.null.centre > 0)

        def shortfall(direction: Array, length: float) -> float:
            return z - self.experiment.expected_z(self._along(length, direction) * possible)

        found = []
        for name, direction in self._ways_to(z).items():
            length = falling_root(partial(shortfall, direction), z, 1e-2, 1e4)
            if 0 < length < math.inf:
                found.append(Ensemble(0.0, self._along(length, direction) * possible, name=name))
        return found

    def _make_held_back(self, ensemble: Ensemble, z: float) -> Ensemble:
        experiment = self.experiment
        means = ensemble.centre
        profile = experiment.profile_of(means).for_discovery
        if not z**2 < profile.t(0.0) < math.inf:
            return ensemble
        background = experiment.model.means(profile.point(0.0))

        def between(share: float) -> Array:
            with np.errstate(invalid="ignore"):
                geometric = background ** (1 - share) * means**share
            return np.where(self.observables.poisson, geometric, background + share * (means - background))

        share = root_between(lambda share: z - experiment.expected_z(between(share)), 0.0, 1.0, 1e-2)
        return Ensemble(ensemble.mu, between(share), name=f"{ensemble.label}, held back to {z}")


@dataclass(frozen=True, eq=False)
class TiltedMixture:
    """A proposal for a predictive ensemble: an `ensemble` whose density is that one's times exp(slope . x - log_norm).

    That is another mixture of the same points, with shifted means and new weights. So data and nuisance parameters
    both move toward the tail, and a toy's weight depends on its data alone.
    """

    ensemble: Ensemble
    slope: Array
    log_norm: float

    @staticmethod
    def of(observables: Observables, ensemble: Ensemble, slope: Array, name: str) -> "TiltedMixture":
        means, log_norms = exponential_tilt(observables, ensemble.means, slope)
        with np.errstate(divide="ignore"):
            logs = np.log(ensemble.probabilities) + log_norms
        tilted = Ensemble(ensemble.mu, means, logs, ensemble.auxiliary, name=name)
        return TiltedMixture(tilted, slope, float(log_sum(logs)))

    def log_ratio(self, data: Data) -> Array:
        return data.values @ self.slope - self.log_norm


def tilted_mixtures(experiment: Experiment, ensemble: Ensemble, z: float) -> list[TiltedMixture]:
    """The mixture itself; and if `z` is in its tail, the mixture tilted to that significance."""
    observables = experiment.model.observables
    columns = len(ensemble.centre)
    plain = TiltedMixture(ensemble.given(None), np.zeros(columns), 0.0)
    if not 1 <= z < math.inf or experiment.expected_z(ensemble.centre) > z - 1:
        return [plain]
    z = round(2 * z) / 2
    direction = efficient_direction(experiment)
    if ensemble.auxiliary is not None:
        direction[observables.bins :] = 0
    direction[observables.split] = 0  # a tilt would not shift such a column, but change its shape
    variance = np.where(observables.poisson, experiment.null.centre, observables.sigma**2)
    rate = np.divide(direction, variance, out=np.zeros(columns), where=variance > 0)

    def tilted(length: float) -> TiltedMixture:
        slope = np.where(observables.poisson, np.log1p((length * rate).clip(-LARGEST_DROP)), length * rate)
        return TiltedMixture.of(observables, ensemble, slope, f"{ensemble.label}, leaning to {z}")

    length = falling_root(lambda length: z - experiment.expected_z(tilted(length).ensemble.centre), z / 4, 1e-2, 1e3)
    return [plain, tilted(length)] if 0 < length < math.inf else [plain]
