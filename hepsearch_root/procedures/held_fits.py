"""Fits with something held: the signal at 0, or the constrained parameters at their best fit."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.fitting.fitter import Fitter, Minimizer
from hepsearch_root.fitting.profile import Profile
from hepsearch_root.model import description as d
from hepsearch_root.model.channel_choice import fitted_part
from hepsearch_root.model.data import Data
from hepsearch_root.model.edits import background_channels, signal_strength_name, with_change, with_channels, with_fixed
from hepsearch_root.model.formulas import Operation
from hepsearch_root.model.model import Model
from hepsearch_root.model.workspace import Workspace


def background_only(workspace: Workspace) -> Workspace:
    """The backgrounds in the bins that can be fitted: those that are neither blinded nor for validation.

    Every method expects a tested parameter in first place. So one is there, held at 0, where it changes nothing.
    """
    if not (fitted := _open_channels(workspace)):
        raise InputError(
            "every channel is blinded or for validation, so the background has no data to be fitted to. Mark a "
            "control region with 'control: true', or fit simulated data with --asimov 0."
        )
    if workspace.pois and workspace.parameters[0].fixed and workspace.parameters[0].value != 0:
        raise InputError(f"a background-only fit holds '{workspace.poi}' at 0, so it cannot be fixed at another value")
    background = with_channels(workspace, [x for x in background_channels(workspace) if x.name in fitted])
    name = signal_strength_name(workspace)
    first, *others = background.spec.channels
    idle = d.Scale(Operation("add", (1.0, name)))
    first = replace(first, samples=tuple(replace(x, modifiers=(*x.modifiers, idle)) for x in first.samples))
    spec = d.Description((first, *others), (d.Parameter(name, 0.0, kind="factor"), *background.spec.parameters))
    held = replace(background, spec=spec, pois=(name,), poi_ranges={name: (0.0, 0.0)})
    return held.copy_as(_OpenBins) if held.blinded else held


def background_values(workspace: Workspace, minimizer: Minimizer) -> dict[str, float]:
    """The nuisance parameters of the background-only fit."""
    values = _best_values(background_only(workspace), minimizer)
    del values[signal_strength_name(workspace)]
    return values


def with_statistics_only(workspace: Workspace, minimizer: Minimizer, *, without_signal: bool) -> Workspace:
    """The workspace with its constrained parameters held at their best fit.

    That is the background-only fit if a channel is blinded, or `without_signal`. A parameter that no data bear on is
    held at its measurement.
    """
    floating = [each for each in workspace.parameters if each.is_constrained and not each.fixed]
    values = {each.name: _measured(workspace, each) for each in floating}
    if floating and _open_channels(workspace):
        fitted = None if without_signal else fitted_part(workspace)
        if fitted is None or fitted.blinded or not fitted.pois:
            fitted = background_only(workspace)
        values |= _best_values(fitted, minimizer)
    held = with_fixed(workspace, {each.name: values[each.name] for each in floating})
    return with_change(held, "Statistical uncertainties only: the constrained parameters are held at their best fit.")


class _OpenBins(Workspace):
    """A workspace whose likelihood leaves out the blinded bins, so that nothing need stand in for them."""

    @property
    def blinded(self) -> tuple[str, ...]:
        return ()

    @cached_property
    def data(self) -> Data:
        return Data(np.nan_to_num(self._plain.data.values), self._plain.data.bins)

    @cached_property
    def model(self) -> Model:
        return self._plain.model.without_bins(np.isnan(self._plain.data.counts[0]))

    @cached_property
    def _plain(self) -> Workspace:
        return self.copy_as(Workspace)


def _best_values(workspace: Workspace, minimizer: Minimizer) -> dict[str, float]:
    best = Profile(Fitter(workspace.model, minimizer), workspace.data).point()
    return dict(zip(workspace.model.names, best.tolist(), strict=True))


def _open_channels(workspace: Workspace) -> set[str]:
    """Those that are fitted, and have a bin that is not blinded."""
    names = (channel.name for channel in workspace.spec.channels if channel.role != "validation")
    return {name for name in names if not np.isnan(np.array(workspace.observed[name], dtype=np.float64)).all()}


def _measured(workspace: Workspace, parameter: d.Parameter) -> float:
    scale = parameter.constraint.scale if isinstance(parameter.constraint, d.Poisson) else 1.0
    return min(max(workspace.measurement(parameter) / scale, parameter.bounds[0]), parameter.bounds[1])
