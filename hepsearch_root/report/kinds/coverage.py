"""The presentation of `coverage`."""

from collections.abc import Iterator
from itertools import repeat

from hepsearch_root.procedures.calibration.results import Coverage, CoverageCurve
from hepsearch_root.report.kind import REPEATED, Exhibit, Kind, Sentences
from hepsearch_root.report.listings.common import curve_table, method_table
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words.constructions import basis, repetition
from hepsearch_root.report.words.search_methods import likelihood
from hepsearch_root.results import Cell, Table

_SUBSETS = {
    "overall": ("overall", "MC error"),
    "given_discovery": ("given discovery", "its MC error"),
    "given_no_discovery": ("given none", "its error"),
}
"""The curves of a `CoverageCurve`, with the names of their columns of values and of errors."""


def tables(result: Coverage) -> Iterator[Table]:
    names = [name for pair in _SUBSETS.values() for name in pair]
    stated = ("level stated", None, None, result.cl_given_discovery, None, result.cl_given_no_discovery, None)
    lowest = [(name, *_lowest(curve)) for name, curve in result.curves.items()]
    yield Table.compact("Lowest coverage", ("", *names), [stated, *lowest])
    for name, curve in result.curves.items():
        columns = {result.model.poi: result.mu, "power": result.power, "claimed": result.claimed}
        for subset, (values, errors) in _SUBSETS.items():
            columns[values] = getattr(curve, subset)
            columns[errors] = getattr(curve, f"{subset}_errors")
        yield curve_table(f"Coverage: {name}, from {basis(result)}", columns, f"coverage {name}")
    yield method_table(result.method)


def summary(result: Coverage) -> Sentences:
    sentences: list[str | None] = []
    for name, curve in result.curves.items():
        parts = {"overall": curve.overall, "given a discovery": curve.given_discovery}
        parts["given none"] = curve.given_no_discovery
        known = {words: [x for x in values if x is not None] for words, values in parts.items()}
        lowest = [f"{100 * min(values):.1f}% {words}" for words, values in known.items() if values]
        sentences.append(f"The lowest coverage of the {name} result is {say.listed(lowest)}.")
    stated = say.percent(result.cl_given_discovery)
    if result.cl_given_discovery != result.cl_given_no_discovery:
        stated += f" after a discovery, and {say.percent(result.cl_given_no_discovery)} otherwise"
    reach = f"from {min(result.mu):.3g} to {max(result.mu):.3g}{say.unit(result.model.unit)}"
    return [*sentences, f"The level stated is {stated}, and the true {result.model.poi} runs {reach}."]


def methods(result: Coverage) -> Sentences:
    return [
        likelihood(result.model),
        f"Coverage is the probability that the hull of the set reported by '{result.name}' holds the true "
        f"{result.model.poi}. A discovery requires {result.discovery_z:g} standard deviations.",
        repetition(result, "The coverage"),
    ]


def figures(result: Coverage) -> Iterator[Exhibit]:
    for subset in _SUBSETS:
        if any(value is not None for curve in result.curves.values() for value in getattr(curve, subset)):
            caption = f"How often the reported set holds the true {result.model.poi}, {subset.replace('_', ' ')}."
            yield Exhibit(REPEATED, "coverage", caption, {"subset": subset})


def _lowest(curve: CoverageCurve) -> Iterator[Cell]:
    """The least of each of the three curves, each followed by its error."""
    for subset in _SUBSETS:
        pairs = zip(getattr(curve, subset), getattr(curve, f"{subset}_errors") or repeat(None), strict=False)
        known = [pair for pair in pairs if pair[0] is not None]
        yield from min(known, key=lambda pair: pair[0], default=(None, None))


KIND = Kind(
    Coverage,
    "Coverage",
    tables=tables,
    summary=summary,
    methods=methods,
    figures=figures,
)
