"""The presentation of `contour`."""

from collections.abc import Iterator

from hepsearch_root.procedures.contour.results import ChannelCompatibility, ContourResult, Regions
from hepsearch_root.report.exports import hepdata, root_objects
from hepsearch_root.report.kind import RESULT, Exhibit, Kind, Sentences
from hepsearch_root.report.listings.fit import best_fit
from hepsearch_root.report.names import table_name
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words import search as words
from hepsearch_root.report.words.search_methods import likelihood
from hepsearch_root.results import Cell, Table
from hepsearch_root.results.exports import Column, DataTable, Graph, RootObject


def tables(result: ContourResult) -> Iterator[Table]:
    if result.compatibility:
        yield _compatibility_table(result.compatibility)
    if result.regions:
        yield _regions_table(result.regions)
    yield best_fit(result.fit, notable=[])
    if result.regions:
        yield _method_table(result.regions)


def _compatibility_table(found: ChannelCompatibility) -> Table:
    interval = found.common_interval and say.between(*found.common_interval)
    rows: list[tuple[Cell, ...]] = [
        (f"common {found.poi}", found.common),
        ("its MINOS interval", interval),
        (f"-2 ln(ratio), {found.dof} degrees of freedom", found.statistic),
        ("p-value (upper bound)" if found.is_bound else "p-value", found.p, found.p_error),
    ]
    if found.toys:
        rows += [("asymptotic p-value", found.asymptotic_p), ("toys", found.toys)]
    title = f"Compatibility of the channels ({found.engine})"
    return Table.compact(title, ("quantity", "value", "MC error"), rows, "compatibility")


def _regions_table(found: Regions) -> Table:
    rows: list[tuple[Cell, ...]] = []
    for region in found.levels:
        critical = " to ".join(dict.fromkeys(say.number(end) for end in region.critical))
        pieces = sum(not line.is_clockwise for line in region.lines)
        extents = (say.between(*region.x_range), say.between(*region.y_range))
        rows.append((say.percent(region.cl), *extents, pieces, critical, region.error))
    columns = ("CL", f"extent in {found.x}", f"extent in {found.y}", "pieces", "-2 ln(ratio)", "MC error in sigma")
    return Table.compact(f"Confidence regions ({found.engine}); the JSON has the curves", columns, rows, "regions")


def _method_table(found: Regions) -> Table:
    rows = [("engine", f"{found.engine}: {found.reason}"), ("fits to the data", f"{found.fits:,}")]
    if found.toys:
        rows.append(("toys", f"{found.toys:,} at each of {found.toy_points} points"))
    return Table("Method", ("", ""), rows)


def summary(result: ContourResult) -> Sentences:
    yield words.rejection(result.goodness_of_fit)
    yield words.blinding(result.model)
    yield words.best_fit(result.fit, result.model)
    if agreement := result.compatibility:
        p = f"p {'<' if agreement.is_bound else '='} {say.probability(agreement.p)}"
        yield f"The compatibility of the {len(agreement.parameters)} channels with one value of {agreement.poi} is {p}."
    if found := result.regions:
        for region in found.levels:
            pieces = sum(not line.is_clockwise for line in region.lines)
            parts = f", in {pieces} pieces," if pieces > 1 else ""
            yield (
                f"The {say.percent(region.cl)} CL region{parts} lies within {say.between(*region.x_range)} in "
                f"{found.x} and {say.between(*region.y_range)} in {found.y}."
            )
        yield f"The regions come from {say.ENGINES[found.engine]}."


def methods(result: ContourResult) -> Sentences:
    yield likelihood(result.model)
    if agreement := result.compatibility:
        law = f"{agreement.toys:,} pseudo-experiments at the common fit" if agreement.toys else "the chi-square law"
        yield f"The test of compatibility is the likelihood ratio of one value to one for each channel, with {law}."
    if (found := result.regions) is None:
        return
    yield "A region holds the points at which the profile likelihood ratio is below its critical value."
    if found.engine == "toys":
        yield (
            f"That value is interpolated between {found.toy_points} points along the boundaries, at each of which "
            f"{found.toys:,} pseudo-experiments were thrown with the nuisance parameters at their conditional fit."
        )
    else:
        checked = f", as pseudo-experiments at {found.toy_points} points confirm" if found.toys else ""
        yield f"That value is the quantile of a chi-square with two degrees of freedom{checked}."


def figures(result: ContourResult) -> Iterator[Exhibit]:
    if result.regions:
        yield Exhibit(RESULT, "contour", "Each region covers the true values of both parameters at its level.")
    if result.compatibility:
        yield Exhibit(RESULT, "channel_strengths", "Each channel's own fit. The band is the fit of one value to all.")


def _curves(found: Regions | None) -> Iterator[tuple[str, str, list[float], list[float]]]:
    """The name, the description and the points of each outline."""
    for region in found.levels if found else ():
        for number, line in enumerate(region.lines, start=1):
            shape = "a hole in" if line.is_clockwise else "a piece of"
            title = f"The outline of {shape} the {say.percent(region.cl)} CL region"
            yield f"contour {100 * region.cl:g} {number}", title, line.x, line.y


def root(result: ContourResult, mh: float | None) -> Iterator[tuple[str, RootObject]]:
    taken: set[str] = set()
    for table in tables(result):
        yield root_objects.free_name(table_name(table).lower(), taken), root_objects.tree_of(table)
    x, y = result.model.pois[:2]
    for name, title, xs, ys in _curves(result.regions):
        yield root_objects.free_name(name, taken), Graph(title, x, y, xs, ys)


def hepdata_tables(result: ContourResult) -> Iterator[DataTable]:
    yield from map(hepdata.as_printed, tables(result))
    x, y = result.model.pois[:2]
    for name, title, xs, ys in _curves(result.regions):
        yield DataTable(name, f"{title}.", [Column(x, xs, exact=True)], [Column(y, ys, exact=True)])


KIND = Kind(
    ContourResult,
    "Confidence regions",
    tables=tables,
    summary=summary,
    methods=methods,
    figures=figures,
    root=root,
    hepdata=hepdata_tables,
)
