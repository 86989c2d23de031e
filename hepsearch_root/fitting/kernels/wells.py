"""Finding the lowest of several minima.

A systematic whose up and down variations move a yield the same way has two wells, one on each side of 0. Published
models have dozens, and in several per cent of their toys a local minimiser stops in the higher one.

Hold the pulls of the bins at their values in the minimum found. The NLL then splits into one curve for each parameter,
which bounds the true one from below as far as the yields are additive. If every parameter sits at the bottom of its own
curve, no other minimum is lower. If one does not, the fit is repeated from that bottom.
"""

from hepsearch_root.fitting.kernels.scratch import Scratch
from hepsearch_root.model.kernels.arrays import SHARP, Flags, Floats, Layout, State
from hepsearch_root.model.kernels.value import even_part, fill
from hepsearch_root.numerics.jit import inner_kernel

WORTH_TRYING = 2e-4


@inner_kernel
def promising_well(
    model: Layout, state: State, work: Scratch, theta: Floats, bounds: Floats, fixed: Flags
) -> tuple[int, float]:
    """The untried parameter, and its value, that promise the greatest gain; or -1. Call after `differentiate`."""
    even, code = work.product, work.remainder
    fill(even, 0.0)
    for term in range(len(model.norm_parameter)):
        parameter, total = model.norm_parameter[term], 0.0
        for e in range(model.norm_start[term], model.norm_start[term + 1]):
            total += state.group_pull[model.norm_group[e]] * model.norm_coefficients[1, e]
        even[parameter] += total
        code[parameter] = model.norm_code[term]
    for term in range(len(model.shape_parameter)):
        parameter, total = model.shape_parameter[term], 0.0
        for e in range(model.shape_start[term], model.shape_start[term + 1]):
            total += state.cell_pull[model.shape_cell[e]] * model.shape_even[e]
        even[parameter] += total
        code[parameter] = model.shape_code[term]

    best, best_value, best_gain = -1, 0.0, WORTH_TRYING
    for i in range(len(theta)):
        stiffness, kind = state.constraint_curvature[i], int(code[i]) if even[i] != 0.0 else 0
        # The polynomial's curvature lies between -1.25 and 3.75; a corner has no such bound.
        convex = -0.25 * stiffness <= even[i] <= 0.75 * stiffness if kind == 0 else even[i] >= 0.0
        if convex or fixed[i] or work.tried[i]:
            continue
        here, slope, _ = even_part(kind, theta[i], SHARP)
        for node in range(-20, 21):
            x = 0.125 * node
            move = x - theta[i]
            gain = -0.5 * stiffness * move * move - even[i] * (even_part(kind, x, SHARP)[0] - here - slope * move)
            if gain > best_gain and abs(move) > 0.3 and bounds[0, i] <= x <= bounds[1, i]:
                best, best_value, best_gain = i, x, gain
    return best, best_value
