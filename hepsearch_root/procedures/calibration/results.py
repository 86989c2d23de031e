"""The results of `belt`, `power`, `calibrate` and `coverage`. Lists run along `mu`, or along `alpha`.

Every `*_errors` list holds Monte Carlo errors, and is `None` for exact sums.
"""

from dataclasses import dataclass

from hepsearch_root.frequentist.inversion import Interval
from hepsearch_root.procedures.method import Method
from hepsearch_root.procedures.outcome import Outcome
from hepsearch_root.results import Result

Curve = list[float | None]


@dataclass(frozen=True, repr=False, kw_only=True)
class Belt(Outcome):
    """A confidence belt. At each `mu`, values of the `observable` from `lower` to `upper` are accepted, ends included.

    The observable is "count" or "best-fit mu". A side with nothing rejected is open: 0, or infinity. `probability` is
    that of acceptance. With `sharp`, the observable alone decides. Otherwise the ordering uses all the data, and each
    edge cuts off as much probability as is rejected on its side. `interval` is that of the `observed` value.
    """

    kind = "belt"

    ordering: str
    cl: float
    nuisances: str
    given: str | None
    observable: str
    sharp: bool
    mu: list[float]
    lower: list[int | float]
    upper: list[int | float]
    probability: list[float]
    observed: int | float | None
    interval: Interval | None
    method: Method

    def accepting(self, value: float) -> list[float]:
        """The belt read the other way: those of `mu` at which this value of the observable is accepted."""
        return [mu for mu, lower, upper in zip(self.mu, self.lower, self.upper, strict=True) if lower <= value <= upper]


@dataclass(frozen=True, repr=False)
class PValueCurve(Result):
    """p0 = P(T >= t | background) against p1 = P(T <= t | `mu`), as t runs over the values of the statistic.

    The nearer the curve keeps to the axes, the better the two hypotheses are told apart.
    """

    mu: float
    p0: list[float]
    p1: list[float]
    observed_p0: float | None
    observed_p1: float | None


@dataclass(frozen=True, repr=False, kw_only=True)
class PowerResult(Outcome):
    """A Neyman-Pearson test at the level `alpha`, against the simple `alternative`, or if that is `None`, any mu > 0.

    It rejects where the statistic is `critical_value` or more; for a single count, from `critical_count` on. `size` is
    the probability of that under the background, and `power` that at each `mu`. The power reaches `cl` at `edge`.
    `alternative_power` is that against the simple alternative.
    """

    kind = "power"

    alpha: float
    alternative: float | None
    critical_value: float
    critical_count: int | None
    size: float
    alternative_power: float | None
    cl: float
    edge: float
    edge_error: float | None
    mu: list[float]
    power: list[float]
    power_errors: list[float] | None
    p0_p1: PValueCurve
    method: Method


@dataclass(frozen=True, repr=False, kw_only=True)
class Repetition(Outcome):
    """A method, by its `name`, run on so many `datasets`: the outcomes of an exact sum, or toys, as `engine` says.

    They are drawn with the nuisance parameters at `truth`. `method` records how the method itself was computed.
    """

    name: str
    engine: str
    datasets: int
    truth: dict[str, float]
    method: Method


@dataclass(frozen=True, repr=False, kw_only=True)
class Calibration(Repetition):
    """The null distribution of a p-value: `size` is P(p <= alpha) under the background.

    Each of the `verdicts` is "liberal", "conservative", or "exact" to 1%; with toys, "exact within errors" if it is
    within three of them. `verdict` is the first of these that any level gets.
    """

    kind = "calibrate"

    alpha: list[float]
    size: list[float]
    size_errors: list[float] | None
    verdicts: list[str]
    verdict: str


@dataclass(frozen=True, repr=False)
class CoverageCurve(Result):
    """The probability that the hull of the reported set holds the true mu: `overall`, and given each outcome.

    An entry is `None` where that outcome of the test is too rare to tell.
    """

    overall: Curve
    given_discovery: Curve
    given_no_discovery: Curve
    overall_errors: Curve | None
    given_discovery_errors: Curve | None
    given_no_discovery_errors: Curve | None


@dataclass(frozen=True, repr=False, kw_only=True)
class Coverage(Repetition):
    """Coverage against the true `mu`. `power` is the probability of a discovery.

    `curves` has one entry, by the method's name; or for "search", "unconditional" and "conditional". The level stated
    is `cl_given_discovery` after a discovery and `cl_given_no_discovery` otherwise, and `claimed` is its mean.
    """

    kind = "coverage"

    discovery_z: float
    cl_given_discovery: float
    cl_given_no_discovery: float
    mu: list[float]
    power: list[float]
    claimed: list[float]
    curves: dict[str, CoverageCurve]
