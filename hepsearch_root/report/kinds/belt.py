"""The presentation of `belt`."""

from collections.abc import Iterator

from hepsearch_root.procedures.calibration.results import Belt
from hepsearch_root.report.kind import REPEATED, Exhibit, Kind, Sentences
from hepsearch_root.report.listings.common import curve_table, method_table
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words.constructions import ORDERINGS, given_outcome, with_nuisances
from hepsearch_root.report.words.search import blinding
from hepsearch_root.report.words.search_methods import distributions, likelihood
from hepsearch_root.results import Table


def tables(result: Belt) -> Iterator[Table]:
    title = f"Belt of the {result.ordering} ordering, {100 * result.cl:g}% CL"
    if result.given:
        title += f", given {result.given}"
    edges = {f"{result.observable} from": result.lower, "to": result.upper}
    yield curve_table(title, {result.model.poi: result.mu, **edges, "probability": result.probability}, "belt")
    if result.interval is not None:
        yield Table("Observed", (result.observable, "interval"), [(result.observed, str(result.interval))])
    yield method_table(result.method)


def summary(result: Belt) -> Sentences:
    poi = result.model.poi
    unit = say.unit(result.model.unit)
    given = f", given {result.given}," if result.given else ""
    sentences = [
        blinding(result.model),
        f"The {say.percent(result.cl)} CL belt with {ORDERINGS[result.ordering]} ordering{given} is constructed at "
        f"{say.counted(len(result.mu), 'value')} of {poi} from {result.mu[0]:.3g} to {result.mu[-1]:.3g}{unit}.",
    ]
    if result.observed is not None and result.interval is not None:
        found = say.interval(result.interval) + (unit if result.interval else "")
        sentences.append(
            f"For the observed {result.observable} of {result.observed:.4g}, the set for {poi} is {found}."
        )
    return sentences


def methods(result: Belt) -> Sentences:
    return [
        likelihood(result.model),
        f"The belt is a Neyman construction with {ORDERINGS[result.ordering]} ordering"
        f"{with_nuisances(result.nuisances)} and is shown against the {result.observable}.",
        None if result.sharp else "Acceptance depends on all the data, so the edges of the belt are approximate.",
        given_outcome(result.given),
        distributions(result.method),
    ]


def figures(result: Belt) -> Iterator[Exhibit]:
    yield Exhibit(REPEATED, "belt", "Each row accepts the stated share of outcomes. A column is an interval.")


KIND = Kind(
    Belt,
    "Confidence belt",
    tables=tables,
    summary=summary,
    methods=methods,
    figures=figures,
)
