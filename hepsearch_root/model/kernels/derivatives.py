"""Analytic derivatives at the point last evaluated: the gradient, and the Hessian times a vector.

Both cost about as much as the value. The full Hessian is never needed to fit.
"""

from hepsearch_root.model.kernels.arrays import Floats, Layout, State
from hepsearch_root.model.kernels.value import fill
from hepsearch_root.numerics.jit import inner_kernel


@inner_kernel
def differentiate(model: Layout, state: State, theta: Floats, data: Floats) -> None:
    """Set `state.gradient`, and all else that `hessian_times` needs. Call after `evaluate`."""
    gradient, direct = state.gradient, state.direct_curvature
    fill(gradient, 0.0)
    fill(direct, 0.0)
    for group in range(len(state.group_factor)):
        pull = 0.0
        for cell in range(model.group_start[group], model.group_start[group + 1]):
            residual, product = state.residual[model.cell_bin[cell]], 1.0
            for m in range(model.multiplier_start[cell + 1] - 1, model.multiplier_start[cell] - 1, -1):
                parameter = model.multiplier_parameter[m]
                state.after[m] = product
                gradient[parameter] += residual * state.before[m] * product
                product *= theta[parameter]
            state.cell_gain[cell] = product * state.group_factor[group] * state.clip_slope[cell]
            state.cell_pull[cell] = residual * state.cell_gain[cell]
            pull += residual * state.cell_yield[cell]
        state.group_pull[group] = pull

    for term in range(len(model.norm_parameter)):
        slope = curve = 0.0
        for e in range(model.norm_start[term], model.norm_start[term + 1]):
            pull = state.group_pull[model.norm_group[e]]
            slope += pull * state.norm_slope[e]
            curve += pull * state.norm_curve[e]
        gradient[model.norm_parameter[term]] += slope
        direct[model.norm_parameter[term]] += curve
    for term in range(len(model.shape_parameter)):
        slope = curve = 0.0
        for e in range(model.shape_start[term], model.shape_start[term + 1]):
            pull = state.cell_pull[model.shape_cell[e]]
            slope += pull * state.shape_slope[e]
            curve += pull * model.shape_even[e]
        gradient[model.shape_parameter[term]] += slope
        direct[model.shape_parameter[term]] += curve * state.shape_bend[term]

    for i in range(len(model.gaussian_parameter)):
        parameter = model.gaussian_parameter[i]
        gradient[parameter] += model.gaussian_precision[i] * (theta[parameter] - data[model.gaussian_column[i]])
        state.constraint_curvature[parameter] = model.gaussian_precision[i]
    for i in range(len(model.poisson_parameter)):
        parameter, count, scale = model.poisson_parameter[i], data[model.poisson_column[i]], model.poisson_scale[i]
        x = theta[parameter]
        gradient[parameter] += (scale * x - count) / x if count > 0.0 else scale
        state.constraint_curvature[parameter] = count / x / x if count > 0.0 else 0.0


@inner_kernel
def push_forward(model: Layout, state: State, theta: Floats, vector: Floats) -> None:
    """Set `state.bin_change` to the derivative of the expected counts along `vector`. Call after `differentiate`."""
    fill(state.group_change, 0.0)
    fill(state.cell_change, 0.0)
    fill(state.bin_change, 0.0)
    for term in range(len(model.norm_parameter)):
        step = vector[model.norm_parameter[term]]
        for e in range(model.norm_start[term], model.norm_start[term + 1]):
            state.group_change[model.norm_group[e]] += step * state.norm_slope[e]
    for term in range(len(model.shape_parameter)):
        step = vector[model.shape_parameter[term]]
        for e in range(model.shape_start[term], model.shape_start[term + 1]):
            state.cell_change[model.shape_cell[e]] += step * state.shape_slope[e]
    for group in range(len(state.group_factor)):
        for cell in range(model.group_start[group], model.group_start[group + 1]):
            relative = state.group_change[group] * state.cell_shape[cell]
            change = state.group_factor[group] * (relative + state.clip_slope[cell] * state.cell_change[cell])
            for m in range(model.multiplier_start[cell], model.multiplier_start[cell + 1]):
                parameter = model.multiplier_parameter[m]
                state.before_change[m] = change
                change = change * theta[parameter] + state.before[m] * vector[parameter]
            state.bin_change[model.cell_bin[cell]] += change


@inner_kernel
def hessian_times(model: Layout, state: State, theta: Floats, vector: Floats, out: Floats) -> None:
    """Set `out` to the Hessian times `vector`: the derivative of `differentiate` along it."""
    push_forward(model, state, theta, vector)
    for i in range(len(out)):
        out[i] = (state.constraint_curvature[i] + state.direct_curvature[i]) * vector[i]
    for group in range(len(state.group_factor)):
        factor, relative, total = state.group_factor[group], state.group_change[group], 0.0
        for cell in range(model.group_start[group], model.group_start[group + 1]):
            b = model.cell_bin[cell]
            pull, change = state.residual[b], state.weight[b] * state.bin_change[b]
            for m in range(model.multiplier_start[cell + 1] - 1, model.multiplier_start[cell] - 1, -1):
                parameter = model.multiplier_parameter[m]
                out[parameter] += change * state.before[m] + pull * state.before_change[m]
                change = change * theta[parameter] + pull * vector[parameter]
                pull *= theta[parameter]
            change, pull, shift = factor * (change + pull * relative), factor * pull, state.cell_change[cell]
            total += change * state.cell_shape[cell] + pull * state.clip_slope[cell] * shift
            state.cell_change[cell] = change * state.clip_slope[cell] + pull * state.clip_curve[cell] * shift
        state.group_change[group] = total

    for term in range(len(model.norm_parameter)):
        total = 0.0
        for e in range(model.norm_start[term], model.norm_start[term + 1]):
            total += state.group_change[model.norm_group[e]] * state.norm_slope[e]
        out[model.norm_parameter[term]] += total
    for term in range(len(model.shape_parameter)):
        total = 0.0
        for e in range(model.shape_start[term], model.shape_start[term + 1]):
            total += state.cell_change[model.shape_cell[e]] * state.shape_slope[e]
        out[model.shape_parameter[term]] += total
