"""The kinds of value that keys take, and the base class of all sections."""

import itertools
from collections.abc import Mapping
from enum import Enum
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from hepsearch_root.errors import suggest
from hepsearch_root.io.documents import explained, naming
from hepsearch_root.model.validation import MAX_BINS
from hepsearch_root.options.figures import is_colour

T = TypeVar("T")


class Empty(Enum):
    """What the YAML reader gives for a key with nothing after it."""

    EMPTY = "empty"


def as_text(value: Any) -> Any:
    """YAML reads `selection: 1` and `[2018, 0.50]` as numbers, and Python users pass paths."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float) or hasattr(value, "__fspath__"):
        return getattr(value, "written", str(value))
    return value


def checked_colour(text: str) -> str:
    if not is_colour(text):
        raise ValueError(f"expected a colour, such as orange or '#3f90da', not '{text}'")
    return text


def not_boolean(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def as_list(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, list | tuple) else [value]


def _per_axis(value: Any) -> Any:
    """A list for one axis, or one list for each axis."""
    items = as_list(value)
    nested = items and hasattr(items[0], "__iter__") and not isinstance(items[0], str)
    return items if nested else [items]


def _edges(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return as_list(value)
    even = _EvenBins.model_validate(value)
    # Rounding makes the edge 0.3 the number that a user would type, and not 0.30000000000000004.
    return [float(f"{even.low + (even.high - even.low) * i / even.bins:.15g}") for i in range(even.bins + 1)]


def _rising(edges: list[float]) -> list[float]:
    if len(edges) < 2 or not all(low < high for low, high in itertools.pairwise(edges)):
        raise ValueError("needs two or more numbers, in rising order")
    return edges


def _named(value: Any) -> Any:
    """A list of names stands for entries with no settings, as does a name with nothing after it."""
    if isinstance(value, list | tuple) and all(isinstance(name, str | int | float) for name in value):
        entries = [(name, None) for name in value]
    elif isinstance(value, Mapping):
        entries = list(value.items())
    else:
        return value
    named: dict[Any, Any] = {}
    for name, item in entries:
        if as_text(name) in named:
            raise ValueError(f"has the name '{as_text(name)}' twice")
        named[as_text(name)] = {} if item is None or item is Empty.EMPTY else item
    return named


Text = Annotated[str, BeforeValidator(as_text)]
Name = Annotated[Text, Field(min_length=1)]
Real = Annotated[float, BeforeValidator(not_boolean)]
Whole = Annotated[int, BeforeValidator(not_boolean)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(not_boolean)]
Positive = Annotated[Number, Field(gt=0)]
Several = Annotated[list[T], BeforeValidator(as_list), Field(min_length=1)]
Named = Annotated[dict[Name, T], BeforeValidator(_named)]
Edges = Annotated[list[Real], BeforeValidator(_edges), AfterValidator(_rising)]
PerAxis = Annotated[list[T], BeforeValidator(_per_axis), Field(max_length=3)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def __init__(self, /, **keys: Any) -> None:
        with naming(type(self).__name__), explained(keys):
            super().__init__(**keys)

    # Otherwise pydantic would call it for every nested section, and each would begin the message anew.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, value: Any) -> Any:
        value = cls._expand(value)
        if isinstance(value, Mapping):
            for key, item in value.items():
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
                if item is Empty.EMPTY:
                    raise ValueError(f"'{key}' has no value. Give it one, or remove the key.")
        return value

    @classmethod
    def _expand(cls, value: Any) -> Any:
        """The full form of a short one."""
        return value


class _EvenBins(Section):
    bins: Annotated[Whole, Field(ge=1, le=MAX_BINS)]
    low: Number
    high: Number
