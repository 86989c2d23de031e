"""The search at one point of a scan, as if no other had been looked at."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from hepsearch_root.bayesian import factors
from hepsearch_root.errors import ComputationError, HepsearchError
from hepsearch_root.frequentist.engine_choice import choose_engine
from hepsearch_root.frequentist.settings import PROFILE_RATIO
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.replicas import error, estimate
from hepsearch_root.procedures.exclusion.theory import Theory
from hepsearch_root.procedures.method import Method, warnings_after
from hepsearch_root.procedures.scan.plan import Point
from hepsearch_root.procedures.scan.settings import B10_TOLERANCE, ScanSettings
from hepsearch_root.procedures.search import Search
from hepsearch_root.procedures.search_results import Bands, CLsPoint
from hepsearch_root.procedures.search_runs import reported_fit
from hepsearch_root.sampling.asymptotic import AsymptoticEngine
from hepsearch_root.sampling.experiment import Experiment

NEGLIGIBLE_CLS = 1e-9
"""A CLs below this in every band is the asymptotic one: its digits decide nothing, and no toy would reach it."""


@dataclass
class Local:
    """What is known of one point so far. `values` are fields of `ScanPoint`.

    `null` is its background-only fit, and `scale` one standard deviation of its signal. `integration` names the method
    of its Bayes factor. `known_background` is given if its p-value is the exact tail of one Poisson count.
    """

    values: dict[str, Any] = field(default_factory=dict)
    errors: list[tuple[str, HepsearchError]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    expected_from: str = "post-fit"
    null: Array | None = None
    scale: float = math.nan
    integration: str | None = None
    known_background: float | None = None

    @contextmanager
    def attempting(self, part: str) -> Iterator[None]:
        """Record the failure of a part, and go on with the next."""
        try:
            yield
        except HepsearchError as stop:
            self.errors.append((part, stop.with_traceback(None)))
        except (ArithmeticError, ValueError) as stop:  # from a root finder or a matrix routine
            self.errors.append((part, ComputationError(f"{type(stop).__name__}: {stop}")))

    def set_evidence(self, log_b10: float, log_b10_error: float | None, integration: str) -> None:
        self.values["log10_b10"] = log_b10 / math.log(10)
        self.values["log_b10_error"] = log_b10_error
        self.integration = integration

    @property
    def tested(self) -> bool:
        return self.values.get("log10_p") is not None


def search_point(settings: ScanSettings, point: Point) -> Local:
    """The test must succeed. A limit or a Bayes factor may then fail on its own."""
    local = Local()
    with local.attempting("test"):
        experiment = Experiment(point.workspace(), settings.minimizer)
        engine = choose_engine(experiment, settings.engine, settings.toys)
        search = Search(engine, PROFILE_RATIO, settings.levels)
        found = _test(search)
        scale = experiment.scale
        fit = reported_fit(experiment)
        Method.of(engine, PROFILE_RATIO.name)  # refuses if too many fits failed
        local.values = found | {"engine": engine.name, "mu_hat": fit.mu_hat, "mu_error": fit.mu_error}
        local.values["signed"] = fit.signed
        local.null = experiment.observed.point(0.0)
        local.scale = scale
        local.expected_from = experiment.expected_from
        if not fit.valid:
            local.warnings += fit.list_warnings()[:1]
    if local.errors:
        return local
    local.warnings += warnings_after(engine)
    is_one_tail = experiment.is_monotonic and not experiment.model.two_sided
    if engine.is_exact and is_one_tail and experiment.is_plain_count and experiment.signal[0] > 0:
        local.known_background = float(experiment.null.centre[0])
    if settings.limits:
        with local.attempting("limit"):
            found = _limits(search)
            Method.of(engine, PROFILE_RATIO.name)
            local.values |= found
            local.warnings += warnings_after(engine) + search.notes
    if settings.cls and point.theory is not None:
        with local.attempting("CLs"):
            found = _test_theory(search, point.theory)
            Method.of(engine, PROFILE_RATIO.name)
            local.values |= found
            local.warnings += warnings_after(engine)
    if settings.bayes != "none" and not (experiment.blinded or experiment.model.envelope.has_choices):
        with local.attempting("Bayes factor"):
            if point.all_data is not None:
                experiment = Experiment(point.all_data(), settings.minimizer)
            add_evidence(local, experiment, settings)
    return local


def add_evidence(local: Local, experiment: Experiment, settings: ScanSettings) -> None:
    """Give a point its Bayes factor, and its credible limit if one is asked for."""
    priors = [settings.prior] if settings.interval_prior is None else [settings.prior, settings.interval_prior]
    test, *intervals = factors.weigh(experiment, priors, settings.integration())
    log_b01 = factors.log_b01(test)
    spread = error(log_b01) if test.marginal.sampled else None
    if spread is not None and 2 * spread > B10_TOLERANCE:
        raise ComputationError(f"ln B10 has an error of {spread:.2g}, which is too large to use. Ask for more samples")
    local.set_evidence(-float(log_b01[0]), spread, test.marginal.integrator.name)
    for posterior in intervals:
        if obstacle := posterior.why_no_regions(settings.levels.cl):
            local.warnings.append(f"There is no credible limit: under the prior {posterior.prior}, {obstacle}.")
        else:
            local.values["credible_upper"] = float(posterior.quantile(settings.levels.cl)[0])


def _test(search: Search) -> dict[str, Any]:
    found = search.discovery
    keys = "p", "z", "log10_p", "z_error", "is_bound", "statistic"
    return {key: getattr(found, key) for key in keys}


def _test_theory(search: Search, theory: Theory) -> dict[str, Any]:
    found: dict[str, Any] = {"cls": _cls(search, theory.mu)}
    if theory.down and theory.up and not search.engine.experiment.blinded:
        found["cls_theory_down"] = _cls(search, theory.down).observed
        found["cls_theory_up"] = _cls(search, theory.up).observed
    return found


def _cls(search: Search, mu: float) -> CLsPoint:
    formula = Search(AsymptoticEngine(search.engine.experiment), search.statistics, search.levels).cls_at(mu)
    if not search.engine.has_datasets or max(formula.observed or 0.0, *formula.expected) < NEGLIGIBLE_CLS:
        return formula
    return search.cls_at(mu)


def _limits(search: Search) -> dict[str, Any]:
    limit = search.upper_limit
    edge = estimate(search.edge)
    edge_error = error(search.edge)
    bands = Bands(limit.observed, limit.expected, limit.observed_error, limit.expected_errors, None, limit.engine)
    return {"upper_limit": bands, "edge": edge, "edge_error": edge_error}
