"""The tape: a list of operations, each of which derives one slot from two earlier ones.

Evaluating an operation stores its first and second derivatives, so that the sweeps need not know what it was.
"""

import math

from hepsearch_root.model.kernels.arrays import PARTIALS, Layout, State
from hepsearch_root.model.kernels.operations import ADD, DIVIDE, KEEP, MULTIPLY, SUBTRACT, operate
from hepsearch_root.numerics.jit import inner_kernel
from hepsearch_root.numerics.kernels.bundles import part
from hepsearch_root.numerics.kernels.lanes import Real, where

STEEP = 1e8
"""What stands for an infinite slope, as that of sqrt(x) at 0."""


@inner_kernel
def run_tape(model: Layout, state: State) -> None:
    """Fill the derived slots. An undefined value is NaN, which makes the NLL infinite if a yield depends on it."""
    for i in range(len(model.tape_code)):
        code = model.tape_code[i]
        left = model.tape_left[i]
        right = model.tape_right[i]
        result = model.tape_result[i]
        a = state.value[left]
        b = state.value[right]
        d = part(state.partials, PARTIALS * i, PARTIALS)
        if code == ADD or code == SUBTRACT:  # noqa: SIM109 (quicker to compile)
            sign = 1.0 if code == ADD else -1.0
            state.value[result] = a + sign * b
            d[0] = 1.0
            d[1] = sign
            continue
        if code == KEEP:  # a where b is true, and otherwise 0
            state.value[result] = where(abs(b) > 0.0, a, b)  # an undefined condition stays undefined
            d[0] = where(abs(b) > 0.0, 1.0, 0.0)
            continue
        if code == MULTIPLY:
            state.value[result] = a * b
            d[0] = b
            d[1] = a
            d[3] = 1.0
        elif code == DIVIDE:
            inverse = 1.0 / b
            state.value[result] = a * inverse
            d[0] = inverse
            d[1] = -a * inverse * inverse
            d[3] = -inverse * inverse
            d[4] = -2.0 * d[1] * inverse
        else:
            for lane in range(state.lanes):
                found = operate(code, state.value[left, lane], state.value[right, lane])
                state.value[result, lane], d[0, lane], d[1, lane], d[2, lane], d[3, lane], d[4, lane] = found
        # Derivatives are kept finite, so that a branch which is not taken, or a constant, adds exactly 0.
        defined = abs(state.value[result]) < math.inf
        for k in range(PARTIALS):
            steep = STEEP if k < 2 else 0.0
            infinite = where(d[k] > 0.0, steep, where(d[k] < 0.0, -steep, 0.0))
            d[k] = where(defined, where(abs(d[k]) < math.inf, d[k], infinite), 0.0)


@inner_kernel
def pull_tape(model: Layout, state: State) -> None:
    """Carry `gradient` from the derived slots back to the parameters."""
    for i in range(len(model.tape_code) - 1, -1, -1):
        pull = state.gradient[model.tape_result[i]]
        state.gradient[model.tape_left[i]] += pull * state.partials[PARTIALS * i]
        state.gradient[model.tape_right[i]] += pull * state.partials[PARTIALS * i + 1]


@inner_kernel
def push_tape(model: Layout, state: State, first: int, last: int) -> Real:
    """Carry `tangent` through these operations. Returns what their curvature adds to that of the NLL along it."""
    curvature = 0.0
    for i in range(first, last):
        a = state.tangent[model.tape_left[i]]
        b = state.tangent[model.tape_right[i]]
        d = part(state.partials, PARTIALS * i, PARTIALS)
        state.tangent[model.tape_result[i]] = d[0] * a + d[1] * b
        curvature += state.gradient[model.tape_result[i]] * (a * (d[2] * a + 2.0 * d[3] * b) + d[4] * b * b)
    return curvature


@inner_kernel
def pull_tape_changes(model: Layout, state: State) -> None:
    """Carry `product` from the derived slots back to the parameters."""
    for i in range(len(model.tape_code) - 1, -1, -1):
        a = state.tangent[model.tape_left[i]]
        b = state.tangent[model.tape_right[i]]
        d = part(state.partials, PARTIALS * i, PARTIALS)
        pull = state.gradient[model.tape_result[i]]
        change = state.product[model.tape_result[i]]
        state.product[model.tape_left[i]] += change * d[0] + pull * (d[2] * a + d[3] * b)
        state.product[model.tape_right[i]] += change * d[1] + pull * (d[3] * a + d[4] * b)
