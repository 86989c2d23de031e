"""The head of a card, down to its `rate` line: channels, processes, rates, and where the histograms are."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.io.combine.card import FROM_HISTOGRAM, TYPES, Card, Column, Shapes, at_line, is_number, number

MAX_COLUMNS = 100_000

SIZES = ("imax", "jmax", "kmax")
KEYWORDS = (*SIZES, "shapes", "bin", "observation", "process", "rate")

MISTYPED = 0.66
"""A word is taken for a mistyped keyword from this similarity on, which is that of one wrong letter in three."""

_TAIL_TYPES = (*TYPES, "param", "rateParam", "extArg", "autoMCStats", "edit")


class Line(NamedTuple):
    """A line that is neither empty nor a comment, without the comment at its end."""

    number: int
    words: list[str]


class Head:
    """The lines of a head, by keyword. Any other line is a title, unless it is plainly a slip."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines: dict[str, list[Line]] = {keyword: [] for keyword in KEYWORDS}
        titles = []
        for line in lines:
            keyword = "observation" if line.words[0] == "Observation" else line.words[0]
            if keyword in KEYWORDS:
                self._lines[keyword].append(Line(line.number, line.words[1:]))
            else:
                titles.append(line)
        names = {word for line in self._lines["bin"] for word in line.words}
        for line in titles:
            with at_line(line.number):
                _check_title(line.words, names)
        for keyword, most in ("bin", 2), ("observation", 1), ("process", 2):
            for line in self._lines[keyword][most:]:
                raise InputError(f"line {line.number}: this is one '{keyword}' line too many")

    def card(self) -> Card:
        """A card that has no nuisance lines yet."""
        if not self._lines["rate"]:
            raise InputError("it has no 'rate' line, so it is not a Combine datacard")
        rate_line = self._lines["rate"][0]
        columns, signals = self._columns(rate_line)
        rates = {}
        for column, word in zip(columns, rate_line.words, strict=True):
            with at_line(rate_line.number, column):
                rates[column] = number(word, "the rate")
        observed = self._observed(list(dict.fromkeys(column.channel for column in columns)))
        self.check_size("imax", len(observed), "channels")
        self.check_size("jmax", len({column.process for column in columns}) - 1, "processes beside the first")
        observation_line = next((line.number for line in self._lines["observation"]), 0)
        return Card(observed, rates, signals, self._shapes(), observation_line, rate_line.number)

    def check_size(self, keyword: str, found: int, what: str) -> None:
        for line in self._lines[keyword]:
            stated = line.words[0] if line.words else ""
            if stated != "*" and not (is_number(stated) and float(stated) == found):
                raise InputError(f"line {line.number}: {keyword} is '{stated}', but the card has {found} {what}")

    def _columns(self, rate_line: Line) -> tuple[list[Column], set[str]]:
        """The columns, and the processes that are signal."""
        if not self._lines["bin"] or len(self._lines["process"]) < 2:
            raise InputError(f"line {rate_line.number}: one 'bin' line and two 'process' lines must come before 'rate'")
        channels = self._lines["bin"][-1]
        names, ids = self._lines["process"]
        if _are_integers(names.words):
            names, ids = ids, names
        if not 0 < len(names.words) <= MAX_COLUMNS:
            raise InputError(
                f"line {names.number}: there are {len(names.words):,} columns; the limit is {MAX_COLUMNS:,}"
            )
        for line in channels, ids, rate_line:
            if len(line.words) != len(names.words):
                raise InputError(
                    f"line {line.number} has {len(line.words)} entries, but line {names.number} names "
                    f"{len(names.words)} processes"
                )
        if not _are_integers(ids.words):
            raise InputError(f"line {ids.number}: one of the two 'process' lines must have whole numbers only")
        columns = list(map(Column, channels.words, names.words))
        for column, count in Counter(columns).items():
            if count > 1:
                raise InputError(f"line {names.number}: {column} has {count} columns")
        is_signal: dict[str, bool] = {}
        for column, word in zip(columns, ids.words, strict=True):
            if is_signal.setdefault(column.process, int(word) <= 0) != (int(word) <= 0):
                raise InputError(f"line {ids.number}: '{column.process}' is a signal in only some of its channels")
        return columns, {process for process in is_signal if is_signal[process]}

    def _observed(self, in_columns: list[str]) -> dict[str, float | None]:
        channels = in_columns
        if len(self._lines["bin"]) == 2:
            listed, columns = self._lines["bin"]
            channels = listed.words
            for name, count in Counter(channels).items():
                if count > 1:
                    raise InputError(f"line {listed.number}: the channel '{name}' is listed {count} times")
            for name in sorted(set(in_columns) - set(channels)):
                raise InputError(f"line {columns.number}: '{name}' is not a channel. {suggest(name, channels)}")
            for name in sorted(set(channels) - set(in_columns)):
                raise InputError(f"line {listed.number}: the channel '{name}' has no process")
        observed: dict[str, float | None] = dict.fromkeys(channels)
        for line in self._lines["observation"]:
            if len(line.words) != len(channels):
                raise InputError(f"line {line.number} has {len(line.words)} observations for {len(channels)} channels")
            for name, word in zip(channels, line.words, strict=True):
                with at_line(line.number, f"channel '{name}'"):
                    observation = number(word, "the observation")
                    if observation < 0 and observation != FROM_HISTOGRAM:
                        raise InputError(f"the observation is {word}, but a count cannot be negative")
                observed[name] = observation
        return observed

    def _shapes(self) -> dict[Column, Shapes]:
        found: dict[Column, Shapes] = {}
        for line in self._lines["shapes"]:
            if len(line.words) < 4 and line.words[2:] != ["FAKE"]:
                raise InputError(f"line {line.number}: expected 'shapes PROCESS CHANNEL FILE NOMINAL [VARIED]'")
            process, channel, *patterns = line.words
            key = Column(channel, process)
            if key in found:
                raise InputError(f"line {line.number}: line {found[key].line} already gives the shapes of {key}")
            found[key] = Shapes(line.number, *patterns[:3])
        return found


def _are_integers(words: Sequence[str]) -> bool:
    return all(re.fullmatch("[-+]?[0-9]{1,18}", word) for word in words)


def _check_title(words: list[str], channels: set[str]) -> None:
    """Refuse a line that Combine would skip, if it has the form of one that matters."""
    first, *rest = words
    if not rest:
        return
    if rest[0] in _TAIL_TYPES and any(map(is_number, rest)):
        raise InputError(f"no 'rate' line comes before this {rest[0]} line")
    are_numbers = all(map(is_number, rest))
    has_form = {
        **dict.fromkeys(SIZES, rest[0] == "*" or rest[0].isdigit()),
        "shapes": len(rest) > 2 and (rest[2] == "FAKE" or rest[2].endswith(".root")),
        "bin": channels.issuperset(rest),
        "observation": are_numbers,
        "process": are_numbers,
        "rate": are_numbers and first.casefold() != "date",
    }
    candidates = [keyword for keyword in KEYWORDS if has_form[keyword]]
    for keyword in difflib.get_close_matches(first.casefold()[:40], candidates, n=1, cutoff=MISTYPED):
        raise InputError(
            f"'{first}' is not a keyword. Did you mean '{keyword}'? If the line is a title, put # before it"
        )
