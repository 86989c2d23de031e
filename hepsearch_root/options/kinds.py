"""The kinds of value that options take: how each is checked, and how it is read from the command line."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from hepsearch_root.errors import InputError, suggest


class Kind:
    """Any value: text on the command line, and any object in Python. Subclasses narrow it."""

    metavar = "TEXT"
    repeatable = False

    def check(self, name: str, value: Any) -> Any:
        """The value in its plain form, or an `InputError` that names the option."""
        return value

    def parse(self, flag: str, text: str) -> Any:
        """The value that one word of the command line stands for. It is checked afterwards."""
        return text

    def parse_all(self, flag: str, texts: Sequence[str]) -> Any:
        """The value of a `repeatable` option, from all its words."""
        return [self.parse(flag, text) for text in texts]

    def allowed(self) -> str:
        """The range in words, for the help."""
        return ""


class Flag(Kind):
    """On or off."""

    def check(self, name: str, value: Any) -> bool:
        if not (isinstance(value, Integral) or getattr(value, "shape", None) == ()) or value not in (True, False):
            raise InputError(f"{name} must be True or False, not {value!r}")
        return bool(value)


class Text(Kind):
    """A name or a pattern."""

    def check(self, name: str, value: Any) -> str:
        if not isinstance(value, str):
            raise InputError(f"{name} must be text, not {value!r}")
        return value


class File(Kind):
    """The path of a file or folder."""

    metavar = "FILE"

    def check(self, name: str, value: Any) -> Any:
        if not isinstance(value, str | os.PathLike) or not os.fspath(value):
            raise InputError(f"{name} must be the path of a file or folder, not {value!r}")
        return value


class Function(Kind):
    """A Python function."""

    def check(self, name: str, value: Any) -> Any:
        if not callable(value):
            raise InputError(f"{name} must be a function, not {value!r}")
        return value


class Choice(Kind):
    """One of a few words."""

    def __init__(self, *words: str) -> None:
        self.words = words
        self.metavar = "|".join(words)

    def check(self, name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in self.words:
            raise InputError(f"unknown {name.replace('_', ' ')} '{value}'. {suggest(str(value), self.words)}")
        return value

    def allowed(self) -> str:
        return "one of " + ", ".join(self.words)


@dataclass(frozen=True)
class Number(Kind):
    """A finite number within the bounds that are given."""

    above: float = -math.inf
    at_least: float = -math.inf
    below: float = math.inf
    at_most: float = math.inf

    metavar = "X"

    def check(self, name: str, value: Any) -> float:
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if not (is_number and self.above < value < self.below and self.at_least <= value <= self.at_most):
            wanted = f"a finite number, {self.allowed()}" if self.allowed() else "a finite number"
            raise InputError(f"{name} must be {wanted}, not {_shown(value)}")
        return float(value)

    def parse(self, flag: str, text: str) -> float:
        try:
            return float(text)
        except ValueError:
            raise InputError(f"{flag}: '{text}' is not a number") from None

    def allowed(self) -> str:
        bounds = {
            "above {}": self.above,
            "{} or more": self.at_least,
            "below {}": self.below,
            "at most {}": self.at_most,
        }
        return " and ".join(words.format(f"{bound:g}") for words, bound in bounds.items() if math.isfinite(bound))


class Level(Number):
    """A probability strictly between 0 and 1. A percentage is refused with a hint."""

    def check(self, name: str, value: Any) -> float:
        is_number = isinstance(value, Real)
        if is_number and 0 < value < 1:
            return float(value)
        hint = f" For {value:g}%, give {value / 100:g}." if is_number and 1 < value < 100 else ""
        raise InputError(f"{name} must lie between 0 and 1, not {_shown(value)}.{hint}")

    def allowed(self) -> str:
        return "between 0 and 1"


@dataclass(frozen=True)
class Whole(Kind):
    """A whole number from `least` to `most`. With `or_zero`, 0 is allowed too, to switch something off."""

    least: int = 0
    most: float = math.inf
    or_zero: bool = False

    metavar = "N"

    def check(self, name: str, value: Any) -> int:
        is_whole = isinstance(value, Integral) and not isinstance(value, bool)
        if not (is_whole and (self.least <= value <= self.most or (self.or_zero and value == 0))):
            raise InputError(f"{name} must be {self.allowed()}, not {_shown(value)}")
        return int(value)

    def parse(self, flag: str, text: str) -> int:
        try:
            return int(text)
        except ValueError:
            raise InputError(f"{flag}: '{text}' is not a whole number") from None

    def allowed(self) -> str:
        zero = "0, or " if self.or_zero else ""
        if math.isinf(self.most):
            return f"{zero}a whole number, {self.least} or more"
        return f"{zero}a whole number from {self.least} to {self.most:,}"


class Several(Kind):
    """One value or a list, which becomes a tuple. The flag is repeated; with `commas`, a word may hold several."""

    repeatable = True

    def __init__(self, item: Kind, *, commas: bool = False) -> None:
        self.item = item
        self.commas = commas
        self.metavar = "A,B,C" if commas else item.metavar

    def check(self, name: str, value: Any) -> tuple[Any, ...]:
        is_list = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
        return tuple(self.item.check(name, item) for item in (value if is_list else [value]))

    def parse_all(self, flag: str, texts: Sequence[str]) -> list[Any]:
        if self.commas:
            texts = [word for text in texts for word in text.split(",")]
        return [self.item.parse(flag, text) for text in texts]

    def allowed(self) -> str:
        return f"each {self.item.allowed()}" if self.item.allowed() else ""


class Named(Kind):
    """A dict of values by name. On the command line the flag is repeated, each time with NAME=VALUE."""

    metavar = "NAME=VALUE"
    repeatable = True

    def __init__(self, item: Kind) -> None:
        self.item = item

    def check(self, name: str, value: Any) -> dict[Any, Any]:
        if not isinstance(value, Mapping):
            raise InputError(f"{name} must be a dict of values by name, not {value!r}")
        return {key: self.item.check(f"'{key}' in {name}", item) for key, item in value.items()}

    def parse_all(self, flag: str, texts: Sequence[str]) -> Any:
        values = {}
        for text in texts:
            name, _, value = text.rpartition("=")
            name = name.strip()
            if not name or name in values:
                raise InputError(f"{flag} takes NAME=VALUE, once for each name, not '{text}'")
            values[name] = self.item.parse(flag, value)
        return values


class OrObject(Kind):
    """A kind; or in Python also an object that `recognises` accepts, such as a function, which passes unchanged."""

    def __init__(self, kind: Kind, recognises: Callable[[Any], bool]) -> None:
        self.kind = kind
        self.recognises = recognises
        self.metavar = kind.metavar
        self.repeatable = kind.repeatable

    def check(self, name: str, value: Any) -> Any:
        return value if self.recognises(value) else self.kind.check(name, value)

    def parse(self, flag: str, text: str) -> Any:
        return self.kind.parse(flag, text)

    def parse_all(self, flag: str, texts: Sequence[str]) -> Any:
        return self.kind.parse_all(flag, texts)

    def allowed(self) -> str:
        return self.kind.allowed()


def _shown(value: Any) -> str:
    """Text keeps its quotes, so that '5' is not mistaken for 5."""
    return repr(value) if isinstance(value, str) else str(value)
