"""The Newton step: conjugate gradients on the exact Hessian, inside the bounds."""

import math

from hepsearch_root.fitting.kernels.preconditioner import dot, factorise, solve
from hepsearch_root.fitting.kernels.scratch import Scratch
from hepsearch_root.model.kernels.arrays import Flags, Floats, Layout, State
from hepsearch_root.model.kernels.derivatives import hessian_times
from hepsearch_root.numerics.jit import inner_kernel

MAX_REFINEMENTS = 25


@inner_kernel
def _weigh(model: Layout, state: State, work: Scratch, theta: Floats, data: Floats, rough: bool) -> None:
    """Choose the bins' weights and the damping.

    A rough step uses the expected curvature, 1 / mean, which lands on the minimum of a linear model however far it is.
    """
    for b in range(len(state.rate)):
        expected = model.bin_used[b] / max(state.rate[b], 1e-3 * data[b] if data[b] > 0.0 else 0.1)
        work.bin_weight[b] = expected if rough else max(state.weight[b], 1e-4 * expected)
    for i in range(len(model.poisson_parameter)):
        # This makes the step exact for a x - n ln x, so that it never overshoots to 0.
        parameter = model.poisson_parameter[i]
        x, slope = theta[parameter], state.gradient[parameter]
        work.damping[parameter] = max(slope / x, -0.9 * state.constraint_curvature[parameter]) if x > 0.0 else 0.0


@inner_kernel
def _conjugate_gradients(model: Layout, state: State, work: Scratch, theta: Floats, rough: bool) -> bool:
    """Set `work.step`. Returns whether the NLL curves downwards, along what is then in `work.direction`."""
    step, remainder, direction, product = work.step, work.remainder, work.direction, work.product
    size = len(step)
    for i in range(size):
        remainder[i] = -state.gradient[i]
    solve(work, remainder, direction)
    for i in range(size):
        step[i] = direction[i] if rough else 0.0
    norm = dot(remainder, direction, size)
    if rough or not norm > 0.0:
        return False
    enough = max(norm * min(0.02, 0.1 * norm), 1e-3 * norm if norm < 1e-6 else 0.0)
    for _ in range(MAX_REFINEMENTS):
        hessian_times(model, state, theta, direction, product)
        for i in range(size):
            product[i] += work.damping[i] * direction[i]
        curvature = dot(direction, product, size)
        flat = not curvature > 1e-6 * norm
        length = min(norm / max(abs(curvature), 1e-300), 2.0) if flat else norm / curvature
        for i in range(size):
            step[i] += length * direction[i]
            remainder[i] -= length * product[i]
        if flat:
            for i in range(size):
                direction[i] /= math.sqrt(norm)
            return curvature < -1e-4 * norm
        solve(work, remainder, work.preconditioned)
        previous, norm = norm, dot(remainder, work.preconditioned, size)
        if not norm > enough:
            break
        for i in range(size):
            direction[i] = work.preconditioned[i] + norm / previous * direction[i]
    return False


@inner_kernel
def newton_step(
    model: Layout, state: State, work: Scratch, theta: Floats, data: Floats, bounds: Floats, fixed: Flags, rough: bool
) -> bool:
    """Set `work.step`, with the parameters that press on a bound held there. Returns whether the NLL curves down."""
    _weigh(model, state, work, theta, data, rough)
    for i in range(len(theta)):
        slope = state.gradient[i]
        pressing = (theta[i] <= bounds[0, i] and slope > 0.0) or (theta[i] >= bounds[1, i] and slope < 0.0)
        work.frozen[i] = fixed[i] or pressing
    while True:
        factorise(model, state, work)
        curves_down, blocked = _conjugate_gradients(model, state, work, theta, rough), False
        for i in range(len(theta)):
            if (theta[i] <= bounds[0, i] and work.step[i] < 0.0) or (theta[i] >= bounds[1, i] and work.step[i] > 0.0):
                work.frozen[i] = blocked = True
        if not blocked:
            return curves_down
