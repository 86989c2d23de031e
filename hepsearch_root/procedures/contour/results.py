"""What `contour` returns."""

from dataclasses import dataclass

from hepsearch_root.fitting.best_fit import Fit
from hepsearch_root.frequentist.compatibility import Compatibility
from hepsearch_root.frequentist.exclusion.results import Line
from hepsearch_root.frequentist.goodness import GoodnessOfFit
from hepsearch_root.procedures.outcome import Outcome
from hepsearch_root.results import Result


@dataclass(frozen=True, repr=False)
class Region(Result):
    """The values of two parameters that are accepted at the level `cl`.

    `lines` are its closed outlines, which follow a bound where the region meets one. One that runs clockwise is a hole.
    `critical` has the least and the largest -2 ln(ratio) at which it ends. If toys calibrated it, `error` is the Monte
    Carlo error of its boundary in standard deviations, and `asymptotic` has the outlines by Wilks's theorem.
    """

    cl: float
    lines: list[Line]
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    critical: tuple[float, float]
    error: float | None = None
    asymptotic: list[Line] | None = None


@dataclass(frozen=True, repr=False)
class Regions(Result):
    """The regions of the parameters `x` and `y`. `reason` says why they come from that `engine`.

    `fits` were made to the data, and `toys` were thrown at each of so many `toy_points`.
    """

    x: str
    y: str
    levels: list[Region]
    engine: str
    reason: str
    fits: int
    toys: int | None = None
    toy_points: int | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class ChannelCompatibility(Compatibility):
    """The test of one value of `poi`, the `common` fit, against one for each channel, which are the `parameters`."""

    poi: str
    parameters: list[str]
    common: float
    common_interval: tuple[float, float] | None


@dataclass(frozen=True, repr=False, kw_only=True)
class ContourResult(Outcome):
    """`fit` has the value and the interval of every parameter of interest.

    With one for each channel there is a `compatibility`, and there are `regions` only if the channels are two.
    """

    kind = "contour"

    fit: Fit
    regions: Regions | None
    compatibility: ChannelCompatibility | None = None
    goodness_of_fit: GoodnessOfFit | None = None
