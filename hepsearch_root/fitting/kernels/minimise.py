"""The minimiser: Newton steps with a line search, away from saddles, into corners, and on to other local minima.

All lanes take a step together. Then each decides alone what it does next, and one whose fit has ended takes the next
dataset. What a lane computes never depends on the others, so a dataset's result is the same in any batch.
"""

import math

from hepsearch_root.fitting.kernels.jacobian import fill_jacobian
from hepsearch_root.fitting.kernels.local_minima import (
    LEAST_MOVE,
    WORTH_TRYING,
    list_promising_moves,
    take_promising_move,
)
from hepsearch_root.fitting.kernels.preconditioner import factorise
from hepsearch_root.fitting.kernels.scratch import Job, Pattern, Scratch
from hepsearch_root.fitting.kernels.step import (
    assess_step,
    conjugate_gradients,
    hold_at_bounds,
    line_search,
    moved,
    weigh_bins,
)
from hepsearch_root.model.kernels.arrays import SHARP, Layout, State
from hepsearch_root.model.kernels.derivatives import differentiate
from hepsearch_root.numerics.jit import inner_kernel, kernel

CONVERGED, IMPOSSIBLE, FAILED = range(3)
"""How a fit ends."""

GOING_ON, ABANDONED = -1, -2
"""What else can be said of a descent."""

AT_START, ROUGH_STEP, NEWTON_STEP, OFF_SADDLE, STALLED, NO_WAY_DOWN = range(6)
"""The stages of a descent: what a lane has just done. In the last two, a step has gained nothing."""

MAX_STEPS = 300
MAX_DETOURS = 40

NEAR = 0.5
MOST_GAIN = 3.0
"""Once a step promises less than `NEAR`, the NLL is trusted to fall by no more than so many times that promise."""

SOFT = 0.1
"""The width over which corners are rounded at first. In a corner, it is narrowed step by step to the fit's goal."""

EDM_GOAL = 1e-7
QUADRATIC_FALL = 0.05
"""A fit ends when its next step promises to lower the NLL by less than this goal. A job's looser goal holds only once
the promises fall by this factor from step to step: on a plateau they are small too."""

MOST_IN_WALLS = 0.02
"""The most that the NLL is corrected, to first order, for walls that are still soft."""

STALLED_EDM = 1e-5
"""A fit that can go no lower has converged if its step promised less than this."""


@inner_kernel
def _begin_descent(work: Scratch, lane: int) -> None:
    """Start from the point that is in the lane."""
    work.stage[lane] = AT_START
    work.steps[lane] = 0
    work.last_edm[0, lane] = 0.0
    work.softness[0, lane] = SOFT
    work.searching[0, lane] = False
    work.rough[0, lane] = True
    work.blocked[0, lane] = False


@inner_kernel
def _load(model: Layout, state: State, work: Scratch, job: Job, lane: int, row: int) -> None:
    """Put a dataset and its point from `job` into a lane."""
    for i in range(len(state.data)):
        state.data[i, lane] = job.data[row * len(state.data) + i]
    for i in range(model.parameters):
        state.value[i, lane] = job.points[row * model.parameters + i]
    _begin_descent(work, lane)


@inner_kernel
def _aim_off_saddle(state: State, work: Scratch, lane: int) -> bool:
    """At a stationary point, set `work.step` along a direction that curves down, if one is known.

    Where up and down variations are alike, the gradient is exactly 0 at 0, and only the diagonal shows the saddle.
    """
    if work.curves_down[0, lane]:
        for i in range(len(work.step)):
            work.step[i, lane] = state.tangent[i, lane]
        return True
    for i in range(len(work.step)):
        if work.diagonal[i, lane] < 0.0 and not work.frozen[i, lane]:
            for other in range(len(work.step)):
                work.step[other, lane] = 0.0
            length = math.sqrt(work.inverse_diagonal[i, lane])
            work.step[i, lane] = -length if state.gradient[i, lane] > 0.0 else length
            return True
    return False


@inner_kernel
def _leads_no_lower(state: State, work: Scratch, job: Job, lane: int) -> bool:
    """Whether a detour is on its way back to the minimum that it left, or to a higher one."""
    if not work.detours[lane] or work.edm[0, lane] > NEAR:
        return False
    row = work.row[lane]
    parameter = work.detour_parameter[lane]
    heading_for = state.value[parameter, lane] + work.step[parameter, lane]
    is_back = abs(heading_for - job.points[row * len(work.step) + parameter]) < 0.5 * LEAST_MOVE
    return is_back or work.nll[0, lane] - MOST_GAIN * work.edm[0, lane] > job.nll[row]


@inner_kernel
def _left_in_walls(state: State, work: Scratch, lane: int) -> float:
    """What the NLL would still rise if the walls of empty bins were made sharp: to first order, what they add now."""
    total = 0.0
    for b in range(len(state.rate)):
        if state.rate[b, lane] < 0.0:
            total += 0.5 * state.weight[b, lane] * state.rate[b, lane] ** 2
    return total


@inner_kernel
def _next_step(state: State, work: Scratch, job: Job, lane: int) -> int:
    """Say what a lane does with the step that has been found for it. Returns how its descent ends, or `GOING_ON`."""
    nll = work.nll[0, lane]
    edm = work.edm[0, lane]
    stage = work.stage[lane]
    goal = job.goal[0]
    if nll == math.inf:
        return IMPOSSIBLE if stage == AT_START else FAILED
    if not abs(edm) < math.inf or work.steps[lane] >= MAX_STEPS:
        return FAILED
    work.steps[lane] += 1
    if work.searching[0, lane] and stage == NEWTON_STEP and not work.gain[0, lane] > 0.0:
        stage = STALLED
    if work.searching[0, lane] and stage == OFF_SADDLE and not work.gain[0, lane] > EDM_GOAL:
        stage = NO_WAY_DOWN
    work.stage[lane] = stage
    work.searching[0, lane] = not work.blocked[0, lane]
    if work.blocked[0, lane]:
        return GOING_ON
    # A lane that found no way off a saddle has not moved since it settled.
    is_quadratic = stage == NO_WAY_DOWN or edm < QUADRATIC_FALL * work.last_edm[0, lane]
    work.last_edm[0, lane] = edm
    if work.rough[0, lane]:
        work.stage[lane] = ROUGH_STEP
        work.rough[0, lane] = False
        return GOING_ON

    settled = edm < (goal if is_quadratic else EDM_GOAL) + 1e-14 * nll
    work.stage[lane] = NEWTON_STEP
    if not (settled or stage >= STALLED):
        return ABANDONED if _leads_no_lower(state, work, job, lane) else GOING_ON
    if stage != NO_WAY_DOWN and _aim_off_saddle(state, work, lane):
        work.stage[lane] = OFF_SADDLE
        return GOING_ON
    in_walls = _left_in_walls(state, work, lane) if state.in_corner[0, lane] else 0.0
    sharp_enough = max(goal, SHARP) if in_walls < MOST_IN_WALLS else SHARP
    if state.in_corner[0, lane] and work.softness[0, lane] > 5.0 * sharp_enough:
        if _leads_no_lower(state, work, job, lane):
            return ABANDONED
        work.softness[0, lane] *= 0.01
        work.searching[0, lane] = False
        return GOING_ON
    if not settled:
        # Beside a narrow corner, a step promises too much. The fit has converged with that corner a little rounder.
        is_cornered = work.softness[0, lane] < 5.0 * max(goal, STALLED_EDM)
        return CONVERGED if is_cornered or edm < STALLED_EDM else FAILED
    # The last, tiny step is taken on trust, which squares the error.
    for i in range(len(work.step)):
        state.value[i, lane] = moved(state.value[i, lane], work.step[i, lane], job.lower[i], job.upper[i])
    work.nll[0, lane] = nll - edm + in_walls
    return CONVERGED


@inner_kernel
def _keep(model: Layout, state: State, work: Scratch, job: Job, lane: int) -> None:
    row = work.row[lane]
    job.nll[row] = work.nll[0, lane]
    for i in range(model.parameters):
        job.points[row * model.parameters + i] = state.value[i, lane]


@inner_kernel
def _next_descent(
    model: Layout, state: State, pattern: Pattern, work: Scratch, job: Job, lane: int, outcome: int
) -> bool:
    """Keep what a descent has found, and begin another for the same dataset if one is called for."""
    row = work.row[lane]
    is_first = job.status[row] != CONVERGED
    if outcome == CONVERGED and (is_first or work.nll[0, lane] < job.nll[row] - min(10 * job.goal[0], WORTH_TRYING)):
        job.status[row] = CONVERGED
        _keep(model, state, work, job, lane)
        list_promising_moves(state, pattern, work, job, lane)
    elif is_first and outcome == FAILED:
        job.status[row] = FAILED
        if work.nll[0, lane] < job.nll[row]:
            _keep(model, state, work, job, lane)

    if job.status[row] == CONVERGED:
        parameter = take_promising_move(work, lane)
        if parameter < 0 or work.detours[lane] >= MAX_DETOURS:
            return False
        work.detours[lane] += 1
        work.detour_parameter[lane] = parameter
        _load(model, state, work, job, lane, row)
        state.value[parameter, lane] = work.promising_value[parameter, lane]
        return True
    first = work.starts_used[lane] * model.parameters
    if first >= len(job.other_starts):
        return False
    work.starts_used[lane] += 1
    for i in range(model.parameters):
        if not job.fixed[i]:
            state.value[i, lane] = job.other_starts[first + i]
    _begin_descent(work, lane)
    return True


@kernel
def minimise_rows(model: Layout, state: State, pattern: Pattern, work: Scratch, job: Job) -> int:
    """Fit each dataset of the job. Returns the number of rounds, in each of which all lanes took a step."""
    taken = rounds = 0
    for lane in range(work.lanes):
        _load(model, state, work, job, lane, 0)  # so that an idle lane holds no stale numbers
        work.row[lane] = -1
    while True:
        busy = False
        for lane in range(work.lanes):
            if work.row[lane] < 0 and taken < len(job.nll):
                work.row[lane] = taken
                work.starts_used[lane] = work.detours[lane] = 0
                job.nll[taken] = math.inf
                job.status[taken] = IMPOSSIBLE
                _load(model, state, work, job, lane, taken)
                taken += 1
            in_use = work.row[lane] >= 0
            work.in_use[0, lane] = in_use
            work.searching[0, lane] &= in_use
            busy |= in_use
        if not busy:
            return rounds
        rounds += 1
        line_search(model, state, work, job)
        differentiate(model, state)
        # The Newton step. As a kernel of its own it would add a tenth to the compilation, which repeats at each level.
        weigh_bins(model, state, work)
        hold_at_bounds(model, state, work, job)
        fill_jacobian(model, state, pattern, work)
        factorise(state, pattern, work)
        conjugate_gradients(model, state, pattern, work, job.goal[0])
        assess_step(model, state, work, job)
        for lane in range(work.lanes):
            if work.row[lane] >= 0:
                outcome = _next_step(state, work, job, lane)
                if outcome != GOING_ON and not _next_descent(model, state, pattern, work, job, lane, outcome):
                    work.row[lane] = -1
