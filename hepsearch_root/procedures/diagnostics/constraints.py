"""What the auxiliary measurements say about each parameter, and how far the fit departs from that."""

import math

import numpy as np

from hepsearch_root.fitting.best_fit import Fit
from hepsearch_root.model import spec as s
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.diagnostics.results import Pull


def measured(workspace: Workspace) -> tuple[Array, Array]:
    """Each parameter's value and width before the fit. A free or fixed one has its starting value and the width 0.

    The width of an auxiliary count is its square root, and that of a count of 0 is 1.
    """
    values = workspace.model.start.copy()
    widths = np.zeros(len(workspace.parameters))
    for i, parameter in enumerate(workspace.parameters):
        match None if parameter.fixed else parameter.constraint:
            case s.Gaussian(sigma=sigma):
                values[i] = workspace.measurement(parameter)
                widths[i] = sigma
            case s.Poisson(scale=scale):
                count = workspace.measurement(parameter)
                values[i] = count / scale
                widths[i] = math.sqrt(count or 1.0) / scale
    return values, widths


def pulls(workspace: Workspace, fit: Fit) -> list[Pull]:
    values, widths = (each.tolist() for each in measured(workspace))
    for i, (info, fitted) in enumerate(zip(workspace.parameters, fit.parameters.values(), strict=True)):
        if isinstance(info.constraint, s.Gaussian) and widths[i] > 0 and fitted.value < values[i]:
            widths[i] = info.constraint.sigma_below or widths[i]
    return [
        Pull(
            name=info.name,
            pull=(fitted.value - value) / width,
            constraint=None if fitted.error is None else fitted.error / width,
            per_bin=info.kind in ("staterror", "shapesys"),
        )
        for info, fitted, value, width in zip(
            workspace.parameters, fit.parameters.values(), values, widths, strict=True
        )
        if width > 0
    ]
