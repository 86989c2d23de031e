"""An approximate Hessian that is cheap to invert: M = D + J' W J.

D is diagonal, J is d rate / d parameter and W weighs the bins. Local parameters are eliminated bin by bin, so their
cost is linear. With A the shared part of J, scaled by what is left of W and by D^(-1/2), there remains I + A A'. It is
factorised over the short side of A.
"""

import math

from hepsearch_root.fitting.kernels.scratch import Pattern, Scratch
from hepsearch_root.model.kernels.arrays import State
from hepsearch_root.numerics.jit import inner_kernel
from hepsearch_root.numerics.kernels.bundles import PerToy, part
from hepsearch_root.numerics.kernels.lanes import Real, larger, where
from hepsearch_root.numerics.kernels.vectors import dot, fill, four_dots

RIDGE = 1e-7
"""D for a parameter with no constraint, relative to what the bins say about it."""

MOST_SOFTENING = 0.7
"""The share of a constraint's curvature that a term's own negative curvature may take from D."""

DOMINANT = 0.1
"""A formula's curvature enters D only above this share of the bins' curvature, as that of c^2 does near c = 0."""


@inner_kernel
def _set_diagonal(state: State, work: Scratch, parameter: int, from_bins: Real) -> None:
    constraint = state.constraint_curvature[parameter]
    direct = state.direct_curvature[parameter]
    formula = work.formula_curvature[parameter]
    work.diagonal[parameter] = constraint + direct + formula + from_bins
    own = constraint + larger(direct, -MOST_SOFTENING * constraint) + work.damping[parameter]
    own += where(abs(formula) > DOMINANT * from_bins, abs(formula), 0.0)
    own = larger(own, RIDGE * from_bins)
    work.inverse_diagonal[parameter] = where((own > 0.0) & ~work.frozen[parameter], 1.0 / own, 0.0)


@inner_kernel
def _set_scales(state: State, pattern: Pattern, work: Scratch) -> None:
    """Set D, `shared_scale` to D^(-1/2), and `bin_scale` to the root of the weight that local parameters leave."""
    from_bins = work.shared_vector
    fill(from_bins, 0.0)
    for block in range(len(pattern.block_start) - 1):
        first = pattern.block_start[block]
        size = pattern.block_start[block + 1] - first
        for r in range(pattern.block_row_start[block], pattern.block_row_start[block + 1]):
            row = part(work.jacobian, pattern.row_place[r], size)
            if pattern.bins_are_short:
                weight = work.bin_weight[pattern.row_index[r]]
                for k in range(size):
                    from_bins[first + k] += weight * row[k] * row[k]
            else:
                total = 0.0
                for k in range(size):
                    total += work.bin_weight[first + k] * row[k] * row[k]
                from_bins[pattern.row_index[r]] += total
    for i in range(len(pattern.shared)):
        _set_diagonal(state, work, pattern.shared[i], from_bins[i])
        work.shared_scale[i] = math.sqrt(work.inverse_diagonal[pattern.shared[i]])

    slack = work.bin_vector  # the variance that a bin's local parameters add to its rate
    fill(slack, 0.0)
    for i in range(len(pattern.local)):
        parameter = pattern.local[i]
        square = work.local_slope[parameter] * work.local_slope[parameter]
        _set_diagonal(state, work, parameter, work.bin_weight[pattern.local_bin[i]] * square)
        slack[pattern.local_bin[i]] += square * work.inverse_diagonal[parameter]
    for b in range(len(slack)):
        work.bin_scale[b] = math.sqrt(work.bin_weight[b] / (1.0 + work.bin_weight[b] * slack[b]))


@inner_kernel
def _triangle_row(work: Scratch, i: int) -> PerToy:
    """Row i of the lower triangle, with its diagonal entry."""
    return part(work.cholesky, i * (i + 1) // 2, i + 1)


@inner_kernel
def _add_products(pattern: Pattern, work: Scratch, first_row: int, row: int, size: int) -> None:
    """Add one row's products with the rows of its block up to itself."""
    own = part(work.jacobian, pattern.row_place[row], size)
    target = _triangle_row(work, pattern.row_index[row])
    for other in range(first_row, row + 1, 4):
        first = part(work.jacobian, pattern.row_place[other], size)
        second = part(work.jacobian, pattern.row_place[min(other + 1, row)], size)
        third = part(work.jacobian, pattern.row_place[min(other + 2, row)], size)
        fourth = part(work.jacobian, pattern.row_place[min(other + 3, row)], size)
        sum_1, sum_2, sum_3, sum_4 = four_dots(own, first, second, third, fourth)
        target[pattern.row_index[other]] += sum_1
        if other + 1 <= row:
            target[pattern.row_index[other + 1]] += sum_2
        if other + 2 <= row:
            target[pattern.row_index[other + 2]] += sum_3
        if other + 3 <= row:
            target[pattern.row_index[other + 3]] += sum_4


@inner_kernel
def _cholesky(work: Scratch, size: int) -> None:
    """Turn the triangle of A A' into Cholesky's factor of I + A A'. Four rows at a time take those above them."""
    done = 0  # the columns of this row that are finished
    for i in range(size):
        row = _triangle_row(work, i)
        if i % 4 == 0 and i + 4 <= size:
            second = _triangle_row(work, i + 1)
            third = _triangle_row(work, i + 2)
            fourth = _triangle_row(work, i + 3)
            for j in range(i):
                above = _triangle_row(work, j)
                sum_1, sum_2, sum_3, sum_4 = four_dots(part(above, 0, j), row, second, third, fourth)
                row[j] = (row[j] - sum_1) * above[j]
                second[j] = (second[j] - sum_2) * above[j]
                third[j] = (third[j] - sum_3) * above[j]
                fourth[j] = (fourth[j] - sum_4) * above[j]
            done = i
        elif i % 4 == 0:
            done = 0
        for j in range(done, i):
            above = _triangle_row(work, j)
            row[j] = (row[j] - dot(part(row, 0, j), above)) * above[j]
        # The pivot is 1 or more, but for rounding. Its inverse is stored.
        row[i] = 1.0 / math.sqrt(larger(1.0 + row[i] - dot(part(row, 0, i), row), 1.0))


@inner_kernel
def factorise(state: State, pattern: Pattern, work: Scratch) -> None:
    """Prepare `solve`, with the weights in `work.bin_weight`. Call after `fill_jacobian`, whose J it turns into A."""
    _set_scales(state, pattern, work)
    short_scale = work.bin_scale if pattern.bins_are_short else work.shared_scale
    long_scale = work.shared_scale if pattern.bins_are_short else work.bin_scale
    fill(work.cholesky, 0.0)
    for block in range(len(pattern.block_start) - 1):
        first = pattern.block_start[block]
        size = pattern.block_start[block + 1] - first
        for r in range(pattern.block_row_start[block], pattern.block_row_start[block + 1]):
            row = part(work.jacobian, pattern.row_place[r], size)
            scale = short_scale[pattern.row_index[r]]
            for k in range(size):
                row[k] *= scale * long_scale[first + k]
            _add_products(pattern, work, pattern.block_row_start[block], r, size)
    _cholesky(work, len(short_scale))


@inner_kernel
def _solve_scaled(pattern: Pattern, work: Scratch, short: PerToy, long: PerToy, sign: float) -> None:
    """Set short to (I + A A')^-1 (short + sign A long), and then take sign A' short from long."""
    # Where the bins are the long side, they enter only through their local parameters.
    is_long_used = pattern.bins_are_short > 0 or len(pattern.local) > 0
    blocks = len(pattern.block_start) - 1 if is_long_used else 0
    for block in range(blocks):
        size = pattern.block_start[block + 1] - pattern.block_start[block]
        piece = part(long, pattern.block_start[block], size)
        for r in range(pattern.block_row_start[block], pattern.block_row_start[block + 1]):
            short[pattern.row_index[r]] += sign * dot(piece, part(work.jacobian, pattern.row_place[r], size))
    for i in range(len(short)):
        row = _triangle_row(work, i)
        short[i] = (short[i] - dot(part(short, 0, i), row)) * row[i]
    for i in range(len(short) - 1, -1, -1):
        row = _triangle_row(work, i)
        solved = short[i] * row[i]
        short[i] = solved
        for j in range(i):
            short[j] -= row[j] * solved
    for block in range(blocks):
        size = pattern.block_start[block + 1] - pattern.block_start[block]
        piece = part(long, pattern.block_start[block], size)
        for r in range(pattern.block_row_start[block], pattern.block_row_start[block + 1]):
            row = part(work.jacobian, pattern.row_place[r], size)
            solved = sign * short[pattern.row_index[r]]
            for k in range(size):
                piece[k] -= solved * row[k]


@inner_kernel
def solve(pattern: Pattern, work: Scratch) -> None:
    """Set `work.preconditioned` to the inverse of M times `work.remainder`. Frozen parameters get 0."""
    in_bins = work.bin_vector
    in_shared = work.shared_vector
    fill(in_bins, 0.0)
    for i in range(len(pattern.local)):
        parameter = pattern.local[i]
        share = work.local_slope[parameter] * work.inverse_diagonal[parameter]
        in_bins[pattern.local_bin[i]] += work.bin_scale[pattern.local_bin[i]] * share * work.remainder[parameter]
    for i in range(len(in_shared)):
        in_shared[i] = work.shared_scale[i] * work.remainder[pattern.shared[i]]

    short = in_bins if pattern.bins_are_short else in_shared
    long = in_shared if pattern.bins_are_short else in_bins
    _solve_scaled(pattern, work, short, long, 1.0 if pattern.bins_are_short else -1.0)

    for i in range(len(in_shared)):
        work.preconditioned[pattern.shared[i]] = work.shared_scale[i] * in_shared[i]
    for i in range(len(pattern.local)):
        parameter = pattern.local[i]
        b = pattern.local_bin[i]
        taken = work.local_slope[parameter] * work.bin_scale[b] * in_bins[b]
        work.preconditioned[parameter] = (work.remainder[parameter] - taken) * work.inverse_diagonal[parameter]
