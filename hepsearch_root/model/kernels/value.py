"""Expected counts, and the negative log-likelihood in deviance form."""

import math

from hepsearch_root.model.kernels.arrays import EXPONENTIAL, LINEAR, POLYNOMIAL, QUADRATIC, Floats, Layout, State
from hepsearch_root.numerics.jit import inner_kernel


@inner_kernel
def fill(array: Floats, value: float) -> None:
    for i in range(len(array)):
        array[i] = value


@inner_kernel
def _ramp(x: float, width: float) -> tuple[float, float, float]:
    """max(x, 0) and its two derivatives. The corner is rounded inside (0, width), so that 0 stays exactly 0."""
    if x <= 0.0:
        return 0.0, 0.0, 0.0
    if x >= width:
        return x, 1.0, 0.0
    u = x / width
    return x * u * (2.0 - u), u * (4.0 - 3.0 * u), (4.0 - 6.0 * u) / width


@inner_kernel
def even_part(code: int, x: float, softness: float) -> tuple[float, float, float]:
    """g(x) and its two derivatives, for a variation written as x * odd + g(x) * even."""
    size, sign = abs(x), math.copysign(1.0, x)
    if code == POLYNOMIAL and size < 1.0:
        y = x * x
        value = y * (15.0 + y * (3.0 * y - 10.0)) / 8.0
        return value, x * (30.0 + y * (18.0 * y - 40.0)) / 8.0, (30.0 + y * (90.0 * y - 120.0)) / 8.0
    if code == QUADRATIC:
        return (x * x, 2.0 * x, 2.0) if size < 1.0 else (2.0 * size - 1.0, 2.0 * sign, 0.0)
    value, slope, curve = _ramp(max(size, 1e-300), softness)
    return value, sign * slope, curve


@inner_kernel
def _group_factors(model: Layout, state: State, theta: Floats, softness: float) -> None:
    factor, exponent, slopes, curves = state.group_factor, state.group_change, state.norm_slope, state.norm_curve
    c, group = model.norm_coefficients, model.norm_group
    fill(factor, 1.0)
    fill(exponent, 0.0)
    for term in range(len(model.norm_parameter)):
        x, code = theta[model.norm_parameter[term]], model.norm_code[term]
        first, last = model.norm_start[term], model.norm_start[term + 1]
        if code == POLYNOMIAL and abs(x) < 1.0:
            for e in range(first, last):
                c1, c2, c3, c4, c5, c6 = c[2, e], c[3, e], c[4, e], c[5, e], c[6, e], c[7, e]
                value = 1.0 + x * (c1 + x * (c2 + x * (c3 + x * (c4 + x * (c5 + x * c6)))))
                slope = c1 + x * (2.0 * c2 + x * (3.0 * c3 + x * (4.0 * c4 + x * (5.0 * c5 + x * 6.0 * c6))))
                curve = 2.0 * c2 + x * (6.0 * c3 + x * (12.0 * c4 + x * (20.0 * c5 + x * 30.0 * c6)))
                inverse = 1.0 / value
                factor[group[e]] *= value
                slopes[e] = slope * inverse
                curves[e] = (curve - slope * slope * inverse) * inverse
            continue
        g, dg, ddg = even_part(code, x, softness)
        state.in_corner[0] |= abs(x) < softness
        if code == LINEAR:
            for e in range(first, last):
                value = 1.0 + x * c[0, e] + g * c[1, e]
                inverse = 1.0 / value if value > 0.0 else 0.0
                factor[group[e]] *= max(value, 0.0)
                slopes[e] = (c[0, e] + dg * c[1, e]) * inverse
                curves[e] = ddg * c[1, e] * inverse - slopes[e] * slopes[e]
        elif code in (EXPONENTIAL, POLYNOMIAL):
            for e in range(first, last):
                exponent[group[e]] += x * c[0, e] + g * c[1, e]
                slopes[e] = c[0, e] + dg * c[1, e]
                curves[e] = ddg * c[1, e]
    for i in range(len(factor)):
        if exponent[i] != 0.0:
            factor[i] *= math.exp(exponent[i])


@inner_kernel
def _cell_shapes(model: Layout, state: State, theta: Floats, softness: float) -> None:
    shape, odd, even = state.cell_shape, model.shape_odd, model.shape_even
    for cell in range(len(shape)):
        shape[cell] = model.cell_nominal[cell]
    for term in range(len(model.shape_parameter)):
        x, code = theta[model.shape_parameter[term]], model.shape_code[term]
        g, dg, state.shape_bend[term] = even_part(code, x, softness)
        state.in_corner[0] |= code == LINEAR and abs(x) < softness
        for e in range(model.shape_start[term], model.shape_start[term + 1]):
            shape[model.shape_cell[e]] += x * odd[e] + g * even[e]
            state.shape_slope[e] = odd[e] + dg * even[e]
    for cell in range(len(shape)):
        width = softness * model.cell_clip_scale[cell]
        if width > 0.0:
            state.in_corner[0] |= 0.0 < shape[cell] < width
            shape[cell], state.clip_slope[cell], state.clip_curve[cell] = _ramp(shape[cell], width)
        else:
            state.clip_slope[cell] = 1.0


@inner_kernel
def predict(model: Layout, state: State, theta: Floats, softness: float) -> None:
    """Set `state.rate` to the expected counts."""
    state.in_corner[0] = False
    _group_factors(model, state, theta, softness)
    _cell_shapes(model, state, theta, softness)
    fill(state.rate, 0.0)
    for group in range(len(state.group_factor)):
        for cell in range(model.group_start[group], model.group_start[group + 1]):
            product = state.group_factor[group] * state.cell_shape[cell]
            # Partial products are kept, because differentiating by division fails where a multiplier is 0.
            for m in range(model.multiplier_start[cell], model.multiplier_start[cell + 1]):
                state.before[m] = product
                product *= theta[model.multiplier_parameter[m]]
            state.cell_yield[cell] = product
            state.rate[model.cell_bin[cell]] += product


@inner_kernel
def _poisson_deviance(count: float, mean: float) -> float:
    """mean - count + count ln(count / mean), for count > 0, with full precision near count = mean."""
    if not mean > 0.0:
        return math.inf
    excess = (mean - count) / count
    return count * (excess - (math.log1p(excess) if excess > -0.5 else math.log(mean / count)))


@inner_kernel
def evaluate(model: Layout, state: State, theta: Floats, data: Floats, softness: float) -> float:
    """The NLL of one dataset, less that of a perfect fit. It is infinite where the data are impossible."""
    predict(model, state, theta, softness)
    total = 0.0
    for b in range(len(state.rate)):
        count, mean = data[b], state.rate[b]
        if not model.bin_used[b]:
            state.residual[b] = state.weight[b] = 0.0
        elif count > 0.0:
            total += _poisson_deviance(count, mean)
            state.residual[b] = (mean - count) / mean
            state.weight[b] = count / mean / mean
        else:
            # An empty bin would reward a negative mean without end. A steep wall holds the mean at 0.
            depth = min(mean, 0.0)
            total += mean + 0.5 * depth * depth / softness
            state.residual[b] = 1.0 + depth / softness
            state.weight[b] = 1.0 / softness if depth < 0.0 else 0.0
            state.in_corner[0] |= depth < 0.0
    for i in range(len(model.gaussian_parameter)):
        offset = theta[model.gaussian_parameter[i]] - data[model.gaussian_column[i]]
        total += 0.5 * model.gaussian_precision[i] * offset * offset
    for i in range(len(model.poisson_parameter)):
        count, mean = data[model.poisson_column[i]], model.poisson_scale[i] * theta[model.poisson_parameter[i]]
        total += _poisson_deviance(count, mean) if count > 0.0 else mean
    return total if math.isfinite(total) else math.inf
