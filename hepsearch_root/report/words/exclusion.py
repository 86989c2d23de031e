"""What a scan excludes, in words."""

import math
from collections.abc import Iterator, Sequence

from hepsearch_root.frequentist.exclusion.results import LARGEST_Z, Axis, Contour, ExcludedRegion, Range
from hepsearch_root.procedures.scan.results import ScanResult
from hepsearch_root.report.exports.hepdata import titled
from hepsearch_root.report.words import phrases as say


def summary(result: ScanResult) -> Iterator[str]:
    level = f"at {say.percent(result.method.cl)} CL"
    yield from _cross_sections(result)
    if result.excluded_ranges:
        yield from _ranges(result.axes[0], result.excluded_ranges, level)
    if result.excluded_region:
        yield from _region(result.axes, result.excluded_region, level)


def methods(result: ScanResult) -> Iterator[str]:
    if result.excluded_ranges:
        yield (
            "An excluded range ends where the limit equals the theory's prediction, with the logarithm of their ratio "
            "interpolated linearly between the points."
        )
    if region := result.excluded_region:
        yield (
            f"For the contours, the significance that corresponds to CLs, up to {LARGEST_Z:g} standard deviations, is "
            "interpolated linearly on a Delaunay triangulation of the points, and never beyond it."
        )
        if logarithmic := [axis.name for axis in result.axes if axis.is_log]:
            yield f"The interpolation is in the logarithm of {say.listed(logarithmic)}."
        if region.boundary:
            yield f"They are confined to {region.boundary}, and the triangles follow that boundary."


def _cross_sections(result: ScanResult) -> Iterator[str]:
    limits = [point.cross_section_limit for point in result.channels if point.cross_section_limit]
    values = [limit.median if limit.observed is None else limit.observed for limit in limits]
    if values:
        unit = say.unit(result.cross_section_unit) if max(values) < math.inf else ""
        yield f"As cross-sections, they are from {say.number(min(values))} to {say.number(max(values))}{unit}."


def _ranges(axis: Axis, curves: dict[str, list[Range]], level: str) -> Iterator[str]:
    name, unit = _name_and_unit(axis)

    def is_excluded(key: str) -> str:
        pieces = [f"from {_between(axis, each.lower, each.upper)}{say.unit(unit)}" for each in curves[key]]
        verb = "expected to be excluded" if key == "expected" else "excluded"
        return f"is {verb} for {name} {say.listed(pieces)}" if pieces else f"is not {verb} for any {name} in the scan"

    if "observed" in curves:
        yield say.sentence(f"{level}, the signal {is_excluded('observed')}")
        if curves["observed"] and "observed_theory_down" in curves:
            yield f"With its cross-section one standard deviation lower, it {is_excluded('observed_theory_down')}."
        yield f"It {is_excluded('expected')}."
    else:
        yield say.sentence(f"{level}, the signal {is_excluded('expected')}")
    quoted = curves.get("observed", curves["expected"])
    ends = [each.lower for each in quoted if each.lower_is_open] + [each.upper for each in quoted if each.upper_is_open]
    if ends:
        places = say.listed([f"{end:.10g}" for end in dict.fromkeys(sorted(ends))])
        yield f"There are no limits just beyond {places}{say.unit(unit)}, so the exclusion may go further."


def _name_and_unit(axis: Axis) -> tuple[str, str]:
    """A sentence is plain text, so it takes no name from a title in LaTeX."""
    name, unit = titled(axis.title, axis.name)
    return axis.name if axis.is_latex else name, unit


def _between(axis: Axis, lower: float, upper: float) -> str:
    """Two ends, with three digits of the larger one, or more if that does not tell them apart."""
    if lower == upper:
        return f"{lower:.10g} to {upper:.10g}"
    if axis.is_log:
        return f"{say.number(lower)} to {say.number(upper)}"
    size = min(max(abs(lower), abs(upper)), 10 * (upper - lower))
    decimals = max(2 - math.floor(math.log10(size)), 0)
    return f"{lower:z.{decimals}f} to {upper:z.{decimals}f}"


def _region(axes: Sequence[Axis], region: ExcludedRegion, level: str) -> Iterator[str]:
    expected = region.contours["expected"]
    observed = region.contours.get("observed")
    size = say.counted(region.points, "point")
    if observed is None:
        yield f"The signal is expected to be excluded {level} at {expected.points:,} of {size}."
    else:
        yield f"The signal is excluded {level} at {observed.points:,} of {size} ({expected.points:,} expected)."
        yield from _extent("The excluded region", axes, observed)
    yield from _extent("The expected region", axes, expected)
    quoted = observed or expected
    if quoted.outlines and not quoted.lines:
        yield "There is no contour: the region ends only where the grid does."
    elif any(not line.is_closed for line in quoted.lines):
        yield "The contour runs into the edge of the grid, beyond which nothing is known."


def _extent(subject: str, axes: Sequence[Axis], contour: Contour) -> Iterator[str]:
    if (extent := contour.extent()) is None:
        return
    spans = []
    for axis, (lower, upper) in zip(axes, (extent[:2], extent[2:]), strict=True):
        name, unit = _name_and_unit(axis)
        spans.append(f"{name} from {_between(axis, lower, upper)}{say.unit(unit)}")
    holes = sum(line.is_clockwise for line in contour.outlines)
    parts = len(contour.outlines) - holes
    shape = []
    if parts > 1:
        shape.append(f"{parts} separate parts")
    if holes:
        shape.append(say.counted(holes, "hole"))
    has = f", and has {say.listed(shape)}" if shape else ""
    yield f"{subject} lies within {say.listed(spans)}{has}."
