"""The results of the frequentist search and of its parts. Every `*_error` is a Monte Carlo error, or `None`."""

import math
from dataclasses import dataclass

from hepsearch_root.fitting.best_fit import Fit
from hepsearch_root.frequentist.cls import BANDS
from hepsearch_root.frequentist.inversion import Interval
from hepsearch_root.procedures.bayes import summaries
from hepsearch_root.procedures.diagnostics.curve_results import Curves
from hepsearch_root.procedures.diagnostics.results import Diagnostics, GoodnessOfFit
from hepsearch_root.procedures.method import Method
from hepsearch_root.procedures.outcome import Outcome
from hepsearch_root.procedures.settings import Levels
from hepsearch_root.results import Result

Z_PER_PRECISION = 1.5
"""A precision of 2% asks for Z to 0.03."""

CLS_PER_PRECISION = 2.5
"""A precision of 2% asks for a CLs near 0.05 or above to 5%."""

LENIENCE = 2.0
"""The outer bands and the sensitivity edge rest on rare outcomes, and are asked for only half as precisely."""

PARTS = {
    "discovery": "discovery test",
    "upper_limit": "upper limit",
    "upper_limit.conditional": "conditional limit",
    "interval": "interval",
    "interval.conditional": "conditional interval",
    "sensitivity": "sensitivity",
    "diagnostics": "diagnosis of the fit",
}
"""The parts of a search that can fail on their own: the key of each, and its name in a sentence."""


def _relative(error: float | None, value: float | None) -> float:
    return error / value if error and value and math.isfinite(value) else 0.0


def z_roughness(z: float | None, error: float | None) -> float:
    """The error of a significance, on the scale of `precision`. One that shows no excess need not be precise."""
    if z is None or error is None or not 0 < z < math.inf:
        return 0.0
    return error / Z_PER_PRECISION


@dataclass(frozen=True, repr=False)
class Discovery(Result):
    """The test of the background hypothesis. What was observed is `None` in a blinded analysis.

    With `is_bound`, no toy reached the observation: `p` is an upper bound, and `z` a lower one. A deficit has Z = 0
    asymptotically, but p = 1 and Z = -inf otherwise, since every outcome is then at least as extreme.
    A claim is `withheld` if Z passes the threshold, but the background's smooth function is rejected by the data.
    """

    engine: str
    threshold_z: float
    p: float | None = None
    z: float | None = None
    log10_p: float | None = None
    claimed: bool | None = None
    p_error: float | None = None
    z_error: float | None = None
    is_bound: bool = False
    statistic: float | None = None
    asymptotic_z: float | None = None
    conditioning_z: float | None = None
    withheld: bool = False

    def roughness(self) -> float:
        return z_roughness(self.z, self.z_error)


@dataclass(frozen=True, repr=False)
class Bands(Result):
    """An observed value, and those at the -2, -1, 0, +1, +2 sigma quantiles of the statistic without a signal."""

    observed: float | None
    expected: list[float]
    observed_error: float | None
    expected_errors: list[float] | None
    asymptotic: "Bands | None"
    engine: str


@dataclass(frozen=True, repr=False)
class CLsPoint(Bands):
    """CLs at one mu."""

    mu: float

    def roughness(self) -> float:
        pairs = (
            (self.observed_error, self.observed),
            (self.expected_errors and self.expected_errors[2], self.expected[2]),
        )
        # A CLs far below any level in use is needed only to a factor.
        return max((error or 0.0) / max(value or 0.0, 0.05) for error, value in pairs) / CLS_PER_PRECISION


@dataclass(frozen=True)
class CLsCurve:
    """CLs where the search for the limit went, and with `curves`, between. `expected` has one list for each band."""

    mu: list[float]
    observed: list[float] | None
    expected: list[list[float]]


@dataclass(frozen=True, repr=False)
class UpperLimit(Bands):
    """The CLs limit. `conditional` is that given no discovery; it is infinite if those data can exclude nothing."""

    cl: float
    curve: CLsCurve
    conditional: float | None = None
    conditional_error: float | None = None

    def roughness(self) -> float:
        bands = zip(BANDS, self.expected_errors or (0.0,) * len(BANDS), self.expected, strict=True)
        expected = (_relative(error, limit) / (LENIENCE if abs(band) > 1 else 1) for band, error, limit in bands)
        observed = _relative(self.observed_error, self.observed)
        return max(observed, _relative(self.conditional_error, self.conditional), *expected)


@dataclass(frozen=True, repr=False)
class Intervals(Result):
    """The two-sided intervals, with likelihood-ratio ordering. `conditional` exists if a discovery is claimed.

    An interval with holes is given as its hull; `pieces` has the parts, and `errors` the errors of the ends.
    """

    engine: str
    cl: float
    unconditional: Interval | None
    conditional: Interval | None
    asymptotic: Interval | None
    pieces: dict[str, tuple[tuple[float, float], ...]]
    errors: dict[str, tuple[float, float] | None]

    @staticmethod
    def of(
        engine: str,
        cl: float,
        unconditional: Interval | None = None,
        conditional: Interval | None = None,
        asymptotic: Interval | None = None,
    ) -> "Intervals":
        both = {"unconditional": unconditional, "conditional": conditional}
        pieces = {name: found.pieces for name, found in both.items() if found}
        errors = {name: found.errors for name, found in both.items() if found}
        return Intervals(engine, cl, unconditional, conditional, asymptotic, pieces, errors)

    def roughness(self, sigma: float) -> float:
        """The largest error of an end, relative to the width or to one standard deviation of mu, whichever is more."""
        relative_errors = [
            _relative(max(found.errors), max(found.upper - found.lower, sigma))
            for found in (self.unconditional, self.conditional)
            if found and found.errors
        ]
        return max(relative_errors, default=0.0)


@dataclass(frozen=True, repr=False)
class Sensitivity(Result):
    """A signal of `edge` or more is discovered with probability `power` or more, at the best-fit nuisance parameters.

    `expected_z` is the median significance for mu = 1; above 10, it is the asymptotic one. The critical region starts
    at the statistic's `critical_value`.
    """

    engine: str
    power: float
    edge: float
    edge_error: float | None
    asymptotic_edge: float | None
    expected_z: float | None
    expected_z_error: float | None
    critical_value: float

    def roughness(self) -> float:
        edge = _relative(self.edge_error, self.edge) / LENIENCE
        return max(edge, z_roughness(self.expected_z, self.expected_z_error))


@dataclass(frozen=True, repr=False, kw_only=True)
class FitResult(Outcome):
    kind = "fit"
    released_keys = ("notes",)

    fit: Fit
    diagnostics: Diagnostics
    minimizer: str


@dataclass(frozen=True, repr=False, kw_only=True)
class SignificanceResult(Outcome):
    kind = "significance"

    discovery: Discovery
    expected_z: float | None
    """In a blinded analysis, the median significance for mu = 1."""
    goodness_of_fit: GoodnessOfFit | None
    method: Method
    curves: Curves | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class LimitResult(Outcome):
    """Holds `upper_limit`; or if one mu was asked about, `cls`."""

    kind = "limit"

    upper_limit: UpperLimit | None
    cls: CLsPoint | None
    goodness_of_fit: GoodnessOfFit | None
    method: Method
    curves: Curves | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class SearchResult(Outcome):
    """The whole search. A part that could not be computed is `None`, and `failures` has its key and the reason.

    The parts from `bayes` to `integration` are those of the Bayesian search, if it was asked for.
    """

    kind = "search"

    fit: Fit
    discovery: Discovery | None
    upper_limit: UpperLimit | None
    interval: Intervals | None
    sensitivity: Sensitivity | None
    bayes: summaries.BayesFactor | None = None
    posterior: summaries.CompletePosterior | None = None
    credible: summaries.Credible | None = None
    conditional_test: summaries.ConditionalTest | None = None
    simple_test: summaries.ConditionalTest | None = None
    integration: summaries.IntegrationRecord | None = None
    diagnostics: Diagnostics | None
    curves: Curves | None = None
    failures: dict[str, str]
    levels: Levels
    method: Method
