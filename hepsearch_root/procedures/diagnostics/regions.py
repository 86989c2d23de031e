"""Predicting the channels that a fit left out, and comparing each channel's count with its prediction."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.fitting.covariance import Covariance
from hepsearch_root.frequentist.count_significance import significance_of_count
from hepsearch_root.model.data import Data
from hepsearch_root.model.description import Channel, Parameter, parameters_of
from hepsearch_root.model.edits import listed
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.diagnostics.constraints import measured
from hepsearch_root.procedures.diagnostics.results import ChannelYields, Region

LARGE_DIFFERENCE = 3.0
"""In standard deviations: a validation region that is further from its prediction gets a warning."""


def extrapolated(
    whole: Workspace, names: Sequence[str], fitted: Array, free: NDArray[np.bool_]
) -> tuple[Array, Covariance | None]:
    """A fit to some channels, as a point of the `whole` model with its covariance.

    The fit has the parameters `names`, of which those marked `free` vary. Any other parameter is at its measurement
    with the error of its constraint, or else at its starting value; one of interest is at 0.
    """
    model = whole.model
    point = measured(whole)[0]
    point = np.where(model.fixed, point, point.clip(model.lower, model.upper))
    floating = np.array([each.is_constrained and not each.fixed for each in whole.parameters], dtype=np.bool_)
    floating &= (model.lower < point) & (point < model.upper)
    for position, parameter in enumerate(whole.parameters[: len(whole.pois)]):
        point[position] = parameter.value if parameter.fixed else 0.0
    positions = {name: position for position, name in enumerate(model.names)}
    for name, value, is_free in zip(names, fitted.tolist(), free.tolist(), strict=True):
        if name in positions:
            point[positions[name]] = value
            floating[positions[name]] = is_free
    left_out = np.concatenate([np.full(x.bins, x.role == "validation") for x in whole.spec.channels])
    left_out |= np.isnan(whole.data.counts[0])
    data = Data(np.nan_to_num(whole.data.values), model.bins)
    return point, Covariance.at_minimum(model.without_bins(left_out), point, data, floating)


def _use(workspace: Workspace, channel: Channel) -> str:
    hidden = np.isnan(workspace.data.counts[0, workspace.model.channel_bins[channel.name]])
    if hidden.any():
        return "blinded" if hidden.all() or channel.role == "validation" else "sidebands"
    return "validation" if channel.role == "validation" else "fitted"


def _free_in_background(workspace: Workspace, channel: Channel) -> list[Parameter]:
    names = parameters_of(*(sample for sample in channel.samples if not workspace.is_signal(sample)))
    parameters = [workspace.spec.by_name[name] for name in names]
    return [parameter for parameter in parameters if not (parameter.fixed or parameter.is_constrained)]


def regions(whole: Workspace, yields: Sequence[ChannelYields]) -> list[Region]:
    """Each channel as one count, against its prediction after the fit."""
    channels = whole.spec.channels
    in_fit = [channel for channel in channels if _use(whole, channel) in ("fitted", "sidebands")]
    fitted = set(parameters_of(*(sample for channel in in_fit for sample in channel.samples)))
    found = []
    for channel, counted in zip(channels, yields, strict=True):
        if counted.post_fit is None:
            continue
        total = counted.post_fit.total
        observed = None if counted.observed is None else math.fsum(counted.observed)
        unmeasured = dict.fromkeys(x.family for x in _free_in_background(whole, channel) if x.name not in fitted)
        error = None if unmeasured else total.sum_error
        significance = None
        if observed is not None and error is not None and total.sum > 0:
            significance = significance_of_count(observed, total.sum, error)
        use = _use(whole, channel)
        found.append(Region(channel.name, use, observed, total.sum, error, significance, list(unmeasured)))
    return found


def warnings_about_regions(found: Sequence[Region]) -> list[str]:
    """Warnings about predictions that rest on nothing, and about validation regions that disagree with theirs."""
    warnings = []
    for region in found:
        if region.unmeasured:
            warnings.append(
                f"The prediction for '{region.name}' is arbitrary: no fitted channel measures "
                f"{listed(region.unmeasured)}, which stays at its starting value and adds no error."
            )
        elif region.use == "validation" and abs(region.significance or 0.0) > LARGE_DIFFERENCE:
            warnings.append(
                f"The validation region '{region.name}' differs from its prediction by {region.significance:+.1f} "
                "standard deviations."
            )
    return warnings
