"""Limits on the number of signal events in each signal region, whatever their source.

A region's model has the control regions without signal, and that one region with a signal of mu events that has no
uncertainty. Its limit and its p-value are those of `limit` and `significance`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hepsearch_root.errors import ComputationError, HepsearchError, InputError
from hepsearch_root.fitting.best_fit import best_fit
from hepsearch_root.frequentist.goodness import GoodnessOfFit
from hepsearch_root.frequentist.settings import PROFILE_RATIO, Levels
from hepsearch_root.model import description as d
from hepsearch_root.model.edits import background_channels
from hepsearch_root.model.single_bins import single_bin
from hepsearch_root.model.what_if import ORIGINAL_EVENTS
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.replicas import error, estimate
from hepsearch_root.procedures.diagnostics.diagnose import Checks, diagnose
from hepsearch_root.procedures.method import Method
from hepsearch_root.procedures.outcome import ModelSummary, Outcome, Provenance
from hepsearch_root.procedures.search import Search
from hepsearch_root.procedures.search_results import Bands, Discovery
from hepsearch_root.procedures.search_runs import run_limit, run_significance
from hepsearch_root.results import Result
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.experiment import Experiment

SIGNAL = "signal events"
"""The name of the signal that is added, and of its parameter."""

MOST_REGIONS = 1000


@dataclass(frozen=True, repr=False)
class RegionLimit(Result):
    """One signal region. What is blinded or has failed is `None`, and `failure` says why it failed.

    `background` is predicted by the fit to the control regions alone. `s95` holds the limits in events, whatever the
    confidence level, and `visible_cross_section` those in fb. `clb` is the probability without a signal of data that
    are as signal-poor as the observed ones, at the observed limit, and `clb_error` its Monte Carlo error.
    `goodness_of_fit` is that of the best fit to this region and the control regions.
    """

    name: str
    observed: float | None
    background: float | None = None
    background_error: float | None = None
    s95: Bands | None = None
    visible_cross_section: Bands | None = None
    clb: float | None = None
    clb_error: float | None = None
    discovery: Discovery | None = None
    method: Method | None = None
    failure: str | None = None
    goodness_of_fit: GoodnessOfFit | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class ModelIndependentResult(Outcome):
    """The limits of the signal `regions`, each fitted with the `control` regions. `luminosity` is in 1/fb."""

    kind = "model_independent"

    regions: list[RegionLimit]
    control: list[str]
    cl: float
    luminosity: float | None


def run_model_independent(
    workspace: Workspace,
    regions: Sequence[str],
    control: Sequence[str],
    engine_for: Callable[[Workspace], Engine],
    cl: float,
    luminosity: float | None,
) -> ModelIndependentResult:
    """Each bin of the channels `regions` is a region. One that fails leaves the others."""
    bins = [(each, index) for each in workspace.spec.channels if each.name in regions for index in range(each.bins)]
    if len(bins) > MOST_REGIONS:
        raise InputError(f"the signal regions have {len(bins):,} bins, and the limit is {MOST_REGIONS:,}")
    found = []
    warnings = list(workspace.warnings)
    stops: list[HepsearchError] = []
    for channel, index in bins:
        name = channel.name if channel.bins == 1 else f"{channel.name}[{index}]"
        region = RegionLimit(name, _count(workspace, channel.name, index))
        try:
            region, own_warnings = _limits(
                region, region_model(workspace, channel.name, index, control), engine_for, cl
            )
        except HepsearchError as stop:
            stops.append(stop)
            region = replace(region, failure=str(stop))
            own_warnings = [f"There is no result: {str(stop).rstrip('.')}."]
        if region.s95 and luminosity:
            region = replace(region, visible_cross_section=region.s95.scaled(1 / luminosity))
        found.append(region)
        warnings += [f"In '{name}': {text}" for text in own_warnings if text not in workspace.warnings]
    if len(stops) == len(found):
        raise type(stops[0])(f"no region has a result. The first is '{found[0].name}': {stops[0]}")

    methods = [region.method for region in found if region.method]
    seeds = [region.goodness_of_fit.seed for region in found if region.goodness_of_fit]
    seeds += [seed for method in methods for seed in method.seeds or ()]
    provenance = Provenance.of(workspace, seeds=seeds)
    # What was said of the model's own signal does not hold, since that is left out.
    changes = tuple(change.removesuffix(f" {ORIGINAL_EVENTS}") for change in workspace.changes)
    return ModelIndependentResult(
        regions=found,
        control=list(control),
        cl=cl,
        luminosity=luminosity,
        warnings=warnings,
        model=ModelSummary(workspace.name, "events", (SIGNAL,), blinded=workspace.blinded),
        provenance=replace(provenance, notes=workspace.notes, changes=changes),
    )


def _count(workspace: Workspace, channel: str, index: int) -> float | None:
    """The events observed in a bin, unless it or its whole channel is blinded."""
    count = float(workspace.data.counts[0, workspace.model.channel_bins[channel]][index])
    return None if np.isnan(count) else count


def region_model(workspace: Workspace, channel: str, index: int, control: Sequence[str]) -> Workspace:
    """The control regions, and last one bin of a channel. The workspace's own signal is left out."""
    backgrounds = {each.name: each for each in background_channels(workspace)}
    region = single_bin(backgrounds[channel], index)
    count = _count(workspace, channel, index)
    signal: d.Sample[d.Effect] = d.Sample(SIGNAL, [1.0], (d.Scale(SIGNAL),))
    channels = [replace(backgrounds[name], role="control") for name in control]
    channels.append(replace(region, samples=(*region.samples, signal), role="signal"))
    used = set(d.parameters_of(*(sample for each in channels for sample in each.samples)))
    strength = d.Parameter(SIGNAL, 1.0, (0.0, np.inf), nominal=1.0, kind="factor")
    observed = {name: workspace.observed[name] for name in control}
    observed[channel] = None if count is None else [count]
    return replace(
        workspace,
        spec=d.Description(tuple(channels), (strength, *(x for x in workspace.spec.parameters if x.name in used))),
        observed=observed,
        auxiliary={name: value for name, value in workspace.auxiliary.items() if name in used},
        pois=(SIGNAL,),
        poi_ranges={},
        two_sided=False,
        unit="events",
    )


def _limits(
    region: RegionLimit, model: Workspace, engine_for: Callable[[Workspace], Engine], cl: float
) -> tuple[RegionLimit, list[str]]:
    """The region with its numbers, and the warnings about them."""
    engine = engine_for(model)
    search = Search(engine, PROFILE_RATIO, Levels(cl=cl))
    limit = run_limit(search, None, with_curves=False)
    s95 = limit.upper_limit
    if s95 is None:
        raise ComputationError("there is no limit")
    background, background_error = _predicted(engine.experiment)
    region = replace(region, background=background, background_error=background_error, s95=s95.scaled(1.0))
    if s95.observed is None:
        return replace(region, method=limit.method), limit.warnings
    if s95.observed < np.inf:
        clb = np.exp(search.cls.at(s95.observed).without_signal)
        region = replace(region, clb=estimate(clb), clb_error=error(clb))
    test = run_significance(search, with_curves=False)
    warnings = list(dict.fromkeys([*limit.warnings, *test.warnings]))
    region = replace(region, discovery=test.discovery, method=test.method, goodness_of_fit=test.goodness_of_fit)
    return region, warnings


def _predicted(experiment: Experiment) -> tuple[float, float | None]:
    """The background of the last channel and its error, from a fit that does not see its data."""
    model = experiment.workspace
    hidden = replace(model, observed={**model.observed, model.spec.channels[-1].name: None})
    blinded = Experiment(hidden, experiment.fitter.minimizer)
    region = diagnose(blinded, best_fit(blinded.observed, ()), Checks()).yields[-1]
    background = (region.post_fit or region.pre_fit).background
    return background.values[0], background.errors[0] if background.errors else None
