"""The kernels that Python calls. Each works through the rows of its arguments; one row stands for all."""

from hepsearch_root.model.kernels.arrays import SHARP, Floats, Layout, State
from hepsearch_root.model.kernels.derivatives import differentiate, hessian_times, push_forward
from hepsearch_root.model.kernels.value import evaluate
from hepsearch_root.numerics.jit import kernel


@kernel
def values(
    model: Layout, state: State, points: Floats, data: Floats, nll: Floats, rates: Floats, gradients: Floats
) -> None:
    """Fill `nll`, and also `rates` and `gradients` unless they have no rows."""
    for row in range(len(nll)):
        theta, dataset = points[min(row, len(points) - 1)], data[min(row, len(data) - 1)]
        nll[row] = evaluate(model, state, theta, dataset, SHARP)
        if len(rates):
            for b in range(len(state.rate)):
                rates[row, b] = state.rate[b]
        if len(gradients):
            differentiate(model, state, theta, dataset)
            for i in range(len(theta)):
                gradients[row, i] = state.gradient[i]


@kernel
def products(
    model: Layout, state: State, theta: Floats, dataset: Floats, vectors: Floats, hessian: Floats, rates: Floats
) -> None:
    """For each vector, fill a row of `hessian` with H v, or if that has no rows, of `rates` with d rates / d v."""
    evaluate(model, state, theta, dataset, SHARP)
    differentiate(model, state, theta, dataset)
    for row in range(len(vectors)):
        if len(hessian):
            hessian_times(model, state, theta, vectors[row], hessian[row])
        else:
            push_forward(model, state, theta, vectors[row])
            for b in range(len(state.rate)):
                rates[row, b] = state.bin_change[b]
