"""The optional stage that keeps a shifted shape above a floor, and may then restore its total.

With u the shifted shape: c = floor + max(u - floor, 0), and shape = k c, where k = total / sum(c) or 1.
"""

from hepsearch_root.model.kernels.arrays import Layout, State
from hepsearch_root.model.kernels.interpolation import ramp
from hepsearch_root.numerics.jit import inner_kernel
from hepsearch_root.numerics.kernels.lanes import Real


@inner_kernel
def set_floors(model: Layout, state: State, softness: Real) -> None:
    """Turn `cell_shape` from u into k c."""
    for i in range(len(model.floor_group)):
        first = model.group_start[model.floor_group[i]]
        last = model.group_start[model.floor_group[i] + 1]
        total = 0.0
        for cell in range(first, last):
            above = state.cell_shape[cell] - model.floor_level[i]
            width = softness * model.floor_scale[cell]
            state.in_corner[0] |= (above > 0.0) & (above < width)
            above, state.floor_slope[cell], state.floor_curve[cell] = ramp(above, width)
            state.cell_shape[cell] = model.floor_level[i] + above
            total += state.cell_shape[cell]
        state.floor_ratio[i] = 1.0
        if model.floor_total[i] != 0.0:
            state.floor_ratio[i] = model.floor_total[i] / total
            for cell in range(first, last):
                state.cell_shape[cell] *= state.floor_ratio[i]


@inner_kernel
def pull_floors(model: Layout, state: State) -> None:
    """Turn `cell_pull` from the pull by the shape into that by u. That by c is k (pull - its mean over the shape)."""
    for i in range(len(model.floor_group)):
        first = model.group_start[model.floor_group[i]]
        last = model.group_start[model.floor_group[i] + 1]
        mean = 0.0
        if model.floor_total[i] != 0.0:
            for cell in range(first, last):
                mean += state.cell_pull[cell] * state.cell_shape[cell]
            mean /= model.floor_total[i]
        for cell in range(first, last):
            state.floor_pull[cell] = state.floor_ratio[i] * (state.cell_pull[cell] - mean)
            state.cell_pull[cell] = state.floor_pull[cell] * state.floor_slope[cell]
            state.cell_gain[cell] *= state.floor_ratio[i] * state.floor_slope[cell]


@inner_kernel
def push_floors(model: Layout, state: State) -> None:
    """Turn `cell_change` from the change of u into that of the shape, and set `floor_bend`."""
    for i in range(len(model.floor_group)):
        first = model.group_start[model.floor_group[i]]
        last = model.group_start[model.floor_group[i] + 1]
        growth = pulled = 0.0
        for cell in range(first, last):
            state.floor_bend[cell] = state.floor_pull[cell] * state.floor_curve[cell] * state.cell_change[cell]
            state.cell_change[cell] *= state.floor_ratio[i] * state.floor_slope[cell]
            growth += state.cell_change[cell]
            pulled += state.cell_change[cell] * state.floor_pull[cell]
        if model.floor_total[i] != 0.0:
            growth /= model.floor_total[i]  # the relative change of sum(c)
            pulled /= model.floor_total[i]
            for cell in range(first, last):
                state.cell_change[cell] -= growth * state.cell_shape[cell]
                state.floor_bend[cell] -= state.floor_slope[cell] * (pulled + growth * state.floor_pull[cell])


@inner_kernel
def pull_floor_changes(model: Layout, state: State) -> None:
    """Turn `cell_change` from the change of the pull by the shape into that of the pull by u."""
    for i in range(len(model.floor_group)):
        first = model.group_start[model.floor_group[i]]
        last = model.group_start[model.floor_group[i] + 1]
        mean = 0.0
        if model.floor_total[i] != 0.0:
            for cell in range(first, last):
                mean += state.cell_change[cell] * state.cell_shape[cell]
            mean /= model.floor_total[i]
        for cell in range(first, last):
            slope = state.floor_ratio[i] * state.floor_slope[cell]
            state.cell_change[cell] = slope * (state.cell_change[cell] - mean) + state.floor_bend[cell]
