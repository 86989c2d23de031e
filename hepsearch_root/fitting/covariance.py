"""The covariance of all parameters, in a form whose size is linear in the number of per-bin ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.model.curvature import Positions
from hepsearch_root.model.data import Data
from hepsearch_root.model.model import Model
from hepsearch_root.numerics.arrays import Array

FLATTEST = 1e-11
"""A Hessian with a unit diagonal is singular if it has an eigenvalue below this."""


@dataclass(frozen=True, eq=False)
class Covariance:
    """The parameters as linear functions of independent unit Gaussians.

    Each column of `common` is the move of all parameters with one of them. Besides, each bin has Gaussians of its own:
    `own[bin, :, k]` is the move with the k-th of the parameters `local[bin]`, a row that is padded with -1.
    """

    common: Array
    local: Positions
    own: Array

    @staticmethod
    def at_minimum(model: Model, point: Array, data: Data, free: NDArray[np.bool_]) -> "Covariance | None":
        """The inverse of the Hessian in the `free` parameters, or `None` if that is not positive definite."""
        per_bin = model.own_bin >= 0
        curvature = model.curvature(point, data, np.flatnonzero(free & ~per_bin), np.flatnonzero(free & per_bin))
        if (own := _inverse_root(curvature.blocks)) is None or (shared := _inverse_root(curvature.profiled())) is None:
            return None
        common = np.zeros((len(point) + 1, len(shared)))
        common[curvature.shared] = shared
        common[curvature.local] = -own @ (own.mT @ curvature.border) @ shared
        return Covariance(common[:-1], curvature.local, own * (curvature.local >= 0)[:, :, None])

    @staticmethod
    def independent(model: Model, widths: Array) -> "Covariance":
        """Uncorrelated parameters. Those of width 0 do not vary."""
        shared, local = (np.flatnonzero((widths > 0) & ((model.own_bin >= 0) == side)) for side in (False, True))
        common = np.zeros((len(widths), len(shared)))
        table = model.by_bin(local)
        common[shared, np.arange(len(shared))] = widths[shared]
        return Covariance(common, table, np.append(widths, 0.0)[table][:, :, None] * np.eye(table.shape[1]))

    @cached_property
    def errors(self) -> Array:
        variances = np.append((self.common**2).sum(axis=1), 0.0)
        variances[self.local] += (self.own**2).sum(axis=2)
        return np.sqrt(variances[:-1])

    def with_shared(self, parameter: int) -> Array:
        """The covariance of every parameter with one that spans bins."""
        return self.common @ self.common[parameter]

    def among(self, chosen: Positions) -> Array:
        """The dense matrix of a few parameters."""
        matrix = self.common[chosen] @ self.common[chosen].T
        place = np.full(len(self.common) + 1, -1)
        place[chosen] = np.arange(len(chosen))
        for row in np.flatnonzero((place[self.local] >= 0).any(axis=1)):
            where = place[self.local[row]]
            moves = self.own[row, where >= 0]
            matrix[np.ix_(where[where >= 0], where[where >= 0])] += moves @ moves.T
        return matrix

    def moves(self, chosen: Positions) -> Iterator[tuple[Array, bool]]:
        """The moves of some parameters, and whether one Gaussian drives a move, or each bin's own drives its part.

        There are no more common moves than parameters: they are recombined, with the same covariance.
        """
        common = self.common[chosen]
        common = common[:, common.any(axis=0)]
        if common.shape[1] > len(common):
            common = np.linalg.qr(common.T).R.T
        for column in common.T:
            yield column, True
        for k in range(self.own.shape[2]):
            move = np.zeros(len(self.common) + 1)
            move[self.local] = self.own[:, :, k]
            yield move[chosen], False


def _inverse_root(hessians: Array) -> Array | None:
    """R with R R^T = H^-1, for one matrix or a stack of them."""
    if not hessians.size:
        return hessians
    diagonal = np.einsum("...ii->...i", hessians)
    if not (np.isfinite(hessians).all() and (diagonal > 0).all()):
        return None
    scale = diagonal[..., :, None] ** -0.5
    values, vectors = np.linalg.eigh(hessians * scale * scale.mT)
    return scale * vectors / np.sqrt(values)[..., None, :] if values.min() > FLATTEST else None
