"""Which sentences each kind of result gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hepsearch_root.errors import InputError
from hepsearch_root.model.workspace import InputFile
from hepsearch_root.procedures import search_results
from hepsearch_root.procedures.bayes import results as bayes_results
from hepsearch_root.procedures.calibration import results as studies
from hepsearch_root.procedures.comparison.results import Comparison
from hepsearch_root.procedures.scan.results import ScanResult
from hepsearch_root.procedures.selections import Ranking
from hepsearch_root.report.words import bayes, calibration, comparison, scan, search, search_methods
from hepsearch_root.report.words.phrases import paragraph
from hepsearch_root.results import Result, cell_text
from hepsearch_root.version import __version__

Sentences = Callable[[Any], Sequence[str | None]]


@dataclass(frozen=True)
class Kind:
    title: str
    results: Sentences
    methods: Sentences


def _and_bayes(frequentist: Sentences, bayesian: Sentences) -> Sentences:
    return lambda result: [*frequentist(result), *(bayesian(result) if getattr(result, "bayes", None) else ())]


KINDS: dict[type, Kind] = {
    search_results.SearchResult: Kind(
        "Search", _and_bayes(search.search, bayes.results), _and_bayes(search_methods.search, bayes.method_parts)
    ),
    search_results.SignificanceResult: Kind("Discovery test", search.significance, search_methods.significance),
    search_results.LimitResult: Kind("Upper limit", search.limit, search_methods.limit),
    search_results.FitResult: Kind("Fit", search.fit, search_methods.fit),
    Comparison: Kind("Comparison of methods", comparison.results, comparison.methods),
    studies.Belt: Kind("Confidence belt", calibration.belt, calibration.belt_methods),
    studies.PowerResult: Kind("Power", calibration.power, calibration.power_methods),
    studies.Calibration: Kind("Calibration", calibration.calibration, calibration.calibration_methods),
    studies.Coverage: Kind("Coverage", calibration.coverage, calibration.coverage_methods),
    Ranking: Kind("Ranking of selections", calibration.ranking, calibration.ranking_methods),
    bayes_results.BayesResult: Kind("Bayesian search", bayes.results, bayes.methods),
    bayes_results.LooksResult: Kind("Sequential looks", bayes.looks, bayes.looks_methods),
    bayes_results.BayesLimitResult: Kind("Bayesian upper limit", bayes.limit, bayes.limit_methods),
    ScanResult: Kind("Scan", scan.results, scan.methods),
}


def kind_of(result: Result) -> Kind:
    for each, kind in KINDS.items():
        if isinstance(result, each):
            return kind
    raise InputError(f"give the whole result of a function such as search or scan, not a {type(result).__name__}")


def results_paragraph(result: Result) -> str:
    return cell_text(paragraph(kind_of(result).results(result)))


def methods_paragraph(result: Result) -> str:
    sentences = kind_of(result).methods(result)
    return cell_text(paragraph([*sentences, search_methods.record(__version__, seeds_of(result), inputs_of(result))]))


def seeds_of(result: Any) -> list[int]:
    """The seeds of all random numbers that a result rests on."""
    method, diagnostics = getattr(result, "method", None), getattr(result, "diagnostics", None)
    holders = [result, method, diagnostics and diagnostics.goodness_of_fit, getattr(result, "integration", None)]
    single = [seed for holder in holders if (seed := getattr(holder, "seed", None)) is not None]
    return sorted({*single, *(getattr(method, "seeds", None) or ())})


def inputs_of(result: Any) -> tuple[InputFile, ...]:
    return getattr(getattr(result, "method", None) or getattr(result, "workspace", result), "inputs", ())
