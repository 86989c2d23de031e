"""Injection tests: how the signed best fit scatters over pseudo-experiments with a known signal."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.execution.executor import Executor
from hepsearch_root.execution.progress import progress
from hepsearch_root.fitting.fits import Fits
from hepsearch_root.fitting.fitter import Fitter, Minimizer
from hepsearch_root.fitting.newton import Status
from hepsearch_root.model.channel_choice import fitted_part
from hepsearch_root.model.edits import with_pois, with_signed_poi
from hepsearch_root.model.what_if import expected_data, starting_point
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.held_fits import background_values
from hepsearch_root.procedures.method import warnings_about_fits
from hepsearch_root.procedures.outcome import ModelSummary, Outcome, Provenance
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.failures import check_failures
from hepsearch_root.sampling.toy_loop import Chunk, ToyLoop, ToyResults, stream_of

PULL_EDGES = np.linspace(-5, 5, 41)

NOTABLE_PULL = 0.14
"""A bias of this share of the error raises the total error by 1%."""

NOTABLE_LOSS = 0.01
"""Coverage that falls short by less than this is not worth a warning."""

CLEAR = 3.0
"""A departure gets a warning only if it is this many Monte Carlo errors from none."""

COVERAGE = {1: math.erf(1 / math.sqrt(2)), 2: math.erf(2 / math.sqrt(2))}
"""What the intervals of 1 and 2 standard deviations should cover."""


@dataclass(frozen=True)
class Injected:
    """The best fits of the toys with the signal `mu`. Each `_error` is a Monte Carlo error.

    `bias` is their mean less `mu`, and `spread` their standard deviation. A toy's pull is the signed root of
    -2 ln lambda(mu): the distance of its best fit from `mu`, over its error on the side that faces `mu`. `coverage` is
    the share of toys whose MINOS interval holds `mu`, and `coverage_2` that for 2 standard deviations. `pull_counts`
    is a histogram, whose first and last bins include all pulls beyond them.
    """

    mu: float
    mean: float
    median: float
    bias: float
    bias_error: float
    spread: float
    pull_mean: float
    pull_mean_error: float
    pull_width: float
    pull_width_error: float
    coverage: float
    coverage_error: float
    coverage_2: float
    coverage_2_error: float
    pull_counts: list[int]


@dataclass(frozen=True, repr=False, kw_only=True)
class Injection(Outcome):
    """`toys` is the number at each of the `points`. `toys_from` names the model that they were drawn from, if another.

    With `post_fit`, they were drawn at the background-only fit to the data, and otherwise at the starting values.
    """

    kind = "inject"

    points: list[Injected]
    toys: int
    toys_from: str | None
    post_fit: bool
    pull_edges: list[float]
    failed_fits: int


@dataclass(frozen=True)
class InjectionSettings:
    toys: int
    seed: int
    post_fit: bool
    minimizer: Minimizer


def run_injection(
    workspace: Workspace,
    strengths: Sequence[float],
    truth: Workspace | None,
    settings: InjectionSettings,
    executor: Executor,
) -> Injection:
    """Fit `workspace` to toys at each strength. The main counts are drawn from `truth`, if it is given."""
    workspace = with_signed_poi(fitted_part(workspace))
    experiment = Experiment(workspace, settings.minimizer, executor)
    lower, upper = workspace.parameters[0].bounds
    for mu in strengths:
        if not lower <= mu <= upper or lower == upper:
            raise InputError(f"{workspace.poi} = {mu:g} cannot be measured within the range [{lower:g}, {upper:g}]")
    own = _Source.of(workspace, settings)
    other = None if truth is None else _Source.of(_comparable(truth, workspace), settings)
    status_counts: Counter[Status] = Counter()
    points = []
    with progress("Injecting signals", len(strengths) * settings.toys) as advance:
        for mu in strengths:
            loop = ToyLoop(
                label=f"toys injected at {mu:g}",
                simulate=_fit_chunk,
                context=(experiment.fitter, own.point(mu), mu),
                means=_means(own, other, mu),
                seed=settings.seed,
                stream=stream_of(f"injected at {mu!r}"),
                executor=executor,
            )
            toys = loop.run(settings.toys)
            estimates, ratios = toys.values.T
            points.append(_summarised(mu, estimates, ratios))
            status_counts += toys.status_counts
            advance(settings.toys)
    check_failures(status_counts)
    warnings = [*workspace.warnings, *(warning for point in points for warning in _warnings(point, workspace.poi))]
    provenance = Provenance.of(workspace, seeds=[settings.seed])
    if truth is not None:
        provenance = replace(provenance, inputs=tuple(dict.fromkeys((*workspace.inputs, *truth.inputs))))
    return Injection(
        points=points,
        toys=settings.toys,
        toys_from=None if truth is None else truth.name or "another model",
        post_fit=settings.post_fit,
        pull_edges=PULL_EDGES.tolist(),
        failed_fits=status_counts[Status.FAILED],
        warnings=warnings + warnings_about_fits(status_counts[Status.FAILED], status_counts.total()),
        model=ModelSummary.of(workspace),
        provenance=replace(provenance, is_simulated=True, simulated_channels=(), real_channels=()),
    )


@dataclass(frozen=True)
class _Source:
    """A model, with the values that its nuisance parameters have in the toys, where not the starting ones."""

    workspace: Workspace
    values: dict[str, float]

    @staticmethod
    def of(workspace: Workspace, settings: InjectionSettings) -> "_Source":
        return _Source(workspace, background_values(workspace, settings.minimizer) if settings.post_fit else {})

    def point(self, mu: float) -> Array:
        names = self.workspace.model.names
        starts = starting_point(self.workspace, mu).tolist()
        return np.array([self.values.get(name, start) for name, start in zip(names, starts, strict=True)])

    def means(self, mu: float) -> Array:
        return expected_data(self.workspace, self.point(mu))


def _comparable(truth: Workspace, workspace: Workspace) -> Workspace:
    """The other model, if it has the bins that are fitted, and with the same parameter tested if it has that."""
    channels = {channel.name: channel for channel in truth.spec.channels}
    for channel in workspace.spec.channels:
        if (other := channels.get(channel.name)) is None:
            raise InputError(
                f"the model for the toys has no channel '{channel.name}'. {suggest(channel.name, channels)}"
            )
        have_edges = channel.edges is not None and other.edges is not None
        if other.bins != channel.bins or (have_edges and not np.allclose(other.edges, channel.edges)):  # type: ignore[arg-type]
            raise InputError(f"channel '{channel.name}' has other bins in the model for the toys")
    if truth.pois and truth.unit != workspace.unit:
        raise InputError("the model for the toys measures its signal in another unit than the model that is fitted")
    return with_pois(truth, [workspace.poi]) if workspace.poi in truth.pois else truth


def _means(own: _Source, other: _Source | None, mu: float) -> Array:
    """The means of the toys. The auxiliary measurements are always the fitted model's, since it is they that it knows.

    If the other model has no signal, the fitted model's is added to it.
    """
    means = own.means(mu)
    if other is None:
        return means
    has_signal = bool(other.workspace.pois)
    counts = other.means(mu if has_signal else 0.0)
    signal = np.zeros_like(means) if has_signal else means - own.means(0.0)
    for name, bins in own.workspace.model.channel_bins.items():
        means[bins] = counts[other.workspace.model.channel_bins[name]] + signal[bins]
        if (means[bins] < 0).any():
            raise InputError(f"channel '{name}': the toys would have a negative mean at a signal strength of {mu:g}")
    return means


def _fit_chunk(context: tuple[Fitter, Array, float], chunk: Chunk) -> ToyResults:
    """Each toy's estimate of mu, and its -2 ln lambda at the injected value."""
    fitter, start, mu = context
    data = fitter.model.observables.sample(chunk.means, chunk.generator(), chunk.size)
    fits = Fits(fitter, data, lambda held: start)
    _check_possible(fits, mu)
    ratios = fits.ratio(mu, fits.all_rows)
    return ToyResults(np.column_stack([fits.mu_hat(fits.all_rows), ratios]), fits.status_counts)


def _check_possible(fits: Fits, mu: float) -> None:
    if not np.isfinite(fits.nll(mu, fits.all_rows)).all():
        raise InputError(
            f"at a signal strength of {mu:g}, the toys have events in a bin where the fitted model can predict none. "
            "Merge the bin with a neighbour."
        )


def _summarised(mu: float, estimates: Array, ratios: Array) -> Injected:
    toys = len(estimates)
    pulls = np.sign(estimates - mu) * np.sqrt(ratios)
    spread = float(estimates.std(ddof=1))
    width = float(pulls.std(ddof=1))
    variance_error = float(((pulls - pulls.mean()) ** 2).std(ddof=1)) / math.sqrt(toys)
    coverage = float(np.mean(ratios <= 1))
    coverage_2 = float(np.mean(ratios <= 4))
    return Injected(
        mu=mu,
        mean=float(estimates.mean()),
        median=float(np.median(estimates)),
        bias=float(estimates.mean()) - mu,
        bias_error=spread / math.sqrt(toys),
        spread=spread,
        pull_mean=float(pulls.mean()),
        pull_mean_error=width / math.sqrt(toys),
        pull_width=width,
        pull_width_error=variance_error / (2 * width) if width else 0.0,
        coverage=coverage,
        coverage_error=math.sqrt(coverage * (1 - coverage) / toys),
        coverage_2=coverage_2,
        coverage_2_error=math.sqrt(coverage_2 * (1 - coverage_2) / toys),
        pull_counts=np.histogram(pulls.clip(PULL_EDGES[0], PULL_EDGES[-1]), PULL_EDGES)[0].tolist(),
    )


def _warnings(point: Injected, poi: str) -> list[str]:
    where = f"At {poi} = {point.mu:g}"
    found = []
    if abs(point.pull_mean) > max(NOTABLE_PULL, CLEAR * point.pull_mean_error):
        found.append(f"{where}, the fit is biased: its pulls have a mean of {point.pull_mean:+.2f}.")
    for sigmas, covered, error in (
        (1, point.coverage, point.coverage_error),
        (2, point.coverage_2, point.coverage_2_error),
    ):
        if COVERAGE[sigmas] - covered > max(NOTABLE_LOSS, CLEAR * error):
            found.append(
                f"{where}, the interval of {sigmas} sigma holds the true value in {covered:.1%} of the toys, not "
                f"{COVERAGE[sigmas]:.1%}."
            )
    return found
