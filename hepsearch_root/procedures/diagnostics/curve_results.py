"""The curves that only figures need. A point that the engine could not reach is NaN."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Histograms:
    """The probability of each bin of a test statistic, under background only and with the signal `mu`.

    The first bin includes all that is below it. `asymptotic` has the two by the large-sample laws, beside another
    engine's. The critical region starts at `threshold`.
    """

    statistic: str
    mu: float
    edges: list[float]
    background: list[float]
    signal: list[float]
    asymptotic: tuple[list[float], list[float]] | None
    observed: float | None
    threshold: float | None


@dataclass(frozen=True)
class PowerCurve:
    """The probability of a discovery against mu, over the post-fit background."""

    mu: list[float]
    power: list[float]


@dataclass(frozen=True)
class Curves:
    """A part is `None` if the command has no use for it, or if `notes` says why it could not be computed."""

    discovery_statistic: Histograms | None = None
    limit_statistic: Histograms | None = None
    power: PowerCurve | None = None
    notes: list[str] = field(default_factory=list)
