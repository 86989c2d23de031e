"""The Hessian as an arrowhead matrix, so that its cost stays linear in the number of per-bin parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.numerics.arrays import Array

Positions = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Curvature:
    """The Hessian in the `shared` parameters and the `local` ones, which act in one bin each.

    `local[bin]` lists a bin's parameters, padded with -1. `blocks[bin]` is their Hessian, padded with the identity, and
    `border[bin]` their cross terms with the shared parameters.
    """

    shared: Positions
    local: Positions
    core: Array
    border: Array
    blocks: Array

    @cached_property
    def _response(self) -> Array:
        """Minus the move of each local parameter's optimum, per unit of each shared parameter."""
        return np.linalg.pinv(self.blocks, rcond=0, hermitian=True) @ self.border if self.local.size else self.border

    def profiled(self) -> Array:
        """The Hessian in the shared parameters when the local ones are profiled out: the Schur complement."""
        rows = (self.local.size, len(self.shared))
        return self.core - self.border.reshape(rows).T @ self._response.reshape(rows)

    def local_variances(self, shared_covariance: Array) -> Array:
        """The variances of the local parameters, laid out as `local`, given the covariance of the shared ones."""
        own = np.einsum("bii->bi", np.linalg.pinv(self.blocks, rcond=0, hermitian=True))
        return own + np.einsum("big,big->bi", self._response @ shared_covariance, self._response)
