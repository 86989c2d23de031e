"""Which sentences each kind of result gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hepsearch_root.errors import InputError
from hepsearch_root.model.workspace import InputFile
from hepsearch_root.procedures import search_results
from hepsearch_root.report.words import search, search_methods
from hepsearch_root.report.words.phrases import paragraph
from hepsearch_root.results import Result, cell_text
from hepsearch_root.version import __version__

Sentences = Callable[[Any], Sequence[str | None]]


@dataclass(frozen=True)
class Kind:
    title: str
    results: Sentences
    methods: Sentences


KINDS: dict[type, Kind] = {
    search_results.SearchResult: Kind("Search", search.search, search_methods.search),
    search_results.SignificanceResult: Kind("Discovery test", search.significance, search_methods.significance),
    search_results.LimitResult: Kind("Upper limit", search.limit, search_methods.limit),
    search_results.FitResult: Kind("Fit", search.fit, search_methods.fit),
}


def kind_of(result: Result) -> Kind:
    if type(result) not in KINDS:
        raise InputError(f"give the whole result of a function such as search or scan, not a {type(result).__name__}")
    return KINDS[type(result)]


def results_paragraph(result: Result) -> str:
    return cell_text(paragraph(kind_of(result).results(result)))


def methods_paragraph(result: Result) -> str:
    record = search_methods.record(__version__, seeds_of(result), inputs_of(result))
    return cell_text(paragraph([*kind_of(result).methods(result), record]))


def seeds_of(result: Any) -> list[int]:
    """The seeds of all random numbers that a result rests on."""
    method, diagnostics = getattr(result, "method", None), getattr(result, "diagnostics", None)
    holders = [method, diagnostics and diagnostics.goodness_of_fit]
    single = [seed for holder in holders if (seed := getattr(holder, "seed", None)) is not None]
    return sorted({*single, *(getattr(method, "seeds", None) or ())})


def inputs_of(result: Any) -> tuple[InputFile, ...]:
    return result.workspace.inputs if hasattr(result, "workspace") else result.method.inputs
