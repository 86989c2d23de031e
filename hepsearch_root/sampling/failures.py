"""How many fits to toys or listed outcomes may fail."""

from collections import Counter

from hepsearch_root.errors import ComputationError
from hepsearch_root.fitting.newton import Status

MOST_FAILURES = 0.01
"""The share of failed fits above which no result is given."""


def check_failures(tally: Counter[Status]) -> None:
    if tally[Status.FAILED] > MOST_FAILURES * tally.total():
        raise ComputationError(
            f"{tally[Status.FAILED]:,} of {tally.total():,} fits converged neither with Newton's method nor with "
            "MIGRAD, which is too many to give a result"
        )
