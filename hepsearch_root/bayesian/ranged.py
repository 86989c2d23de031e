"""The marginal likelihood of a parameter that is signed, or has an upper bound, or whose signal turns back."""

import math
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline

from hepsearch_root.bayesian.marginal import Marginal
from hepsearch_root.bayesian.priors import Flat, Prior
from hepsearch_root.errors import ComputationError
from hepsearch_root.fitting.levels import level_set
from hepsearch_root.model.workspace import Range
from hepsearch_root.numerics.arrays import Array

_INSET = 1e-6
"""The table starts this share of its length inside the range, since a formula may have no slope on a bound."""

_FARTHEST = 1e3
"""In standard deviations: where the table ends, if the likelihood never falls."""


class RangedMarginal(Marginal):
    """The table covers 0 and every minimum that matters, from `start` to `reach`.

    It is even in mu; or for a range that starts at 0, in its root, in which an interference term is smooth.
    """

    is_logarithmic = False

    @property
    def is_cut_short(self) -> bool:
        return False

    def place_of(self, mu: Array) -> Array:
        return np.sqrt(np.maximum(mu, 0.0)) if self._in_root else mu

    def mu_at(self, place: Array) -> Array:
        return place**2 if self._in_root else place

    @cached_property
    def fine_mu(self) -> Array:
        """Values of mu from `start` to `reach`, that divide each step of the table into narrow cells."""
        fine = self.mu_at(self._fine_places)
        return np.append(0.0, fine) if self._in_root else fine

    def log_prior(self, prior: Prior, mu: Array) -> Array:
        """Jeffreys's density has a cusp where the signal turns back, so its square is what is interpolated."""
        if prior == Flat():
            return np.zeros((1, len(mu)))
        logs = self._table()[1][:, 1 + self.priors.index(prior)]
        squares = (np.exp(logs) * self._stretch(self.places)[:, None]) ** 2
        places = self.place_of(mu).clip(self.places[0], self.places[-1])
        with np.errstate(divide="ignore"):
            return np.log(CubicSpline(self.places, squares)(places).clip(0).T) / 2 - np.log(self._stretch(places))

    @property
    def _in_root(self) -> bool:
        return self.experiment.model.bounds()[0] == 0

    def _stretch(self, places: Array) -> Array:
        """The derivative of mu along the table."""
        return 2 * places if self._in_root else np.ones(len(places))

    @cached_property
    def _pieces(self) -> list[Range]:
        """Where the profile likelihood matters."""
        experiment = self.experiment
        best = experiment.observed.estimate
        far = _FARTHEST * experiment.scale
        pieces = level_set(experiment.observed, self._end_level, experiment.scale, 1e-3)
        return [
            (best - far if lower == -math.inf else lower, best + far if upper == math.inf else upper)
            for lower, upper in pieces
        ]

    def _span(self, reach: float) -> Range:
        lower, upper = self.experiment.model.bounds()
        start = min(self._pieces[0][0], -reach)
        return max(start, lower), min(max(self._pieces[-1][1], reach, self.experiment.scale), upper)

    def _seeds(self) -> Array:
        """Even steps over the whole table, and over each piece."""
        first, last = self.place_of(np.array([self.start, self.reach]))
        whole = np.linspace(first + _INSET * (last - first), last - _INSET * (last - first), self._effort.seeds)
        seeds = whole.tolist()
        for piece in self.place_of(np.array(self._pieces)):
            own = np.linspace(piece[0], piece[1], self._effort.seeds).clip(whole[0], whole[-1])
            seeds += [x for x in own.tolist() if np.abs(np.array(seeds) - x).min() > np.ptp(piece) / (4 * len(own))]
        return np.unique(seeds)

    def _starts_too_high(self) -> bool:
        return False

    def _tolerances(self, places: Array, logs: Array) -> Array:
        """The square of a prior is smoother than the likelihood, so only that is judged."""
        tolerances = super()._tolerances(np.zeros(len(places)), logs)
        tolerances[:, 1:] = np.inf
        return tolerances

    def _add(self, places: Array) -> None:
        super()._add(places)
        known = sorted(self._nodes)
        if known and any(known[0] < x < known[-1] and x not in self._nodes for x in places.tolist()):
            raise ComputationError(
                f"the model predicts negative counts for some values of {self.experiment.poi} between others that "
                "it allows. Choose a range on one side of them"
            )
