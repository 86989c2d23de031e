"""The background-only fit, and what it predicts for the channels that it leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.best_fit import best_fit
from hepsearch_root.fitting.covariance import Covariance
from hepsearch_root.fitting.fitter import Minimizer
from hepsearch_root.frequentist.goodness import goodness_of_fit
from hepsearch_root.model.channel_choice import validation_sentence
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.procedures.diagnostics.constraints import pulls
from hepsearch_root.procedures.diagnostics.diagnose import Checks, correlations, warnings_about_diagnostics
from hepsearch_root.procedures.diagnostics.regions import extrapolated, regions
from hepsearch_root.procedures.diagnostics.results import Diagnostics
from hepsearch_root.procedures.diagnostics.variations import treated_in
from hepsearch_root.procedures.diagnostics.yields import yields
from hepsearch_root.procedures.held_fits import background_only
from hepsearch_root.procedures.outcome import ModelSummary, Provenance
from hepsearch_root.procedures.search_results import FitResult
from hepsearch_root.sampling.experiment import Experiment


@dataclass(frozen=True, repr=False, kw_only=True)
class BackgroundFit(FitResult):
    """A fit with no signal, to the channels that are neither blinded nor for validation.

    `diagnostics.yields` and `diagnostics.regions` have every channel. There are no impacts and no profile.
    """

    kind = "background_fit"


def run_background_fit(
    whole: Workspace, minos: Sequence[str], checks: Checks, minimizer: Minimizer, executor: Executor
) -> BackgroundFit:
    experiment = Experiment(background_only(whole), minimizer, executor)
    workspace = experiment.workspace
    model = experiment.model
    fit = best_fit(experiment.observed, minos)
    free = np.array([not (each.fixed or each.at_bound) for each in fit.parameters.values()])
    covariance = Covariance.at_minimum(model, fit.point, workspace.data, free)
    goodness = goodness_of_fit(experiment, checks.seed, checks.curves, mu=0.0)
    channels, summed = yields(whole, *extrapolated(whole, model.names, fit.point, free))
    notes = []
    if covariance is None:
        notes.append("The Hessian is singular, so the post-fit yields have no errors.")
    if goodness.lacks_toys:
        notes.append("At these counts the goodness of fit needs toys: ask for --curves or a report.")
    diagnostics = Diagnostics(
        yields=channels,
        summed=summed,
        pulls=pulls(workspace, fit),
        impacts=None,
        correlations=correlations(model, covariance, np.zeros(len(free))) if covariance else None,
        goodness_of_fit=goodness,
        profile=None,
        notes=notes,
        regions=regions(whole, channels),
        treated=treated_in(whole),
    )
    # Here validation channels are no caveat: the summary and the figure of regions are about them.
    changes = tuple(change for change in workspace.changes if change != validation_sentence(whole))
    return BackgroundFit(
        fit=fit,
        diagnostics=diagnostics,
        minimizer=minimizer,
        warnings=[*whole.warnings, *fit.list_warnings(), *warnings_about_diagnostics(diagnostics)],
        model=replace(ModelSummary.of(workspace), pois=(), blinded=whole.blinded),
        provenance=Provenance.of(replace(workspace, changes=changes), seeds=[diagnostics.seed]),
    )
