"""The law of a dataset given its means: each column is an independent Poisson or Gaussian variable."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from hepsearch_root.model.data import Data
from hepsearch_root.model.spec import Array


@dataclass(frozen=True, eq=False)
class Observables:
    """The columns of `Data`. `sigma` is the width of a Gaussian column, and 0 for a Poisson one."""

    bins: int
    sigma: Array

    @cached_property
    def poisson(self) -> NDArray[np.bool_]:
        return self.sigma == 0

    def sample(self, means: Array, rng: np.random.Generator, size: int) -> Data:
        """Draw datasets around one row of means, or around a row for each."""
        poisson, values = self.poisson, np.empty((size, len(self.sigma)))
        values[:, poisson] = rng.poisson(means[..., poisson], (size, int(poisson.sum())))
        noise = rng.standard_normal((size, int((~poisson).sum())))
        values[:, ~poisson] = means[..., ~poisson] + self.sigma[~poisson] * noise
        return Data(values, self.bins)

    def log_density(self, values: Array, means: Array) -> Array:
        """The log probability (or density) of each value, column by column. The arguments broadcast."""
        with np.errstate(divide="ignore", invalid="ignore"):
            counts = special.xlogy(values, means) - means - special.gammaln(values + 1)
            measured = -0.5 * ((values - means) / self.sigma) ** 2 - np.log(np.sqrt(2 * np.pi) * self.sigma)
        return np.where(self.poisson, counts, measured)

    def log_ratio(self, data: Data, means: Array, reference: Array) -> Array:
        """ln P(dataset | means) - ln P(dataset | reference), for each dataset. The reference must allow them all.

        This is linear in the data, so that reweighting a large batch is one product.
        """
        poisson, shift = self.poisson, means - reference
        usable = poisson & (means > 0) & (reference > 0)
        slope = np.zeros(len(means))
        slope[usable] = np.log(means[usable] / reference[usable])
        slope[~poisson] = shift[~poisson] / self.sigma[~poisson] ** 2
        offset = shift[poisson].sum() + slope[~poisson] @ (means + reference)[~poisson] / 2
        ratio = np.einsum("ij,j->i", data.values, slope) - offset
        if (vanishing := poisson & (means == 0) & (reference > 0)).any():
            ratio[data.values[:, vanishing].any(axis=1)] = -np.inf
        return ratio

    def displacement(self, means: Array, other: Array) -> Array:
        """How far each column moves between two rows of means, in standard deviations."""
        poisson, moved = self.poisson, np.empty(len(means))
        moved[poisson] = 2 * (np.sqrt(other[poisson]) - np.sqrt(means[poisson]))
        moved[~poisson] = (other - means)[~poisson] / self.sigma[~poisson]
        return moved

    def distance(self, means: Array, other: Array) -> float:
        """The Fisher distance between two rows of means: about the number of standard deviations between them."""
        return float(np.linalg.norm(self.displacement(means, other)))
