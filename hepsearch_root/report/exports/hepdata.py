"""A result as HEPData tables."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from hepsearch_root.procedures.diagnostics.results import ChannelYields
from hepsearch_root.procedures.outcome import ModelSummary
from hepsearch_root.procedures.search_results import EXPECTED_TITLES
from hepsearch_root.report.exports import contents
from hepsearch_root.report.listings import regions
from hepsearch_root.report.names import table_name
from hepsearch_root.results import Table
from hepsearch_root.results.exports import Bins, Column, DataTable

LONGEST_NAME = 64
"""HEPData's limit for the name of a table."""

MC = "Monte Carlo"
BAND_TITLES = ["observed", *EXPECTED_TITLES]


def as_printed(table: Table) -> DataTable:
    first, *others = (Column(name, cells) for name, *cells in zip(table.columns, *table.rows, strict=True))
    return DataTable(table_name(table), table.title, [first], others)


def titled(title: str, default: str) -> tuple[str, str]:
    """The name and the unit in an axis title such as 'mass [GeV]'."""
    found = re.fullmatch(r"(.*\S)\s+\[([^\]]+)\]", title)
    return (found[1], found[2]) if found else (title or default, "")


def numbers_table(numbers: Iterable[contents.Number], model: ModelSummary) -> Iterator[DataTable]:
    if found := [number for number in numbers if number.value is not None]:
        values = Column("value", [x.value for x in found], errors={MC: [x.error for x in found]})
        description = (
            f"The result. {model.poi} is the {'signal strength' if model.is_strength else 'parameter of interest'}"
        )
        description += f", in {model.unit}." if model.unit else "."
        yield DataTable("result", description, [Column("quantity", [x.title for x in found])], [values])


def of_search(result: Any) -> Iterator[DataTable]:
    """For a search, or one of its parts."""
    model = result.model
    yield from numbers_table(contents.search_numbers(result), model)
    if curve := contents.cls_curve(result):
        curves = zip(BAND_TITLES, [curve.observed, *curve.expected], strict=True)
        columns = [Column("CLs", values, qualifiers={"Curve": title}) for title, values in curves if values]
        description = f"CLs against {model.poi}. Expected values are quantiles under background only."
        yield DataTable("cls", description, [Column(model.poi, curve.mu, model.unit)], columns)
    if not (found := getattr(result, "diagnostics", None)):
        return
    for channel in found.yields:
        data_name = result.provenance.data_name_in(channel.name)
        for stage in contents.stages(channel, model):
            yield _yields(channel, stage, "observed data" if data_name == "data" else data_name)
    if found.regions:
        yield as_printed(regions.comparison(found, result.provenance.data_name))
        yield as_printed(regions.by_sample(found, result.provenance.data_name))
    if found.profile:
        data = "the background-only Asimov data" if found.profile.expected else "the data"
        ratio = Column("-2 ln(profile likelihood ratio)", found.profile.t)
        tested = Column(model.poi, found.profile.mu, model.unit)
        yield DataTable("profile", f"The profile likelihood of {data}.", [tested], [ratio])
    free = {name: x for name, x in result.fit.parameters.items() if not x.fixed}
    values = Column("best fit", [x.value for x in free.values()], errors={"HESSE": [x.error for x in free.values()]})
    description = "The parameters at the best fit. One at a bound has no error."
    if model.blinded and not model.is_background_only:
        description += " Asimov data stand in for the blinded channels."
    yield DataTable("parameters", description, [Column("parameter", list(free))], [values])


def _yields(channel: ChannelYields, stage: contents.Stage, data: str) -> DataTable:
    prediction = stage.prediction
    parts = [*prediction.samples.items(), ("total background", prediction.background), ("total", prediction.total)]
    columns = [
        Column("events", part.values, errors={"total": part.errors}, qualifiers={"Process": process})
        for process, part in parts
    ]
    if channel.observed is not None:
        columns.insert(0, Column("events", channel.observed, qualifiers={"Process": data}, exact=True))
    description = f"Events in each bin of {channel.name}, {stage.title}. The errors include all correlations."
    return DataTable(f"yields {stage.name} {channel.name}", description, [_yield_axis(channel)], columns)


def _yield_axis(channel: ChannelYields) -> Column | Bins:
    name, unit = titled(channel.label, "bin")
    if channel.bin_labels:
        return Column(name, channel.bin_labels, unit)
    if channel.edges is None:
        return Column("bin", range(len(channel.pre_fit.total.values)))
    if channel.edges == [-float("inf"), float("inf")]:  # HEPData refuses a bin with no end
        return Column(name, ["all"])
    return Bins(name, channel.edges, unit)
