"""The diagnostics of a fit. An error is `None` where the Hessian cannot give one."""

from dataclasses import dataclass, field

from hepsearch_root.frequentist.goodness import GoodnessOfFit
from hepsearch_root.model.treated import TreatedVariation
from hepsearch_root.procedures.diagnostics.shape_results import ShapeFit
from hepsearch_root.results import PRIVATE, Result


@dataclass(frozen=True)
class Yield:
    """Expected events in each bin, and their `sum`. The errors include all correlations, to first order."""

    values: list[float]
    errors: list[float] | None
    sum: float
    sum_error: float | None


@dataclass(frozen=True)
class Prediction:
    samples: dict[str, Yield]
    background: Yield
    total: Yield


@dataclass(frozen=True)
class ChannelYields:
    """One channel. `observed` is `None` if it is blinded, and `signal` names the samples that mu scales.

    `pre_fit` has mu = 1, and the errors of the constraints. `post_fit` is the best fit. In a blinded analysis it is the
    background-only fit to the other channels, or `None` if all are blinded.
    """

    name: str
    label: str
    edges: list[float] | None
    bin_labels: list[str] | None
    signal: list[str]
    observed: list[float] | None
    pre_fit: Prediction
    post_fit: Prediction | None
    shape_fit: ShapeFit | None = None
    """The fit as smooth curves, if a sample is a density."""


@dataclass(frozen=True)
class Region:
    """A channel's total count against its prediction after the fit.

    Its `use` is "fitted", "validation" or "blinded"; or "sidebands" if it is fitted but for a blinded window.
    `significance` is that of the difference, in standard deviations, and is negative for a deficit. `unmeasured` names
    free parameters of its background that act in no fitted channel. With any, the prediction has no `error`.
    """

    name: str
    use: str
    observed: float | None
    predicted: float
    error: float | None
    significance: float | None
    unmeasured: list[str]


@dataclass(frozen=True)
class Pull:
    """A constrained parameter: its fitted distance from its measurement, and its fitted error, both over its width."""

    name: str
    pull: float
    constraint: float | None
    per_bin: bool


@dataclass(frozen=True)
class Impact:
    """How far the estimate of mu moves when a parameter is held one error up, or down, from its fitted value.

    `up` and `down` use the fitted error; `pre_fit_up` and `pre_fit_down` the width of the constraint, if there is one.
    """

    name: str
    up: float
    down: float
    pre_fit_up: float | None
    pre_fit_down: float | None
    refitted: bool

    @property
    def size(self) -> float:
        return max(abs(self.up), abs(self.down))


@dataclass(frozen=True)
class Impacts:
    """What the `error` of mu is made of, in the `dataset` "observed" or "Asimov", whose best fit is at `mu`.

    An estimate at the bound mu = 0 does not move, so then an Asimov dataset stands in, with mu at the fit's upper
    error; in a blinded analysis, with mu = 1. `ranking` has the largest impact first. Each of the `groups` gives the
    part of the error that goes, in quadrature, when the group is held fixed. `statistical` is what stays when all
    constrained parameters are.
    """

    dataset: str
    mu: float
    error: float
    statistical: float
    systematic: float
    groups: dict[str, float]
    ranking: list[Impact]


@dataclass(frozen=True)
class Correlations:
    """Among the parameters that span bins, and the per-bin ones with the most impact. None is at a bound."""

    names: list[str]
    matrix: list[list[float]]


@dataclass(frozen=True)
class ProfileCurve:
    """`t` is -2 ln(profile likelihood ratio), or NaN where no fit converged.

    If `expected`, as in a blinded analysis, it is that of the background-only Asimov dataset.
    """

    mu: list[float]
    t: list[float]
    expected: bool


@dataclass(frozen=True)
class VariedTemplate:
    """A sample's yields in a channel with one parameter at 0, +1 and -1. `mc_errors` are the nominal's, and relative.

    `before` holds the variation as it was read, if it was treated or is mostly MC noise.
    """

    parameter: str
    channel: str
    sample: str
    nominal: list[float]
    up: list[float]
    down: list[float]
    mc_errors: list[float] | None
    before: TreatedVariation | None


@dataclass(frozen=True, repr=False)
class Diagnostics(Result):
    """`summed` adds up several channels that have the same bins and are not blinded.

    `notes` says why another part is `None`. There are `regions` if a channel is for validation, or the fit is of the
    background alone. `variations` are those of the systematics that matter most. `treated` lists all that were treated
    or are mostly MC noise.
    """

    yields: list[ChannelYields]
    summed: ChannelYields | None
    pulls: list[Pull]
    impacts: Impacts | None
    correlations: Correlations | None
    goodness_of_fit: GoodnessOfFit | None
    profile: ProfileCurve | None
    notes: list[str]
    regions: list[Region] = field(default_factory=list)
    variations: list[VariedTemplate] = field(default_factory=list, metadata=PRIVATE)
    treated: list[TreatedVariation] = field(default_factory=list, metadata=PRIVATE)

    @property
    def seed(self) -> int | None:
        """That of the toys for the goodness of fit, if there were any."""
        return self.goodness_of_fit.seed if self.goodness_of_fit else None
