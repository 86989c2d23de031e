"""The tape: a list of operations, each of which derives one slot from two earlier ones, a and b.

An operation is a weighted sum, left_weight a + offset + right_weight b; or a function of such a sum; or a function of
a and b. Long tapes are limited by memory, so only derivatives that are dear to compute are stored.
"""

import math

from hepsearch_root.model.kernels.arrays import Layout, State
from hepsearch_root.model.kernels.operations import (
    DIVIDE,
    KEEP,
    LAST_IN_LANES,
    LAST_OF_TWO,
    MULTIPLY,
    PARTIALS,
    SUM,
    function_in_lanes,
    function_of_one_lane,
    function_of_two,
)
from hepsearch_root.numerics.jit import inlined_kernel, inner_kernel, strict_kernel
from hepsearch_root.numerics.kernels.bundles import part
from hepsearch_root.numerics.kernels.lanes import Real, where

STEEP = 1e8
"""What stands for an infinite slope, as that of sqrt(x) at 0."""

HUGE = 1e250
"""A larger value gets no derivatives, which would overflow. It can only be divided by, as in 1 / (1 + exp(x))."""


@strict_kernel
def _weighted_sum(model: Layout, i: int, a: Real, b: Real) -> Real:
    """Rounded as numpy would, so that a sample's factor which is exactly 0 at a bound stays so."""
    return (model.tape_left_weight[i] * a + model.tape_offset[i]) + model.tape_right_weight[i] * b


@inner_kernel
def _finite(derivative: Real, value: Real, steep: float) -> Real:
    """Derivatives are kept finite, so that a branch which is not taken, or a constant, adds exactly 0."""
    bounded = where(derivative > 0.0, steep, where(derivative < 0.0, -steep, 0.0))
    return where(abs(value) < HUGE, where(abs(derivative) < math.inf, derivative, bounded), 0.0)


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
        d = part(state.partials, model.tape_partials[i], PARTIALS)
        if code == SUM:
            state.value[result] = _weighted_sum(model, i, a, b)
        elif code == MULTIPLY:
            state.value[result] = a * b
        elif code == KEEP:  # a where b is true, and otherwise 0. An undefined condition stays undefined.
            state.value[result] = where(abs(b) > 0.0, a, b)
        elif code <= LAST_OF_TWO:
            if code == DIVIDE:
                state.value[result] = a / b
                d[0] = inverse = 1.0 / b
                d[1] = -a * inverse * inverse
                d[2] = 0.0
                d[3] = -inverse * inverse
                d[4] = -2.0 * d[1] * inverse
            else:
                for lane in range(state.lanes):
                    found = function_of_two(code, state.value[left, lane], state.value[right, lane])
                    state.value[result, lane], d[0, lane], d[1, lane], d[2, lane], d[3, lane], d[4, lane] = found
            for k in range(PARTIALS):
                d[k] = _finite(d[k], state.value[result], STEEP if k < 2 else 0.0)
        else:
            x = _weighted_sum(model, i, a, b)
            if code <= LAST_IN_LANES:
                state.value[result], d[0], d[1] = function_in_lanes(code, x)
            else:
                state.value[result] = x
                for lane in range(state.lanes):
                    value, d[0, lane], d[1, lane] = function_of_one_lane(code, state.value[result, lane])
                    state.value[result, lane] = value
            d[0] = _finite(d[0], state.value[result], STEEP)
            d[1] = _finite(d[1], state.value[result], 0.0)


@inlined_kernel
def _partials(model: Layout, state: State, i: int) -> tuple[Real, Real, Real, Real, Real]:
    """An operation's derivatives f_a, f_b, f_aa, f_ab and f_bb."""
    code = model.tape_code[i]
    d = part(state.partials, model.tape_partials[i], PARTIALS)
    by_a = left_weight = model.tape_left_weight[i]
    by_b = right_weight = model.tape_right_weight[i]
    by_aa = by_ab = by_bb = 0.0
    if code > LAST_OF_TWO:
        by_a = left_weight * d[0]
        by_b = right_weight * d[0]
        by_aa = left_weight * left_weight * d[1]
        by_ab = left_weight * right_weight * d[1]
        by_bb = right_weight * right_weight * d[1]
    elif code == MULTIPLY:
        a = state.value[model.tape_left[i]]
        b = state.value[model.tape_right[i]]
        defined = abs(a * b) < HUGE
        by_a = where(defined, b, 0.0)
        by_b = where(defined, a, 0.0)
        by_ab = where(defined, 1.0, 0.0)
    elif code == KEEP:
        by_a = where(abs(state.value[model.tape_right[i]]) > 0.0, 1.0, 0.0)
        by_b = 0.0
    elif code != SUM:
        by_a, by_b, by_aa, by_ab, by_bb = d[0], d[1], d[2], d[3], d[4]
    return by_a, by_b, by_aa, by_ab, by_bb


@inner_kernel
def pull_tape(model: Layout, state: State) -> None:
    """Carry `gradient` from the derived slots back to the parameters."""
    for i in range(len(model.tape_code) - 1, -1, -1):
        by_a, by_b, _, _, _ = _partials(model, state, i)
        pull = state.gradient[model.tape_result[i]]
        state.gradient[model.tape_left[i]] += pull * by_a
        if model.tape_right_weight[i]:  # a sum of one term has a spare slot there, on which all such would queue
            state.gradient[model.tape_right[i]] += pull * by_b


@inner_kernel
def push_tape(model: Layout, state: State, first: int, last: int) -> Real:
    """Carry `tangent` through these operations. Returns what their curvature adds to that of the NLL along it."""
    curvature = 0.0
    for i in range(first, last):
        a = state.tangent[model.tape_left[i]]
        b = state.tangent[model.tape_right[i]]
        by_a, by_b, by_aa, by_ab, by_bb = _partials(model, state, i)
        state.tangent[model.tape_result[i]] = by_a * a + by_b * b
        if model.tape_code[i] != SUM:
            curvature += state.gradient[model.tape_result[i]] * (a * (by_aa * a + 2.0 * by_ab * b) + by_bb * b * b)
    return curvature


@inner_kernel
def pull_tape_changes(model: Layout, state: State) -> None:
    """Carry `product` from the derived slots back to the parameters."""
    for i in range(len(model.tape_code) - 1, -1, -1):
        by_a, by_b, by_aa, by_ab, by_bb = _partials(model, state, i)
        change = state.product[model.tape_result[i]]
        to_left = change * by_a
        to_right = change * by_b
        if model.tape_code[i] != SUM:
            a = state.tangent[model.tape_left[i]]
            b = state.tangent[model.tape_right[i]]
            pull = state.gradient[model.tape_result[i]]
            to_left += pull * (by_aa * a + by_ab * b)
            to_right += pull * (by_ab * a + by_bb * b)
        state.product[model.tape_left[i]] += to_left
        if model.tape_right_weight[i]:
            state.product[model.tape_right[i]] += to_right
