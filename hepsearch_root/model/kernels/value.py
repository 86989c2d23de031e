"""Expected counts, and the negative log-likelihood in deviance form."""

import math

from hepsearch_root.model.kernels.arrays import Layout, State
from hepsearch_root.model.kernels.bin_errors import add_bin_errors
from hepsearch_root.model.kernels.floors import set_floors
from hepsearch_root.model.kernels.interpolation import set_norms, set_shapes
from hepsearch_root.model.kernels.tape import run_tape
from hepsearch_root.numerics.jit import inlined_kernel, inner_kernel
from hepsearch_root.numerics.kernels.lanes import Real, any_of, smaller, where
from hepsearch_root.numerics.kernels.vectors import fill


@inner_kernel
def _sum_cells(model: Layout, state: State) -> None:
    fill(state.rate, 0.0)
    for group in range(len(model.group_scale)):
        factor = state.group_norm[group] * state.value[model.group_scale[group]]
        state.group_factor[group] = factor
        for cell in range(model.group_start[group], model.group_start[group + 1]):
            base = state.cell_shape[cell]
            # Partial products are kept, because differentiating by division fails where a multiplier is 0.
            for m in range(model.multiplier_start[cell], model.multiplier_start[cell + 1]):
                state.before[m] = base
                base *= state.value[model.multiplier_slot[m]]
            state.cell_base[cell] = base
            state.rate[model.cell_bin[cell]] += factor * base


@inlined_kernel
def _poisson_deviance(count: Real, mean: Real) -> Real:
    """mean - count + count ln(count / mean), with full precision near count = mean. For no count, it is the mean."""
    seen = count > 0.0
    excess = where(seen, (mean - count) / count, 0.0)
    log = math.log1p(excess)
    tiny = excess < -0.999  # 1 + excess has lost its digits
    if any_of(tiny):
        log = where(tiny, math.log(mean / count), log)
    return where(seen, where(mean > 0.0, count * (excess - log), math.inf), mean)


@inner_kernel
def _main_terms(model: Layout, state: State, softness: Real) -> Real:
    """The NLL of the bins. Sets each bin's `residual` and `weight`."""
    total = 0.0
    stiffness = 1.0 / softness
    for b in range(len(state.rate)):
        if not model.bin_used[b]:
            state.residual[b] = state.weight[b] = 0.0
            continue
        count = state.data[b]
        mean = state.rate[b]
        seen = count > 0.0
        # An empty bin would reward a negative mean without end. A steep wall holds the mean at 0.
        depth = where(seen, 0.0, smaller(mean, 0.0))
        total += _poisson_deviance(count, mean) + 0.5 * stiffness * depth * depth
        inverse = 1.0 / mean
        state.residual[b] = where(seen, (mean - count) * inverse, 1.0 + stiffness * depth)
        state.weight[b] = where(seen, count * inverse * inverse, where(depth < 0.0, stiffness, 0.0))
        state.in_corner[0] |= depth < 0.0
    return total


@inner_kernel
def _constraint_terms(model: Layout, state: State) -> Real:
    """The NLL of the auxiliary data. Sets `constraint_curvature`."""
    total = 0.0
    for i in range(len(model.gaussian_parameter)):
        offset = state.value[model.gaussian_parameter[i]] - state.data[model.gaussian_column[i]]
        precision = where(offset < 0.0, model.gaussian_precision_below[i], model.gaussian_precision[i])
        total += 0.5 * precision * offset * offset
        state.constraint_curvature[model.gaussian_parameter[i]] = precision
    for i in range(len(model.poisson_parameter)):
        count = state.data[model.poisson_column[i]]
        x = state.value[model.poisson_parameter[i]]
        total += _poisson_deviance(count, model.poisson_scale[i] * x)
        state.constraint_curvature[model.poisson_parameter[i]] = where(count > 0.0, count / x / x, 0.0)
    return total


@inner_kernel
def evaluate(model: Layout, state: State, softness: Real) -> Real:
    """The NLL of `state.data` at the parameters in `state.value`, less that of a perfect fit.

    It is infinite where the data are impossible, or a yield is undefined.
    """
    state.in_corner[0] = False
    run_tape(model, state)
    set_norms(model, state, softness)
    set_shapes(model, state, softness)
    set_floors(model, state, softness)
    _sum_cells(model, state)
    add_bin_errors(model, state)
    total = _main_terms(model, state, softness) + _constraint_terms(model, state)
    return where(abs(total) < math.inf, total, math.inf)
