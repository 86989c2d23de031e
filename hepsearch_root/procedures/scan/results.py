"""The result of a scan. Every `*_error` of a p-value, a limit or an edge is a Monte Carlo error, or `None`."""

from dataclasses import dataclass, field

from hepsearch_root.fitting.best_fit import SignedFit
from hepsearch_root.frequentist.exclusion.results import Axis, ExcludedRegion, Range
from hepsearch_root.frequentist.goodness import GoodnessOfFit
from hepsearch_root.model.cross_sections import CrossSection
from hepsearch_root.model.workspace import InputFile
from hepsearch_root.procedures.outcome import Outcome
from hepsearch_root.procedures.search_results import Bands, CLsPoint
from hepsearch_root.results import Result


@dataclass(frozen=True, repr=False)
class ScanPoint(Result):
    """One channel or hypothesis. What was not computed, is blinded or has failed is `None`; `failure` says why.

    `position` is its mass, and `coordinates` are its values in a patch set or the ends of its window. `p` and `z` are
    local; with `is_bound`, `p` is an upper bound. `statistic` is the value of the one that `method.statistic`
    names: q0 for "lr", or the count. `global_p` is the probability of as large an excess anywhere in the scan, found
    by `global_method`. `edge` is the sensitivity edge of the local test.

    `exclusive` is the posterior probability that this is the one signal, and `inclusion` that it has a signal, whatever
    the other channels have. `log_b10_error` is the Monte Carlo error of ln B10. `credible_upper` is the limit
    under the interval prior, if one was given. `signed` is the best fit with the signal allowed below 0.

    `cls` is CLs at the signal strength that the theory predicts, which is 1 by default. `cls_theory_down` and
    `cls_theory_up` are the observed CLs with that prediction one standard deviation down and up. `cross_section` is
    the theory's, and `cross_section_limit` is the upper limit as a cross-section.
    """

    name: str
    position: float | None = None
    coordinates: dict[str, float | str] = field(default_factory=dict)
    engine: str | None = None
    failure: str | None = None
    p: float | None = None
    z: float | None = None
    log10_p: float | None = None
    z_error: float | None = None
    is_bound: bool = False
    statistic: float | None = None
    mu_hat: float | None = None
    mu_error: float | None = None
    upper_limit: Bands | None = None
    edge: float | None = None
    edge_error: float | None = None
    bonferroni: float | None = None
    sidak: float | None = None
    holm: float | None = None
    global_p: float | None = None
    global_z: float | None = None
    global_method: str | None = None
    b10: float | None = None
    log10_b10: float | None = None
    log_b10_error: float | None = None
    credible_upper: float | None = None
    exclusive: float | None = None
    inclusion: float | None = None
    cls: CLsPoint | None = None
    cls_theory_down: float | None = None
    cls_theory_up: float | None = None
    cross_section: CrossSection | None = None
    cross_section_limit: Bands | None = None
    signed: SignedFit | None = None


@dataclass(frozen=True, repr=False)
class Upcrossings(Result):
    """The estimate of Gross and Vitells. In background toys, the local Z rises through `level` `mean` times a scan."""

    level: float
    mean: float
    mean_error: float
    p: float
    z: float


@dataclass(frozen=True, repr=False)
class GlobalDiscovery(Result):
    """The largest excess, at the point `name`. `p`, `z` and `claimed` are global.

    Nothing is `claimed` if the model is rejected even with that signal. For independent tests, `method` is "exact",
    "sidak" or "exact and sidak"; else "toys", "tilted toys" (importance sampling), "upcrossings" or "bonferroni".
    `trials` counts the points, failed ones too, and `trials_factor` is `p` over `local_p`.
    `bonferroni_ratio`, which is `bonferroni_p` over `p`, shows how conservative that bound is.
    """

    name: str
    position: float | None
    local_p: float
    local_z: float
    p: float
    z: float
    log10_p: float
    p_error: float | None
    z_error: float | None
    method: str
    threshold_z: float
    claimed: bool
    trials: int
    trials_factor: float | None
    bonferroni_p: float
    bonferroni_ratio: float | None
    upcrossings: Upcrossings | None


@dataclass(frozen=True)
class Spectrum:
    """One channel's counts, and what is expected in them after the fits without and with the signal."""

    channel: str
    label: str
    edges: list[float] | None
    observed: list[float]
    background: list[float]
    with_signal: list[float]


@dataclass(frozen=True, repr=False)
class BackgroundFit(Result):
    """How well the model describes the data, alone and with the signal of the largest excess, at the point `name`.

    It is `rejected` if it fails even with that signal.
    """

    name: str
    background_only: GoodnessOfFit
    with_signal: GoodnessOfFit
    rejected: bool
    spectra: list[Spectrum]


@dataclass(frozen=True, repr=False)
class NoSignal(Result):
    """The posterior probability that there is no signal anywhere, under two priors.

    `exclusive`: at most one point has a signal, and none with probability `prior`. `independent`: each channel has one
    at an unknown rate, whose posterior mean is `rate`; none has with the prior probability `independent_prior`. If that
    model does not apply, `refusal` says why.
    """

    exclusive: float
    prior: float
    independent: float | None
    rate: float | None
    refusal: str | None
    independent_prior: float | None = None


@dataclass(frozen=True, repr=False)
class ScanMethod(Result):
    """The record of a scan.

    `kind` is "table", "channels", "hypotheses", "peaks" or "windows". `engines` counts the points of each engine.
    `global_toys` are plain background toys, and `tilted_toys` those aimed at the far tail. `failed_fits` counts the
    fits to toys that did not converge. `bayes_factors` says how those were computed.
    """

    kind: str
    independent: bool
    engines: dict[str, int]
    statistic: str
    cl: float
    discovery_z: float
    expected_from: str
    global_toys: int
    tilted_toys: int
    failed_fits: int
    seed: int
    bayes_factors: str | None
    version: str
    inputs: tuple[InputFile, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True, repr=False, kw_only=True)
class ScanResult(Outcome):
    """`channels` are the points, in the order given. A blinded scan has neither `discovery` nor `no_signal`.

    `background_fit` is `None` for a table, whose rows have no common fit, and for a blinded scan.
    `axis` is the title of the points' positions, and `unit` that of the signal strength; either may be empty.

    With one of `axes`, a theory has `excluded_ranges` for each curve. With two, it has an `excluded_region`.
    """

    kind = "scan"

    name: str
    axis: str
    unit: str
    discovery: GlobalDiscovery | None
    background_fit: BackgroundFit | None = None
    no_signal: NoSignal | None
    channels: list[ScanPoint]
    method: ScanMethod
    axes: tuple[Axis, ...] = ()
    cross_section_unit: str = ""
    excluded_ranges: dict[str, list[Range]] | None = None
    excluded_region: ExcludedRegion | None = None
