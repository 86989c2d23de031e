"""An approximate Hessian that is cheap to invert: M = D + J' W J.

D is diagonal, J is d rate / d parameter and W weighs the bins. Local parameters are eliminated bin by bin, so their
cost is linear. What remains is I + A A', factorised in the space of the bins or of the shared parameters, whichever
is smaller.
"""

import math

from hepsearch_root.fitting.kernels.scratch import Scratch
from hepsearch_root.model.kernels.arrays import Floats, Layout, State
from hepsearch_root.model.kernels.value import fill
from hepsearch_root.numerics.jit import inner_kernel

RIDGE = 1e-7
"""D for a parameter with no constraint, relative to what the bins say about it."""


@inner_kernel
def dot(left: Floats, right: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += left[i] * right[i]
    return total


@inner_kernel
def _fill_jacobian(model: Layout, state: State, work: Scratch) -> None:
    flat, long = work.jacobian.reshape(-1), work.jacobian.shape[1]
    per_bin, per_place = (long, 1) if len(work.jacobian) == len(state.rate) else (1, long)
    fill(flat, 0.0)
    fill(work.local_slope, 0.0)
    for cell in range(len(model.cell_bin)):
        for m in range(model.multiplier_start[cell], model.multiplier_start[cell + 1]):
            parameter, slope = model.multiplier_parameter[m], state.before[m] * state.after[m]
            if work.is_local[parameter]:
                work.local_slope[parameter] += slope
            else:
                flat[model.cell_bin[cell] * per_bin + work.place[parameter] * per_place] += slope
    for term in range(len(model.norm_parameter)):
        offset = work.place[model.norm_parameter[term]] * per_place
        for e in range(model.norm_start[term], model.norm_start[term + 1]):
            group, slope = model.norm_group[e], state.norm_slope[e]
            for cell in range(model.group_start[group], model.group_start[group + 1]):
                flat[offset + model.cell_bin[cell] * per_bin] += slope * state.cell_yield[cell]
    for term in range(len(model.shape_parameter)):
        offset = work.place[model.shape_parameter[term]] * per_place
        for e in range(model.shape_start[term], model.shape_start[term + 1]):
            cell = model.shape_cell[e]
            flat[offset + model.cell_bin[cell] * per_bin] += state.shape_slope[e] * state.cell_gain[cell]


@inner_kernel
def _set_diagonal(state: State, work: Scratch, parameter: int, from_bins: float) -> None:
    """D takes a term's own second derivative too, as far as that leaves it well above 0."""
    constraint, direct = state.constraint_curvature[parameter], state.direct_curvature[parameter]
    work.diagonal[parameter] = constraint + direct + from_bins
    value = max(constraint + max(direct, -0.7 * constraint) + work.damping[parameter], RIDGE * from_bins)
    work.inverse_diagonal[parameter] = 1.0 / value if value > 0.0 and not work.frozen[parameter] else 0.0


@inner_kernel
def factorise(model: Layout, state: State, work: Scratch) -> None:
    """Prepare `solve`, with the weights in `work.bin_weight`. Call after `differentiate`."""
    _fill_jacobian(model, state, work)
    matrix, weight, factor = work.jacobian, work.bin_weight, work.cholesky
    short, long = matrix.shape
    bins_first = short == len(weight)

    from_bins = work.shared_vector
    fill(from_bins, 0.0)
    for i in range(short):
        if bins_first:
            for k in range(long):
                from_bins[k] += weight[i] * matrix[i, k] * matrix[i, k]
        else:
            total = 0.0
            for k in range(long):
                total += weight[k] * matrix[i, k] * matrix[i, k]
            from_bins[i] = total
    for place in range(len(work.shared)):
        _set_diagonal(state, work, work.shared[place], from_bins[place])
        work.shared_scale[place] = math.sqrt(work.inverse_diagonal[work.shared[place]])

    slack = work.bin_scale  # the variance that a bin's local parameters add to its rate
    fill(slack, 0.0)
    for parameter in work.local:
        b, square = work.place[parameter], work.local_slope[parameter] ** 2
        _set_diagonal(state, work, parameter, weight[b] * square)
        slack[b] += square * work.inverse_diagonal[parameter]
    for b in range(len(weight)):
        work.bin_scale[b] = math.sqrt(weight[b] / (1.0 + weight[b] * slack[b]))

    row_scale, column_scale = (work.bin_scale, work.shared_scale) if bins_first else (work.shared_scale, work.bin_scale)
    for i in range(short):
        for k in range(long):
            matrix[i, k] *= row_scale[i] * column_scale[k]
        for j in range(i):
            factor[i, j] = (dot(matrix[i], matrix[j], long) - dot(factor[i], factor[j], j)) * factor[j, j]
        # The pivot is 1 or more, but for rounding. Its inverse is stored.
        factor[i, i] = 1.0 / math.sqrt(max(1.0 + dot(matrix[i], matrix[i], long) - dot(factor[i], factor[i], i), 1.0))


@inner_kernel
def solve(work: Scratch, vector: Floats, out: Floats) -> None:
    """Set `out` to the inverse of M times `vector`. Frozen parameters get 0."""
    matrix, factor, in_bins, in_shared = work.jacobian, work.cholesky, work.bin_vector, work.shared_vector
    fill(in_bins, 0.0)
    for parameter in work.local:
        b, share = work.place[parameter], work.local_slope[parameter] * work.inverse_diagonal[parameter]
        in_bins[b] += work.bin_scale[b] * share * vector[parameter]
    for place in range(len(in_shared)):
        in_shared[place] = work.shared_scale[place] * vector[work.shared[place]]

    short, long, sign = (in_bins, in_shared, 1.0) if len(matrix) == len(in_bins) else (in_shared, in_bins, -1.0)
    for i in range(len(short)):
        short[i] = (short[i] + sign * dot(matrix[i], long, len(long)) - dot(factor[i], short, i)) * factor[i, i]
    for i in range(len(short) - 1, -1, -1):
        short[i] = solved = short[i] * factor[i, i]
        for j in range(i):
            short[j] -= factor[i, j] * solved
        for k in range(len(long)):
            long[k] -= sign * solved * matrix[i, k]

    for place in range(len(in_shared)):
        out[work.shared[place]] = work.shared_scale[place] * in_shared[place]
    for parameter in work.local:
        b = work.place[parameter]
        taken = work.local_slope[parameter] * work.bin_scale[b] * in_bins[b]
        out[parameter] = (vector[parameter] - taken) * work.inverse_diagonal[parameter]
