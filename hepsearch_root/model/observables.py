"""The law of a dataset given its means: each column is an independent Poisson or Gaussian variable."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from hepsearch_root.model.data import Data
from hepsearch_root.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Observables:
    """The columns of `Data`. `sigma` is the width of a Gaussian column, and 0 for a Poisson one.

    A *split* Gaussian column has another width, `sigma_above`, above its most probable value, which counts as its mean.
    """

    bins: int
    sigma: Array
    sigma_above: Array | None = None

    @cached_property
    def split(self) -> NDArray[np.intp]:
        """The split columns. The logarithm of their density is not linear in the data, so they cannot be tilted."""
        return np.flatnonzero(self.above != self.sigma)

    @property
    def above(self) -> Array:
        """The width of each column above its mean. `sigma` is that below it."""
        return self.sigma if self.sigma_above is None else self.sigma_above

    def of(self, columns: ArrayLike) -> "Observables":
        """The law of these columns alone."""
        chosen = np.asarray(columns, dtype=np.intp)
        return Observables(int((chosen < self.bins).sum()), self.sigma[chosen], self.above[chosen])

    @cached_property
    def poisson(self) -> NDArray[np.bool_]:
        return self.sigma == 0

    def sample(self, means: Array, rng: np.random.Generator, size: int) -> Data:
        """Draw datasets around one row of means, or around a row for each."""
        poisson = self.poisson
        values = np.empty((size, len(self.sigma)))
        values[:, poisson] = rng.poisson(means[..., poisson], (size, int(poisson.sum())))
        noise = rng.standard_normal((size, int((~poisson).sum())))
        values[:, ~poisson] = means[..., ~poisson] + self.sigma[~poisson] * noise
        for column in self.split:
            below = self.sigma[column]
            above = self.above[column]
            sides = np.where(rng.random(size) < above / (below + above), above, -below)
            values[:, column] = means[..., column] + sides * np.abs(rng.standard_normal(size))
        return Data(values, self.bins)

    def log_density(self, values: Array, means: Array) -> Array:
        """The log probability (or density) of each value, column by column. The arguments broadcast."""
        with np.errstate(divide="ignore", invalid="ignore"):
            counts = special.xlogy(values, means) - means - special.gammaln(values + 1)
            widths = np.where(values > means, self.above, self.sigma)
            measured = -0.5 * ((values - means) / widths) ** 2 - np.log(np.sqrt(np.pi / 2) * (self.sigma + self.above))
        return np.where(self.poisson, counts, measured)

    def log_ratio(self, data: Data, means: Array, reference: Array) -> Array:
        """ln P(dataset | means) - ln P(dataset | reference), for each dataset. The reference must allow them all.

        This is linear in the data, so that reweighting a large batch is one product.
        """
        poisson = self.poisson
        shift = means - reference
        usable = poisson & (means > 0) & (reference > 0)
        slope = np.zeros(len(means))
        slope[usable] = np.log(means[usable] / reference[usable])
        slope[~poisson] = shift[~poisson] / self.sigma[~poisson] ** 2
        slope[self.split] = 0.0
        offset = shift[poisson].sum() + slope[~poisson] @ (means + reference)[~poisson] / 2
        ratio = np.einsum("ij,j->i", data.values, slope) - offset
        if len(split := self.split):
            law = self.of(split)
            values = data.values[:, split]
            ratio += (law.log_density(values, means[split]) - law.log_density(values, reference[split])).sum(axis=1)
        if (vanishing := poisson & (means == 0) & (reference > 0)).any():
            ratio[data.values[:, vanishing].any(axis=1)] = -np.inf
        return ratio

    def displacement(self, means: Array, other: Array) -> Array:
        """How far each column moves between two rows of means, in standard deviations."""
        poisson = self.poisson
        moved = np.empty(len(means))
        moved[poisson] = 2 * (np.sqrt(other[poisson]) - np.sqrt(means[poisson]))
        moved[~poisson] = (other - means)[~poisson] / self.sigma[~poisson]
        return moved

    def distance(self, means: Array, other: Array) -> float:
        """The Fisher distance between two rows of means: about the number of standard deviations between them."""
        return float(np.linalg.norm(self.displacement(means, other)))
