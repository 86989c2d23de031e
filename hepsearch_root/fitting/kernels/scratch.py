"""The arrays that the Newton solver works in. Each thread has its own, and the kernels allocate nothing."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.model.kernels.arrays import Flags, Floats, Indices


class Scratch(NamedTuple):
    """*Local* parameters act in one bin; all others are *shared*."""

    shared: Indices  # the shared parameters
    local: Indices  # the local parameters
    place: Indices  # per parameter: its position in `shared`, or if local, its bin
    is_local: Flags
    frozen: Flags  # per parameter: fixed, or held at a bound
    tried: Flags  # per parameter: its other well has been visited
    best: Floats
    damping: Floats
    diagonal: Floats  # the Hessian's diagonal, nearly
    inverse_diagonal: Floats
    local_slope: Floats
    step: Floats
    remainder: Floats
    direction: Floats
    product: Floats
    preconditioned: Floats
    origin: Floats
    bin_weight: Floats
    bin_scale: Floats
    bin_vector: Floats
    shared_scale: Floats
    shared_vector: Floats
    jacobian: Floats  # d rate / d shared parameter, with the shorter of its two dimensions first
    cholesky: Floats


def new_scratch(own_bin: NDArray[np.int64], bins: int) -> Scratch:
    is_local = own_bin >= 0
    shared, local = np.flatnonzero(~is_local), np.flatnonzero(is_local)
    place = np.where(is_local, own_bin, np.cumsum(~is_local) - 1)
    short, long = sorted((bins, len(shared)))
    shapes: list[int | tuple[int, int]] = [
        *[len(own_bin)] * 11,
        *[bins] * 3,
        *[len(shared)] * 2,
        (short, long),
        (short, short),
    ]
    indices = (array.astype(np.uint32) for array in (shared, local, place))
    flags = (is_local, np.zeros_like(is_local), np.zeros_like(is_local))
    return Scratch._make([*indices, *flags, *map(np.zeros, shapes)])
