"""The optional stage that adds x * E to a bin, where E = sqrt(sum over its samples of (factor x size)^2).

Each sample's base gains x * dE / d factor. These shares add up to x * E, so the other stages need not know of them.
For a single sample, E is factor x size, which stays smooth where the factor passes through 0.
"""

import math

from hepsearch_root.model.kernels.arrays import Layout, State
from hepsearch_root.numerics.jit import inner_kernel
from hepsearch_root.numerics.kernels.lanes import where


@inner_kernel
def add_bin_errors(model: Layout, state: State) -> None:
    """Add to `rate` and `cell_base`."""
    for term in range(len(model.error_parameter)):
        x = state.value[model.error_parameter[term]]
        first = model.error_start[term]
        last = model.error_start[term + 1]
        if last - first == 1:
            width = state.group_factor[model.error_group[first]] * model.error_size[first]
            state.error_slope[first] = model.error_size[first]
        else:
            variance = 0.0
            for e in range(first, last):
                error = state.group_factor[model.error_group[e]] * model.error_size[e]
                variance += error * error
            width = math.sqrt(variance)
            inverse = where(width > 0.0, 1.0 / width, 0.0)
            for e in range(first, last):
                square = model.error_size[e] * model.error_size[e]
                state.error_slope[e] = state.group_factor[model.error_group[e]] * square * inverse
        for e in range(first, last):
            state.cell_base[model.error_cell[e]] += x * state.error_slope[e]
        state.error_width[term] = width
        state.rate[model.error_bin[term]] += x * width


@inner_kernel
def pull_bin_errors(model: Layout, state: State) -> None:
    for term in range(len(model.error_parameter)):
        state.gradient[model.error_parameter[term]] += state.residual[model.error_bin[term]] * state.error_width[term]


@inner_kernel
def push_bin_errors(model: Layout, state: State) -> None:
    """Add to `bin_change`, and to `cell_change`, which holds the change of the base."""
    for term in range(len(model.error_parameter)):
        x = state.value[model.error_parameter[term]]
        step = state.tangent[model.error_parameter[term]]
        first = model.error_start[term]
        last = model.error_start[term + 1]
        width = state.error_width[term]
        change = 0.0
        for e in range(first, last):
            change += state.error_slope[e] * state.factor_change[model.error_group[e]]
        bend = where((width > 0.0) & (last - first > 1), x / width, 0.0)
        for e in range(first, last):
            own = model.error_size[e] * model.error_size[e] * state.factor_change[model.error_group[e]]
            slope = state.error_slope[e]
            state.cell_change[model.error_cell[e]] += step * slope + bend * (own - slope * change)
        state.error_change[term] = change
        state.bin_change[model.error_bin[term]] += step * width  # x * change came with the bases


@inner_kernel
def pull_bin_error_changes(model: Layout, state: State) -> None:
    for term in range(len(model.error_parameter)):
        b = model.error_bin[term]
        from_rate = state.weight[b] * state.bin_change[b] * state.error_width[term]
        state.product[model.error_parameter[term]] += from_rate + state.residual[b] * state.error_change[term]
