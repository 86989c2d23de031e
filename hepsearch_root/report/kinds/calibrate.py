"""The presentation of `calibrate`."""

from collections.abc import Iterator, Sequence

from hepsearch_root.procedures.calibration.results import Calibration
from hepsearch_root.report.kind import REPEATED, Exhibit, Kind, Sentences
from hepsearch_root.report.listings.common import curve_table, method_table
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words.constructions import P_VALUES, basis, repetition
from hepsearch_root.report.words.search_methods import likelihood, statistic
from hepsearch_root.results import Cell, Table


def tables(result: Calibration) -> Iterator[Table]:
    columns: dict[str, Sequence[Cell] | None] = {
        "alpha": result.alpha,
        "P(p <= alpha)": result.size,
        "MC error": result.size_errors,
        "over alpha": [size / alpha for size, alpha in zip(result.size, result.alpha, strict=True)],
        "verdict": result.verdicts,
    }
    title = f"Null distribution of the {result.name} p-value, from {basis(result)}"
    yield curve_table(title, columns, "null distribution")
    yield method_table(result.method)


def summary(result: Calibration) -> Sentences:
    ratio, alpha, size = max((size / alpha, alpha, size) for alpha, size in zip(result.alpha, result.size, strict=True))
    return [
        f"Under the background, the {result.name} p-value is {result.verdict}.",
        f"The rate of false rejections is at most {say.number(ratio)} times the level: "
        f"{say.probability(size)} at alpha = {say.probability(alpha)}.",
    ]


def methods(result: Calibration) -> Sentences:
    return [
        likelihood(result.model),
        f"The {result.name} p-value is from {P_VALUES[result.name]}.",
        f"The test statistic is {statistic(result.method.statistic)}.",
        repetition(result, "Its null distribution"),
    ]


def figures(result: Calibration) -> Iterator[Exhibit]:
    yield Exhibit(REPEATED, "size", "An exact p-value lies at 1, and a conservative one below.")


KIND = Kind(
    Calibration,
    "Calibration",
    tables=tables,
    summary=summary,
    methods=methods,
    figures=figures,
)
