"""Naming bins in a message."""

import numpy as np
from numpy.typing import NDArray

MOST_RANGES = 20
"""The bins of further ranges are counted, so that a message about a fine histogram stays readable."""


def bin_ranges(mask: NDArray[np.bool_]) -> str:
    """The bins that are marked, as in "bins 0-3, 7"."""
    bins = np.flatnonzero(mask)
    runs = np.split(bins, np.flatnonzero(np.diff(bins) > 1) + 1)
    listed = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:MOST_RANGES])
    if more := sum(map(len, runs[MOST_RANGES:])):
        listed += f" and {more} more"
    return f"bins {listed}" if len(bins) > 1 else f"bin {listed}"
