"""The presentation of `significance`."""

from collections.abc import Iterator

from hepsearch_root.procedures.search_results import SignificanceResult
from hepsearch_root.report import exhibits
from hepsearch_root.report.exports import hepdata, root_objects
from hepsearch_root.report.kind import Exhibit, Kind, Sentences
from hepsearch_root.report.listings import search as listings
from hepsearch_root.report.listings.common import method_table
from hepsearch_root.report.words import search as words
from hepsearch_root.report.words import search_methods as how
from hepsearch_root.results import Table


def tables(result: SignificanceResult) -> Iterator[Table]:
    yield listings.quantities("Sensitivity", [(f"expected Z for {result.model.poi} = 1", result.expected_z)])
    yield listings.discovery(result.discovery)
    yield method_table(result.method)


def summary(result: SignificanceResult) -> Sentences:
    yield words.rejection(result.goodness_of_fit)
    yield words.blinding(result.model)
    yield words.discovery(result.discovery, result.model)
    yield words.expected_z(result.expected_z, result.model.poi)
    yield words.engine(result.method)


def methods(result: SignificanceResult) -> Sentences:
    yield how.likelihood(result.model)
    yield how.discovery_test(result.discovery.threshold_z, result.method, result.discovery)
    yield how.nuisances(result.method, result.model.poi)
    yield how.distributions(result.method)


def figures(result: SignificanceResult) -> Iterator[Exhibit]:
    return exhibits.of_curves(result.curves, result.model.poi, has_limit=False)


KIND = Kind(
    SignificanceResult,
    "Discovery test",
    tables=tables,
    summary=summary,
    methods=methods,
    figures=figures,
    root=root_objects.of_search,
    hepdata=hepdata.of_search,
)
