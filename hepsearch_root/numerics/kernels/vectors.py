"""Operations on whole arrays of a bundle."""

from hepsearch_root.numerics.jit import inner_kernel
from hepsearch_root.numerics.kernels.bundles import PerToy
from hepsearch_root.numerics.kernels.lanes import Real


@inner_kernel
def fill(array: PerToy, value: float) -> None:
    for i in range(len(array)):
        array[i] = value


@inner_kernel
def dot(left: PerToy, right: PerToy) -> Real:
    """The sum of products, over the length of `left`."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total
