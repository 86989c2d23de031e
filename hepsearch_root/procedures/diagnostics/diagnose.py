"""Putting the diagnostics of a fit together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hepsearch_root.fitting.best_fit import Fit
from hepsearch_root.fitting.covariance import Covariance
from hepsearch_root.frequentist.goodness import GoodnessOfFit, goodness_of_fit
from hepsearch_root.model.data import Data
from hepsearch_root.model.model import POI, Model, NegativeMeanError
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.options.diagnostics import IMPACTS
from hepsearch_root.procedures.diagnostics.constraints import measured, pulls
from hepsearch_root.procedures.diagnostics.impacts import Mask, Minimum, group_members, leading
from hepsearch_root.procedures.diagnostics.profile_curve import profile_curve, upper_error
from hepsearch_root.procedures.diagnostics.regions import extrapolated, regions, warnings_about_regions
from hepsearch_root.procedures.diagnostics.results import Correlations, Diagnostics
from hepsearch_root.procedures.diagnostics.variations import leading_variations, treated_in
from hepsearch_root.procedures.diagnostics.yields import yields
from hepsearch_root.sampling.experiment import Experiment

LARGE_PULL = 3.0
"""In standard deviations: a parameter that is pulled further gets a warning."""
NAMED_PULLS = 5


@dataclass(frozen=True)
class Checks:
    """What is asked of the diagnostics. `curves` allows the costly ones."""

    impacts: str = IMPACTS.default
    groups: Mapping[str, str | Sequence[str]] | None = None
    curves: bool = False
    seed: int = 0

    def members(self, model: Model) -> dict[str, Mask]:
        return group_members(model, self.groups or {})


def diagnose(experiment: Experiment, fit: Fit, checks: Checks) -> Diagnostics:
    model = experiment.model
    workspace = experiment.workspace
    notes = []
    free = np.array([not (each.fixed or each.at_bound) for each in fit.parameters.values()])
    covariance = Covariance.at_minimum(model, fit.point, experiment.observed.data, free)
    point, spread = _control_fit(experiment, free) if experiment.blinded else (fit.point, covariance)
    whole = experiment.with_validation
    if whole is not workspace and point is not None:
        point, spread = extrapolated(whole, model.names, point, free & _inside(model, point))
    if point is not None and spread is None:
        notes.append("The Hessian is singular, so the post-fit yields have no errors.")

    minimum = _minimum_inside(experiment, fit, free, covariance)
    impacts = None
    if minimum is None:
        notes.append("There are no impacts: the fit has no covariance that includes mu.")
    else:
        dataset = "observed" if minimum.data is experiment.observed.data else "Asimov"
        impacts = minimum.impacts(dataset, measured(workspace)[1], checks.members(model), checks.impacts == "refits")

    goodness = None if experiment.blinded else goodness_of_fit(experiment, checks.seed, checks.curves)
    if goodness and goodness.lacks_toys:
        notes.append("At these counts the goodness of fit needs toys: ask for --curves or a report.")
    sizes = np.abs(minimum.shifts) if minimum else np.zeros(len(free))
    channels, summed = yields(whole, point, spread)
    return Diagnostics(
        yields=channels,
        summed=summed,
        pulls=pulls(workspace, fit),
        impacts=impacts,
        correlations=correlations(model, covariance, sizes) if covariance else None,
        goodness_of_fit=goodness,
        profile=profile_curve(experiment, fit),
        notes=notes,
        variations=leading_variations(workspace, impacts),
        treated=treated_in(workspace),
        regions=[] if whole is workspace else regions(whole, channels),
    )


def warnings_about_diagnostics(found: Diagnostics) -> list[str]:
    """Warnings that the model does not describe the data."""
    warnings = warnings_about_goodness(found.goodness_of_fit) + warnings_about_regions(found.regions)
    if far := sorted((each for each in found.pulls if abs(each.pull) > LARGE_PULL), key=lambda each: -abs(each.pull)):
        shown = ", ".join(f"{each.name} ({each.pull:+.1f})" for each in far[:NAMED_PULLS])
        if len(far) > NAMED_PULLS:
            shown += ", ..."
        warnings.append(f"The best fit pulls parameters by over {LARGE_PULL:g} standard deviations: {shown}.")
    return warnings


def warnings_about_goodness(found: GoodnessOfFit | None) -> list[str]:
    if found is None:
        return []
    warnings = []
    if found.rejected:
        warnings.append(f"The best fit describes the data poorly: the goodness of fit is p = {found.p:.2g}.")
    if found.failed_fits:
        outcome = "That is too many to give its p-value" if found.p is None else "They count with the lowest NLL found"
        warnings.append(
            f"For the goodness of fit, {found.failed_fits:,} of {found.toys:,} toy fits did not converge. {outcome}."
        )
    return warnings


def _control_fit(experiment: Experiment, free: Mask) -> tuple[Array | None, Covariance | None]:
    """The background-only fit to the channels that are not blinded. The stand-in counts must not narrow its errors."""
    model = experiment.model
    hidden = np.isnan(experiment.workspace.data.counts[0])
    if hidden.all():
        return None, None
    point = experiment.observed.point(0.0)
    floating = free & _inside(model, point)
    return point, Covariance.at_minimum(model.without_bins(hidden), point, experiment.observed.data, floating)


def _minimum_inside(experiment: Experiment, fit: Fit, free: Mask, covariance: Covariance | None) -> Minimum | None:
    """The fit that impacts refer to."""
    model = experiment.model
    data = experiment.observed.data
    point = fit.point
    if model.fixed[POI]:
        return None
    if experiment.blinded or not free[POI]:
        point = experiment.observed.point(0.0).copy()
        point[POI] = 1.0 if experiment.blinded else upper_error(experiment.observed, fit)
        try:
            data = Data(model.means(point), model.bins)
        except NegativeMeanError:
            return None
        free = (free | (np.arange(len(free)) == POI)) & _inside(model, point)
        covariance = Covariance.at_minimum(model, point, data, free)
    return Minimum(experiment.fitter, data, point, free, covariance) if covariance else None


def _inside(model: Model, point: Array) -> Mask:
    return (model.lower < point) & (point < model.upper)


def correlations(model: Model, covariance: Covariance, sizes: Array) -> Correlations:
    chosen = leading(model, covariance, sizes)
    errors = covariance.errors[chosen]
    matrix = (covariance.among(chosen) / np.outer(errors, errors)).round(6) + 0.0
    return Correlations([model.names[i] for i in chosen.tolist()], matrix.tolist())
