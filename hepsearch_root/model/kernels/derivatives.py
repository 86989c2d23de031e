"""Analytic derivatives at the point last evaluated: the gradient, and the Hessian times a vector.

The gradient comes from one sweep backwards through the stages of `evaluate`. The Hessian times a vector is the change
of that sweep along the vector, which takes one sweep forwards and one backwards. The full Hessian is never needed.
"""

from hepsearch_root.model.kernels.arrays import Layout, State
from hepsearch_root.model.kernels.bin_errors import pull_bin_error_changes, pull_bin_errors, push_bin_errors
from hepsearch_root.model.kernels.floors import pull_floor_changes, pull_floors, push_floors
from hepsearch_root.model.kernels.interpolation import pull_term_changes, pull_terms, push_terms
from hepsearch_root.model.kernels.tape import pull_tape, pull_tape_changes, push_tape
from hepsearch_root.numerics.jit import inner_kernel
from hepsearch_root.numerics.kernels.lanes import where
from hepsearch_root.numerics.kernels.vectors import fill


@inner_kernel
def _pull_cells(model: Layout, state: State) -> None:
    """Carry the bins' residuals back to the scales, norms, multipliers and shapes."""
    for group in range(len(model.group_scale)):
        factor_pull = 0.0
        for cell in range(model.group_start[group], model.group_start[group + 1]):
            residual = state.residual[model.cell_bin[cell]]
            after = state.group_factor[group]
            for m in range(model.multiplier_start[cell + 1] - 1, model.multiplier_start[cell] - 1, -1):
                slot = model.multiplier_slot[m]
                state.multiplier_slope[m] = state.before[m] * after
                state.gradient[slot] += residual * state.multiplier_slope[m]
                after *= state.value[slot]
            state.cell_gain[cell] = after
            state.cell_pull[cell] = residual * after
            factor_pull += residual * state.cell_base[cell]
        state.factor_pull[group] = factor_pull
        state.norm_pull[group] = factor_pull * state.group_factor[group]
        state.gradient[model.group_scale[group]] += factor_pull * state.group_norm[group]


@inner_kernel
def _pull_constraints(model: Layout, state: State) -> None:
    for i in range(len(model.gaussian_parameter)):
        parameter = model.gaussian_parameter[i]
        offset = state.value[parameter] - state.data[model.gaussian_column[i]]
        state.gradient[parameter] += state.constraint_curvature[parameter] * offset
    for i in range(len(model.poisson_parameter)):
        count = state.data[model.poisson_column[i]]
        scale = model.poisson_scale[i]
        x = state.value[model.poisson_parameter[i]]
        state.gradient[model.poisson_parameter[i]] += where(count > 0.0, (scale * x - count) / x, scale)


@inner_kernel
def differentiate(model: Layout, state: State) -> None:
    """Set `state.gradient`, and all else that `hessian_times` needs. Call after `evaluate`."""
    fill(state.gradient, 0.0)
    _pull_constraints(model, state)
    pull_bin_errors(model, state)
    _pull_cells(model, state)
    pull_floors(model, state)
    pull_terms(model, state)
    pull_tape(model, state)


@inner_kernel
def _push_cells(model: Layout, state: State) -> None:
    """Set `bin_change`, and turn `cell_change` from the change of the shape into that of the base."""
    fill(state.bin_change, 0.0)
    for group in range(len(model.group_scale)):
        factor = state.group_factor[group]
        scale_change = state.tangent[model.group_scale[group]]
        factor_change = factor * state.norm_change[group] + state.group_norm[group] * scale_change
        state.factor_change[group] = factor_change
        for cell in range(model.group_start[group], model.group_start[group + 1]):
            change = state.cell_change[cell]
            for m in range(model.multiplier_start[cell], model.multiplier_start[cell + 1]):
                slot = model.multiplier_slot[m]
                state.before_change[m] = change
                change = change * state.value[slot] + state.before[m] * state.tangent[slot]
            state.cell_change[cell] = change
            state.bin_change[model.cell_bin[cell]] += factor * change + factor_change * state.cell_base[cell]


@inner_kernel
def _pull_cell_changes(model: Layout, state: State) -> None:
    """The change of `_pull_cells`. It leaves those of the pulls in `cell_change` and `norm_change`."""
    for group in range(len(model.group_scale)):
        factor = state.group_factor[group]
        factor_change = state.factor_change[group]
        pull_change = 0.0
        for cell in range(model.group_start[group], model.group_start[group + 1]):
            b = model.cell_bin[cell]
            residual = state.residual[b]
            residual_change = state.weight[b] * state.bin_change[b]
            pull_change += residual_change * state.cell_base[cell] + residual * state.cell_change[cell]
            pull = residual * factor
            change = residual_change * factor + residual * factor_change
            for m in range(model.multiplier_start[cell + 1] - 1, model.multiplier_start[cell] - 1, -1):
                slot = model.multiplier_slot[m]
                state.product[slot] += change * state.before[m] + pull * state.before_change[m]
                change = change * state.value[slot] + pull * state.tangent[slot]
                pull *= state.value[slot]
            state.cell_change[cell] = change
        factor_pull = state.factor_pull[group]
        scale_pull_change = state.group_norm[group] * (pull_change + factor_pull * state.norm_change[group])
        state.product[model.group_scale[group]] += scale_pull_change
        state.norm_change[group] = pull_change * factor + factor_pull * factor_change


@inner_kernel
def hessian_times(model: Layout, state: State) -> None:
    """Set `state.product` to the Hessian times `state.tangent`, and `state.bin_change` to the change of the rates."""
    push_tape(model, state, 0, len(model.tape_code))
    push_terms(model, state)
    push_floors(model, state)
    _push_cells(model, state)
    push_bin_errors(model, state)

    fill(state.product, 0.0)
    for i in range(model.parameters):
        state.product[i] = (state.constraint_curvature[i] + state.direct_curvature[i]) * state.tangent[i]
    pull_bin_error_changes(model, state)
    _pull_cell_changes(model, state)
    pull_floor_changes(model, state)
    pull_term_changes(model, state)
    pull_tape_changes(model, state)
