"""The `nuisance edit` lines of a card. Each acts on the lines above it."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.io.combine import card as c
from hepsearch_root.io.combine import findings as f
from hepsearch_root.io.combine.card import Card, Column, Entry, Nuisance

OPTIONS = ("ifexists", "addq", "overwrite", "p2n", "n2p")


def apply_edit(card: Card, line: int, words: list[str], findings: f.Findings) -> None:
    """`words` are those after "nuisance edit"."""
    verb = words[0] if words else ""
    if verb not in _VERBS:
        raise InputError(f"unknown edit '{verb}'. {suggest(verb, _VERBS)}")
    arguments = [word for word in words[1:] if word not in OPTIONS]
    forms = _VERBS[verb]
    act = next((act for form, act in forms.items() if len(form.split()) == len(arguments)), None)
    if act is None:
        raise InputError(f"expected 'nuisance edit {verb} {next(iter(forms))}', and then any of {', '.join(OPTIONS)}")
    if act(_Edit(card, line, {word for word in words if word in OPTIONS}), *arguments):
        return
    described = " ".join(words)
    if "ifexists" in words:
        return
    if verb in ("drop", "merge", "split", "flip") and arguments[1] == "*":  # Combine lets these miss
        findings.add(f.MISSED_EDIT, f"line {line}, '{described}'")
    else:
        raise InputError(f"the edit '{described}' matches nothing. If that is as meant, add 'ifexists'")


def _matcher(pattern: str) -> Callable[[str], bool]:
    """A test of whole names against * or a regular expression. A name always matches itself."""
    try:
        expression = re.compile(".*" if pattern == "*" else pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(f"'{pattern}' is neither * nor a regular expression: {error}") from None
    return lambda name: name == pattern or expression.fullmatch(name) is not None


@dataclass
class _Edit:
    """One edit. Each verb returns whether it found what it names."""

    card: Card
    line: int
    options: set[str]

    def add(self, process: str, channel: str, name: str, kind: str, value: str) -> bool:
        if kind not in c.TYPES or kind in ("gmN", "unif"):
            raise InputError(f"an edit cannot add a nuisance of type '{kind}'")
        columns = self._columns(process, channel)
        target = self._named(name, kind)
        if (entry := c.read_entry(value, kind, name)) is not None:
            for column in columns:
                self._put(target, column, entry, self.options)
        return bool(columns)

    def drop(self, process: str, channel: str, name: str) -> bool:
        for nuisance, column in self._entries(process, channel, name):
            del nuisance.entries[column]
        return self._exists(process, channel, name)

    def rename(self, process: str, channel: str, old: str, new: str) -> bool:
        if self.options & {"addq", "overwrite"}:
            raise InputError("a rename takes neither 'addq' nor 'overwrite'. To add in quadrature, use 'merge'")
        columns = self._columns(process, channel)
        lines = [nuisance for nuisance in self.card.nuisances if nuisance.name == old]
        for nuisance in lines:
            moved = {column: nuisance.entries.pop(column) for column in columns if column in nuisance.entries}
            self.card.nuisances.append(replace(nuisance, name=new, entries=moved))
        return bool(lines and columns)

    def rename_everywhere(self, old: str, new: str) -> bool:
        lines: list[Nuisance | c.Param] = [*self.card.nuisances, *self.card.params]
        renamed = [line for line in lines if line.name == old]
        for line in renamed:
            line.name = new
        if renamed:
            earlier = [first for first, last in self.card.renamed.items() if last == old]
            self.card.renamed |= dict.fromkeys([*earlier, old], new)
        return bool(renamed)

    def change_type(self, name: str, kind: str) -> bool:
        lines = self._lines(name)
        for nuisance in lines:
            types = {nuisance.type, kind}
            if nuisance.type in c.LOG_NORMALS and kind == "trG":
                _transform(nuisance, math.log)
            elif nuisance.type in c.LINEAR and kind in c.LOG_NORMALS:
                _transform(nuisance, math.exp)
            elif not (len(types) == 1 or types <= set(c.LOG_NORMALS) or types <= set(c.SHAPES)):
                raise InputError(f"the type of '{nuisance.name}' cannot change from {nuisance.type} to {kind}")
            nuisance.type = kind
        return bool(lines)

    def merge(self, process: str, channel: str, into: str, source: str) -> bool:
        found = self._exists(process, channel, source)
        for nuisance, column in self._entries(process, channel, source):
            if nuisance.name != into:
                self._put(self._named(into, nuisance.type), column, nuisance.entries.pop(column), {"addq"})
        return found

    def split(
        self, process: str, channel: str, old: str, first: str, second: str, first_value: str, second_value: str
    ) -> bool:
        for nuisance, column in self._entries(process, channel, old):
            del nuisance.entries[column]
            for name, value in (first, first_value), (second, second_value):
                if (entry := c.read_entry(value, nuisance.type, name)) is not None:
                    self._put(self._named(name, nuisance.type), column, entry, {"overwrite"})
        return self._exists(process, channel, old)

    def flip(self, process: str, channel: str, name: str) -> bool:
        if not self.options & {"p2n", "n2p"}:
            raise InputError("a flip needs p2n (for rising entries), n2p (for falling ones), or both")
        for nuisance, column in self._entries(process, channel, name):
            if nuisance.type != "lnN":
                raise InputError(f"only a lnN can be flipped, and '{nuisance.name}' is a {nuisance.type}")
            entry = nuisance.entries[column]
            down = entry.kappas[0]
            if (down < 1 and "p2n" in self.options) or (down > 1 and "n2p" in self.options):
                inverse_down = None if entry.down is None else 1 / entry.down
                nuisance.entries[column] = entry._replace(value=1 / entry.value, down=inverse_down)
        return self._exists(process, channel, name)

    def freeze(self, pattern: str) -> bool:
        names = list(filter(_matcher(pattern), self.card.names))
        self.card.frozen.update(names)
        return bool(names)

    def _columns(self, process: str, channel: str) -> list[Column]:
        is_process = _matcher(process)
        is_channel = _matcher(channel)
        return [column for column in self.card.rates if is_channel(column.channel) and is_process(column.process)]

    def _lines(self, name: str) -> list[Nuisance]:
        is_named = _matcher(name)
        return [nuisance for nuisance in self.card.nuisances if is_named(nuisance.name)]

    def _exists(self, process: str, channel: str, name: str) -> bool:
        return bool(self._lines(name) and self._columns(process, channel))

    def _entries(self, process: str, channel: str, name: str) -> Iterator[tuple[Nuisance, Column]]:
        columns = self._columns(process, channel)
        for nuisance in self._lines(name):
            yield from ((nuisance, column) for column in columns if column in nuisance.entries)

    def _named(self, name: str, kind: str) -> Nuisance:
        """The last line of this name, or a new one."""
        for nuisance in reversed(self.card.nuisances):
            if nuisance.name == name:
                if nuisance.type != kind:
                    raise InputError(f"'{name}' is a {nuisance.type} on line {nuisance.line}, not a {kind}")
                return nuisance
        if kind in ("gmN", "unif"):
            raise InputError(f"an edit cannot make a nuisance of type {kind}")
        self.card.nuisances.append(Nuisance(self.line, name, kind, (), {}))
        return self.card.nuisances[-1]

    def _put(self, nuisance: Nuisance, column: Column, entry: Entry, options: set[str]) -> None:
        old = nuisance.entries.get(column)
        if old is not None and "addq" in options:
            if nuisance.type not in c.LOG_NORMALS:
                raise InputError(f"entries of type {nuisance.type} cannot be added in quadrature")
            entry = _in_quadrature(old, entry, column)
        elif old is not None and "overwrite" not in options:
            raise InputError(f"'{nuisance.name}' already acts on {column}. Add 'addq' or 'overwrite'")
        nuisance.entries[column] = entry


def _transform(nuisance: Nuisance, function: Callable[[float], float]) -> None:
    for column, entry in nuisance.entries.items():
        if entry.down is not None:
            raise InputError(f"'{nuisance.name}' is asymmetric for {column}, which a trG cannot be")
        try:
            nuisance.entries[column] = entry._replace(value=function(entry.value))
        except OverflowError:
            raise InputError(f"the entry {entry.value:g} of '{nuisance.name}' is too large for a log-normal") from None


def _in_quadrature(first: Entry, second: Entry, column: Column) -> Entry:
    """The log-normal whose logarithms are those of two others, added in quadrature on each side."""
    kappas = []
    for one, other in zip(first.kappas, second.kappas, strict=True):
        logs = math.log(one), math.log(other)
        if math.prod(logs) < 0:
            raise InputError(f"{column}: {one:g} and {other:g} go opposite ways, so they cannot be added in quadrature")
        kappas.append(math.exp(math.copysign(math.hypot(*logs), sum(logs))))
    is_symmetric = first.down is None and second.down is None
    return first._replace(value=kappas[1], down=None if is_symmetric else kappas[0])


_VERBS: dict[str, dict[str, Callable[..., bool]]] = {
    "add": {"PROCESS CHANNEL NAME TYPE VALUE": _Edit.add},
    "drop": {"PROCESS CHANNEL NAME": _Edit.drop},
    "rename": {"PROCESS CHANNEL OLD NEW": _Edit.rename, "OLD NEW": _Edit.rename_everywhere},
    "changepdf": {"NAME TYPE": _Edit.change_type},
    "merge": {"PROCESS CHANNEL INTO FROM": _Edit.merge},
    "split": {"PROCESS CHANNEL OLD NEW1 NEW2 VALUE1 VALUE2": _Edit.split},
    "flip": {"PROCESS CHANNEL NAME": _Edit.flip},
    "freeze": {"NAME": _Edit.freeze},
}
"""For each verb, its forms and what each does."""
