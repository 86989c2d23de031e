"""What an expression evaluates to on a chunk of events."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.io.expressions.syntax import Site

Mask = NDArray[np.bool_]
Counts = NDArray[np.int64]


class Kind(Enum):
    MISSING = auto()
    """The value depends on an element, such as `jet_pt[1]`, that the event lacks. ROOT leaves the event out."""
    SKIPPED = auto()
    """Such an element stands somewhere in the expression. ROOT leaves the event out even if the value is clear."""
    OUT_OF_RANGE = auto()
    """The value depends on a computed index that points outside its collection."""
    UNDEFINED = auto()
    """The value depends on an operation with no result, for which ROOT makes one up."""
    COMPARED_NAN = auto()
    """The value depends on a comparison with NaN, which is false in ROOT too."""


UNKNOWN = (Kind.MISSING, Kind.OUT_OF_RANGE, Kind.UNDEFINED)


class Mark(NamedTuple):
    """Something amiss in some entries. It matters only if those entries reach a histogram."""

    kind: Kind
    site: Site
    problem: str = ""


Marks = Mapping[Mark, Mask]


@dataclass(frozen=True)
class Value:
    """One number for each event or, with `levels`, for each object of the collection named `collection`.

    `levels` holds the lengths of the lists, outermost first. `data` and the masks are flat, or scalars that stand for
    all entries. Numbers are doubles, but for branches and literals that are booleans or 64-bit integers.
    """

    data: Any
    levels: tuple[Counts, ...] = ()
    collection: str = ""
    marks: Marks = field(default_factory=dict)
    alternative: Site | None = None
    """An `Alt$` that this value of the event was computed from."""

    @property
    def is_text(self) -> bool:
        return self.data.dtype.kind == "U"

    @property
    def is_boolean(self) -> bool:
        return self.data.dtype.kind == "b"

    @property
    def real(self) -> Any:
        return self.data.astype(np.float64, copy=False)

    @property
    def truth(self) -> Any:
        return self.data if self.is_boolean else self.data != 0

    def marked(self, *kinds: Kind) -> Any:
        """Where a mark of one of these kinds stands."""
        found: Any = np.False_
        for mark, mask in self.marks.items():
            if mark.kind in kinds:
                found = found | mask
        return found

    def marks_where(self, mask: Any) -> Marks:
        """The marks that remain if the value matters only under `mask`."""
        return {mark: own if mark.kind is Kind.SKIPPED else own & mask for mark, own in self.marks.items()}

    def with_mark(self, mark: Mark, mask: Any) -> "Value":
        return replace(self, marks=merged([self.marks, {mark: mask}])) if np.any(mask) else self


def merged(all_marks: Iterable[Marks]) -> Marks:
    result: dict[Mark, Mask] = {}
    for marks in all_marks:
        for mark, mask in marks.items():
            result[mark] = result[mark] | mask if mark in result else mask
    return result


def totals(data: Any, counts: Counts, operation: np.ufunc = np.add) -> Any:
    """Reduce each list; an empty one gives 0."""
    result = np.zeros(len(counts), dtype=data.dtype)
    filled = counts > 0
    result[filled] = operation.reduceat(np.broadcast_to(data, counts.sum()), (counts.cumsum() - counts)[filled])
    return result


def flattened(value: Value) -> Value:
    """A nested collection as one list for each event."""
    levels = value.levels
    while len(levels) > 1:
        levels = (*levels[:-2], totals(levels[-1], levels[-2]))
    return value if levels is value.levels else replace(value, levels=levels)


def aligned(site: Site, *values: Value) -> list[Value]:
    """The values over the same entries: what belongs to an event is repeated for each of its objects."""
    flat = list(map(flattened, values))
    if (first := next((value for value in flat if value.levels), None)) is None:
        return flat
    (counts,) = first.levels

    def spread(data: Any) -> Any:
        return np.repeat(data, counts) if np.ndim(data) else data

    for i, value in enumerate(flat):
        if not value.levels:
            if value.alternative and value.alternative.expression == site.expression:
                raise value.alternative.error(
                    f"beside the collection '{first.collection}', ROOT takes the fallback of Alt$ for every object but "
                    f"the first. For one value in each event, write Sum$({value.alternative.text})."
                )
            marks = {mark: spread(mask) for mark, mask in value.marks.items()}
            flat[i] = Value(spread(value.data), first.levels, first.collection, marks)
        elif value.levels[0] is not counts and not np.array_equal(value.levels[0], counts):
            raise site.error(
                f"'{value.collection}' and '{first.collection}' have different lengths, so their objects cannot be "
                "paired. ROOT would cut both to the shorter one. Use an index, or Sum$, Max$ or Min$."
            )
    return flat


def numbers(site: Site, *values: Value) -> list[Value]:
    """The values aligned, none of them text."""
    if any(value.is_text for value in values):
        raise site.error("text can only be compared with other text, by '==' or '!='")
    return aligned(site, *values)


def derived(data: Any, operands: list[Value], marks: Iterable[Marks] | None = None) -> Value:
    """A result over the entries of aligned operands, with their marks unless others are given."""
    kept = merged(operand.marks for operand in operands) if marks is None else merged(marks)
    alternative = next((operand.alternative for operand in operands if operand.alternative), None)
    return Value(data, operands[0].levels, operands[0].collection, kept, alternative)
