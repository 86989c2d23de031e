"""Far tails of a predictive ensemble, by exponential tilting.

Multiplying a mixture's density by exp(slope . x) gives another mixture of the same points, with shifted means and new
weights. So data and nuisance parameters both lean toward the tail, and a toy's weight depends on its data alone.
"""

import math
from dataclasses import dataclass

import numpy as np

from hepsearch_root.model.data import Data
from hepsearch_root.model.observables import Observables
from hepsearch_root.model.spec import Array
from hepsearch_root.numerics.roots import falling_root
from hepsearch_root.numerics.tails import log_sum
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.tilting import efficient_direction


@dataclass(frozen=True, eq=False)
class Leaning:
    """An `ensemble` whose density is that of another times exp(slope . x - log_norm)."""

    ensemble: Ensemble
    slope: Array
    log_norm: float

    def log_ratio(self, data: Data) -> Array:
        return data.values @ self.slope - self.log_norm


def leanings(experiment: Experiment, ensemble: Ensemble, z: float) -> list[Leaning]:
    """The mixture itself; and if `z` is in its tail, the mixture pushed to that significance."""
    observables, centre = experiment.model.observables, ensemble.centre
    plain = Leaning(ensemble.given(None), np.zeros(len(centre)), 0.0)
    if not 1 <= z < math.inf or experiment.expected_z(centre) > z - 1:
        return [plain]
    z, direction = round(2 * z) / 2, efficient_direction(experiment)
    if ensemble.auxiliary is not None:
        direction[observables.bins :] = 0
    direction[observables.split] = 0  # a tilt would not shift such a column, but change its shape
    variance = np.where(observables.poisson, experiment.null.centre, observables.sigma**2)
    rate = np.divide(direction, variance, out=np.zeros(len(centre)), where=variance > 0)

    def pushed(length: float) -> Leaning:
        slope = np.where(observables.poisson, np.log1p((length * rate).clip(-0.7)), length * rate)
        return _tilted(observables, ensemble, slope, f"{ensemble.label}, leaning to {z}")

    length = falling_root(lambda length: z - experiment.expected_z(pushed(length).ensemble.centre), z / 4, 1e-2, 1e3)
    return [plain, pushed(length)] if 0 < length < math.inf else [plain]


def tilt(observables: Observables, means: Array, slope: Array) -> tuple[Array, Array]:
    """For each row of means, the means under a density times exp(slope . x - log_norm), and that log_norm."""
    poisson, shift = observables.poisson, slope * observables.sigma**2
    growth = np.exp(slope * poisson)
    return means * growth + shift, means @ np.where(poisson, growth - 1, slope) + slope @ shift / 2


def _tilted(observables: Observables, ensemble: Ensemble, slope: Array, name: str) -> Leaning:
    means, log_norms = tilt(observables, ensemble.means, slope)
    with np.errstate(divide="ignore"):
        logs = np.log(ensemble.probabilities) + log_norms
    return Leaning(Ensemble(ensemble.mu, means, logs, ensemble.auxiliary, name=name), slope, float(log_sum(logs)))
