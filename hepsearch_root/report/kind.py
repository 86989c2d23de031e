"""What it takes to present one kind of result."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hepsearch_root.procedures.outcome import Outcome
from hepsearch_root.results import Table
from hepsearch_root.results.exports import DataTable, RootObject

# The sections of a report.
RESULT = "Tests, limits and intervals"
DATA = "Data and prediction"
FIT = "The fit"
SYSTEMATICS = "Systematic variations"
BAYES = "Bayesian results"
REPEATED = "In repeated experiments"

Sentences = Iterable[str | None]
"""Those that are `None` or empty are left out of the paragraph."""


@dataclass(frozen=True)
class Exhibit:
    """A figure of a result: the name of its `function` in `hs.plot`, and the `options` to call that with.

    One that is not `in_report` is written only by `--plots`.
    """

    section: str
    function: str
    caption: str
    options: Mapping[str, str | None] = field(default_factory=dict)
    in_report: bool = True

    @property
    def name(self) -> str:
        """That of its files."""
        return " ".join([self.function, *filter(None, self.options.values())])


@dataclass(frozen=True)
class Kind:
    """The functions that present one type of result. Each takes the result, and none mentions its provenance.

    `tables` are those that it prints as. `summary` and `methods` make the two paragraphs. `details` are the tables
    that only a report and `--tables` have; one replaces the printed table of the same name. `root`, which also takes
    the option `mh`, gives objects with their paths. Without `root` or `hepdata`, the printed tables are exported.
    """

    type: type[Outcome]
    title: str
    tables: Callable[[Any], Iterable[Table]]
    summary: Callable[[Any], Sentences]
    methods: Callable[[Any], Sentences]
    figures: Callable[[Any], Iterable[Exhibit]] = lambda result: ()
    details: Callable[[Any], Iterable[Table]] = lambda result: ()
    root: Callable[[Any, float | None], Iterable[tuple[str, RootObject]]] | None = None
    hepdata: Callable[[Any], Iterable[DataTable]] | None = None
