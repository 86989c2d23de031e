"""The values of one parameter at which a limit is below the theory's prediction."""

import math
from collections.abc import Sequence
from itertools import groupby

from hepsearch_root.frequentist.exclusion.results import Range


def excluded_ranges(positions: Sequence[float], ratios: Sequence[float | None], *, is_log: bool = False) -> list[Range]:
    """Where the ratio of the limit to the prediction is below 1, for `positions` in rising order.

    Between two points the logarithm of the ratio is a straight line, as in a figure with a logarithmic axis. It is one
    in the logarithm of the position if that `is_log`. No range goes past the ends, or towards a point without a ratio.
    """

    def is_excluded(index: int) -> bool:
        ratio = ratios[index]
        return ratio is not None and ratio < 1

    def end(inside: int, outside: int) -> tuple[float, bool]:
        """Where a range ends between two neighbours, and whether it is open there."""
        below = ratios[inside]
        above = ratios[outside] if 0 <= outside < len(ratios) else None
        if not below or above is None:
            return positions[inside], True
        share = math.log(below) / math.log(below / above) if above < math.inf else 0.0
        if is_log:
            return positions[inside] * (positions[outside] / positions[inside]) ** share, False
        return positions[inside] + share * (positions[outside] - positions[inside]), False

    ranges = []
    for excluded, run in groupby(range(len(positions)), is_excluded):
        if excluded:
            indices = list(run)
            lower, lower_is_open = end(indices[0], indices[0] - 1)
            upper, upper_is_open = end(indices[-1], indices[-1] + 1)
            ranges.append(Range(lower, upper, lower_is_open, upper_is_open))
    return ranges
