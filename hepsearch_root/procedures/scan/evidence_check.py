"""The check on approximate Bayes factors: the largest is computed in full, and if it disagrees, so are all."""

import math
from collections.abc import Sequence

from hepsearch_root.errors import HepsearchError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.procedures.scan.evidence import PROFILING, evidence
from hepsearch_root.procedures.scan.local import Local
from hepsearch_root.procedures.scan.plan import Plan, Point
from hepsearch_root.procedures.scan.settings import ScanSettings
from hepsearch_root.sampling.experiment import Experiment

WORTH_CHECKING = 3.0
"""The least B10 that is evidence for a signal."""

TOLERANCE = 0.15
"""In ln B10."""


def check_evidence(
    plan: Plan, found: Sequence[Local], settings: ScanSettings, executor: Executor
) -> tuple[str, list[str]]:
    """Updates the points. Returns the end of the sentence that describes the method, and any warnings."""
    rough = [(x, local) for x, local in zip(plan.points, found, strict=True) if local.integration == PROFILING]
    if not rough:
        return "", []
    point, largest = max(rough, key=lambda pair: pair[1].values["log10_b10"])
    if (approximate := largest.values["log10_b10"] * math.log(10)) < math.log(WORTH_CHECKING):
        return "", []
    if isinstance(full := _sampled(settings, point, executor), HepsearchError):
        return "", [f"The Bayes factors are approximate, and their check by sampling at '{point.name}' failed: {full}."]
    if (shift := abs(full[0] - approximate)) <= TOLERANCE:
        return f", which sampling at '{point.name}' confirmed to {shift:.2f} in ln B10", []
    left = []
    outcomes = executor.map(_sampled, settings, [x for x, _ in rough], "Bayes factors")
    for outcome, (x, local) in zip(outcomes, rough, strict=True):
        if isinstance(outcome, HepsearchError):
            left.append(x.name)
        else:
            local.set_evidence(*outcome)
    warning = (
        f"Sampling failed at {', '.join(map(repr, left))}, where the Bayes factors are approximate. "
        f"At '{point.name}', that approximation is off by {shift:.2f} in ln B10."
    )
    return "", [warning] * bool(left)


def _sampled(
    settings: ScanSettings, point: Point, executor: Executor | None = None
) -> tuple[float, str] | HepsearchError:
    try:
        return evidence(Experiment(point.workspace(), settings.minimizer, executor), settings.toys.seed, sample=True)
    except HepsearchError as stop:
        return stop.with_traceback(None)
