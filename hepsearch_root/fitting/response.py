"""Where to start the fits of toys: at the minimum of the model made linear around one point.

That saves a quarter of the Newton steps. A fit at another mu then begins on the valley floor of its free fit, from
where it ends in a higher local minimum less often.
"""

from dataclasses import dataclass

import numpy as np

from hepsearch_root.fitting.kernels.step import LEAST_MEAN
from hepsearch_root.model.data import Data
from hepsearch_root.model.model import Model
from hepsearch_root.numerics.arrays import Array

RIDGE = 1e-7
"""Added to the information, as a share of its diagonal, so that parameters which act alike can be solved for."""

TOWARD_BOUND = 0.9
"""The most that a start goes of the way to a bound."""

TRIAL_TOYS = 16
LEAST_SHARE_HELPED = 0.85
"""The response is used if it gives this share of so many toys a lower NLL than its own point does."""


@dataclass(frozen=True, eq=False)
class LinearResponse:
    """How the best fit moves away from `point`, to first order.

    J holds the slopes of the bins' means, W their inverse variances, and I is J W J' plus the constraints' information.
    Auxiliary data move their parameters by a. The fit then moves by a + I^-1 J W (counts - means - J' a).
    """

    point: Array
    means: Array  # of the bins, and then of the auxiliary data
    slopes: Array  # the rows of J for the constrained parameters
    gain: Array  # I^-1 J W
    per_auxiliary: Array  # the move of each constrained parameter for a unit of its auxiliary value
    along_mu: Array  # the move of the profile for a unit of mu

    @staticmethod
    def around(model: Model, point: Array, tested: int) -> "LinearResponse | None":
        """None if the model is too far from linear for it to help."""
        floating = np.diag(1.0 * ~model.fixed)
        rates = model.expected(point)
        slopes = model.rate_derivatives(point, floating)
        weighted = slopes * model.bin_used / rates.clip(LEAST_MEAN)
        information = weighted @ slopes.T + np.diag(model.constraint_information)
        diagonal = np.diag(information)
        if not np.isfinite(information).all():
            return None
        covariance = np.linalg.inv(information + np.diag(np.where(diagonal > 0, RIDGE * diagonal, 1.0)))
        response = LinearResponse(
            point=point,
            means=np.append(rates.clip(0), model.auxiliary_means(point)),
            slopes=slopes[model.constrained],
            gain=covariance @ weighted,
            per_auxiliary=~model.fixed[model.constrained] / model.auxiliary_means(np.ones(len(point))),
            along_mu=covariance[tested] / covariance[tested, tested],
        )
        toys = model.observables.sample(response.means, np.random.default_rng(0), TRIAL_TOYS)
        is_better = model.nll(response.for_free_fit(model, toys), toys) < model.nll(point, toys)
        return response if is_better.mean() >= LEAST_SHARE_HELPED else None

    def for_free_fit(self, model: Model, data: Data) -> Array:
        """A start for each dataset. Unlike a matrix product, `einsum` rounds a row alike in any batch."""
        auxiliary_moves = (data.auxiliary - self.means[model.bins :]) * self.per_auxiliary
        unexplained = data.counts - self.means[: model.bins]
        if len(model.constrained):
            unexplained -= np.einsum("tc,cb->tb", auxiliary_moves, self.slopes)
        moves = np.einsum("tb,pb->tp", unexplained, self.gain)
        moves[:, model.constrained] += auxiliary_moves
        return _moved(model, self.point, moves)

    def for_fit_at(self, model: Model, free_fits: Array, mu_changes: Array) -> Array:
        """A start for each dataset, where mu is held so far from its value in the free fit."""
        return _moved(model, free_fits, np.outer(mu_changes, self.along_mu))


def _moved(model: Model, origins: Array, moves: Array) -> Array:
    """A fixed parameter has no move, and must stay even if it is outside its bounds."""
    room_below = np.minimum(model.lower - origins, 0.0)
    room_above = np.maximum(model.upper - origins, 0.0)
    return origins + moves.clip(TOWARD_BOUND * room_below, TOWARD_BOUND * room_above)
