"""Options that change a model once it is read. `api/edits.py` applies them."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Annotated, Any, TypedDict

from hepsearch_root.errors import InputError
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import Flag, Kind, Named, Number, Several, Text


class Patterns(Kind):
    """Patterns, each with a value or `None`: a dict, or texts such as "jes" and "k=1.2"."""

    metavar = "PATTERN[=VALUE]"
    repeatable = True

    def check(self, name: str, value: Any) -> dict[str, float | None]:
        if isinstance(value, Mapping):
            return {
                Text().check(name, pattern): None
                if number is None
                else Number().check(f"'{pattern}' in {name}", number)
                for pattern, number in value.items()
            }
        found: dict[str, float | None] = {}
        for text in Several(Text()).check(name, value):
            pattern, has_value, number = map(str.strip, text.partition("="))
            if pattern in found:
                raise InputError(f"{name} has '{pattern}' twice")
            found[pattern] = Number().parse(name, number) if has_value else None
        return self.check(name, found)


class Ranges(Kind):
    """Ranges by the parameter's name. One with no name, under "", is that of the tested parameter."""

    metavar = "[NAME=]LOW:HIGH"
    repeatable = True

    def parse_all(self, flag: str, texts: Sequence[str]) -> Any:
        if len(texts) == 1 and "=" not in texts[0]:
            return texts[0]
        return Named(Kind()).parse_all(flag, texts)

    def check(self, name: str, value: Any) -> dict[str, tuple[float, float]]:
        named = value if isinstance(value, Mapping) else {"": value}
        return {parameter: self._ends(name, ends) for parameter, ends in named.items()}

    def _ends(self, name: str, given: Any) -> tuple[float, float]:
        ends = given
        if isinstance(given, str):
            ends = [Number().parse(name, word) for word in given.split(":")]
        is_pair = isinstance(ends, list | tuple) and len(ends) == 2 and all(isinstance(end, Real) for end in ends)
        if not (is_pair and ends[0] < ends[1]):
            raise InputError(f"{name} is LOW:HIGH in rising order, such as -inf:inf or 0:1, not {given!r}")
        return float(ends[0]), float(ends[1])


class ModelEdits(TypedDict, total=False):
    """Every command that takes a SOURCE takes these, whatever the source's format."""

    poi: Annotated[
        str | Sequence[str],
        Option(
            Several(Text()),
            "A parameter of interest. The first is tested, and the others are profiled.",
            default=(),
            metavar="NAME",
        ),
    ]
    poi_range: Annotated[
        str | tuple[float, float] | Mapping[str, tuple[float, float]] | None,
        Option(Ranges(), "The range of the tested parameter, or of the one named, for the best fit and the intervals."),
    ]
    two_sided: Annotated[
        bool,
        Option(Flag(), "Let the discovery test count a departure from 0 in either direction.", default=False),
    ]
    fix: Annotated[
        str | Sequence[str] | Mapping[str, float | None] | None,
        Option(Patterns(), "Hold the matching parameters, or groups, at VALUE or at their starting values."),
    ]
    keep_channel: Annotated[
        str | Sequence[str],
        Option(Several(Text()), "Fit only the channels that match, such as 'SR*'.", default=(), metavar="PATTERN"),
    ]
    drop_channel: Annotated[
        str | Sequence[str],
        Option(Several(Text()), "Leave out the channels that match.", default=(), metavar="PATTERN"),
    ]
    validation: Annotated[
        str | Sequence[str],
        Option(
            Several(Text()),
            "Do not fit the channels that match. 'fit' and 'search' predict them, and compare that with their data.",
            default=(),
            metavar="PATTERN",
        ),
    ]
    lumi_scale: Annotated[
        float | None,
        Option(
            Number(above=0), "Multiply every expected yield by F. It needs `asimov`, or a blinded model.", metavar="F"
        ),
    ]
    asimov: Annotated[
        float | None,
        Option(
            Number(),
            "Replace the main and auxiliary data by their expectation at this signal strength, with the other "
            "parameters at their starting values.",
            metavar="MU",
        ),
    ]
    stat_only: Annotated[
        bool,
        Option(Flag(), "Hold the constrained parameters at their best fit. Free factors still float.", default=False),
    ]
