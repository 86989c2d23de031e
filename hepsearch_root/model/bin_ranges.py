"""Naming bins in a message."""

import numpy as np
from numpy.typing import NDArray


def bin_ranges(mask: NDArray[np.bool_]) -> str:
    """All the bins that are marked, as in "bins 0-3, 7"."""
    bins = np.flatnonzero(mask)
    runs = np.split(bins, np.flatnonzero(np.diff(bins) > 1) + 1)
    listed = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"bins {listed}" if len(bins) > 1 else f"bin {listed}"
