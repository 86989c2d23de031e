"""Running a search, or one part of it, to the precision asked for, and recording how."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from hepsearch_root.fitting.best_fit import Fit, best_fit
from hepsearch_root.procedures import search_results as results
from hepsearch_root.procedures.diagnostics.curves import curves, filled_cls_curve
from hepsearch_root.procedures.diagnostics.diagnose import Checks, diagnose, doubts
from hepsearch_root.procedures.method import Method, doubts_about, doubts_after
from hepsearch_root.procedures.search import Search
from hepsearch_root.sampling.experiment import Experiment


def reported_fit(experiment: Experiment, minos: Sequence[str] = ()) -> Fit:
    found = best_fit(experiment.observed, minos)
    return replace(found, mu_hat=None, mu_interval=None) if experiment.blinded else found


def run_fit(experiment: Experiment, minos: Sequence[str], checks: Checks) -> results.FitResult:
    found, workspace = reported_fit(experiment, minos), experiment.workspace
    diagnostics = diagnose(experiment, found, checks)
    return results.FitResult(
        fit=found,
        diagnostics=diagnostics,
        minimizer=experiment.fitter.minimizer,
        notes=workspace.notes,
        warnings=doubts_about(experiment) + found.doubts() + doubts(diagnostics),
        workspace=workspace,
    )


def run_significance(search: Search, with_curves: bool) -> results.SignificanceResult:
    search = _settled(search, lambda trial: trial.discovery.roughness())
    expected = search.expected_z[0] if search.engine.experiment.blinded else None
    result = results.SignificanceResult(discovery=search.discovery, expected_z=expected, **_record(search))
    return replace(result, curves=curves(search, test=True)) if with_curves else result


def run_limit(search: Search, mu: float | None, with_curves: bool) -> results.LimitResult:
    if mu is None:
        search = _settled(search, lambda trial: trial.upper_limit.roughness())
        result = results.LimitResult(upper_limit=search.upper_limit, cls=None, **_record(search))
        return replace(result, **_drawn(search, search.upper_limit)) if with_curves else result
    search = _settled(search, lambda trial: trial.cls_at(mu).roughness())
    return results.LimitResult(upper_limit=None, cls=search.cls_at(mu), **_record(search))


def run_search(search: Search, checks: Checks) -> results.SearchResult:
    checks.members(search.engine.experiment.model)  # a mistyped group is refused before any toys are thrown
    fit = reported_fit(search.engine.experiment)

    def roughness(trial: Search) -> float:
        parts = [part.roughness() for part in (trial.discovery, trial.both_limits, trial.sensitivity)]
        return max(*parts, trial.intervals.roughness(trial.engine.experiment.scale))

    search = _settled(search, roughness)
    diagnostics = diagnose(search.engine.experiment, fit, checks)
    search.notes.extend(fit.doubts() + doubts(diagnostics))
    result = results.SearchResult(
        fit=fit,
        discovery=search.discovery,
        upper_limit=search.both_limits,
        interval=search.intervals,
        sensitivity=search.sensitivity,
        diagnostics=diagnostics,
        **_record(search),
    )
    if not checks.curves:
        return result
    return replace(result, **_drawn(search, result.upper_limit, test=True, sensitivity=result.sensitivity))


def _drawn(search: Search, limit: results.UpperLimit, **parts: Any) -> dict[str, Any]:
    """The curves come last, so that asking for them changes no number of the result."""
    filled = replace(limit, curve=filled_cls_curve(search, limit))
    return {"upper_limit": filled, "curves": curves(search, limit=limit, **parts)}


def _settled(search: Search, roughness: Callable[[Search], float]) -> Search:
    """A search whose parts, as far as `roughness` uses them, have reached the engine's precision."""

    def attempt() -> tuple[Search, float]:
        trial = replace(search)
        return trial, roughness(trial)

    return search.engine.settle(attempt)


def _record(search: Search) -> dict[str, Any]:
    engine = search.engine
    method = Method.of(engine, search.statistics.name)
    return {"method": method, "warnings": doubts_after(engine) + search.notes, "workspace": engine.experiment.workspace}
