"""The confidence regions of two parameters, by Wilks's theorem or calibrated by toys."""

from collections.abc import Sequence

import numpy as np

from hepsearch_root.errors import ComputationError
from hepsearch_root.fitting.best_fit import Fit
from hepsearch_root.fitting.newton import Status
from hepsearch_root.frequentist.exclusion.results import Line
from hepsearch_root.frequentist.plane import Plane, Thresholds
from hepsearch_root.frequentist.plane_toys import SPACING, Calibration, by_wilks, wilks_roots
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.contour.results import Region, Regions
from hepsearch_root.procedures.method import warnings_about_fits
from hepsearch_root.sampling.asymptotic import ENOUGH_EVENTS
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.failures import check_failures
from hepsearch_root.sampling.toys import ToySettings

MARGIN = 0.2
MARGIN_FOR_TOYS = 0.7
"""In standard deviations: how far the plane reaches beyond the largest region of Wilks's theorem."""

MISSED_MINIMUM = -0.05
"""A -2 ln(ratio) below this shows that the best fit is not the global one."""


def find_regions(
    experiment: Experiment, fit: Fit, levels: Sequence[float], engine: str, toys: ToySettings
) -> tuple[Regions, list[str]]:
    """The regions of the first two parameters of interest, and the warnings about them."""
    x, y = experiment.model.pois[:2]
    reach = wilks_roots(levels).max() + (MARGIN if engine == "asymptotic" else MARGIN_FOR_TOYS)
    plane = Plane(experiment.observed, float(reach), (_error(fit, x), _error(fit, y)))
    wilks = by_wilks(levels)
    plane.follow(wilks)
    calibration = None if engine == "asymptotic" else Calibration(plane, levels, toys, experiment.executor)
    reason = "it was asked for"
    if calibration and engine == "auto":
        verdict = "holds" if calibration.confirms_wilks else "fails"
        reason = f"Wilks's theorem {verdict} in toys along the boundaries"
    used = None if engine == "auto" and calibration and calibration.confirms_wilks else calibration
    thresholds = used.thresholds() if used else wilks

    status_counts = plane.status_counts + calibration.status_counts if calibration else plane.status_counts
    check_failures(plane.status_counts)
    check_failures(status_counts)
    if plane.lowest < MISSED_MINIMUM:
        raise ComputationError(f"a fit in the plane is {-plane.lowest:.2g} lower in -2 ln L than the best fit")
    if plane.is_cut_off(thresholds):
        raise ComputationError("a region reaches too far beyond that of Wilks's theorem to be followed")
    found = Regions(
        x=x,
        y=y,
        levels=_regions(plane, levels, thresholds, used),
        engine="toys" if used else "asymptotic",
        reason=reason,
        fits=plane.status_counts.total(),
        toys=calibration.toys if calibration else None,
        toy_points=len(calibration.points) if calibration else None,
    )
    return found, _warnings(experiment, plane, calibration) + warnings_about_fits(
        status_counts[Status.FAILED], status_counts.total()
    )


def _error(fit: Fit, name: str) -> float:
    interval = fit.parameters[name].minos
    return (interval[1] - interval[0]) / 2 if interval else 1.0


def _regions(plane: Plane, levels: Sequence[float], thresholds: Thresholds, used: Calibration | None) -> list[Region]:
    outlines = plane.outlines(thresholds)
    by_formula = plane.outlines(by_wilks(levels))
    regions = []
    for i, cl in enumerate(levels):
        if not outlines[i]:
            raise ComputationError(f"the {100 * cl:g}% region is too narrow to be traced")
        points = np.vstack(outlines[i])
        regions.append(
            Region(
                cl=cl,
                lines=_lines(outlines[i]),
                x_range=_span(points[:, 0]),
                y_range=_span(points[:, 1]),
                critical=_span(thresholds(points)[i] ** 2),
                error=float(used.errors[i]) if used else None,
                asymptotic=_lines(by_formula[i]) if used else None,
            )
        )
    return regions


def _lines(outlines: list[Array]) -> list[Line]:
    return [Line(points[:, 0].tolist(), points[:, 1].tolist()) for points in outlines]


def _span(values: Array) -> tuple[float, float]:
    return float(values.min()), float(values.max())


def _warnings(experiment: Experiment, plane: Plane, calibration: Calibration | None) -> list[str]:
    found = []
    if not plane.is_resolved:
        found.append("The regions are too narrow or too rough for the finest lattice, so their outlines are coarse.")
    if calibration and calibration.widest_gap > 2 * SPACING:
        found.append(
            f"The boundaries are long: parts of them are {calibration.widest_gap:.1f} standard deviations from the "
            "nearest toys."
        )
    if calibration is None:
        found += _warnings_about_wilks(experiment, plane)
    return found


def _warnings_about_wilks(experiment: Experiment, plane: Plane) -> list[str]:
    model = experiment.model
    counts = model.expected(experiment.observed.point())
    changes = model.rate_derivatives(experiment.observed.point(), np.eye(2, len(model.names))) ** 2 / (1 + counts)
    if not experiment.is_linear:
        cause = "the yields are not linear in the parameters"
    elif any(axis[end] == model.bounds(i)[end] for i, axis in enumerate(plane.axes) for end in (0, -1)):
        cause = "a region comes near a bound"
    elif (changes @ counts < ENOUGH_EVENTS * changes.sum(axis=1)).any():
        cause = "the bins that measure the parameters hold few events"
    else:
        return []
    return [f"Wilks's theorem may be wrong here: {cause}. The default engine, auto, checks it with toys."]
