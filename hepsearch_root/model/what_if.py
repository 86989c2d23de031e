"""Simulated data, and projections to another luminosity."""

from dataclasses import replace

import numpy as np

from hepsearch_root.errors import InputError, ModelError
from hepsearch_root.model import description as d
from hepsearch_root.model.edits import listed, with_change, with_samples
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array

SIMULATED = "The data are simulated"
"""How the change begins. An HS3 file that has it in its description is read as simulated."""
ORIGINAL_EVENTS = "The signal is still counted in events at the original luminosity."
"""How the change of luminosity ends, if the signal strength is a number of events."""


def starting_point(workspace: Workspace, mu: float) -> Array:
    """The tested parameter at `mu`, and all others at their starting values, in the compiled model's order."""
    if mu != 0 and not workspace.pois:
        raise InputError(f"the model has no signal, so data can be simulated at a signal strength of 0, not {mu:g}")
    point = np.array([parameter.value for parameter in workspace.parameters], dtype=np.float64)
    for position, name in enumerate(workspace.pois):
        lower, upper = workspace.parameters[position].bounds
        declared = workspace.spec.by_name[name].value  # the fit may start elsewhere, to keep clear of 0
        point[position] = mu if position == 0 else min(max(declared, lower), upper)
    return point


def expected_data(workspace: Workspace, point: Array) -> Array:
    """The means of the main and auxiliary data, at a point that the user asked for."""
    from hepsearch_root.model.model import NegativeMeanError  # loads numba, which other edits do not need

    try:
        return workspace.model.means(point)
    except NegativeMeanError as error:
        raise ModelError(f"no data can be simulated at {workspace.model.names[0]} = {point[0]:g}: {error}") from None


def with_asimov(workspace: Workspace, mu: float) -> Workspace:
    """The workspace whose main and auxiliary data are their expectation at `starting_point`.

    The data that it had are not used, so a blinded workspace gives the same as an open one.
    """
    model = workspace.model
    point = starting_point(workspace, mu)
    means = expected_data(workspace, point)
    measurements = {}
    for position, mean in zip(model.constrained.tolist(), means[model.bins :].tolist(), strict=True):
        parameter = workspace.parameters[position]
        if parameter.value != parameter.nominal:
            measurements[parameter.name] = mean
    signal = ", ".join(f"{name} = {value:g}" for name, value in zip(workspace.pois, point, strict=False))
    simulated = replace(
        workspace,
        observed={name: means[bins] for name, bins in model.channel_bins.items()},
        auxiliary=measurements,
        is_simulated=True,
        real_channels=(),
    )
    return with_change(simulated, f"{SIMULATED}: Asimov data with {signal or 'no signal'}.")


def without_data(workspace: Workspace) -> Workspace:
    """The workspace with every channel blinded."""
    return replace(workspace, observed=dict.fromkeys(workspace.observed))


def with_luminosity(workspace: Workspace, factor: float) -> Workspace:
    """The workspace with every expected yield multiplied by `factor`. It must have no data.

    Every uncertainty keeps its relative size, that of the simulation's statistics too. Counts are never scaled: even a
    workspace that `is_simulated` has real ones, if it was combined from both kinds.
    """
    with_data = [name for name, counts in workspace.observed.items() if counts is not None]
    if with_data:
        raise InputError(
            f"the luminosity cannot be scaled, since the observed data of {listed(with_data)} would not follow. "
            "Add the asimov option, such as --asimov 0."
        )
    scaled = with_samples(workspace, lambda sample: _scaled_sample(sample, factor))
    change = f"The luminosity is scaled by {factor:g}, with the same relative uncertainties."
    if workspace.unit == "events":
        change += f" {ORIGINAL_EVENTS}"
    return with_change(scaled, change)


def _scaled_sample(sample: d.Sample[d.Effect], factor: float) -> d.Sample[d.Effect]:
    """All that is measured in events is scaled: the yields, the floor, the shifted yields and the errors."""
    effects = tuple(effect.scaled(factor) for effect in sample.modifiers)
    floor = None if sample.floor is None else factor * sample.floor
    return replace(sample, yields=factor * sample.yields, modifiers=effects, floor=floor)
