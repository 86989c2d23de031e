"""The presentation of `fit`."""

from collections.abc import Iterator

from hepsearch_root.procedures.search_results import FitResult
from hepsearch_root.report import exhibits
from hepsearch_root.report.exports import hepdata, root_objects
from hepsearch_root.report.kind import Exhibit, Kind, Sentences
from hepsearch_root.report.listings import fit as fit_tables
from hepsearch_root.report.words import search as words
from hepsearch_root.report.words import search_methods as how


def summary(result: FitResult) -> Sentences:
    yield words.rejection(result.diagnostics.goodness_of_fit)
    yield words.blinding(result.model)
    yield words.best_fit(result.fit, result.model)
    yield from words.checks(result.diagnostics, result.model.poi)


def methods(result: FitResult) -> Sentences:
    yield how.likelihood(result.model)
    yield from how.estimation(result.diagnostics, result.minimizer, result.model.poi)


def figures(result: FitResult) -> Iterator[Exhibit]:
    return exhibits.of_diagnostics(result.diagnostics, result.model.poi)


KIND = Kind(
    FitResult,
    "Fit",
    tables=fit_tables.printed,
    summary=summary,
    methods=methods,
    figures=figures,
    details=fit_tables.details,
    root=root_objects.of_search,
    hepdata=hepdata.of_search,
)
