"""Operations over the objects of an event: indices, and ROOT's `$` functions."""

from dataclasses import replace
from typing import Any

import numpy as np

from hepsearch_root.io.expressions.syntax import Site
from hepsearch_root.io.expressions.values import Counts, Kind, Mark, Value, aligned, merged, numbers, totals

_ABSENT = (Kind.MISSING, Kind.SKIPPED, Kind.OUT_OF_RANGE)


def _counts(site: Site, value: Value) -> Counts:
    if not value.levels:
        raise site.error("this needs a collection, but there is one value for each event")
    return value.levels[0]


def _starts(counts: Counts) -> Counts:
    return counts.cumsum() - counts


def _positions(counts: Counts) -> Counts:
    """0, 1, 2, ... within each list."""
    return np.arange(counts.sum()) - np.repeat(_starts(counts), counts)


def element(site: Site, collection: Value, index: Value) -> Value:
    """`collection[index]`. An index that is itself a collection gives one element for each of its objects."""
    counts = _counts(site, collection)
    (index,) = numbers(site, index)
    if index.is_boolean and index.levels:
        raise site.error("ROOT reads a condition in [] as the index 0 or 1. Put it in the selection, or in Sum$.")
    is_literal = np.ndim(index.data) == 0
    if is_literal and index.data < 0:
        raise site.error("an index cannot be negative. The last element of x is x[Length$(x) - 1].")
    starts = _starts(counts)
    if index.levels:
        if len(collection.levels) > 1:
            raise site.error("a nested collection takes one index for each event")
        starts = np.repeat(starts, index.levels[0])
        counts = np.repeat(counts, index.levels[0])
    present = (index.real >= 0) & (index.real < counts)
    taken = (starts + np.where(present, index.real, 0).astype(np.int64))[present]
    if len(collection.levels) > 1:
        return _inner_lists(site, collection, present, taken, index)

    def take(flat: Any) -> Any:
        return _scatter(flat[taken] if np.ndim(flat) else flat, present)

    marks = merged([index.marks, {mark: take(mask) for mark, mask in collection.marks.items()}])
    if is_literal:
        result = Value(take(collection.data), marks=marks)
        return result.with_mark(Mark(Kind.MISSING, site), ~present).with_mark(Mark(Kind.SKIPPED, site), ~present)
    outside = {Mark(Kind.OUT_OF_RANGE, site, "an index outside its collection"): ~present}
    return Value(take(collection.data), index.levels, index.collection, merged([marks, outside]))


def element_of_each(site: Site, nested: Value, index: Value) -> Value:
    """`nested[][index]`: one element of each of an event's lists."""
    if len(nested.levels) != 2 or np.ndim(index.data):
        raise site.error("x[][i] needs a collection of collections, and a fixed index")
    found = element(site, replace(nested, levels=nested.levels[1:]), index)
    return replace(found, levels=nested.levels[:1], collection=nested.collection)


def _scatter(values: Any, present: Any) -> Any:
    result = np.zeros(len(present), dtype=values.dtype)
    result[present] = values
    return result


def _inner_lists(site: Site, nested: Value, present: Any, taken: Counts, index: Value) -> Value:
    """One list of each event's lists, or an empty one where the index is past the end."""
    if np.any(index.marked(Kind.UNDEFINED)):
        raise site.error("the index has no value in some events")
    levels = []
    for counts in nested.levels[1:]:
        levels.append(counts[taken])
        taken = np.repeat(_starts(counts)[taken], levels[-1]) + _positions(levels[-1])
    return Value(nested.data[taken], (_scatter(levels[0], present), *levels[1:]), site.text)


def size(site: Site, collection: Value) -> Value:
    return Value(_counts(site, collection))


def iteration(site: Site, *beside: Value) -> Value:
    """`Iteration$`: each object's place in its event."""
    if not any(value.levels for value in beside):
        raise site.error(f"{site.text} needs a collection beside it, as in Sum$(jet_pt * (Iteration$ < 2))")
    first = aligned(site, *beside)[0]
    return Value(_positions(first.levels[0]), first.levels, first.collection)


def iterations(site: Site, *beside: Value) -> Value:
    """`Length$` with no argument: for each object, how many its event has."""
    places = iteration(site, *beside)
    return replace(places, data=np.repeat(places.levels[0], places.levels[0]))


def length(site: Site, operand: Value) -> Value:
    marks = {mark: mask for mark, mask in operand.marks.items() if mark.kind is Kind.SKIPPED}
    marks |= {mark._replace(kind=Kind.MISSING): mask for mark, mask in marks.items()}
    return reduce(np.add, site, replace(operand, data=np.float64(1), marks=marks))


def reduce(operation: np.ufunc, site: Site, operand: Value, condition: Value | None = None) -> Value:
    """`Sum$`, `Max$`, `Min$` and their `If` forms. With no objects, all give 0, as in ROOT."""
    value, passes = numbers(site, operand, Value(np.True_) if condition is None else condition)
    used = passes.truth & ~(value.marked(Kind.MISSING) | passes.marked(Kind.MISSING))
    marks = merged([passes.marks, value.marks_where(used)])
    lost = {mark: mask & used & value.truth for mark, mask in marks.items() if mark.kind is Kind.SKIPPED}
    problem = "a missing element, for which ROOT leaves out objects that do not depend on it"
    kept = {Mark(Kind.UNDEFINED, mark.site, problem): mask for mark, mask in lost.items()}
    kept |= {mark: mask for mark, mask in marks.items() if mark.kind not in (Kind.MISSING, Kind.SKIPPED)}
    if not value.levels:
        return Value(np.where(used, value.real, 0.0), marks=kept)
    (counts,) = value.levels
    kept = {mark: totals(mask, counts, np.logical_or) for mark, mask in kept.items()}
    if np.all(used):
        return Value(totals(value.real, counts, operation), marks=kept)
    used, data = (np.broadcast_to(flat, counts.sum()) for flat in (used, value.real))
    return Value(totals(data[used], totals(used.astype(np.int64), counts), operation), marks=kept)


def alternative(site: Site, primary: Value, fallback: Value) -> Value:
    """`Alt$`: the fallback where the primary lacks an element."""
    if primary.levels and not any(mark.kind is Kind.OUT_OF_RANGE for mark in primary.marks):
        raise site.error(f"Alt$ needs one element of '{primary.collection}', as in Alt$(x[0], 0)")
    primary, fallback = aligned(site, primary, fallback)
    absent = primary.marked(*_ABSENT)
    marks = [
        {mark: mask & where for mark, mask in x.marks.items()} for x, where in ((primary, ~absent), (fallback, absent))
    ]
    if primary.is_text != fallback.is_text:
        raise site.error("Alt$ needs two numbers, or two texts")
    data = np.where(absent, fallback.data, primary.data)
    return Value(data, primary.levels, primary.collection, merged(marks), None if primary.levels else site)
