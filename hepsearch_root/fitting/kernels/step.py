"""The Newton step: conjugate gradients on the exact Hessian, inside the bounds; and the search along it."""

import math

from hepsearch_root.fitting.kernels.preconditioner import solve
from hepsearch_root.fitting.kernels.scratch import Job, Pattern, Scratch
from hepsearch_root.model.kernels.arrays import Layout, State
from hepsearch_root.model.kernels.derivatives import hessian_times
from hepsearch_root.model.kernels.value import evaluate
from hepsearch_root.numerics.jit import inner_kernel
from hepsearch_root.numerics.kernels.bundles import part
from hepsearch_root.numerics.kernels.lanes import Real, any_of, larger, smaller, where
from hepsearch_root.numerics.kernels.vectors import dot

MAX_REFINEMENTS = 25
MAX_SHORTENINGS = 60

FAR = 1.0
"""A fit begins with a rough step if that promises more than this. Further rough steps would be quicker, but they end
in a higher local minimum more often."""

LEAST_MEAN = 0.1
"""An empty bin is weighed as if it expected so many events at least."""

SUFFICIENT_GAIN = 1e-4
"""The share of the gain promised by the slope that a step must bring (Armijo's rule)."""


@inner_kernel
def weigh_bins(model: Layout, state: State, work: Scratch) -> None:
    """Choose the bins' weights and the damping.

    A rough step uses the expected curvature, 1 / mean, which lands on the minimum of a linear model however far it is.
    """
    for b in range(len(state.rate)):
        least_mean = where(state.data[b] > 0.0, 1e-3 * state.data[b], LEAST_MEAN)
        expected = model.bin_used[b] / larger(state.rate[b], least_mean)
        wall = where(state.data[b] > 0.0, 0.0, state.weight[b])
        work.bin_weight[b] = where(work.rough[0], larger(wall, expected), larger(state.weight[b], 1e-4 * expected))
    for i in range(len(model.poisson_parameter)):
        # This makes the step exact for a x - n ln x, so that it never overshoots to 0.
        parameter = model.poisson_parameter[i]
        x = state.value[parameter]
        damping = larger(state.gradient[parameter] / x, -0.9 * state.constraint_curvature[parameter])
        work.damping[parameter] = where(x > 0.0, damping, 0.0)


@inner_kernel
def conjugate_gradients(model: Layout, state: State, pattern: Pattern, work: Scratch, goal: float) -> None:
    """Set `work.step`, and `curves_down` where the NLL does so along what is then in `state.tangent`.

    A `rough` lane takes the preconditioner's step as it is, unless that shows the minimum to be near.
    """
    direction = part(state.tangent, 0, model.parameters)
    for i in range(model.parameters):
        work.remainder[i] = -state.gradient[i]
    solve(pattern, work)
    norm = dot(work.remainder, work.preconditioned)
    work.rough[0] &= norm > 2.0 * FAR
    refining = work.in_use[0] & ~work.rough[0] & (abs(norm) < math.inf)  # an undefined step stays so, and fails
    for i in range(model.parameters):
        direction[i] = work.preconditioned[i]
        work.step[i] = where(refining, 0.0, direction[i])
    # A rough solution does far from the minimum. Nearer, it must improve for the convergence to be quadratic.
    enough = larger(norm * smaller(0.02, 0.1 * norm), smaller(0.1 * norm, 0.01 * goal))
    running = refining & (norm > 0.0)
    work.curves_down[0] = False
    for _ in range(MAX_REFINEMENTS):
        if not any_of(running):
            break
        hessian_times(model, state)
        for i in range(model.parameters):
            state.product[i] += work.damping[i] * direction[i]
        curvature = dot(direction, state.product)
        flat = ~(curvature > 1e-6 * norm)
        length = where(flat, smaller(norm / larger(abs(curvature), 1e-300), 2.0), norm / curvature)
        for i in range(model.parameters):
            work.step[i] += where(running, length * direction[i], 0.0)
            work.remainder[i] -= where(running, length * state.product[i], 0.0)
        stopped = running & flat
        work.curves_down[0] |= stopped & (curvature < -1e-4 * norm)
        to_unit_length = where(stopped, 1.0 / math.sqrt(norm), 1.0)
        solve(pattern, work)
        previous = norm
        norm = dot(work.remainder, work.preconditioned)
        running &= ~flat & (norm > enough)
        kept = where(running, norm / previous, to_unit_length)
        for i in range(model.parameters):
            direction[i] = kept * direction[i] + where(running, work.preconditioned[i], 0.0)


@inner_kernel
def hold_at_bounds(model: Layout, state: State, work: Scratch, job: Job) -> None:
    """Freeze the fixed parameters, those that press on a bound, and those that blocked the last step."""
    for i in range(model.parameters):
        x = state.value[i]
        pressing = ((x <= job.lower[i]) & (state.gradient[i] > 0.0)) | ((x >= job.upper[i]) & (state.gradient[i] < 0.0))
        work.frozen[i] = pressing | (job.fixed[i] != 0) | (work.frozen[i] & work.blocked[0])


@inner_kernel
def assess_step(model: Layout, state: State, work: Scratch, job: Job) -> None:
    """Set `work.edm`, the gain that the step promises.

    If the step would still take a parameter out of its bounds, that is frozen too, and the lane is `blocked`.
    """
    work.edm[0] = -0.5 * dot(work.step, state.gradient)
    work.blocked[0] = False
    for i in range(model.parameters):
        x = state.value[i]
        blocked = ((x <= job.lower[i]) & (work.step[i] < 0.0)) | ((x >= job.upper[i]) & (work.step[i] > 0.0))
        work.frozen[i] |= blocked
        work.blocked[0] |= blocked


@inner_kernel
def moved(origin: Real, move: Real, lower: float, upper: float) -> Real:
    """A parameter after a move. One that comes to a bound, but for rounding, is put exactly on it."""
    x = origin + move
    margin = 1e-9 * abs(move)
    bounded = where(x < lower + margin, lower, where(x > upper - margin, upper, x))
    return where(move == 0.0, origin, bounded)


@inner_kernel
def line_search(model: Layout, state: State, work: Scratch, job: Job) -> None:
    """Move along `work.step` to a lower NLL, or stay if there is none. Sets `nll` and `gain`, and leaves it evaluated.

    Lanes that are not `searching` stay, and are only evaluated.
    """
    searching = work.searching[0]
    first_bound = 1.0
    for i in range(model.parameters):
        work.origin[i] = state.value[i]
        work.step[i] = where(searching, work.step[i], 0.0)
        room = (where(work.step[i] > 0.0, job.upper[i], job.lower[i]) - state.value[i]) / work.step[i]
        first_bound = where((room > 0.0) & (work.step[i] != 0.0), smaller(room, first_bound), first_bound)
    before = work.nll[0]
    slope = smaller(dot(work.step, state.gradient), 0.0)
    length = where(searching, 1.0, 0.0)
    for attempt in range(MAX_SHORTENINGS + 1):
        for i in range(model.parameters):
            state.value[i] = moved(work.origin[i], length * work.step[i], job.lower[i], job.upper[i])
        nll = evaluate(model, state, work.softness[0])
        searching &= (length > 0.0) & ~(nll < before + SUFFICIENT_GAIN * smaller(length, first_bound) * slope)
        work.nll[0] = nll
        if not any_of(searching):
            break
        # The minimum of the parabola through what is known, within reason; but first, the nearest bound.
        vertex = -0.5 * slope * length / (nll - before - slope * length + 1e-300)
        shorter = length * larger(smaller(vertex, 0.5), 0.1)
        shorter = where((first_bound < 1.0) & (attempt == 0), first_bound, shorter)
        hopeless = ((-slope * shorter < 1e-13) & (attempt > 5)) | (attempt >= MAX_SHORTENINGS - 1)
        length = where(searching, where(hopeless, 0.0, shorter), length)
    work.gain[0] = where(length > 0.0, before - work.nll[0], 0.0)
