"""The flat arrays that the kernels read, and those that they write.

A *cell* is one sample in one bin. Its yield is

    group factor x clip(nominal + shifts) x product of its multipliers

A *group* is a run of cells with the same normalisation factors: as a rule, one sample in one channel. A *term* is a
parameter with an interpolation; it owns a run of *entries*, one for each group (or cell) that it changes. Lists of
runs are stored end to end, with a `*_start` array of offsets.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.uint32]  # unsigned, so that numba need not test for negative indices
Flags = NDArray[np.bool_]

POLYNOMIAL, EXPONENTIAL, LINEAR, QUADRATIC = range(4)

SHARP = 1e-7
"""The likelihood has corners: linear interpolation at 0, clipping, and the wall where an empty bin's mean reaches 0.
Each is rounded over a width `softness`, so that Newton steps can settle in it. This is the final width."""


class Layout(NamedTuple):
    """A model, compiled."""

    bin_used: Flags
    cell_bin: Indices
    cell_nominal: Floats
    cell_clip_scale: Floats  # 0 for a cell that is not clipped
    group_start: Indices
    multiplier_start: Indices
    multiplier_parameter: Indices
    norm_parameter: Indices
    norm_code: Indices
    norm_start: Indices
    norm_group: Indices
    norm_coefficients: Floats  # rows: odd part, even part, then the polynomial's six coefficients
    shape_parameter: Indices
    shape_code: Indices
    shape_start: Indices
    shape_cell: Indices
    shape_odd: Floats
    shape_even: Floats
    gaussian_parameter: Indices
    gaussian_column: Indices
    gaussian_precision: Floats
    poisson_parameter: Indices
    poisson_column: Indices
    poisson_scale: Floats


class State(NamedTuple):
    """What one evaluation leaves behind for the derivatives. Each thread has its own."""

    rate: Floats  # per bin: the expected count, then the two derivatives of its NLL term
    residual: Floats
    weight: Floats
    bin_change: Floats
    group_factor: Floats
    group_pull: Floats  # d NLL / d ln(group factor)
    group_change: Floats
    cell_yield: Floats
    cell_shape: Floats  # clip(nominal + shifts), then its two derivatives in the unclipped sum
    clip_slope: Floats
    clip_curve: Floats
    cell_gain: Floats  # d yield / d shift
    cell_pull: Floats  # d NLL / d shift
    cell_change: Floats
    before: Floats  # per multiplier: the product of what comes before it, and of what comes after
    after: Floats
    before_change: Floats
    norm_slope: Floats  # per entry: the first two derivatives of ln(factor)
    norm_curve: Floats
    shape_slope: Floats  # per entry: d shift / d parameter
    shape_bend: Floats  # per term: the second derivative of its even function
    gradient: Floats
    constraint_curvature: Floats
    direct_curvature: Floats  # the part of the Hessian's diagonal that comes from one term's own second derivative
    in_corner: Flags


def new_state(layout: Layout, parameters: int) -> State:
    bins, groups, cells = len(layout.bin_used), len(layout.group_start) - 1, len(layout.cell_bin)
    sizes = [
        *[bins] * 4,
        *[groups] * 3,
        *[cells] * 7,
        *[len(layout.multiplier_parameter)] * 3,
        *[len(layout.norm_group)] * 2,
        len(layout.shape_cell),
        len(layout.shape_parameter),
        *[parameters] * 3,
    ]
    return State._make([*map(np.zeros, sizes), np.zeros(1, dtype=np.bool_)])
