"""How many fits to toys or listed outcomes may fail."""

from collections import Counter

from hepsearch_root.errors import ComputationError
from hepsearch_root.fitting.newton import Status

MOST_FAILURES = 0.01
"""The share of failed fits above which no result is given."""


def too_many_failed(status_counts: Counter[Status]) -> bool:
    return status_counts[Status.FAILED] > MOST_FAILURES * status_counts.total()


def check_failures(status_counts: Counter[Status]) -> None:
    if too_many_failed(status_counts):
        failed = status_counts[Status.FAILED]
        raise ComputationError(
            f"{failed:,} of {status_counts.total():,} fits converged neither with Newton's method nor with MIGRAD, "
            "which is too many to give a result"
        )
