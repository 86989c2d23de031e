"""Many expressions as one list of steps, in which what they have in common is computed once."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from hepsearch_root.errors import suggest
from hepsearch_root.io.expressions import collections, operators
from hepsearch_root.io.expressions.functions import CONSTANTS, FUNCTIONS, find_function
from hepsearch_root.io.expressions.operators import Operation
from hepsearch_root.io.expressions.syntax import COMPARISONS, Site, parse, sign
from hepsearch_root.io.expressions.values import Value

MAX_ALIAS_NESTING = 20
CHUNK = 0
"""The step that holds the range of entries being evaluated."""

_OF_THE_LOOP = {"Iteration$": collections.iteration, "Length$": collections.iterations}

Replacements = tuple[tuple[str, str], ...]


class Names(Protocol):
    """What the names in an expression refer to."""

    def find(self, name: str) -> Callable[[Site, range], Value] | str | None:
        """A reader of the name's values in a range of entries, or the expression that it is an alias of."""

    def known(self) -> Iterable[str]: ...


class _Step(NamedTuple):
    operation: Operation
    site: Site
    inputs: tuple[int, ...]


@dataclass
class Program:
    """Steps are known by their number. Each calls `operation(site, *values of its inputs)`."""

    names: Names
    _steps: list[_Step] = field(default_factory=list)
    _numbers: dict[Hashable, int] = field(default_factory=dict)

    def add(self, operation: Operation, site: Site, *inputs: int, key: Hashable = None) -> int:
        """The number of this step. `key` stands for an operation that is made anew each time."""
        identity = (operation if key is None else key, inputs)
        if identity not in self._numbers:
            self._steps.append(_Step(operation, site, inputs))
            self._numbers[identity] = len(self._steps)
        return self._numbers[identity]

    def compile(
        self,
        expression: str,
        replacements: Replacements = (),
        aliases: tuple[str, ...] = (),
        drawn: tuple[int, ...] = (),
    ) -> int:
        """The step that gives the expression's value.

        `aliases` are those being expanded. `drawn` are the variables that it selects or weights.
        """
        drawn = drawn if any(name in expression for name in _OF_THE_LOOP) else ()
        if (identity := (expression, replacements, drawn)) not in self._numbers:
            self._numbers[identity] = _Compiler(self, expression, replacements, aliases, drawn).compile()
        return self._numbers[identity]

    def branch_factors(self, step: int) -> dict[int, Site]:
        """The factors of a product that are branches."""
        factors = {}
        waiting = [step]
        seen = set()
        while waiting:
            operation, site, inputs = self._steps[(number := waiting.pop()) - 1]
            if operation is operators.multiply and number not in seen:
                waiting += inputs
            elif inputs == (CHUNK,):
                factors[number] = site
            seen.add(number)
        return factors

    def run(self, entries: range, outputs: Sequence[int]) -> list[Any]:
        """The values of the `outputs`. Every other value is let go after its last use."""
        last_use = {used: number for number, step in enumerate(self._steps, start=1) for used in step.inputs}
        last_use |= dict.fromkeys(outputs, 0)
        values: dict[int, Any] = {CHUNK: entries}
        with np.errstate(all="ignore"):
            for number, (operation, site, inputs) in enumerate(self._steps, start=1):
                values[number] = operation(site, *(values[used] for used in inputs))
                for used in set(inputs):
                    if last_use[used] == number:
                        del values[used]
        return [values[number] for number in outputs]


@dataclass
class _Compiler:
    program: Program
    expression: str
    replacements: Replacements
    aliases: tuple[str, ...]
    drawn: tuple[int, ...]
    _done: dict[int, int] = field(default_factory=dict)

    def compile(self) -> int:
        tree = parse(self.expression)
        nodes = list(tree.iter_subtrees())
        masks = {id(side) for node in nodes if sign(node) == "&" for side in node.children[::2]}
        masks |= {id(node.children[0]) for node in nodes if node.data == "group" and id(node) in masks}
        # `Iteration$` counts the objects of the collections beside it, so it waits until those are compiled.
        waiting = {id(node) for node in nodes if node.data == "name" and node.children[0] in _OF_THE_LOOP}
        for node in nodes:
            if any(id(child) in waiting for child in node.children):
                waiting.add(id(node))
        for node in sorted(nodes, key=lambda node: id(node) in waiting):
            self._done[id(node)] = self._step(node, is_mask=id(node) in masks)
        return self._done[id(tree)]

    def _step(self, node: Any, is_mask: bool) -> int:
        site = Site.of(self.expression, node)
        add = self.program.add
        word = next((str(child) for child in node.children if isinstance(child, str)), "")
        inputs = [self._done[id(child)] for child in node.children if not isinstance(child, str)]
        match node.data:
            case "group" | "whole":
                return inputs[0]
            case "number":
                return self._constant(site, _number(word))
            case "string":
                return self._constant(site, np.str_(word[1:-1]))
            case "name":
                return self._iteration(site, node) if word in _OF_THE_LOOP else self._name(site, word.strip("`"))
            case "size":
                name = word.removesuffix(".size").strip("@")
                energies = f"{name}.E()"  # Lorentz vectors are not numbers, but have as many of these
                return add(
                    collections.size, site, self._name(site, energies if self.program.names.find(energies) else name)
                )
            case "index" if node.children[0].data == "whole":
                return add(collections.element_of_each, site, *inputs)
            case "index":
                return add(collections.element, site, *inputs)
            case "choice":
                return add(operators.choose, site, *inputs)
            case "unary":
                return add(operators.invert_mask if word == "~" and is_mask else operators.UNARY[word], site, *inputs)
            case "binary" if word in ("&", "|") and any(sign(side) in COMPARISONS for side in node.children[::2]):
                return add(operators.BESIDE_COMPARISON[word], site, *inputs)
            case "binary":
                return add(operators.BINARY[word], site, *inputs)
        return self._call(site, word, inputs)

    def _constant(self, site: Site, data: Any) -> int:
        return self.program.add(lambda site: Value(data), site, key=("constant", repr(data)))

    def _call(self, site: Site, name: str, inputs: list[int]) -> int:
        if (function := find_function(name)) is None:
            advice = "No method that takes arguments can be called." if "." in name else suggest(name, FUNCTIONS)
            raise site.error(f"unknown function '{name}'. {advice}")
        if len(inputs) != function.arguments:
            advice = " Over a collection, use Max$ or Min$." if name.lower().endswith(("min", "max")) else ""
            raise site.error(f"'{name}' takes {function.arguments} arguments, not {len(inputs)}.{advice}")
        return self.program.add(function.operation, site, *inputs)

    def _name(self, site: Site, name: str) -> int:
        replacements: Mapping[str, str] = dict(self.replacements)
        if name in replacements:
            return self.program.compile(replacements[name])
        for old, new in self.replacements:
            if name.startswith(f"{old}."):  # a member or method of the branch that is replaced
                return self.program.compile(new.strip() + name.removeprefix(old))
        found = None if name in CONSTANTS and name != "pi" else self.program.names.find(name)  # a branch may be "pi"
        if isinstance(found, str):
            if name in self.aliases or len(self.aliases) >= MAX_ALIAS_NESTING:
                raise site.error(f"the alias '{name}' refers to itself, or nests over {MAX_ALIAS_NESTING} deep")
            return self.program.compile(found, self.replacements, (*self.aliases, name))
        if found is not None:
            return self.program.add(found, site, CHUNK)
        if name in CONSTANTS:
            return self._constant(site, CONSTANTS[name])
        if name.endswith("()"):
            raise site.error(f"cannot call '{name}': only a Lorentz vector's Pt(), Eta(), M() and the like are known")
        raise site.error(f"there is no branch '{name}'. {suggest(name, self.program.names.known())}")

    def _iteration(self, site: Site, node: Any) -> int:
        """Over the unindexed branches of the innermost `Sum$` or the like; outside any, over the variables too."""
        scope: Any = parse(self.expression)
        beside = list(self.drawn)
        for part in scope.iter_subtrees_topdown():
            if _is_reduction(part) and part.meta.start_pos <= site.start < part.meta.end_pos:
                scope = part
                beside = []
        waiting = list(scope.children) if scope is not node else []
        while waiting:
            part = waiting.pop()
            if isinstance(part, str) or _is_reduction(part):
                continue
            if part.data == "name" and part.children[0] not in _OF_THE_LOOP:
                beside.append(self._done[id(part)])
            waiting += part.children[1:] if part.data == "index" else part.children
        return self.program.add(_OF_THE_LOOP[node.children[0]], site, *beside)


def _is_reduction(node: Any) -> bool:
    return node.data == "call" and node.children[0].endswith("$") and node.children[0] != "Alt$"


def _number(text: str) -> Any:
    """Whole numbers stay exact, for event numbers and bit masks."""
    if text[:2].lower() in ("0x", "0b") or (text.isdigit() and len(text) <= 20):
        whole = int(text, 10 if text.isdigit() else 0)
        if whole < 2**64:
            return np.int64(whole) if whole < 2**63 else np.uint64(whole)
        return np.float64(whole if whole < 2**1000 else np.inf)
    return np.float64(text)
