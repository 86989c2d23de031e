"""The tables of what a scan excludes."""

from collections.abc import Iterator, Sequence

from hepsearch_root.frequentist.exclusion.results import CURVES
from hepsearch_root.procedures.scan.results import ScanPoint, ScanResult
from hepsearch_root.results import Cell, Table


def point_tables(result: ScanResult, points: Sequence[ScanPoint], which: str) -> Iterator[Table]:
    """CLs and the limits on the cross-section, at these points. `which` ends the titles."""
    if any(point.cls for point in points):
        is_nominal = all(point.cls.mu == 1 for point in points if point.cls)
        where = f"at {result.model.poi} = 1" if is_nominal else "at the theory's cross-section"
        columns = ("", "observed", "MC error", "theory down", "theory up", "-1 sigma", "expected", "+1", "excluded")
        rows = [_cls(point, result.method.cl) for point in points]
        yield Table.compact(f"CLs {where}{which}", columns, rows, "cls")
    if result.cross_section_unit:
        names = ("", "theory", "down", "up", "limit", "-2 sigma", "-1", "expected", "+1", "+2")
        title = f"Cross-sections in {result.cross_section_unit}, with {100 * result.method.cl:g}% CLs limits{which}"
        yield Table.compact(title, names, [_cross_sections(point) for point in points], "cross-sections")


def _cls(point: ScanPoint, cl: float) -> list[Cell]:
    if point.cls is None:
        return [point.name]
    observed = point.cls.observed
    return [
        point.name,
        observed,
        point.cls.observed_error,
        point.cls_theory_down,
        point.cls_theory_up,
        *point.cls.expected[1:4],
        None if observed is None else observed < 1 - cl,
    ]


def _cross_sections(point: ScanPoint) -> list[Cell]:
    theory = point.cross_section
    row: list[Cell] = [point.name]
    row += [theory.value, theory.down, theory.up] if theory else [None] * 3
    if limit := point.cross_section_limit:
        row += [limit.observed, *limit.expected]
    return row


def summary_tables(result: ScanResult) -> Iterator[Table]:
    level = f"{100 * result.method.cl:g}% CL"
    if result.excluded_ranges:
        rows: list[list[Cell]] = []
        for key, ranges in result.excluded_ranges.items():
            for each in ranges:
                rows.append([CURVES[key], each.lower, each.upper, _open_ends(each.lower_is_open, each.upper_is_open)])
            if not ranges:
                rows.append([CURVES[key], None, None, "nothing"])
        title = f"Excluded at {level}: {result.axes[0].title}"
        yield Table.compact(title, ("", "from", "to", "remark"), rows, "excluded ranges")
    if region := result.excluded_region:
        x, y = result.axes
        columns = ("", "points", f"{x.name} from", f"{x.name} to", f"{y.name} from", f"{y.name} to")
        rows = [[CURVES[key], contour.points, *(contour.extent() or ())] for key, contour in region.contours.items()]
        title = f"Excluded at {level}, of {region.points:,} points: the extent of the region"
        yield Table.compact(title, columns, rows, "excluded region")


def _open_ends(lower: bool, upper: bool) -> str | None:
    if lower and upper:
        return "the limits end at both"
    if lower or upper:
        return f"the limits {'begin' if lower else 'end'} there"
    return None
