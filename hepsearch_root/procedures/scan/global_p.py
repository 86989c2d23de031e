"""The probability that the background gives as large an excess anywhere in the scan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hepsearch_root.counting_tables.known_background import LARGEST_BACKGROUND
from hepsearch_root.counting_tables.smallest_p import log_global_p
from hepsearch_root.errors import ComputationError, NotApplicableError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.fitter import Fitter, Minimizer
from hepsearch_root.frequentist import multiplicity
from hepsearch_root.frequentist.trials import CrossingRate, LargestExcess
from hepsearch_root.frequentist.trials_data import SharedData, match_columns
from hepsearch_root.frequentist.trials_fits import Trial
from hepsearch_root.model.spec import Array
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.replicas import Replicas, error
from hepsearch_root.numerics.tails import z_from_log_p
from hepsearch_root.procedures.method import MOST_FAILURES
from hepsearch_root.procedures.scan.counts import orders_by_count
from hepsearch_root.procedures.scan.local import Local
from hepsearch_root.procedures.scan.plan import Plan
from hepsearch_root.procedures.scan.settings import ScanSettings
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.tilting import Tilts

DEEPEST_TOYS = 8.0
"""The local Z up to which tilted toys are thrown. Upcrossings or Bonferroni's bound serve beyond it."""

MOST_TILTED = 20_000
FEWEST_BEYOND = 10
"""A tail that fewer toys reach, in effect, is not taken from them."""

_SAME_BACKGROUND = 1.0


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


def global_tails(plan: Plan, found: Sequence[Local], settings: ScanSettings, executor: Executor) -> GlobalTails:
    """Points whose test failed count as trials, at the full price of Bonferroni's bound."""
    tested, trials = [i for i, local in enumerate(found) if local.tested], len(found)
    log_p = np.array([found[i].values["log10_p"] for i in tested]) * math.log(10)
    if plan.dependence is None:
        return _of_independent(found, log_p, by_count=orders_by_count(plan.points, settings))
    bound = _by_formula("bonferroni", multiplicity.bonferroni(log_p, trials), log_p)
    if not settings.global_toys:
        return bound
    q0 = np.array([found[i].values["statistic"] for i in tested])
    try:
        toys = _thrown(plan, found, tested, q0, settings, executor)
    except (NotApplicableError, ComputationError) as stop:
        bound.warnings.append(f"The global p-value is Bonferroni's bound, not that of toys: {stop}.")
        return bound

    def with_failed(logs: Array, local: Array) -> Array:
        """No global p-value is below the local one, although the noise of toys may put its estimate there."""
        failed = math.log(trials - len(tested)) if trials > len(tested) else -math.inf
        return np.minimum(np.logaddexp(np.maximum(logs, local), local + failed), 0.0)

    ordered = len(tested) > 1 and all(plan.points[i].position is not None for i in tested)
    crossings = toys.crossings if ordered and toys.crossings.mean > 0 else None
    tails, methods, reach = bound.log_p, bound.methods, toys.reach(FEWEST_BEYOND)
    by_toys = with_failed(toys.distribution.log_tails(q0), log_p)
    for i, value in enumerate(q0.tolist()):
        if toys.covers(value, FEWEST_BEYOND):
            # Toys that pass Bonferroni's bound by no more than their noise have only confirmed it.
            if by_toys[i] > tails[i] and by_toys[i] - tails[i] < 3 * (error(toys.distribution.log_sf(value)) or 0.0):
                continue
            tails[i], methods[i] = by_toys[i], "tilted toys" if toys.tilted and value > reach else "toys"
        elif crossings and (far := with_failed(np.array(crossings.log_p(z_from_log_p(log_p[i]))), log_p[i])) < tails[i]:
            tails[i], methods[i] = far, "upcrossings"
    top = int(np.lexsort((log_p, -q0))[0])
    replicas = with_failed(toys.distribution.log_sf(q0[top]), log_p[top]) if "toys" in methods[top] else tails[[top]]
    failures = f"{toys.failed_fits:,} of {toys.fits:,} fits to the global toys did not converge."
    warnings = [f"{failures} They count with the lowest NLL found."] * bool(toys.failed_fits)
    return GlobalTails(tails, methods, top, replicas, crossings, toys.plain, toys.tilted, toys.failed_fits, warnings)


def _of_independent(found: Sequence[Local], log_p: Array, *, by_count: bool) -> GlobalTails:
    """Counts over known backgrounds enter with their exact law, and every other point with Sidak's factor."""
    sidak = _by_formula("sidak", multiplicity.sidak(log_p, len(found)), log_p)
    backgrounds = np.array([x.known_background for x in found if x.known_background is not None])
    backgrounds = backgrounds[backgrounds <= LARGEST_BACKGROUND]
    if not len(backgrounds):
        return sidak
    others = len(found) - len(backgrounds)
    exact = log_global_p(log_p, backgrounds, others, deficits_tie=not by_count)
    tails = np.where(np.isnan(exact), sidak.log_p, exact)
    methods = np.where(np.isnan(exact), "sidak", "exact and sidak" if others else "exact").tolist()
    return GlobalTails(tails, methods, sidak.top, tails[[sidak.top]])


def _by_formula(method: str, adjusted: Array, log_p: Array) -> GlobalTails:
    top = int(np.argmin(log_p))
    return GlobalTails(adjusted, [method] * len(log_p), top, adjusted[[top]])


def _thrown(
    plan: Plan, found: Sequence[Local], tested: list[int], q0: Array, settings: ScanSettings, executor: Executor
) -> LargestExcess:
    order = sorted(tested, key=lambda i: plan.points[i].position or 0.0)
    models = [plan.points[i].workspace() for i in order]
    trials = [_trial(model, found[i], settings.minimizer) for model, i in zip(models, order, strict=True)]
    data = _shared(plan, order, list(zip(models, (trial.null for trial in trials), strict=True)), settings.minimizer)
    toys = LargestExcess(trials, data, settings.global_toys, settings.toys.seed, executor)
    beyond = np.sqrt(q0[(q0 > toys.reach(min(100, settings.global_toys // 10))) & (q0 <= DEEPEST_TOYS**2)])
    if len(beyond):
        # The largest excess gets half of the toys, and each whole number of standard deviations below it a share.
        lower = sorted({z for z in np.round(beyond).tolist() if z < beyond.max() - 0.5})
        depths = [float(beyond.max()), *lower]
        aims = executor.map(_aims, (depths, settings.minimizer), models)
        tilts = [
            (data.tilted(i, model.model.observables, null, means), 1 if rung else max(len(lower), 1))
            for i, (model, (null, rungs)) in enumerate(zip(models, aims, strict=True))
            for rung, means in rungs
        ]
        if tilts:
            means, shares = zip(*tilts, strict=True)
            toys.add_tilted(np.array(means), np.array(shares), depths[0], min(max(toys.plain // 2, 2000), MOST_TILTED))
    if toys.failed_fits > MOST_FAILURES * toys.fits:
        raise ComputationError(f"{toys.failed_fits:,} of their {toys.fits:,} fits did not converge")
    return toys


def _trial(model: Workspace, local: Local, minimizer: Minimizer) -> Trial:
    assert local.null is not None
    return Trial(Fitter(model.model, minimizer), local.null, local.scale)


def _shared(plan: Plan, order: list[int], fitted: list[tuple[Workspace, Array]], minimizer: Minimizer) -> SharedData:
    if plan.shared is not None:
        return plan.shared.of(order)
    if plan.whole is not None:
        whole = plan.whole, Experiment(plan.whole, minimizer).observed.point(0.0)
        return match_columns([whole, *fitted]).of(range(1, len(fitted) + 1))
    data, first = match_columns(fitted), fitted[0][0]
    for i, (model, null), view in zip(order, fitted, data.views, strict=True):
        names = f"'{plan.points[order[0]].name}' and '{plan.points[i].name}'"
        if model.observed.keys() != first.observed.keys() or not all(
            np.array_equal(model.observed[name], counts)  # type: ignore[arg-type]
            for name, counts in first.observed.items()
        ):
            raise NotApplicableError(f"{names} have different data, and how much those overlap is not known")
        own, common = (means[: model.model.bins] for means in (model.model.means(null), view.matrix @ data.means))
        if 2 * np.linalg.norm(np.sqrt(own) - np.sqrt(common)) > _SAME_BACKGROUND:
            raise NotApplicableError(f"{names} have different backgrounds, so no toys can serve both")
    return data


def _aims(context: tuple[list[float], Minimizer], model: Workspace) -> tuple[Array, list[tuple[int, Array]]]:
    """A point's background means, and for each depth that it can reach, the means of such an excess."""
    depths, minimizer = context
    experiment = Experiment(model, minimizer)
    tilts = Tilts(experiment)
    return experiment.null.centre, [(i, each.centre) for i, z in enumerate(depths) for each in tilts.excess(z)]
