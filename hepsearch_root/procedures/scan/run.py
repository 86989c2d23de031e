"""A whole scan: the search at each point, then the frequentist and the Bayesian price of having looked at all."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from hepsearch_root.bayesian import multiplicity as posteriors
from hepsearch_root.errors import HepsearchError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.frequentist import multiplicity
from hepsearch_root.frequentist.discovery import PValue
from hepsearch_root.frequentist.look_elsewhere.global_tails import GlobalTails
from hepsearch_root.frequentist.look_elsewhere.upcrossings import CROSSING_LEVEL
from hepsearch_root.frequentist.settings import PROFILE_RATIO
from hepsearch_root.model.counting_table import CountingChannel
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.tails import z_from_log_p
from hepsearch_root.procedures.scan import results
from hepsearch_root.procedures.scan.background_fit import background_fit
from hepsearch_root.procedures.scan.counts import orders_by_count, search_counts
from hepsearch_root.procedures.scan.exclusion import ranges_excluded, region_excluded
from hepsearch_root.procedures.scan.global_p import global_tails
from hepsearch_root.procedures.scan.local import Local, search_point
from hepsearch_root.procedures.scan.plan import Point, ScanPlan
from hepsearch_root.procedures.scan.settings import ScanSettings
from hepsearch_root.sampling.toy_loop import ToyArchive
from hepsearch_root.version import __version__

_NAMED = 4
"""A warning names so many of the points that it holds for."""

_LARGEST_LOG = 700
"""A float holds numbers up to about exp(709)."""
Row = dict[str, Any]


def run_scan(
    plan: ScanPlan, settings: ScanSettings, executor: Executor, archive: ToyArchive | None = None
) -> results.ScanResult:
    """`archive` has the global toys to go on from, and takes the new ones."""
    found = _search_all(plan, settings, executor)
    if not any(local.values for local in found):
        error = found[0].errors[0][1]
        raise type(error)(f"every point of the scan failed. The first is '{plan.points[0].name}': {error}")
    rows = [_row(point, local) for point, local in zip(plan.points, found, strict=True)]
    tested = [row for row, local in zip(rows, found, strict=True) if local.tested]
    _adjust(tested, len(rows))
    blinded = [local.expected_from for local in found if local.expected_from != "post-fit"]
    tails = None if blinded else global_tails(plan, found, settings, executor, archive or ToyArchive())
    discovery = None if tails is None else _discovery(tested, tails, len(rows), settings.levels.discovery_z)
    fit = None
    fit_warnings: list[str] = []
    if discovery is not None and plan.kind != "table":
        fit, fit_warnings = _fit_at_excess(plan, discovery, settings)
        if fit is not None and fit.rejected:
            discovery = replace(discovery, claimed=False)
    no_signal = _posteriors(plan, rows, settings.no_signal_prior, complete=not blinded)
    method = results.ScanMethod(
        kind=plan.kind,
        independent=plan.dependence is None,
        engines=dict(Counter(row["engine"] for row in rows if "engine" in row)),
        statistic="count" if orders_by_count(plan.points, settings) else PROFILE_RATIO.name,
        cl=settings.levels.cl,
        discovery_z=settings.levels.discovery_z,
        expected_from=next(iter(blinded), "post-fit"),
        global_toys=tails.plain_toys if tails else 0,
        tilted_toys=tails.tilted_toys if tails else 0,
        failed_fits=tails.failed_fits if tails else 0,
        seed=settings.toys.seed,
        bayes_factors=_bayes_method(found, settings),
        version=__version__,
        inputs=plan.inputs,
        notes=plan.notes,
    )
    seeds = {settings.toys.seed, *(tails.seeds if tails else ())}
    points = [results.ScanPoint(**row) for row in rows]
    return results.ScanResult(
        name=plan.name,
        axis=plan.axis,
        unit=plan.unit,
        discovery=discovery,
        background_fit=fit,
        no_signal=no_signal,
        channels=points,
        method=method,
        axes=plan.axes,
        cross_section_unit=plan.cross_section_unit,
        excluded_ranges=ranges_excluded(plan, points),
        excluded_region=region_excluded(plan, points, settings.levels.cl),
        model=plan.summary(),
        provenance=replace(plan.provenance(settings.toys.seed), seeds=tuple(sorted(seeds))),
        warnings=[*fit_warnings, *plan.warnings, *_warnings(plan, found), *(tails.warnings if tails else ())],
    )


def _row(point: Point, local: Local) -> Row:
    """The fields of a `ScanPoint` that do not depend on the other points."""
    row: Row = local.values | {
        "name": point.name,
        "position": point.position,
        "coordinates": point.coordinates,
        "failure": _failure(local),
    }
    if point.theory is not None:
        row["cross_section"] = point.theory.cross_section
    if point.signal_cross_section is not None and "upper_limit" in row:
        row["cross_section_limit"] = row["upper_limit"].scaled(point.signal_cross_section)
    return row


def _search_all(plan: ScanPlan, settings: ScanSettings, executor: Executor) -> list[Local]:
    counts = {i: x.source for i, x in enumerate(plan.points) if isinstance(x.source, CountingChannel)}
    others = {i: x for i, x in enumerate(plan.points) if i not in counts}
    searched = search_counts(list(counts.values()), settings, executor, by_count=orders_by_count(plan.points, settings))
    found = dict(zip(counts, searched, strict=True))
    found |= dict(zip(others, executor.map(search_point, settings, list(others.values()), "Scanning"), strict=True))
    return [found[i] for i in range(len(plan.points))]


def _fit_at_excess(
    plan: ScanPlan, discovery: results.GlobalDiscovery, settings: ScanSettings
) -> tuple[results.BackgroundFit | None, list[str]]:
    """The fits at the largest excess, and the warnings about them."""
    point = next(point for point in plan.points if point.name == discovery.name)
    try:
        fit = background_fit(plan, point, settings, decisive=discovery.claimed)
    except HepsearchError as stop:
        return None, [f"The goodness of fit is unknown: {str(stop).rstrip('.')}."]
    if not fit.rejected:
        return fit, []
    warning = (
        f"The model does not describe the data, even with a signal at '{point.name}': the goodness of fit is "
        f"p = {fit.with_signal.p:.2g}. So nothing is claimed, and significances and limits are not to be trusted."
    )
    return fit, [warning]


def _bayes_method(found: Sequence[Local], settings: ScanSettings) -> str | None:
    integrations = dict.fromkeys(local.integration for local in found if local.integration)
    if not integrations:
        return None
    words = f"{settings.prior} prior, by {' and by '.join(integrations)}"
    if settings.background_prior != "auto":
        words += f"; {settings.background_prior} background prior"
    if settings.interval_prior is not None:
        words += f"; credible limits with the {settings.interval_prior} prior"
    return words


def _failure(local: Local) -> str | None:
    return "; ".join(f"{part}: {error}" for part, error in local.errors) or None


def _fill(rows: Sequence[Row], key: str, values: Array | Sequence[Any]) -> None:
    for row, value in zip(rows, values.tolist() if isinstance(values, np.ndarray) else values, strict=True):
        row[key] = value


def _adjust(tested: Sequence[Row], trials: int) -> None:
    log_p = np.array([row["log10_p"] for row in tested]) * math.log(10)
    for rule in multiplicity.bonferroni, multiplicity.sidak, multiplicity.holm:
        _fill(tested, rule.__name__, np.exp(rule(log_p, trials)))


def _discovery(tested: Sequence[Row], tails: GlobalTails, trials: int, threshold: float) -> results.GlobalDiscovery:
    _fill(tested, "global_p", np.exp(tails.log_p))
    _fill(tested, "global_z", 0.0 - special.ndtri_exp(tails.log_p))
    _fill(tested, "global_method", tails.methods)
    top = tested[tails.top]
    tail = PValue.of(tails.replicas)
    upcrossings = None
    local = top["log10_p"] * math.log(10)
    log_p = float(tails.replicas[0])
    if rate := tails.crossings:
        estimate = rate.log_p(top["z"])
        upcrossings = results.Upcrossings(
            CROSSING_LEVEL, rate.mean, rate.error, math.exp(estimate), z_from_log_p(estimate)
        )
    bound = float(multiplicity.bonferroni(np.array(local), trials))
    return results.GlobalDiscovery(
        name=top["name"],
        position=top["position"],
        local_p=top["p"],
        local_z=top["z"],
        p=tail.p,
        z=tail.z,
        log10_p=tail.log10_p,
        p_error=tail.p_error,
        z_error=tail.z_error,
        method=tails.methods[tails.top],
        threshold_z=threshold,
        claimed=tail.reaches(threshold),
        trials=trials,
        trials_factor=math.exp(min(log_p - local, _LARGEST_LOG)) if local > -math.inf else None,
        bonferroni_p=math.exp(bound),
        bonferroni_ratio=math.exp(bound - log_p) if local > -math.inf else None,
        upcrossings=upcrossings,
    )


def _posteriors(plan: ScanPlan, rows: Sequence[Row], prior: float, *, complete: bool) -> results.NoSignal | None:
    """A point without a Bayes factor keeps its prior probability, as one with B10 = 1 would."""
    known = [i for i, row in enumerate(rows) if "log10_b10" in row]
    logs = np.array([row.get("log10_b10", 0.0) for row in rows]) * math.log(10)
    having = [rows[i] for i in known]
    with np.errstate(over="ignore"):
        _fill(having, "b10", np.exp(logs[known]))
    if not (known and complete):
        return None
    one = posteriors.exclusive(logs, np.array([point.weight for point in plan.points], dtype=np.float64), prior)
    _fill(having, "exclusive", one.points[known])
    if plan.dependence:
        return results.NoSignal(
            one.no_signal, prior, None, None, f"it needs independent channels, but {plan.dependence}"
        )
    many = posteriors.independent(logs)
    _fill(having, "inclusion", many.inclusion[known])
    return results.NoSignal(
        one.no_signal, prior, many.no_signal, many.rate, None, independent_prior=1 / (len(rows) + 1)
    )


def _warnings(plan: ScanPlan, found: Sequence[Local]) -> list[str]:
    """Failures, then the points' own warnings."""
    consequences = {
        "test": " Such a point counts among the trials, and keeps its prior probability.",
        "CLs": " Nothing is excluded next to such a point." if len(plan.axes) == 2 else "",
        "Bayes factor": " The posterior probabilities take such a point to have B10 = 1.",
    }
    named = list(zip((point.name for point in plan.points), found, strict=True))
    failures = _grouped(
        (name, f"The {part} failed: {str(error).rstrip('.')}.{consequences.get(part, '')}")
        for name, local in named
        for part, error in local.errors
    )
    own = ((name, text) for name, local in named for text in local.warnings if text not in plan.warnings)
    return [*failures, *_grouped(own, len(found))]


def _grouped(warnings: Iterable[tuple[str, str]], points: int = 0) -> list[str]:
    """One line for warnings that differ in their numbers and quoted names alone. It quotes the first of them."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name, text in warnings:
        groups[re.sub(r"'[^']*'|\d[\d.,e+-]*", "", text)][name] = text
    lines = []
    for texts in groups.values():
        names = list(texts)
        first = next(iter(texts.values()))
        if len(names) == points and len(set(texts.values())) == 1:
            lines.append(first)
            continue
        more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
        others = f", and likewise at {', '.join(map(repr, names[1:_NAMED]))}{more}" if names[1:] else ""
        lines.append(f"At '{names[0]}'{others}: {first}")
    return lines
