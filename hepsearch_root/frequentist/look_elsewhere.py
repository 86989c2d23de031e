"""Global p-values of dependent tests: the toys that they share, and the tail that each takes from those toys."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.fitting.fitter import Minimizer
from hepsearch_root.frequentist import multiplicity
from hepsearch_root.frequentist.trials import CrossingRate, LargestExcess
from hepsearch_root.frequentist.trials_data import SharedData, match_columns
from hepsearch_root.model.spec import Array
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.replicas import Replicas, error
from hepsearch_root.numerics.tails import z_from_log_p
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.tilting import Tilts

DEEPEST_TOYS = 8.0
"""The local Z up to which tilted toys are thrown. Upcrossings or Bonferroni's bound serve beyond it."""

FEWEST_TILTED = 2000
MOST_TILTED = 20_000

FEWEST_BEYOND = 10
"""The effective number of toys that must lie in a tail for them to give its probability."""

_SAME_BACKGROUND = 1.0
"""Two fitted backgrounds count as one if they are less than so many standard deviations apart, in all bins together."""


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
    warnings: list[str] = field(default_factory=list)

    @staticmethod
    def by_formula(method: str, adjusted: Array, local: Array) -> "GlobalTails":
        """From the logarithms of the `adjusted` and the `local` p-values."""
        top = int(np.argmin(local))
        return GlobalTails(adjusted, [method] * len(local), top, adjusted[[top]])


def tails_from_toys(toys: LargestExcess, log_p: Array, q0: Array, trials: int, *, on_axis: bool) -> GlobalTails:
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
    found = GlobalTails(tails, methods, top, replicas, crossings, toys.plain, toys.tilted, toys.failed_fits)
    if toys.failed_fits:
        found.warnings.append(
            f"{toys.failed_fits:,} of {toys.fits:,} fits to the global toys did not converge. "
            "They count with the lowest NLL found."
        )
    return found


def add_tilted_toys(toys: LargestExcess, models: Sequence[Workspace], q0: Array, minimizer: Minimizer) -> None:
    """Aim more toys at those of the observed `q0` that few plain toys reach, with an excess in any of the `models`."""
    reach = toys.reach(min(100, toys.plain // 10))
    beyond = np.sqrt(q0[(q0 > reach) & (q0 <= DEEPEST_TOYS**2)])
    if not len(beyond):
        return
    # The largest excess gets half of the toys, and each whole number of standard deviations below it a share.
    lower = sorted({z for z in np.round(beyond).tolist() if z < beyond.max() - 0.5})
    targets = [float(beyond.max()), *lower]
    means = []
    shares = []
    aims = toys.executor.map(_excesses, (targets, minimizer), models)
    for i, (model, (background, excesses)) in enumerate(zip(models, aims, strict=True)):
        for target, excess in excesses:
            means.append(toys.data.tilted(i, model.model.observables, background, excess))
            shares.append(max(len(lower), 1) if target == 0 else 1)
    if means:
        count = min(max(toys.plain // 2, FEWEST_TILTED), MOST_TILTED)
        toys.add_tilted(np.array(means), np.array(shares), targets[0], count)


def common_data(names: Sequence[str], fitted: list[tuple[Workspace, Array]]) -> SharedData:
    """The data that alternative models share, each given with its background-only fit. They must agree on both."""
    data = match_columns(fitted)
    first = fitted[0][0]
    for name, (model, null), view in zip(names, fitted, data.views, strict=True):
        pair = f"'{names[0]}' and '{name}'"
        if model.observed.keys() != first.observed.keys() or not all(
            np.array_equal(model.observed[channel], counts)  # type: ignore[arg-type]
            for channel, counts in first.observed.items()
        ):
            raise NotApplicableError(f"{pair} have different data, and how much those overlap is not known")
        own = model.model.means(null)[: model.model.bins]
        common = (view.matrix @ data.means)[: model.model.bins]
        if 2 * np.linalg.norm(np.sqrt(own) - np.sqrt(common)) > _SAME_BACKGROUND:
            raise NotApplicableError(f"{pair} have different backgrounds, so no toys can serve both")
    return data


def _excesses(context: tuple[list[float], Minimizer], model: Workspace) -> tuple[Array, list[tuple[int, Array]]]:
    """A model's background means; and for each target Z that it can reach, its index and the means of that excess."""
    targets, minimizer = context
    experiment = Experiment(model, minimizer)
    tilts = Tilts(experiment)
    return experiment.null.centre, [(i, each.centre) for i, z in enumerate(targets) for each in tilts.excess(z)]
