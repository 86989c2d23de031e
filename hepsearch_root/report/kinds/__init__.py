"""The kinds of result. Each has a module here, whose `KIND` gives its tables, words, figures and exports."""

from importlib import import_module

from hepsearch_root.errors import InputError
from hepsearch_root.procedures.outcome import Outcome
from hepsearch_root.report.kind import Kind

KINDS = (
    "background_fit",
    "bayes",
    "bayes_limit",
    "belt",
    "calibrate",
    "combine",
    "compare",
    "contour",
    "coverage",
    "fit",
    "inject",
    "limit",
    "looks",
    "model_independent",
    "power",
    "rank",
    "scan",
    "search",
    "significance",
    "spurious",
)


def kind_named(name: object) -> Kind:
    """A module is loaded only when its kind is met, so that no command waits for the others' code."""
    if name not in KINDS:
        raise InputError(f"this release knows no result of the kind {name!r}: upgrade hepsearch_root")
    return import_module(f"{__name__}.{name}").KIND


def kind_of(result: object) -> Kind:
    if not isinstance(result, Outcome):
        raise InputError(f"give the whole result of a function such as search or scan, not a {type(result).__name__}")
    return kind_named(result.kind)
