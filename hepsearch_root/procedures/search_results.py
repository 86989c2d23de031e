"""The results of the frequentist search and of its parts. Every `*_error` is a Monte Carlo error, or `None`."""

from dataclasses import dataclass

from hepsearch_root.fitting.best_fit import Fit
from hepsearch_root.frequentist.cls import BANDS
from hepsearch_root.frequentist.goodness import GoodnessOfFit
from hepsearch_root.frequentist.inversion import Interval
from hepsearch_root.frequentist.settings import Levels
from hepsearch_root.procedures.bayes import summaries
from hepsearch_root.procedures.diagnostics.curve_results import Curves
from hepsearch_root.procedures.diagnostics.results import Diagnostics
from hepsearch_root.procedures.method import Method
from hepsearch_root.procedures.outcome import Outcome
from hepsearch_root.results import Result

EXPECTED_TITLES = [f"expected {band:+d} sigma" if band else "expected median" for band in BANDS]
"""The name of each band."""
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


@dataclass(frozen=True, repr=False)
class Discovery(Result):
    """The test of the background hypothesis. What was observed is `None` in a blinded analysis.

    With `is_bound`, no toy reached the observation: `p` is an upper bound, and `z` a lower one. A deficit has Z = 0
    asymptotically, but p = 1 and Z = -inf otherwise, since every outcome is then at least as extreme.
    A claim is `withheld` if Z passes the threshold, but the background's smooth function is rejected by the data.
    In a `two_sided` test, `p` counts both tails, and `z` is still the one-sided significance of that `p`.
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
    two_sided: bool = False


@dataclass(frozen=True, repr=False)
class Bands(Result):
    """An observed value, and those at the -2, -1, 0, +1, +2 sigma quantiles of the statistic without a signal."""

    observed: float | None
    expected: list[float]
    observed_error: float | None
    expected_errors: list[float] | None
    asymptotic: "Bands | None"
    engine: str

    @property
    def median(self) -> float:
        """The value that is expected without a signal."""
        return self.expected[BANDS.index(0)]

    def scaled(self, factor: float) -> "Bands":
        """The same limits in another unit."""
        return Bands(
            observed=None if self.observed is None else factor * self.observed,
            expected=[factor * value for value in self.expected],
            observed_error=None if self.observed_error is None else factor * self.observed_error,
            expected_errors=self.expected_errors and [factor * error for error in self.expected_errors],
            asymptotic=self.asymptotic and self.asymptotic.scaled(factor),
            engine=self.engine,
        )


@dataclass(frozen=True, repr=False)
class CLsPoint(Bands):
    """CLs at one mu."""

    mu: float


@dataclass(frozen=True)
class CLsCurve:
    """CLs where the search for the limit went, and with `curves`, between. `expected` has one list for each band."""

    mu: list[float]
    observed: list[float] | None
    expected: list[list[float]]


@dataclass(frozen=True, repr=False)
class UpperLimit(Bands):
    """The CLs limit. `conditional` is that given no discovery; it is infinite if those data can exclude nothing.

    Every mu above a limit is excluded. `allowed` has the pieces of mu >= 0 that the observation does not exclude:
    from 0 to the limit, with gaps if the signal turns back.
    """

    cl: float
    curve: CLsCurve
    conditional: float | None = None
    conditional_error: float | None = None
    allowed: tuple[tuple[float, float], ...] = ()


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
