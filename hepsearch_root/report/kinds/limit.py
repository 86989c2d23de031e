"""The presentation of `limit`."""

from collections.abc import Iterator

from hepsearch_root.procedures.search_results import LimitResult
from hepsearch_root.report import exhibits
from hepsearch_root.report.exports import hepdata, root_objects
from hepsearch_root.report.kind import Exhibit, Kind, Sentences
from hepsearch_root.report.listings import search as listings
from hepsearch_root.report.listings.common import method_table
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words import search as words
from hepsearch_root.report.words import search_methods as how
from hepsearch_root.results import Table


def tables(result: LimitResult) -> Iterator[Table]:
    if result.upper_limit:
        yield listings.upper_limit(result.upper_limit, result.model.poi)
    if result.cls:
        yield listings.cls_point(result.cls, result.model.poi)
    yield method_table(result.method)


def summary(result: LimitResult) -> Sentences:
    model = result.model
    yield words.rejection(result.goodness_of_fit)
    yield words.blinding(model)
    if result.upper_limit:
        yield from words.upper_limit(result.upper_limit, model)
    elif point := result.cls:
        where = f"At {model.poi} = {point.mu:g}{say.unit(model.unit)}"
        seen = "" if point.observed is None else f"CLs is {say.number(point.observed)}, and "
        yield f"{where}, {seen}the median CLs expected without a signal is {say.number(point.median)}."
    yield words.engine(result.method)


def methods(result: LimitResult) -> Sentences:
    yield how.likelihood(result.model)
    yield from how.exclusion(result.upper_limit.cl if result.upper_limit else None, result.method)
    yield how.nuisances(result.method, result.model.poi)
    yield how.distributions(result.method)


def figures(result: LimitResult) -> Iterator[Exhibit]:
    return exhibits.of_curves(result.curves, result.model.poi, has_limit=result.upper_limit is not None)


KIND = Kind(
    LimitResult,
    "Upper limit",
    tables=tables,
    summary=summary,
    methods=methods,
    figures=figures,
    root=root_objects.of_search,
    hepdata=hepdata.of_search,
)
