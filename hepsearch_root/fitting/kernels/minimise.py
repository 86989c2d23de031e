"""The minimiser: Newton steps with a line search, away from saddles and into corners."""

import math

from hepsearch_root.fitting.kernels.preconditioner import dot
from hepsearch_root.fitting.kernels.scratch import Scratch
from hepsearch_root.fitting.kernels.step import newton_step
from hepsearch_root.fitting.kernels.wells import promising_well
from hepsearch_root.model.kernels.arrays import SHARP, Flags, Floats, Indices, Layout, State
from hepsearch_root.model.kernels.derivatives import differentiate
from hepsearch_root.model.kernels.value import evaluate, fill
from hepsearch_root.numerics.jit import inner_kernel, kernel

CONVERGED, IMPOSSIBLE, FAILED = range(3)

EDM_GOAL = 1e-7
"""The last step is taken when it promises to lower the NLL by less than this."""

MAX_STEPS = 300
MAX_WELLS = 40
SOFT = 0.1


@inner_kernel
def _move(work: Scratch, theta: Floats, bounds: Floats, length: float) -> None:
    for i in range(len(theta)):
        move = length * work.step[i]
        if move != 0.0:
            x, margin = work.origin[i] + move, 1e-9 * abs(move)
            theta[i] = bounds[0, i] if x < bounds[0, i] + margin else bounds[1, i] if x > bounds[1, i] - margin else x


@inner_kernel
def _line_search(
    model: Layout, state: State, work: Scratch, theta: Floats, data: Floats, bounds: Floats, softness: float, nll: float
) -> float:
    """Move along `work.step` to a lower NLL, and return it. If there is none, stay and return `nll`."""
    first_bound = 1.0
    for i in range(len(theta)):
        work.origin[i] = theta[i]
        if work.step[i] != 0.0:
            room = (bounds[1 if work.step[i] > 0.0 else 0, i] - theta[i]) / work.step[i]
            first_bound = min(first_bound, room) if room > 0.0 else first_bound
    slope, length = min(dot(state.gradient, work.step, len(theta)), 0.0), 1.0
    for attempt in range(60):
        _move(work, theta, bounds, length)
        trial = evaluate(model, state, theta, data, softness)
        if trial < nll + 1e-4 * min(length, first_bound) * slope:
            return trial
        if attempt == 0 and first_bound < 1.0:
            length = first_bound
        else:  # the minimum of the parabola through what is known, within reason
            length *= max(0.1, min(0.5, -0.5 * slope * length / (trial - nll - slope * length + 1e-300)))
        if -slope * length < 1e-13 and attempt > 5:
            break
    for i in range(len(theta)):
        theta[i] = work.origin[i]
    evaluate(model, state, theta, data, softness)
    return nll


@inner_kernel
def _aim_off_saddle(state: State, work: Scratch, curves_down: bool) -> bool:
    """At a stationary point, set `work.step` along a direction that curves down, if one is known.

    Where up and down variations are alike, the gradient is exactly 0 at 0, and only the diagonal shows the saddle.
    """
    for i in range(len(work.step)):
        work.step[i] = work.direction[i] if curves_down else 0.0
    for i in range(len(work.step)):
        if work.diagonal[i] < 0.0 and not (curves_down or work.frozen[i]):
            work.step[i] = math.copysign(math.sqrt(work.inverse_diagonal[i]), -state.gradient[i] + 1e-300)
            return True
    return curves_down


@inner_kernel
def _descend(
    model: Layout, state: State, work: Scratch, theta: Floats, data: Floats, bounds: Floats, fixed: Flags
) -> tuple[float, int]:
    """Move `theta` to the nearest minimum. Returns the NLL and a status."""
    softness = SOFT
    nll = evaluate(model, state, theta, data, softness)
    if nll == math.inf:
        return nll, IMPOSSIBLE
    fill(work.damping, 0.0)
    for steps in range(MAX_STEPS):
        differentiate(model, state, theta, data)
        rough = steps == 0
        curves_down = newton_step(model, state, work, theta, data, bounds, fixed, rough)
        edm = -0.5 * dot(state.gradient, work.step, len(theta))
        if not math.isfinite(edm):
            break
        # The last, tiny step is taken too: it costs one evaluation, and squares the error.
        settled, before = edm < EDM_GOAL + 1e-14 * nll, nll
        if edm > 1e-13:
            nll = _line_search(model, state, work, theta, data, bounds, softness, nll)
        if rough or (nll < before and not settled):
            continue
        if _aim_off_saddle(state, work, curves_down):
            before, nll = nll, _line_search(model, state, work, theta, data, bounds, softness, nll)
            if nll < before - EDM_GOAL:
                continue
        if state.in_corner[0] and softness > 1.5 * SHARP:
            softness *= 0.01
            nll = evaluate(model, state, theta, data, softness)
            continue
        return nll, CONVERGED if settled or edm < 100 * EDM_GOAL else FAILED
    return evaluate(model, state, theta, data, SHARP), FAILED


@inner_kernel
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inner_kernel
def _try_other_wells(
    model: Layout, state: State, work: Scratch, theta: Floats, data: Floats, bounds: Floats, fixed: Flags, nll: float
) -> float:
    """Move `theta` from one minimum to the lowest that can be found from it. Returns the NLL."""
    for i in range(len(theta)):
        work.tried[i] = False
    for _ in range(MAX_WELLS):
        parameter, value = promising_well(model, state, work, theta, bounds, fixed)
        if parameter < 0:
            break
        _copy(theta, work.best)
        theta[parameter] = value
        other, status = _descend(model, state, work, theta, data, bounds, fixed)
        if status == CONVERGED and other < nll - 10 * EDM_GOAL:
            nll = other
            for i in range(len(theta)):
                work.tried[i] = False
        else:
            _copy(work.best, theta)
            evaluate(model, state, theta, data, SHARP)
            differentiate(model, state, theta, data)
            work.tried[parameter] = True
    return nll


@kernel
def minimise_rows(
    model: Layout,
    state: State,
    work: Scratch,
    data: Floats,
    bounds: Floats,
    fixed: Flags,
    starts: Floats,
    points: Floats,
    nll: Floats,
    status: Indices,
) -> None:
    """Fit each row of `data`, from the first of `starts` that leads to a minimum."""
    for row in range(len(data)):
        nll[row], status[row] = math.inf, IMPOSSIBLE
        for start in starts:
            _copy(start, points[row])
            nll[row], outcome = _descend(model, state, work, points[row], data[row], bounds, fixed)
            if outcome != IMPOSSIBLE:
                status[row] = outcome
            if outcome == CONVERGED:
                nll[row] = _try_other_wells(model, state, work, points[row], data[row], bounds, fixed, nll[row])
                break
