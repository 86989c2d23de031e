"""A result as HEPData tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from hepsearch_root.api.export import contents
from hepsearch_root.io.hepdata import LONGEST_NAME, Bins, Column, DataTable
from hepsearch_root.procedures.diagnostics.results import ChannelYields
from hepsearch_root.procedures.scan.results import ScanResult
from hepsearch_root.procedures.search_results import FitResult, LimitResult, SearchResult, SignificanceResult
from hepsearch_root.report.names import file_stems
from hepsearch_root.report.words.paragraphs import methods_paragraph, results_paragraph
from hepsearch_root.results import Cell, Result, Table

MC = "Monte Carlo"
_BAND_TITLES = ["observed", *contents.EXPECTED_TITLES]


def data_tables(result: Result) -> list[DataTable]:
    if isinstance(result, ScanResult):
        tables = [*_numbers(result, result.unit), *_scan(result)]
    elif isinstance(result, FitResult | SignificanceResult | LimitResult | SearchResult):
        tables = [*_numbers(result, result.workspace.unit), *_search(result)]
    else:
        tables = [_as_printed(table) for table in result.tables() if table.rows and len(table.columns) > 1]
    names = file_stems(table.name[: LONGEST_NAME - 8] for table in tables)  # room for a number, where names collide
    return [replace(table, name=name) for table, name in zip(tables, names, strict=True)]


def comment(result: Any) -> str:
    """The text at the head of a submission."""
    return "\n\n".join(
        [results_paragraph(result), methods_paragraph(result), *(f"Warning: {text}" for text in result.warnings)]
    )


def _as_printed(table: Table) -> DataTable:
    first, *others = (Column(name, cells) for name, *cells in zip(table.columns, *table.rows, strict=True))
    return DataTable(table.title, table.title, [first], others)


def _titled(title: str, default: str) -> tuple[str, str]:
    """The name and the unit in an axis title such as 'mass [GeV]'."""
    found = re.fullmatch(r"(.*\S)\s+\[([^\]]+)\]", title)
    return (found[1], found[2]) if found else (title or default, "")


def _numbers(result: Result, unit: str) -> Iterator[DataTable]:
    if found := contents.numbers(result):
        values = Column("value", [x.value for x in found], errors={MC: [x.error for x in found]})
        description = f"The result. mu is the signal strength{f', in {unit}' if unit else ''}."
        yield DataTable("result", description, [Column("quantity", [x.title for x in found])], [values])


def _search(result: Any) -> Iterator[DataTable]:
    unit, blinded = result.workspace.unit, bool(result.workspace.blinded)
    if curve := contents.cls_curve(result):
        curves = zip(_BAND_TITLES, [curve.observed, *curve.expected], strict=True)
        columns = [Column("CLs", values, qualifiers={"Curve": title}) for title, values in curves if values]
        description = "CLs against the signal strength. Expected values are quantiles under background only."
        yield DataTable("cls", description, [Column("mu", curve.mu, unit)], columns)
    if not (found := getattr(result, "diagnostics", None)):
        return
    for channel in found.yields:
        for stage in contents.stages(channel, blinded):
            yield _yields(channel, stage)
    data = "the background-only Asimov data" if found.profile.expected else "the observed data"
    ratio = Column("-2 ln(profile likelihood ratio)", found.profile.t)
    yield DataTable("profile", f"The profile likelihood of {data}.", [Column("mu", found.profile.mu, unit)], [ratio])
    free = {name: x for name, x in result.fit.parameters.items() if not x.fixed}
    values = Column("best fit", [x.value for x in free.values()], errors={"HESSE": [x.error for x in free.values()]})
    description = "The parameters at the best fit. One at a bound has no error."
    description += " Asimov data stand in for the blinded channels." * blinded
    yield DataTable("parameters", description, [Column("parameter", list(free))], [values])


def _yields(channel: ChannelYields, stage: contents.Stage) -> DataTable:
    prediction = stage.prediction
    parts = [*prediction.samples.items(), ("total background", prediction.background), ("total", prediction.total)]
    columns = [
        Column("events", part.values, errors={"total": part.errors}, qualifiers={"Process": process})
        for process, part in parts
    ]
    if channel.observed is not None:
        columns.insert(0, Column("events", channel.observed, qualifiers={"Process": "observed data"}, exact=True))
    description = f"Events in each bin of {channel.name}, {stage.title}. The errors include all correlations."
    return DataTable(f"yields {stage.name} {channel.name}", description, [_yield_axis(channel)], columns)


def _yield_axis(channel: ChannelYields) -> Column | Bins:
    name, unit = _titled(channel.label, "bin")
    if channel.bin_labels:
        return Column(name, channel.bin_labels, unit)
    if channel.edges is None:
        return Column("bin", range(len(channel.pre_fit.total.values)))
    if channel.edges == [-float("inf"), float("inf")]:  # HEPData refuses a bin with no end
        return Column(name, ["all"])
    return Bins(name, channel.edges, unit)


def _scan(result: ScanResult) -> Iterator[DataTable]:
    points, unit = result.channels, result.unit

    def of(key: str) -> list[Any]:
        return [getattr(point, key) for point in points]

    def table(name: str, description: str, columns: Sequence[Column]) -> Iterator[DataTable]:
        if filled := [column for column in columns if any(cell is not None for cell in column.values)]:
            yield DataTable(name, description, _scan_axes(result), filled)

    limits = []
    bands = zip(*(contents.band_values(point.upper_limit) for point in points), strict=True)
    for title, pairs in zip(_BAND_TITLES, bands, strict=True):
        values, errors = zip(*pairs, strict=True)
        qualifiers = {"Limit": title, "CL": f"{100 * result.method.cl:g}%"}
        limits.append(Column("upper limit", values, unit, {MC: errors}, qualifiers))
    limits.append(Column("best fit", of("mu_hat"), unit, {"fit": of("mu_error")}))
    limits.append(Column("sensitivity edge", of("edge"), unit, {MC: of("edge_error")}))
    yield from table("scan limits", "CLs upper limits on the signal strength, at each point of the scan.", limits)
    tests = [
        Column("local p-value", of("p")),
        Column("p is an upper bound", [point.is_bound or None for point in points]),
        Column("local significance", of("z"), errors={MC: of("z_error")}),
        Column("global p-value", of("global_p")),
        Column("global significance", of("global_z")),
        Column("log10 of the Bayes factor for a signal", of("log10_b10")),
        Column("probability of being the one signal", of("exclusive")),
        Column("probability of having a signal", of("inclusion")),
    ]
    yield from table("scan significance", "The evidence for a signal, at each point of the scan.", tests)


def _scan_axes(result: ScanResult) -> list[Column]:
    """The coordinates or the position where they tell the points apart, and else the names too."""
    points, (name, unit) = result.channels, _titled(result.axis, "position")
    keys = dict.fromkeys(key for point in points for key in point.coordinates)
    axes = [Column(key, [point.coordinates.get(key) for point in points]) for key in keys]
    if not axes and all(point.position is not None for point in points):
        axes = [Column(name, [point.position for point in points], unit)]
    places: set[tuple[Cell, ...]] = set(zip(*(axis.values for axis in axes), strict=True))
    return axes if len(places) == len(points) else [Column("point", [point.name for point in points]), *axes]
