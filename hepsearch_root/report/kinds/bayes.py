"""The presentation of `bayes`."""

from hepsearch_root.procedures.bayes.results import BayesResult
from hepsearch_root.report import exhibits
from hepsearch_root.report.kind import Kind, Sentences
from hepsearch_root.report.listings import bayes as listings
from hepsearch_root.report.listings.common import method_table
from hepsearch_root.report.words import bayes as words
from hepsearch_root.report.words.search import rejection
from hepsearch_root.report.words.search_methods import likelihood
from hepsearch_root.results import Table


def tables(result: BayesResult) -> list[Table]:
    return [*listings.printed(result), method_table(result.method)]


def summary(result: BayesResult) -> Sentences:
    return [rejection(result.goodness_of_fit), *words.results(result)]


def methods(result: BayesResult) -> Sentences:
    return [likelihood(result.model), *words.methods(result)]


KIND = Kind(
    BayesResult,
    "Bayesian search",
    tables=tables,
    summary=summary,
    methods=methods,
    figures=exhibits.of_bayes,
)
