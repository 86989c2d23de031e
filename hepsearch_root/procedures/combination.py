"""The inputs of a combination, each alone beside the whole, and whether they agree on the signal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hepsearch_root.errors import HepsearchError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.fitter import Minimizer
from hepsearch_root.frequentist.compatibility import Compatibility, compatibility
from hepsearch_root.frequentist.engine_choice import choose_engine
from hepsearch_root.frequentist.goodness import GoodnessOfFit
from hepsearch_root.frequentist.settings import PROFILE_RATIO, Levels
from hepsearch_root.model.channel_choice import ChannelChoice, fitted_part, with_choice
from hepsearch_root.model.combination import shared_parameters
from hepsearch_root.model.edits import with_signed_poi
from hepsearch_root.model.per_channel import groups_with_signal, with_poi_for_each
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.procedures.outcome import ModelSummary, Outcome, Provenance
from hepsearch_root.procedures.search import Search
from hepsearch_root.procedures.search_runs import reported_fit, run_limit, run_significance
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.toys import ToySettings

Parts = Mapping[str, Sequence[str]]
"""The channels of each input."""

POOR_AGREEMENT = 0.01
"""Inputs whose compatibility has a smaller p-value get a warning."""


@dataclass(frozen=True)
class Standing:
    """What some channels say on their own. `mu_hat` may be negative, and `mu_interval` is its MINOS interval.

    If one of them is blinded there is only `expected_limit`. Where there is no result at all, `reason` says why.
    """

    name: str
    channels: list[str]
    mu_hat: float | None = None
    mu_interval: tuple[float, float] | None = None
    z: float | None = None
    limit: float | None = None
    expected_limit: float | None = None
    engine: str | None = None
    reason: str | None = None
    goodness_of_fit: GoodnessOfFit | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class Combination(Outcome):
    """Each input `alone`, beside the `combined` result. `shared` names the nuisance parameters of several inputs.

    There is no `compatibility` if a channel is blinded, or if only one input has a signal. `files` were written.
    """

    kind = "combine"

    alone: list[Standing]
    combined: Standing
    compatibility: Compatibility | None
    shared: list[str]
    cl: float
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class CombinationSettings:
    cl: float
    engine: str
    toys: ToySettings
    minimizer: Minimizer


def compare_inputs(
    workspace: Workspace, parts: Parts, settings: CombinationSettings, executor: Executor
) -> Combination:
    """The model exists whatever the fits do, so one that fails leaves a reason, and the other rows."""
    workspace = fitted_part(workspace)
    parts = {label: [name for name in names if name in workspace.observed] for label, names in parts.items()}
    parts = {label: names for label, names in parts.items() if names}
    warnings = list(workspace.warnings)
    standings = []
    for label, names in [*parts.items(), ("combination", list(workspace.observed))]:
        try:
            standing, own_warnings = _standing(workspace, Standing(label, list(names)), settings, executor)
        except HepsearchError as stop:
            standing = Standing(label, list(names), reason=str(stop))
            own_warnings = []
        standings.append(standing)
        warnings += [f"For {label}: {warning}" for warning in own_warnings if warning not in workspace.warnings]
    try:
        agreement = _compatibility(workspace, parts, settings.minimizer)
    except HepsearchError as stop:
        agreement = None
        warnings.append(f"The compatibility of the inputs is not known: {stop}.")
    if agreement and agreement.p < POOR_AGREEMENT:
        warnings.append(f"The inputs disagree on {workspace.poi}: their compatibility is p = {agreement.p:.2g}.")
    seeds = [each.goodness_of_fit.seed for each in standings if each.goodness_of_fit]
    return Combination(
        alone=standings[:-1],
        combined=standings[-1],
        compatibility=agreement,
        shared=shared_parameters(workspace, parts),
        cl=settings.cl,
        warnings=list(dict.fromkeys(warnings)),
        model=ModelSummary.of(workspace),
        provenance=Provenance.of(workspace, seeds=[settings.toys.seed, *seeds]),
    )


def _standing(
    whole: Workspace, standing: Standing, settings: CombinationSettings, executor: Executor
) -> tuple[Standing, list[str]]:
    """The results of the standing's channels, and the warnings about them."""
    workspace = with_choice(whole, ChannelChoice(keep=standing.channels))
    if not workspace.pois:
        return replace(standing, reason="it has no signal"), []
    experiment = Experiment(workspace, settings.minimizer, executor)
    engine = choose_engine(experiment, settings.engine, settings.toys, PROFILE_RATIO)
    search = Search(engine, PROFILE_RATIO, Levels(cl=settings.cl))
    limit = run_limit(search, None, with_curves=False)
    assert limit.upper_limit is not None
    standing = replace(standing, expected_limit=limit.upper_limit.median, engine=engine.name)
    if experiment.blinded:
        return standing, limit.warnings
    test = run_significance(search, with_curves=False)
    fit = reported_fit(experiment)
    best = fit.signed or fit
    standing = replace(
        standing,
        mu_hat=best.mu_hat,
        mu_interval=best.mu_interval,
        z=test.discovery.z,
        limit=limit.upper_limit.observed,
        goodness_of_fit=test.goodness_of_fit,
    )
    return standing, limit.warnings + test.warnings + fit.list_warnings()


def _compatibility(workspace: Workspace, parts: Parts, minimizer: Minimizer) -> Compatibility | None:
    """Both fits share the nuisance parameters, and allow negative strengths, as the chi-square law needs."""
    if workspace.blinded or not workspace.pois:
        return None
    common = with_signed_poi(workspace)
    groups = groups_with_signal(common, {f"{common.poi} in {label}": names for label, names in parts.items()})
    if len(groups) < 2 or common.parameters[0].fixed:
        return None
    separate = with_poi_for_each(common, groups)
    return compatibility(Experiment(common, minimizer), Experiment(separate, minimizer), toys=None)
