"""What is asked of a fit's diagnostics."""

from collections.abc import Mapping, Sequence
from typing import Annotated, TypedDict

from hepsearch_root.errors import InputError
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import Choice, Named, Several, Text


class PatternsByName(Named):
    """Lists of patterns by name. On the command line a name is repeated to give it more patterns."""

    metavar = "NAME=PATTERN"

    def parse_all(self, flag: str, texts: Sequence[str]) -> dict[str, list[str]]:
        patterns: dict[str, list[str]] = {}
        for text in texts:
            name, _, pattern = text.partition("=")
            if not (name and pattern):
                raise InputError(f"{flag} takes NAME=PATTERN, as in 'theory=pdf_*', not '{text}'")
            patterns.setdefault(name, []).append(pattern)
        return patterns


IMPACTS = Option(Choice("covariance", "refits"), "How the impacts are computed.", default="covariance")


class Diagnostics(TypedDict, total=False):
    impacts: Annotated[str, IMPACTS]
    groups: Annotated[
        Mapping[str, str | Sequence[str]] | None,
        Option(
            PatternsByName(Several(Text())),
            "Split the error of mu among named groups of parameters, such as theory for the pattern pdf_*.",
            flag="--group",
        ),
    ]
