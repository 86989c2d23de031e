"""Which method gives a scan's global p-value: the probability that the background gives as large an excess anywhere."""

import hashlib
import json
import math
from collections.abc import Sequence

import numpy as np

from hepsearch_root.counting_tables.known_background import LARGEST_BACKGROUND
from hepsearch_root.counting_tables.smallest_p import log_global_p
from hepsearch_root.errors import ComputationError, HepsearchError, NotApplicableError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.fitter import Fitter, Minimizer
from hepsearch_root.fitting.newton import Status
from hepsearch_root.frequentist import multiplicity
from hepsearch_root.frequentist.look_elsewhere.global_tails import GlobalTails, tails_from_toys
from hepsearch_root.frequentist.look_elsewhere.global_toys import GlobalToys
from hepsearch_root.frequentist.look_elsewhere.local_tests import LocalTests, Trial
from hepsearch_root.frequentist.look_elsewhere.shared_data import SharedData, common_data, match_columns
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.scan.counts import orders_by_count
from hepsearch_root.procedures.scan.local import Local
from hepsearch_root.procedures.scan.plan import ScanPlan
from hepsearch_root.procedures.scan.settings import ScanSettings
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.failures import MOST_FAILURES
from hepsearch_root.sampling.toy_loop import ToyArchive


def global_tails(
    plan: ScanPlan, found: Sequence[Local], settings: ScanSettings, executor: Executor, archive: ToyArchive
) -> GlobalTails:
    """The global p-value of each point that was tested. The others count among the trials."""
    tested = [i for i, local in enumerate(found) if local.tested]
    log_p = np.array([found[i].values["log10_p"] for i in tested]) * math.log(10)
    if plan.dependence is None:
        return _of_independent(found, log_p, by_count=orders_by_count(plan.points, settings))
    bound = GlobalTails.by_formula("bonferroni", multiplicity.bonferroni(log_p, len(found)), log_p)
    if not settings.global_toys:
        return bound
    q0 = np.array([found[i].values["statistic"] for i in tested])
    try:
        toys = _thrown(plan, found, tested, q0, settings, executor, archive)
    except (NotApplicableError, ComputationError) as stop:
        bound.warnings.append(f"The global p-value is Bonferroni's bound, not that of toys: {stop}.")
        return bound
    on_axis = len(tested) > 1 and all(plan.points[i].position is not None for i in tested)
    return tails_from_toys(toys, log_p, q0, len(found), on_axis=on_axis)


def digest_of(plan: ScanPlan) -> str:
    """What identifies a scan's global toys: the model and the data of each of its points, in their order."""
    points = [
        (point.name, point.position, None if isinstance(point.source, HepsearchError) else point.workspace().digest)
        for point in plan.points
    ]
    whole = None if plan.whole is None else plan.whole.digest
    return hashlib.sha256(json.dumps([plan.kind, whole, points], default=float).encode()).hexdigest()


def _of_independent(found: Sequence[Local], log_p: Array, *, by_count: bool) -> GlobalTails:
    """Counts over known backgrounds enter with their exact law, and every other point with Sidak's factor."""
    sidak = GlobalTails.by_formula("sidak", multiplicity.sidak(log_p, len(found)), log_p)
    backgrounds = np.array([x.known_background for x in found if x.known_background is not None])
    backgrounds = backgrounds[backgrounds <= LARGEST_BACKGROUND]
    if not len(backgrounds):
        return sidak
    others = len(found) - len(backgrounds)
    exact = log_global_p(log_p, backgrounds, others, deficits_tie=not by_count)
    tails = np.where(np.isnan(exact), sidak.log_p, exact)
    methods = np.where(np.isnan(exact), "sidak", "exact and sidak" if others else "exact").tolist()
    return GlobalTails(tails, methods, sidak.top, tails[[sidak.top]])


def _thrown(
    plan: ScanPlan,
    found: Sequence[Local],
    tested: list[int],
    q0: Array,
    settings: ScanSettings,
    executor: Executor,
    archive: ToyArchive,
) -> GlobalToys:
    """The toys that all the tested points share, with those points in the order of their positions."""
    order = sorted(tested, key=lambda i: plan.points[i].position or 0.0)
    models = [plan.points[i].workspace() for i in order]
    trials = [_trial(model, found[i], settings.minimizer) for model, i in zip(models, order, strict=True)]
    fitted = [(model, trial.null) for model, trial in zip(models, trials, strict=True)]
    data = _shared(plan, order, fitted, settings.minimizer)
    left_out = ", ".join(repr(point.name) for point, local in zip(plan.points, found, strict=True) if not local.tested)
    toys = GlobalToys(
        LocalTests(trials, data.views),
        data,
        settings.global_toys,
        label=f"global toys without {left_out}" if left_out else "global toys",
        seed=settings.toys.seed,
        executor=executor,
        archive=archive,
    )
    toys.add_tilted(models, q0, settings.minimizer)
    failed = toys.status_counts[Status.FAILED]
    if failed > MOST_FAILURES * toys.status_counts.total():
        raise ComputationError(f"{failed:,} of their {toys.status_counts.total():,} fits did not converge")
    return toys


def _trial(model: Workspace, local: Local, minimizer: Minimizer) -> Trial:
    assert local.null is not None
    if model.model.nonlinear or model.two_sided:
        raise NotApplicableError("shared toys serve only a one-sided test of a linear signal")
    return Trial(Fitter(model.model, minimizer).within(model.model.positive_range), local.null, local.scale)


def _shared(
    plan: ScanPlan, order: list[int], fitted: list[tuple[Workspace, Array]], minimizer: Minimizer
) -> SharedData:
    if plan.shared is not None:
        return plan.shared.of(order)
    if plan.whole is not None:
        whole = plan.whole, Experiment(plan.whole, minimizer).observed.point(0.0)
        return match_columns([whole, *fitted]).of(range(1, len(fitted) + 1))
    return common_data([plan.points[i].name for i in order], fitted)
