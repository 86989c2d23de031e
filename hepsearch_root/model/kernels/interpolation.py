"""Systematics that are interpolated between their variations: normalisations of groups, and shifts of cells.

Each variation is written as x * odd + g(x) * even, where g is an even function that is |x| far from 0.
"""

import math

from hepsearch_root.model.kernels.arrays import (
    BLENDED,
    LINEAR,
    NORM_COEFFICIENTS,
    POLYNOMIAL,
    QUADRATIC,
    Layout,
    State,
)
from hepsearch_root.numerics.jit import inner_kernel
from hepsearch_root.numerics.kernels.bundles import part
from hepsearch_root.numerics.kernels.lanes import Real, any_of, larger, where
from hepsearch_root.numerics.kernels.vectors import fill


@inner_kernel
def ramp(x: Real, width: Real) -> tuple[Real, Real, Real]:
    """max(x, 0) and its two derivatives. The corner is rounded inside (0, width), so that 0 stays exactly 0."""
    inverse = 1.0 / width
    u = x * inverse
    rounded = (x > 0.0) & (x < width)
    value = where(rounded, x * u * (2.0 - u), larger(0.0, x))
    slope = where(rounded, u * (4.0 - 3.0 * u), where(x > 0.0, 1.0, 0.0))
    curve = where(rounded, (4.0 - 6.0 * u) * inverse, 0.0)
    return value, slope, curve


@inner_kernel
def even_part(code: int, x: Real, width: float, softness: Real) -> tuple[Real, Real, Real]:
    """g(x) and its two derivatives. The polynomial is width * (15 u^2 - 10 u^4 + 3 u^6) / 8, with u = x / width."""
    size = abs(x)
    sign = where(x < 0.0, -1.0, 1.0)
    inside = size < width
    if code == POLYNOMIAL or code == BLENDED:  # noqa: SIM109 (quicker to compile)
        inverse = 1.0 / width
        u = x * inverse
        y = u * u
        value = where(inside, width * y * (1.875 + y * (0.375 * y - 1.25)), size)
        slope = where(inside, u * (3.75 + y * (2.25 * y - 5.0)), sign)
        curve = where(inside, inverse * (3.75 + y * (11.25 * y - 15.0)), 0.0)
    elif code == QUADRATIC:
        value = where(inside, x * x, 2.0 * size - 1.0)
        slope = where(inside, 2.0 * x, 2.0 * sign)
        curve = where(inside, 2.0, 0.0)
    else:
        value, slope, curve = ramp(larger(size, 1e-300), softness)
        slope = sign * slope
    return value, slope, curve


@inner_kernel
def _polynomial_norm(model: Layout, state: State, term: int, x: Real) -> None:
    """HistFactory's code 4: a polynomial inside [-1, 1], and a power law outside."""
    inside = abs(x) < 1.0
    first = model.norm_start[term]
    last = model.norm_start[term + 1]
    if any_of(~inside):
        outer = where(inside, 0.0, x)
        sign = where(x < 0.0, -1.0, 1.0)
        for e in range(first, last):
            c = part(model.norm_coefficients, NORM_COEFFICIENTS * e, NORM_COEFFICIENTS)
            slope = c[0] + sign * c[1]
            state.group_exponent[model.norm_group[e]] += outer * slope
            state.norm_slope[e] = slope
            state.norm_curve[e] = 0.0
    if any_of(inside):
        x = where(inside, x, 0.0)
        for e in range(first, last):
            c = part(model.norm_coefficients, NORM_COEFFICIENTS * e + 2, 6)
            # Horner's scheme for the value, the slope and half the curvature.
            bend = c[5]
            slope = c[5]
            value = c[5] * x + c[4]
            slope = slope * x + value
            value = value * x + c[3]
            for k in range(2, -2, -1):
                bend = bend * x + slope
                slope = slope * x + value
                value = value * x + (c[k] if k >= 0 else 1.0)
            inverse = 1.0 / value
            slope *= inverse
            state.group_norm[model.norm_group[e]] *= value
            state.norm_slope[e] = where(inside, slope, state.norm_slope[e])
            state.norm_curve[e] = where(inside, 2.0 * bend * inverse - slope * slope, 0.0)


@inner_kernel
def set_norms(model: Layout, state: State, softness: Real) -> None:
    """Set `group_norm`, and each entry's derivatives of its logarithm."""
    fill(state.group_norm, 1.0)
    fill(state.group_exponent, 0.0)
    for term in range(len(model.norm_parameter)):
        x = state.value[model.norm_parameter[term]]
        code = model.norm_code[term]
        if code == POLYNOMIAL:
            _polynomial_norm(model, state, term, x)
            continue
        g, g_slope, g_curve = even_part(code, x, model.norm_width[term], softness)
        if code != BLENDED:
            state.in_corner[0] |= abs(x) < softness
        for e in range(model.norm_start[term], model.norm_start[term + 1]):
            odd = model.norm_coefficients[NORM_COEFFICIENTS * e]
            even = model.norm_coefficients[NORM_COEFFICIENTS * e + 1]
            value = x * odd + g * even
            slope = odd + g_slope * even
            curve = g_curve * even
            if code == LINEAR:
                inverse = where(value > -1.0, 1.0 / (1.0 + value), 0.0)
                slope *= inverse
                curve = curve * inverse - slope * slope
                state.group_norm[model.norm_group[e]] *= larger(1.0 + value, 0.0)
            else:
                state.group_exponent[model.norm_group[e]] += value
            state.norm_slope[e] = slope
            state.norm_curve[e] = curve
    for group in range(len(state.group_norm)):
        if any_of(state.group_exponent[group] != 0.0):
            state.group_norm[group] *= math.exp(state.group_exponent[group])


@inner_kernel
def set_shapes(model: Layout, state: State, softness: Real) -> None:
    """Set `cell_shape` to the nominal yields plus their shifts."""
    for cell in range(len(state.cell_shape)):
        state.cell_shape[cell] = model.cell_nominal[cell]
    for term in range(len(model.shape_parameter)):
        x = state.value[model.shape_parameter[term]]
        code = model.shape_code[term]
        g, state.shape_slope[term], state.shape_curve[term] = even_part(code, x, model.shape_width[term], softness)
        if code == LINEAR:
            state.in_corner[0] |= abs(x) < softness
        for e in range(model.shape_start[term], model.shape_start[term + 1]):
            state.cell_shape[model.shape_cell[e]] += x * model.shape_odd[e] + g * model.shape_even[e]


@inner_kernel
def pull_terms(model: Layout, state: State) -> None:
    """Carry `norm_pull` and `cell_pull` back to the parameters."""
    fill(state.direct_curvature, 0.0)
    fill(state.even_pull, 0.0)
    for term in range(len(model.norm_parameter)):
        slope = curve = even = 0.0
        for e in range(model.norm_start[term], model.norm_start[term + 1]):
            pull = state.norm_pull[model.norm_group[e]]
            slope += pull * state.norm_slope[e]
            curve += pull * state.norm_curve[e]
            even += pull * model.norm_coefficients[NORM_COEFFICIENTS * e + 1]
        parameter = model.norm_parameter[term]
        state.gradient[parameter] += slope
        state.direct_curvature[parameter] += curve
        state.even_pull[parameter] += even
    for term in range(len(model.shape_parameter)):
        odd = even = 0.0
        for e in range(model.shape_start[term], model.shape_start[term + 1]):
            pull = state.cell_pull[model.shape_cell[e]]
            odd += pull * model.shape_odd[e]
            even += pull * model.shape_even[e]
        parameter = model.shape_parameter[term]
        state.gradient[parameter] += odd + even * state.shape_slope[term]
        state.direct_curvature[parameter] += even * state.shape_curve[term]
        state.even_pull[parameter] += even


@inner_kernel
def push_terms(model: Layout, state: State) -> None:
    """Set `norm_change` and `cell_change` to the changes of ln(norm) and of the shifts."""
    fill(state.norm_change, 0.0)
    fill(state.cell_change, 0.0)
    for term in range(len(model.norm_parameter)):
        step = state.tangent[model.norm_parameter[term]]
        for e in range(model.norm_start[term], model.norm_start[term + 1]):
            state.norm_change[model.norm_group[e]] += step * state.norm_slope[e]
    for term in range(len(model.shape_parameter)):
        step = state.tangent[model.shape_parameter[term]]
        even_step = step * state.shape_slope[term]
        for e in range(model.shape_start[term], model.shape_start[term + 1]):
            state.cell_change[model.shape_cell[e]] += step * model.shape_odd[e] + even_step * model.shape_even[e]


@inner_kernel
def pull_term_changes(model: Layout, state: State) -> None:
    """Carry the changes of the pulls, in `norm_change` and `cell_change`, back to `product`."""
    for term in range(len(model.norm_parameter)):
        total = 0.0
        for e in range(model.norm_start[term], model.norm_start[term + 1]):
            total += state.norm_change[model.norm_group[e]] * state.norm_slope[e]
        state.product[model.norm_parameter[term]] += total
    for term in range(len(model.shape_parameter)):
        odd = even = 0.0
        for e in range(model.shape_start[term], model.shape_start[term + 1]):
            change = state.cell_change[model.shape_cell[e]]
            odd += change * model.shape_odd[e]
            even += change * model.shape_even[e]
        state.product[model.shape_parameter[term]] += odd + even * state.shape_slope[term]
