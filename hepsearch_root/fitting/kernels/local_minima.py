"""Finding the lowest of several local minima.

A systematic whose up and down variations move a yield the same way has two minima, one on each side of 0. Published
models have dozens, and in several per cent of their toys a local minimiser stops in the higher one.

Hold the pulls of the bins at their values in the minimum found. The NLL then splits into one curve for each parameter,
which bounds the true one from below as far as the yields are additive. If every parameter sits at the bottom of its own
curve, no other minimum is lower. If one does not, the fit is repeated from that bottom.
"""

from hepsearch_root.fitting.kernels.scratch import Job, Pattern, Scratch
from hepsearch_root.model.kernels.arrays import BLENDED, POLYNOMIAL, SHARP, State
from hepsearch_root.model.kernels.interpolation import even_part
from hepsearch_root.numerics.jit import inner_kernel

WORTH_TRYING = 2e-4
"""The least gain in the NLL for which a fit is repeated."""

NODES, NODE_STEP = 20, 0.125
"""Each curve is looked at in so many steps to each side of 0."""

LEAST_MOVE = 0.3
"""A smaller move stays in the same minimum."""


@inner_kernel
def list_promising_moves(state: State, pattern: Pattern, work: Scratch, job: Job, lane: int) -> None:
    """For the minimum in a lane, set each parameter's `promising_value` and `promised_gain`."""
    for i in range(len(pattern.interpolation)):
        work.promised_gain[i, lane] = 0.0
        code = pattern.interpolation[i]
        if code < 0 or job.fixed[i]:
            continue
        width = pattern.interpolation_width[i]
        stiffness = state.constraint_curvature[i, lane]
        even = state.even_pull[i, lane]
        if code == POLYNOMIAL or code == BLENDED:  # noqa: SIM109 (quicker to compile)
            convex = -0.25 * stiffness <= even / width <= 0.75 * stiffness  # g'' lies between -1.25 and 3.75
        else:
            convex = even >= 0.0
        if convex:
            continue
        x = state.value[i, lane]
        here, slope, _ = even_part(code, x, width, SHARP)
        for node in range(-NODES, NODES + 1):
            other = NODE_STEP * node
            move = other - x
            bend = even_part(code, other, width, SHARP)[0] - here - slope * move
            gain = -0.5 * stiffness * move * move - even * bend
            if gain > work.promised_gain[i, lane] and abs(move) > LEAST_MOVE and job.lower[i] <= other <= job.upper[i]:
                work.promised_gain[i, lane] = gain
                work.promising_value[i, lane] = other


@inner_kernel
def take_promising_move(work: Scratch, lane: int) -> int:
    """The parameter whose move promises most, or -1. It is struck from the list."""
    best = -1
    best_gain = WORTH_TRYING
    for i in range(len(work.promised_gain)):
        if work.promised_gain[i, lane] > best_gain:
            best = i
            best_gain = work.promised_gain[i, lane]
    if best >= 0:
        work.promised_gain[best, lane] = 0.0
    return best
