"""What the points of a scan exclude together: ranges along one axis, or a region in the plane of two."""

from collections.abc import Sequence

import numpy as np

from hepsearch_root.frequentist.cls import BANDS
from hepsearch_root.frequentist.exclusion.ranges import excluded_ranges
from hepsearch_root.frequentist.exclusion.results import CURVES, ExcludedRegion, Range
from hepsearch_root.procedures.exclusion.theory import Theory
from hepsearch_root.procedures.scan.plan import ScanPlan
from hepsearch_root.procedures.scan.results import ScanPoint
from hepsearch_root.procedures.search_results import Bands

ByCurve = dict[str, float | None]
"""A number for some of the `CURVES`."""

TIED = 0.99
"""A CLs above this is 1 but for the weights of toys."""


def region_excluded(plan: ScanPlan, points: Sequence[ScanPoint], cl: float) -> ExcludedRegion | None:
    """The contours, if the points lie in a plane and have CLs."""
    if len(plan.axes) != 2 or not any(point.cls for point in points):
        return None
    from hepsearch_root.frequentist.exclusion.contours import Grid  # loads matplotlib, which other scans do not need

    x, y = plan.axes
    places = np.array([[point.coordinates[x.name], point.coordinates[y.name]] for point in points], dtype=float)
    grid = Grid((x, y), places, plan.boundary.margin if plan.boundary else None)
    curves = _by_curve([_cls(point) for point in points])
    is_known = np.array([point.cls is not None for point in points])
    return ExcludedRegion(
        contours={key: grid.contour(np.array(values, dtype=float), cl) for key, values in curves.items()},
        grid=grid.outline(is_known),
        points=int((is_known & grid.is_allowed).sum()),
        boundary=plan.boundary.text if plan.boundary else None,
        boundary_lines=grid.boundary_lines(),
    )


def ranges_excluded(plan: ScanPlan, points: Sequence[ScanPoint]) -> dict[str, list[Range]] | None:
    """The ranges for each curve, if the points lie on one axis, and have limits and a theory to compare them with."""
    if len(plan.axes) != 1 or not any(point.theory for point in plan.points):
        return None
    order = sorted(range(len(points)), key=lambda index: points[index].position or 0.0)
    positions = [points[index].position or 0.0 for index in order]
    curves = _by_curve([_ratios(points[index].upper_limit, plan.points[index].theory) for index in order])
    is_log = plan.axes[0].is_log
    return {key: excluded_ranges(positions, ratios, is_log=is_log) for key, ratios in curves.items()} or None


def _by_curve(points: Sequence[ByCurve]) -> dict[str, list[float | None]]:
    """The numbers of all points, for each curve that has any."""
    curves = {key: [point.get(key) for point in points] for key in CURVES}
    return {key: values for key, values in curves.items() if any(value is not None for value in values)}


def _nominal(bands: Bands) -> ByCurve:
    return {
        "observed": bands.observed,
        "expected": bands.expected[BANDS.index(0)],
        "expected_m1": bands.expected[BANDS.index(-1)],
        "expected_p1": bands.expected[BANDS.index(1)],
    }


def _cls(point: ScanPoint) -> ByCurve:
    """The values to interpolate.

    For a signal below the best fit, all outcomes tie with the data, and toys and exact sums jump to CLs = 1. That would
    dent the contour, so the asymptotic value stands in. It is 1/2 or more, and excludes nothing either.
    """
    if point.cls is None:
        return {}
    found = _nominal(point.cls)
    found["observed_theory_down"] = point.cls_theory_down
    found["observed_theory_up"] = point.cls_theory_up
    if point.cls.asymptotic is not None:
        formula = _nominal(point.cls.asymptotic)
        for key, value in found.items():
            if value is not None and value > TIED:
                found[key] = max(formula.get(key, formula["observed"]) or 0.0, 0.5)
    return found


def _ratios(limit: Bands | None, theory: Theory | None) -> ByCurve:
    """Each limit over the signal strength that the theory predicts."""
    if limit is None or theory is None:
        return {}
    ratios: ByCurve = {key: value / theory.mu for key, value in _nominal(limit).items() if value is not None}
    if limit.observed is not None and theory.down and theory.up:
        ratios["observed_theory_down"] = limit.observed / theory.down
        ratios["observed_theory_up"] = limit.observed / theory.up
    return ratios
