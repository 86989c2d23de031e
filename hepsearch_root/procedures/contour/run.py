"""Running `contour`."""

from collections.abc import Sequence

from hepsearch_root.errors import InputError, ModelError
from hepsearch_root.fitting.best_fit import best_fit
from hepsearch_root.frequentist.compatibility import compatibility
from hepsearch_root.frequentist.goodness import goodness_of_fit
from hepsearch_root.model.edits import with_signed_poi
from hepsearch_root.model.model import POI
from hepsearch_root.model.per_channel import groups_with_signal, with_poi_for_each
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.procedures.contour.regions import find_regions
from hepsearch_root.procedures.contour.results import ChannelCompatibility, ContourResult
from hepsearch_root.procedures.diagnostics.diagnose import warnings_about_goodness
from hepsearch_root.procedures.method import warnings_about
from hepsearch_root.procedures.outcome import ModelSummary, Provenance
from hepsearch_root.procedures.search_runs import reported_fit
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.toys import ToySettings


def run_contour(
    experiment: Experiment, levels: Sequence[float], engine: str, toys: ToySettings, *, per_channel: bool = False
) -> ContourResult:
    """The regions of the first two parameters of interest; or with `per_channel`, one parameter for each channel."""
    if engine == "exact":
        raise InputError("there are no exact sums over a plane: use the toys engine, or auto")
    agreement = None
    if per_channel:
        if experiment.blinded:
            raise InputError("the channels of a blinded analysis cannot be compared: they have no data")
        if experiment.model.fixed[POI]:
            raise InputError(f"'{experiment.poi}' is fixed, so the channels cannot differ in it")
        workspace = with_signed_poi(experiment.workspace)
        common = Experiment(workspace, experiment.fitter.minimizer, experiment.executor)
        experiment = Experiment(_per_signal_region(workspace), experiment.fitter.minimizer, experiment.executor)
        agreement = _compatibility(common, experiment, None if engine == "asymptotic" else toys)
    else:
        _check_two_float(experiment)
    fit = reported_fit(experiment)
    warnings = warnings_about(experiment) + fit.list_warnings()
    goodness = None if experiment.blinded else goodness_of_fit(experiment, toys.seed, thorough=False)
    warnings += warnings_about_goodness(goodness)
    regions = None
    if agreement is None or len(agreement.parameters) == 2:
        regions, own_warnings = find_regions(experiment, fit, sorted(set(levels)), engine, toys)
        warnings += own_warnings
    seeds = [None if engine == "asymptotic" else toys.seed, goodness.seed if goodness else None]
    return ContourResult(
        fit=fit,
        regions=regions,
        compatibility=agreement,
        goodness_of_fit=goodness,
        warnings=warnings,
        model=ModelSummary.of(experiment.workspace),
        provenance=Provenance.of(experiment.workspace, seeds=seeds),
    )


def _per_signal_region(workspace: Workspace) -> Workspace:
    """The tested parameter `mu` becomes `mu_CHANNEL` in each signal region that has signal."""
    regions = [channel.name for channel in workspace.spec.channels if channel.role == "signal"]
    groups = groups_with_signal(workspace, {f"{workspace.poi}_{name}": [name] for name in regions})
    if len(groups) < 2:
        raise ModelError(f"'{workspace.poi}' acts in fewer than two signal regions, so there is nothing to compare")
    return with_poi_for_each(workspace, groups)


def _compatibility(common: Experiment, separate: Experiment, toys: ToySettings | None) -> ChannelCompatibility:
    test = compatibility(common, separate, toys)
    return ChannelCompatibility(
        **vars(test),
        poi=common.poi,
        parameters=list(separate.model.pois[: test.dof + 1]),
        common=common.observed.estimate,
        common_interval=best_fit(common.observed).mu_interval,
    )


def _check_two_float(experiment: Experiment) -> None:
    model = experiment.model
    if len(model.pois) < 2 or model.fixed[:2].any():
        free = [p.name for p in model.parameters if not (p.fixed or p.is_constrained or p.name != p.family)]
        raise InputError(
            "a contour needs two parameters of interest that float: name them, as in --poi A --poi B, or give "
            f"--per-channel. The free parameters are: {', '.join(free[:12]) or 'none'}."
        )
