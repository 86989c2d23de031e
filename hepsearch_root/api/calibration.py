"""How methods behave over repeated experiments: power, belts, size and coverage."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, Unpack

from hepsearch_root.api.compare import open_bench
from hepsearch_root.api.session import Options, destinations
from hepsearch_root.errors import InputError
from hepsearch_root.frequentist.neyman import ORDERINGS
from hepsearch_root.numerics.tails import log_p_from_z, z_from_log_p
from hepsearch_root.procedures.calibration.belt import run_belt
from hepsearch_root.procedures.calibration.coverage import SEARCH, run_coverage, search_procedures, single_procedure
from hepsearch_root.procedures.calibration.grid import Points, numbers
from hepsearch_root.procedures.calibration.power import run_power
from hepsearch_root.procedures.calibration.repetition import Repeater
from hepsearch_root.procedures.calibration.results import Belt, Calibration, Coverage, PowerResult
from hepsearch_root.procedures.calibration.size import run_calibration
from hepsearch_root.procedures.comparison.bench import Choices, Discrepancy
from hepsearch_root.procedures.comparison.compare import method_name
from hepsearch_root.procedures.comparison.intervals import INTERVALS
from hepsearch_root.procedures.comparison.p_values import P_VALUES
from hepsearch_root.procedures.settings import MAX_DISCOVERY_Z, Levels

LEAST_ALPHA = math.exp(log_p_from_z(MAX_DISCOVERY_Z))


def power(
    source: Any,
    *,
    discovery_z: float | None = None,
    alpha: float | None = None,
    alternative: float | None = None,
    cl: float = 0.95,
    mu: Points = None,
    **options: Unpack[Options],
) -> PowerResult:
    """A Neyman-Pearson test of the background: its critical region, size and power curve, and p0 against p1.

    Its level is `alpha`, or `discovery_z` standard deviations; by default 5. With an `alternative`, it is the test
    against that one mu, by the ratio of the two likelihoods; otherwise against any signal. `mu` are the points of the
    power curve, and `cl` the power that the sensitivity region asks for. Other options are as for `search`.
    """
    if alpha is not None:
        if discovery_z is not None:
            raise InputError("give the level in one way: alpha or discovery_z")
        discovery_z = z_from_log_p(math.log(_check_alpha(alpha, 0.5)))
    if alternative is not None and not (isinstance(alternative, Real) and 0 < alternative < math.inf):
        raise InputError(f"the alternative is a finite mu above 0, not {alternative}")
    levels, mus = Levels(5.0 if discovery_z is None else discovery_z, cl=cl), numbers("mu", mu)
    files = destinations(options)
    with open_bench(source, Choices(levels), options) as bench:
        result = run_power(bench.standard(), bench.statistics, levels, alternative and float(alternative), mus)
    return files.write(result)


def belt(
    source: Any,
    *,
    ordering: str = "likelihood_ratio",
    cl: float = 0.95,
    mu: Points = None,
    nuisances: str = "profiled",
    conditional: bool = False,
    discovery_z: float = 5.0,
    background_prior: str = "jeffreys",
    **options: Unpack[Options],
) -> Belt:
    """The confidence belt of an `ordering` at the values `mu`, and the observed interval.

    The orderings are central, density, likelihood_ratio, upper and lower. Other options are as for `compare`.
    """
    name, mus = method_name(ordering, ORDERINGS), numbers("mu", mu)
    files = destinations(options)
    levels = Levels(discovery_z, cl=cl)
    choices = Choices(levels, nuisances=nuisances, conditional=conditional, background_prior=background_prior)
    with open_bench(source, choices, options) as bench:
        result = run_belt(bench, name, mus)
    return files.write(result)


def calibrate(
    source: Any,
    *,
    method: str = "plug_in",
    alpha: Points = None,
    truth: Mapping[str, float] | None = None,
    datasets: int = 2000,
    gamma: float = 1e-9,
    background_prior: str = "jeffreys",
    discrepancy: Discrepancy | None = None,
    **options: Unpack[Options],
) -> Calibration:
    """How often a p-value `method` of `compare` gives p <= `alpha` when there is no signal.

    The method is run in full on at most so many `datasets`: all likely outcomes if they are that few, or else toys.
    They are drawn with the nuisance parameters at their background-only fit, except those given in `truth`, as in
    `{"b": 3.0}`. The other options, those of `compare`, are the method's own.
    """
    name, alphas = method_name(method, list(P_VALUES)), numbers("alpha", alpha)
    for level in alphas or ():
        _check_alpha(level, 1.0)
    files = destinations(options)
    choices = Choices(gamma=gamma, background_prior=background_prior, discrepancy=discrepancy)
    with open_bench(source, choices, options) as bench:
        result = run_calibration(Repeater(bench, truth, datasets), name, alphas)
    return files.write(result)


def coverage(
    source: Any,
    *,
    method: str = SEARCH,
    interval: str | None = None,
    limit: str | None = None,
    mu: Points = None,
    truth: Mapping[str, float] | None = None,
    datasets: int = 2000,
    cl: float = 0.95,
    interval_cl: float | None = None,
    discovery_z: float = 5.0,
    nuisances: str = "profiled",
    conditional: bool = False,
    gamma: float = 1e-9,
    background_prior: str = "jeffreys",
    **options: Unpack[Options],
) -> Coverage:
    """How often what is reported holds the true `mu`: overall, and given each outcome of the discovery test.

    `method` is an interval method of `compare`, at the level `cl`; or "search", the whole procedure. That reports an
    `interval` (likelihood_ratio) at `interval_cl` (0.68) after a discovery, and otherwise a `limit` (cls) at `cl`, and
    is followed both with and without conditioning. `truth` and `datasets` are as for `calibrate`.
    """
    name, mus = method_name(method, [SEARCH, *INTERVALS]), numbers("mu", mu)
    if name != SEARCH and (interval, limit, interval_cl) != (None, None, None):
        raise InputError(f"interval, limit and interval_cl belong to the method 'search'. The level of {name} is cl.")
    pair = method_name(interval or "likelihood_ratio", list(INTERVALS)), method_name(limit or "cls", list(INTERVALS))
    levels = Levels(discovery_z, 0.68 if interval_cl is None else interval_cl, cl)
    choices = Choices(
        levels, nuisances=nuisances, conditional=conditional, gamma=gamma, background_prior=background_prior
    )
    files = destinations(options)
    with open_bench(source, choices, options) as bench:
        procedures = search_procedures(bench, *pair) if name == SEARCH else single_procedure(bench, name)
        result = run_coverage(Repeater(bench, truth, datasets), name, procedures, mus)
    return files.write(result)


def _check_alpha(alpha: float, below: float) -> float:
    if not (isinstance(alpha, Real) and LEAST_ALPHA <= alpha < below):
        raise InputError(f"alpha is a probability from {LEAST_ALPHA:.0e} to below {below:g}, not {alpha}")
    return float(alpha)
