"""Operations on whole arrays of a bundle."""

from hepsearch_root.numerics.jit import inlined_kernel, inner_kernel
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


@inlined_kernel
def four_dots(left: PerToy, first: PerToy, second: PerToy, third: PerToy, fourth: PerToy) -> tuple[Real, ...]:
    """The `dot` of `left` with each of four arrays. Four sums at once keep the CPU's adders busy."""
    sum_1 = sum_2 = sum_3 = sum_4 = 0.0
    for i in range(len(left)):
        sum_1 += left[i] * first[i]
        sum_2 += left[i] * second[i]
        sum_3 += left[i] * third[i]
        sum_4 += left[i] * fourth[i]
    return sum_1, sum_2, sum_3, sum_4
