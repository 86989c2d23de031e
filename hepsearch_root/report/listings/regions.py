"""The tables of all regions: their counts against the prediction, and their yields by sample."""

from collections.abc import Iterator

from hepsearch_root.procedures.diagnostics.results import Diagnostics, Prediction, Yield
from hepsearch_root.results import Cell, Table

WIDEST_PRINTED = 6
"""With more regions, their table by samples is too wide for a terminal, and is left to the report and `--tables`."""


def printed(found: Diagnostics, data_name: str) -> Iterator[Table]:
    if len(found.regions) <= WIDEST_PRINTED:
        yield by_sample(found, data_name)
    yield comparison(found, data_name)


def comparison(found: Diagnostics, data_name: str) -> Table:
    columns = ("region", "use", data_name, "predicted", "error", "significance")
    rows = [(x.name, x.use, x.observed, x.predicted, x.error, x.significance) for x in found.regions]
    return Table("Data against the prediction after the fit", columns, rows, "regions")


def by_sample(found: Diagnostics, data_name: str) -> Table:
    """A column for each region: its data, and each sample after the fit and before it."""
    columns = ["events"]
    data: list[Cell] = [data_name]
    for channel in found.yields:
        columns += [channel.name, f"error of {channel.name}"]
        data += ["blinded" if channel.observed is None else sum(channel.observed), None]
    rows = [data]
    stages: dict[str, list[Prediction | None]] = {
        "post-fit": [x.post_fit for x in found.yields],
        "pre-fit": [x.pre_fit for x in found.yields],
    }
    for stage, predictions in stages.items():
        rows.append(_row(f"{stage} background", [each.background if each else None for each in predictions]))
        for name in dict.fromkeys(name for each in predictions if each for name in each.samples):
            parts = [each.samples.get(name) if each else None for each in predictions]
            if any(part and part.sum for part in parts):
                rows.append(_row(f"{stage} {name}", parts))
    return Table("Regions by samples, after the fit and before it", columns, rows, "regions by samples")


def _row(title: str, parts: list[Yield | None]) -> list[Cell]:
    row: list[Cell] = [title]
    for part in parts:
        row += [None, None] if part is None else [part.sum, part.sum_error]
    return row
