"""Running a search, or one part of it, to the precision asked for, and recording how."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from hepsearch_root.errors import ComputationError, NotApplicableError
from hepsearch_root.fitting.best_fit import Fit, best_fit
from hepsearch_root.fitting.levels import level_set, piece_around
from hepsearch_root.frequentist.goodness import goodness_of_fit
from hepsearch_root.model.model import POI
from hepsearch_root.procedures import search_results as results
from hepsearch_root.procedures.diagnostics.curves import curves, filled_cls_curve
from hepsearch_root.procedures.diagnostics.diagnose import (
    Checks,
    diagnose,
    warnings_about_diagnostics,
    warnings_about_goodness,
)
from hepsearch_root.procedures.method import Method, warnings_about, warnings_after
from hepsearch_root.procedures.outcome import ModelSummary, Provenance
from hepsearch_root.procedures.search import Search
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.failures import check_failures

Part = TypeVar("Part")


def reported_fit(experiment: Experiment, minos: Sequence[str] = ()) -> Fit:
    """The best fit. Blinded, it has no estimate of mu, and the error is that of the background-only Asimov dataset."""
    found = best_fit(experiment.observed, minos)
    if not experiment.blinded or experiment.model.fixed[POI]:
        return found
    error = piece_around(level_set(experiment.asimov, 1.0, found.mu_error or 1.0), 0.0)[1]
    return replace(
        found,
        mu_hat=None,
        mu_interval=None,
        signed=None,
        other_minima=(),
        mu_error=error if 0 < error < math.inf else None,
    )


def run_fit(experiment: Experiment, minos: Sequence[str], checks: Checks) -> results.FitResult:
    found = reported_fit(experiment, minos)
    workspace = experiment.workspace
    diagnostics = diagnose(experiment, found, checks)
    return results.FitResult(
        fit=found,
        diagnostics=diagnostics,
        minimizer=experiment.fitter.minimizer,
        warnings=warnings_about(experiment) + found.list_warnings() + warnings_about_diagnostics(diagnostics),
        model=ModelSummary.of(workspace),
        provenance=Provenance.of(workspace, seeds=[diagnostics.seed]),
    )


def run_significance(search: Search, with_curves: bool) -> results.SignificanceResult:
    expected = search.expected_z[0] if search.engine.experiment.blinded else None
    result = results.SignificanceResult(discovery=search.discovery, expected_z=expected, **_record(search))
    return replace(result, curves=curves(search, test=True)) if with_curves else result


def run_limit(search: Search, mu: float | None, with_curves: bool) -> results.LimitResult:
    if mu is None:
        result = results.LimitResult(upper_limit=search.upper_limit, cls=None, **_record(search))
        return replace(result, **_drawn(search, search.upper_limit)) if with_curves else result
    return results.LimitResult(upper_limit=None, cls=search.cls_at(mu), **_record(search))


def run_search(search: Search, checks: Checks) -> results.SearchResult:
    """The whole search. Only the best fit must succeed: any other part can fail, and leave the rest."""
    engine = search.engine
    experiment = engine.experiment
    checks.members(experiment.model)  # a mistyped group is refused before any toys are thrown
    fit = reported_fit(experiment)
    parts = _Parts(search)
    try:
        diagnostics = diagnose(experiment, fit, checks)
    except ComputationError as stop:
        diagnostics = None
        parts.failures["diagnostics"] = str(stop)

    warnings = [f"There is no {results.PARTS[key]}: {reason}." for key, reason in parts.failures.items()]
    warnings += warnings_after(engine) + parts.search.notes + fit.list_warnings()
    if diagnostics:
        warnings += warnings_about_diagnostics(diagnostics)
    method = Method.unchecked(engine, search.statistics.name)
    result = results.SearchResult(
        fit=fit,
        discovery=parts.discovery,
        upper_limit=parts.upper_limit,
        interval=parts.interval,
        sensitivity=parts.sensitivity,
        diagnostics=diagnostics,
        failures=parts.failures,
        levels=search.levels,
        method=method,
        warnings=list(dict.fromkeys(warnings)),
        model=ModelSummary.of(experiment.workspace),
        provenance=method.provenance(experiment.workspace, diagnostics.seed if diagnostics else None),
    )
    if not checks.curves:
        return result
    drawn = _drawn(parts.search, result.upper_limit, test=result.discovery is not None, sensitivity=result.sensitivity)
    return replace(result, **drawn)


class _Parts:
    """The parts of a search. One that fails is `None`, and has its reason in `failures`.

    A part reuses the fits of those before it, so it fails if too many of theirs and its own did not converge.
    """

    def __init__(self, search: Search) -> None:
        self.search = search
        self.failures: dict[str, str] = {}

        self.discovery = self._compute("discovery", lambda: search.discovery, essential=True)
        self.upper_limit = self._compute("upper_limit", lambda: search.upper_limit, essential=True)
        if self.discovery and self.upper_limit and self.discovery.claimed is False:
            self.upper_limit = self._compute("upper_limit.conditional", lambda: search.both_limits) or self.upper_limit
        self.interval = self._compute("interval", lambda: search.interval)
        if self.discovery and self.interval and self.discovery.claimed:
            self.interval = self._compute("interval.conditional", lambda: search.intervals) or self.interval
        self.sensitivity = self._compute("sensitivity", lambda: search.sensitivity)

    def _compute(self, key: str, part: Callable[[], Part], *, essential: bool = False) -> Part | None:
        """If an `essential` part is beyond the engine or statistic that was asked for, the search is refused."""
        notes_before = len(self.search.notes)
        try:
            found = part()
            check_failures(self.search.engine.status_counts)
        except (ComputationError, NotApplicableError) as stop:
            if essential and isinstance(stop, NotApplicableError):
                raise
            self.failures[key] = str(stop)
            del self.search.notes[notes_before:]  # they speak of numbers that are not given
            return None
        return found


def _drawn(search: Search, limit: results.UpperLimit | None, **parts: Any) -> dict[str, Any]:
    """The curves come last, so that asking for them changes no number of the result."""
    filled = None if limit is None else replace(limit, curve=filled_cls_curve(search, limit))
    return {"upper_limit": filled, "curves": curves(search, limit=limit, **parts)}


def _record(search: Search) -> dict[str, Any]:
    """The fields that the results of `significance` and `limit` share."""
    engine = search.engine
    experiment = engine.experiment
    goodness = None
    if not experiment.blinded:
        goodness = goodness_of_fit(experiment, seed=min(engine.seeds or [0]), thorough=False)
    method = Method.of(engine, search.statistics.name)
    return {
        "method": method,
        "goodness_of_fit": goodness,
        "warnings": warnings_after(engine) + search.notes + warnings_about_goodness(goodness),
        "model": ModelSummary.of(experiment.workspace),
        "provenance": method.provenance(experiment.workspace, goodness.seed if goodness else None),
    }
