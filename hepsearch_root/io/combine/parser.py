"""From the text of a card to a `Card`. The lines below `rate` are read here, and those above it in `head`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from hepsearch_root.errors import InputError, NotApplicableError, suggest
from hepsearch_root.io.combine import card as c
from hepsearch_root.io.combine import findings as f
from hepsearch_root.io.combine.card import Card, Column, at_line, is_number, number
from hepsearch_root.io.combine.edits import apply_edit
from hepsearch_root.io.combine.head import Head, Line

MAX_LINES = 200_000

_SYNONYMS = {"shape2": "shape", "shapeN2": "shapeN"}
_UNSUPPORTED = ("dFD", "dFD2", "constr", "shapeL")
_ARGUMENTS = {"gmN": 1, "unif": 2}
"""How many numbers come before the entries."""


def parse_card(text: str, findings: f.Findings) -> Card:
    """Read a card, with its edits applied. An error names the line."""
    lines = _lines(text)
    end = next((i + 1 for i, line in enumerate(lines) if line.words[0] == "rate"), len(lines))
    head = Head(lines[:end])
    tail = _Tail(head.card(), findings)
    for line in lines[end:]:
        if len(line.words) > 1:
            tail.read(line)
    if not tail.is_edited:
        head.check_size("kmax", len(tail.card.nuisances) + len(tail.card.params), "nuisance lines")
    return tail.card


def _lines(text: str) -> list[Line]:
    if text.count("\n") > MAX_LINES:
        raise InputError(f"it has more than {MAX_LINES:,} lines, which is the limit")
    if "\0" in text:
        raise InputError("it is not UTF-8 text. Save the card as UTF-8")
    found = []
    for count, line in enumerate(re.split("\r\n|\r|\n", text), start=1):
        words = line.partition("#")[0].split()
        if words and not words[0].startswith("--"):
            found.append(Line(count, words))
    return found


class _Tail:
    """Adds one line after another to a card."""

    def __init__(self, card: Card, findings: f.Findings) -> None:
        self.card = card
        self.findings = findings
        self.is_edited = False
        self._first_of_name: dict[str, c.Nuisance] = {}
        self._readers: dict[str, Callable[[int, str, list[str]], None]] = {
            "param": self._param,
            "rateParam": self._rate_param,
            "extArg": self._ext_arg,
            "flatParam": self._flat_param,
            "discrete": self._discrete,
            "autoMCStats": self._mc_stats,
            "group": self._group,
            "edit": self._edit,
        }

    def read(self, line: Line) -> None:
        name, kind, *rest = line.words
        kind = _SYNONYMS.get(kind, kind)
        with at_line(line.number, "" if kind == "edit" else f"'{name}'"):
            if kind in self._readers:
                self._readers[kind](line.number, name, rest)
            elif kind in c.TYPES:
                self._nuisance(line.number, c.parameter_name(name), kind, rest)
            elif kind in _UNSUPPORTED:
                raise NotApplicableError(f"lines of type {kind} are not supported")
            elif name in ("shapes", "bin", "observation", "process", "rate"):
                raise InputError("this line must come before the first 'rate' line")
            else:
                raise InputError(f"unknown type '{kind}'. {suggest(kind, [*c.TYPES, *self._readers])}")

    def _nuisance(self, line: int, name: str, kind: str, words: list[str]) -> None:
        columns = self.card.rates
        leading = _ARGUMENTS.get(kind, 0)
        if len(words) < leading + len(columns):
            given = max(len(words) - leading, 0)
            raise InputError(f"it has {given} entries, but the card has {len(columns)} columns")
        arguments = tuple(number(word, f"what follows {kind}") for word in words[:leading])
        if kind == "gmN" and arguments[0] < 0:
            raise InputError(f"the count of a gmN cannot be {arguments[0]:g}")
        entries = {}
        for column, word in zip(columns, words[leading:], strict=False):
            try:
                entry = c.read_entry(word, kind, name)
            except InputError as error:
                raise InputError(f"{column}: {error}") from None
            if entry is not None:
                entries[column] = entry
        beyond = words[leading + len(columns) :]
        if any(map(is_number, beyond)) and all(re.fullmatch("[-+0-9./eE]+", word) for word in beyond):
            self.findings.add(f.EXTRA_ENTRIES, f"line {line}, '{name}'")
        nuisance = c.Nuisance(line, name, kind, arguments, entries)
        first = self._first_of_name.setdefault(name, replace(nuisance))
        if first.type != kind:
            raise InputError(
                f"it is a {kind} here and a {first.type} on line {first.line}. One line of type shape? can be a "
                "shape for some processes and a lnN for others"
            )
        self.card.nuisances.append(nuisance)

    def _param(self, line: int, name: str, words: list[str]) -> None:
        words, brackets = _split_brackets(words)
        if len(words) < 2:
            raise InputError("expected 'NAME param MEAN SIGMA [LOW,HIGH]'")
        if asymmetric := re.fullmatch(r"-(.+)/\+(.+)", words[1]):
            below = number(asymmetric[1], "the lower width")
            above = number(asymmetric[2], "the upper width")
        else:
            below = above = number(words[1], "the width, if not of the form -0.1/+0.2,")
        if min(below, above) <= 0:
            raise InputError(f"the width '{words[1]}' must be above 0")
        bounds = None if brackets is None else _range(brackets)
        mean = number(words[0], "the mean")
        self.card.params.append(c.Param(line, name.removesuffix("[nofloat]"), mean, below, above, bounds))

    def _rate_param(self, line: int, name: str, words: list[str]) -> None:
        if len(words) < 3:
            raise InputError(
                "expected 'NAME rateParam CHANNEL PROCESS VALUE [LOW,HIGH]', or a formula and its arguments"
            )
        channel, process, *definition = words
        columns = self._matching(channel, process)
        self._define(_definition(line, name, definition))
        for column in columns:
            names = self.card.rate_params.setdefault(column, [])
            if name in names:
                self.findings.add(f.REPEATED_FACTOR, f"line {line}, '{name}', {column}")
            names.append(name)

    def _matching(self, channel: str, process: str) -> list[Column]:
        columns = self.card.rates
        if "*" in channel + process:
            found = [x for x in columns if fnmatchcase(x.channel, channel) and fnmatchcase(x.process, process)]
        else:
            found = [Column(channel, process)] if (channel, process) in columns else []
        if not found:
            channels = self._channels(channel)
            processes = {column.process for column in columns if column.channel in channels}
            raise InputError(f"no process of channel '{channel}' matches '{process}'. {suggest(process, processes)}")
        return found

    def _channels(self, pattern: str) -> list[str]:
        found = [name for name in self.card.observed if name == pattern or fnmatchcase(name, pattern)]
        if not found:
            raise InputError(f"no channel matches '{pattern}'. {suggest(pattern, self.card.observed)}")
        return found

    def _ext_arg(self, line: int, name: str, words: list[str]) -> None:
        if not words:
            raise InputError("expected 'NAME extArg VALUE', and then [LOW,HIGH] or [const] if you like")
        self._define(_definition(line, name, words))

    def _define(self, new: c.Variable | c.Formula | c.Imported) -> None:
        first = self.card.definitions.setdefault(new.name, new)
        if replace(new, line=first.line) != first:
            self.findings.add(f.REDEFINED, f"'{new.name}' is as on line {first.line}, not line {new.line}")

    def _flat_param(self, line: int, name: str, words: list[str]) -> None:
        self.card.flat_params.add(name)

    def _discrete(self, line: int, name: str, words: list[str]) -> None:
        self.card.discretes[name] = line

    def _mc_stats(self, line: int, channel: str, words: list[str]) -> None:
        if not words:
            raise InputError("expected 'CHANNEL autoMCStats THRESHOLD [INCLUDE-SIGNAL] [HIST-MODE]'")
        threshold = number(words[0], "the threshold")
        include_signal = number(words[1], "include-signal") if len(words) > 1 else 0
        hist_mode = number(words[2], "hist-mode") if len(words) > 2 else 1
        if hist_mode not in (1, 2):
            raise InputError(f"hist-mode must be 1 or 2, not {hist_mode:g}")
        for name in self._channels(channel):
            self.card.mc_stats[name] = c.McStats(line, threshold, bool(include_signal), int(hist_mode))

    def _group(self, line: int, name: str, words: list[str]) -> None:
        if not words or words[0] not in ("=", "+="):
            raise InputError("expected 'NAME group = A B ...', or += to add to a group")
        if words[0] == "=" and name in self.card.groups:
            raise InputError("this group is defined already. To add to it, write +=")
        self.card.groups.setdefault(name, {}).update(dict.fromkeys(words[1:], line))

    def _edit(self, line: int, first_word: str, words: list[str]) -> None:
        if first_word != "nuisance":
            raise InputError(f"an edit begins with 'nuisance edit', not '{first_word} edit'")
        self.is_edited = True
        self._first_of_name.clear()
        apply_edit(self.card, line, words, self.findings)


def _definition(line: int, name: str, words: list[str]) -> c.Variable | c.Formula | c.Imported:
    """What follows the process of a rateParam, or the type of an extArg."""
    if ".root:" in words[0]:
        return c.Imported(line, name, words[0])
    if not is_number(words[0]):
        if len(words) < 2 or words[1].startswith("["):
            raise InputError(f"'{words[0]}' is no number, and as a formula it lacks its arguments, such as 'a,b'")
        if len(words) > 2:
            raise InputError("neither a formula nor the list of its arguments may have spaces")
        return c.Formula(line, name, words[0], tuple(words[1].split(",")))
    value = float(words[0])
    before, brackets = _split_brackets(words)
    if brackets is None and len(before) > 1 and not before[1][0].isalpha():
        raise InputError(f"after the value comes a range such as [0,5], not '{' '.join(before[1:])}'")
    if brackets is None:
        return c.Variable(line, name, value)
    if brackets == "const":
        return c.Variable(line, name, value, fixed=True)
    return c.Variable(line, name, value, _range(brackets))


def _split_brackets(words: Iterable[str]) -> tuple[list[str], str | None]:
    """The words before a [, and the text from there to the ]."""
    before, opening, rest = " ".join(words).partition("[")
    if not opening:
        return before.split(), None
    inside, closing, _ = rest.partition("]")
    if not closing:
        raise InputError("a [ is not closed")
    return before.split(), inside.replace(" ", "")


def _range(text: str) -> c.Range:
    low, _, high = text.partition(",")
    if not (is_number(low) and is_number(high) and float(low) <= float(high)):
        raise InputError(f"'[{text}]' is not a range such as [0,5]")
    return float(low), float(high)
