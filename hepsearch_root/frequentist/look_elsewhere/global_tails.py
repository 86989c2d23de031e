"""Global p-values of dependent tests: the tail that each takes from the toys, or beyond their reach from a bound."""

import math
from dataclasses import dataclass, field

import numpy as np

from hepsearch_root.fitting.newton import Status
from hepsearch_root.frequentist import multiplicity
from hepsearch_root.frequentist.look_elsewhere.global_toys import GlobalToys
from hepsearch_root.frequentist.look_elsewhere.upcrossings import CrossingRate
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.replicas import Replicas, error
from hepsearch_root.numerics.tails import z_from_log_p

FEWEST_BEYOND = 10
"""The effective number of toys that must lie in a tail for them to give its probability."""


@dataclass
class GlobalTails:
    """ln p and its method for each tested point. `top` is the largest excess, and `replicas` are those of its ln p."""

    log_p: Array
    methods: list[str]
    top: int
    replicas: Replicas
    crossings: CrossingRate | None = None
    plain_toys: int = 0
    tilted_toys: int = 0
    failed_fits: int = 0
    seeds: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @staticmethod
    def by_formula(method: str, adjusted: Array, local: Array) -> "GlobalTails":
        """From the logarithms of the `adjusted` and the `local` p-values."""
        top = int(np.argmin(local))
        return GlobalTails(adjusted, [method] * len(local), top, adjusted[[top]])


def tails_from_toys(toys: GlobalToys, log_p: Array, q0: Array, trials: int, *, on_axis: bool) -> GlobalTails:
    """The global tail of each local result: from the toys, or beyond their reach from upcrossings or Bonferroni.

    Those of the `trials` that have no result cost the full price of Bonferroni's bound. Upcrossings need points that
    lie `on_axis`.
    """
    log_failed = math.log(trials - len(log_p)) if trials > len(log_p) else -math.inf

    def with_failed(logs: Array, local: Array) -> Array:
        """No global p-value is below the local one, although the noise of toys may put its estimate there."""
        return np.minimum(np.logaddexp(np.maximum(logs, local), local + log_failed), 0.0)

    crossings = toys.crossings if on_axis and toys.crossings.mean > 0 else None
    tails = multiplicity.bonferroni(log_p, trials)
    methods = ["bonferroni"] * len(log_p)
    plain_reach = toys.reach(FEWEST_BEYOND)
    by_toys = with_failed(toys.distribution.log_tails(q0), log_p)
    for i, value in enumerate(q0.tolist()):
        if toys.covers(value, FEWEST_BEYOND):
            # Toys that pass Bonferroni's bound by no more than their noise have only confirmed it.
            if by_toys[i] > tails[i] and by_toys[i] - tails[i] < 3 * (error(toys.distribution.log_sf(value)) or 0.0):
                continue
            tails[i] = by_toys[i]
            methods[i] = "tilted toys" if toys.tilted and value > plain_reach else "toys"
        elif crossings:
            by_crossings = with_failed(np.array(crossings.log_p(z_from_log_p(log_p[i]))), log_p[i])
            if by_crossings < tails[i]:
                tails[i] = by_crossings
                methods[i] = "upcrossings"
    top = int(np.lexsort((log_p, -q0))[0])
    replicas = with_failed(toys.distribution.log_sf(q0[top]), log_p[top]) if "toys" in methods[top] else tails[[top]]
    failed = toys.status_counts[Status.FAILED]
    found = GlobalTails(tails, methods, top, replicas, crossings, toys.plain, toys.tilted, failed, toys.seeds)
    if failed:
        found.warnings.append(
            f"{failed:,} of {toys.status_counts.total():,} fits to the global toys did not converge. "
            "They count with the lowest NLL found."
        )
    return found
