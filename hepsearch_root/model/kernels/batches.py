"""The kernels that Python calls, with a state of one lane. Each works through the rows of its arguments."""

from typing import Any

from hepsearch_root.model.kernels.arrays import SHARP, Layout, State
from hepsearch_root.model.kernels.derivatives import differentiate, hessian_times
from hepsearch_root.model.kernels.value import evaluate
from hepsearch_root.numerics.jit import kernel

Matrix = Any
"""A C-ordered array of floats in two dimensions."""


@kernel
def values(
    model: Layout, state: State, points: Matrix, data: Matrix, nll: Any, rates: Matrix, gradients: Matrix
) -> None:
    """Fill `nll`, and also `rates` and `gradients` unless they have no rows. A single point or dataset serves all."""
    for row in range(len(nll)):
        for i in range(model.parameters):
            state.value[i] = points[min(row, len(points) - 1), i]
        for i in range(len(state.data)):
            state.data[i] = data[min(row, len(data) - 1), i]
        nll[row] = evaluate(model, state, SHARP)
        if len(rates):
            for b in range(len(state.rate)):
                rates[row, b] = state.rate[b]
        if len(gradients):
            differentiate(model, state)
            for i in range(model.parameters):
                gradients[row, i] = state.gradient[i]


@kernel
def products(model: Layout, state: State, vectors: Matrix, hessian: Matrix, rates: Matrix) -> None:
    """For each vector v, fill a row of `hessian` with H v, and of `rates` with d rates / d v, unless it has no rows.

    Call after `values` has given a gradient.
    """
    for row in range(len(vectors)):
        for i in range(model.parameters):
            state.tangent[i] = vectors[row, i]
        hessian_times(model, state)
        if len(hessian):
            for i in range(model.parameters):
                hessian[row, i] = state.product[i]
        if len(rates):
            for b in range(len(state.rate)):
                rates[row, b] = state.bin_change[b]
