"""The last steps of a program: which entries pass, in which bins, and the sums of their weights."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import boost_histogram as bh
import numpy as np
from numpy.typing import NDArray

from hepsearch_root.errors import suggest
from hepsearch_root.io.expressions import operators
from hepsearch_root.io.expressions.program import CHUNK, Program
from hepsearch_root.io.expressions.syntax import Site
from hepsearch_root.io.expressions.values import Kind, Mark, Value, flattened, merged, numbers
from hepsearch_root.io.ntuples.request import Fill
from hepsearch_root.numerics.arrays import Array

# What is counted on the way, as the message that reports the count.
LACKING = "{count} entries lack {text}, and are left out as in ROOT."
UNWEIGHTED = "{count} selected entries lack {text} of the weight, and are left out as in ROOT."
COMPARED_NAN = "{text} compares NaN in {count} entries; as in ROOT, only '!=' is true of NaN."
WEIGHTING = "The selection {text} is neither 0 nor 1 in {count} entries, and weights them as in ROOT."
REPEATED = "{count} events fill more than one entry of {text}, but the fit takes all entries as independent."

BinPairs = NDArray[np.intp]
"""Rows of two flat bin numbers, flow bins included: one in each of two histograms that the same event has filled."""


class Entries(NamedTuple):
    """Where the entries of a chunk of `size` events went: the event and the flat bin of each, in the events' order."""

    events: NDArray[np.intp]
    bins: NDArray[np.intp]
    size: int


@dataclass
class FillSums:
    """The sums of a fill over some events, flat and with the flow bins. `counts` is keyed by (message, text)."""

    sumw: Array
    sumw2: Array | None
    counts: Counter[tuple[str, str]]
    shared: dict[str, BinPairs] = field(default_factory=dict)
    """For each other region, the bins in which it has events in common with this one."""
    entries: Entries | None = field(default=None, repr=False)

    def __add__(self, other: "FillSums") -> "FillSums":
        sumw2 = None if self.sumw2 is None or other.sumw2 is None else self.sumw2 + other.sumw2
        shared = self.shared | other.shared
        for region in self.shared.keys() & other.shared.keys():
            shared[region] = np.unique(np.concatenate([self.shared[region], other.shared[region]]), axis=0)
        return FillSums(self.sumw + other.sumw, sumw2, self.counts + other.counts, shared)

    def scaled(self, factor: float) -> "FillSums":
        sumw2 = None if self.sumw2 is None else self.sumw2 * factor**2
        return FillSums(self.sumw * factor, sumw2, self.counts, self.shared)

    def messages(self, with_counts: bool) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The warnings and the notes. Without counts there are no notes, which are nothing else."""
        warnings = []
        notes = []
        for (form, text), count in (+self.counts).items():
            message = form.format(text=text, count=f"{count:,}" if with_counts else "some")
            if form != LACKING:
                warnings.append(message)
            elif with_counts:
                notes.append(message)
        return tuple(warnings), tuple(notes)


@dataclass(frozen=True)
class _Located:
    """The entries of a chunk, by bin. Of the `rows`, those that do not pass have the number after the last bin's.

    Finding a bin costs several times as much as adding to it, so all the weights of a variable share these numbers.
    """

    layout: Value
    rows: Any
    bins: Any
    shape: tuple[int, ...]
    factor: Any
    counts: Counter[tuple[str, str]]

    def pick(self, data: Any) -> Any:
        return data[self.rows] if np.ndim(data) else np.full(len(self.bins), data)

    def sums(self, weights: Array, nominal: bool) -> tuple[Array, Array | None]:
        """The sum of the weights in each bin, and for a nominal histogram, that of their squares."""
        size = math.prod(self.shape)
        if not nominal:
            # The same additions in the same order, at half the cost. With a boost-histogram for each of its 20
            # variations, benchmarks/ntuples.py goes over its target of 1.4 times the cost of reading the branches.
            return np.bincount(self.bins, weights, size + 1)[:size].astype(np.float64), None
        numbered = bh.axis.Integer(0, size, underflow=False, overflow=False)
        view = bh.Histogram(numbered, storage=bh.storage.Weight()).fill(self.bins, weight=weights).view()
        return view["value"].copy(), view["variance"].copy()


def add_fill(program: Program, fill: Fill) -> int:
    """The step that gives the fill's `FillSums` in a chunk."""
    for old, _ in fill.replacements:
        if program.names.find(old) is None:
            raise _site([old]).error(f"there is no branch '{old}' to replace. {suggest(old, program.names.known())}")
    compile_ = partial(program.compile, replacements=fill.replacements)
    variables = tuple(compile_(text) for text in fill.variables)
    selections = [compile_(text, drawn=variables) for text in fill.selections]
    sites = [_site([text]) for text in fill.variables]
    # Steps run in the order they are added: with the bins known first, each weight is let go as soon as it is summed.
    selection = _product(program, selections, _site(fill.selections))
    # Never a Regular axis, whose arithmetic can put a value that equals an edge in the bin below.
    locate = partial(_locate, [bh.axis.Variable(edges) for edges in fill.edges], sites)
    located = program.add(locate, _site(fill.selections), CHUNK, selection, *variables, key=("locate", fill.edges))
    weights = [compile_(text, drawn=variables) for text in fill.weights]
    _check_weighted_once(program, weights)
    extra = [fill.weight_factor] if fill.weight_factor else []
    site = _site([*fill.weights, *extra])
    weight = _product(program, [*weights, *(program.compile(text, drawn=variables) for text in extra)], site)
    options = (fill.nominal, bool(fill.region))
    return program.add(partial(_accumulate, *options), site, located, weight, key=("sums", options))


def find_shared(all_sums: Mapping[str, FillSums]) -> None:
    """Note in the sums of each region, for one chunk, which events it has in common with the other regions."""
    entries = {region: sums.entries for region, sums in all_sums.items() if sums.entries is not None}
    inside = {region: np.bincount(own.events, minlength=own.size) > 0 for region, own in entries.items()}
    if np.max(sum(inside.values()), initial=0) < 2:
        return
    for first, second in itertools.combinations(entries, 2):
        if (inside[first] & inside[second]).any():
            pairs = _bin_pairs(entries[first], entries[second])
            all_sums[first].shared[second] = pairs
            all_sums[second].shared[first] = pairs[:, ::-1]


def _bin_pairs(first: Entries, second: Entries) -> BinPairs:
    from scipy.sparse import csr_array

    def by_event(entries: Entries) -> Any:
        filled = np.ones(len(entries.bins), dtype=bool)
        return csr_array((filled, (entries.events, entries.bins)), shape=(entries.size, entries.bins.max() + 1))

    return np.column_stack((by_event(first).T @ by_event(second)).nonzero()).astype(np.intp)


def _site(texts: Sequence[str]) -> Site:
    text = texts[0] if len(texts) == 1 else " * ".join(f"({text})" for text in texts)
    return Site(text, 0, len(text))


def _product(program: Program, factors: Sequence[int], site: Site) -> int:
    return reduce(partial(program.add, operators.multiply, site), factors) if factors else program.compile("true")


def _check_weighted_once(program: Program, weights: Sequence[int]) -> None:
    seen: set[int] = set()
    for weight in weights:
        factors = program.branch_factors(weight)
        for step in seen & factors.keys():
            raise factors[step].error(
                f"the weights at the top, on a channel and on a sample multiply, so '{factors[step].text}' would "
                "count twice. Keep it in one of them."
            )
        seen |= factors.keys()


def _settled(value: Value) -> Value:
    """A whole expression's value, which ROOT too computes once for all objects of an event."""
    return replace(value, alternative=None)


def _check_per_event(site: Site, what: str, value: Value, variables: Sequence[Value]) -> None:
    if value.levels and not any(variable.levels for variable in variables):
        raise site.error(
            f"the {what} has a value for each object of '{value.collection}', but the variable has one for each event, "
            "which ROOT would fill once for each object. Use an index, or Sum$(...) > 0 for 'any object'."
        )


def _locate(
    binning: Sequence[bh.axis.Variable], sites: Sequence[Site], site: Site, chunk: range, cut: Value, *variables: Value
) -> _Located:
    _check_per_event(site, "selection", cut, variables)
    for own, variable in zip(sites, variables, strict=True):
        numbers(own, variable)
    *axes, cut = numbers(site if site.expression else sites[0], *map(_settled, (*variables, cut)))
    size = int(cut.levels[0].sum()) if cut.levels else len(chunk)
    counts: Counter[tuple[str, str]] = Counter()
    whole = Value(np.True_, cut.levels, cut.collection, merged(value.marks for value in (cut, *axes)))
    present = np.broadcast_to(~whole.marked(Kind.MISSING), size)
    if cut.data.dtype.kind == "f":
        cut = operators.undefined(cut, site, ~np.isfinite(cut.data), "a selection that is NaN or infinite")
    _refuse_marked(cut, present, Kind.UNDEFINED, Kind.OUT_OF_RANGE)
    passing = present & cut.truth
    _count_marked(counts, cut, np.broadcast_to(True, size), {Kind.MISSING: LACKING, Kind.COMPARED_NAN: COMPARED_NAN})
    for axis in axes:
        selected = np.broadcast_to(cut.truth & ~cut.marked(Kind.MISSING), size)
        _count_marked(counts, axis, selected, {Kind.MISSING: LACKING, Kind.COMPARED_NAN: COMPARED_NAN})
    if not cut.is_boolean:
        counts[WEIGHTING, f"'{site.text}'"] = _count(passing & (cut.data != 1))

    # Where most entries pass, it is cheaper to carry the others along than to pick from every weight.
    rows = slice(None) if 2 * _count(passing) > size else np.flatnonzero(passing)
    shape = tuple(along.extent for along in binning)
    bins: Any = 0
    for own, axis, along in zip(sites, axes, binning, strict=True):
        whole = operators.undefined(whole, own, np.isnan(axis.real), "a variable that is NaN")
        values: Any = np.broadcast_to(axis.real, size)[rows]
        bins = bins * along.extent + 1 + along.index(values)
    bins = np.where(passing[rows], bins, math.prod(shape)).astype(np.intp)
    factor = cut.real if counts[WEIGHTING, f"'{site.text}'"] else None
    return _Located(replace(whole, data=passing, collection=cut.collection), rows, bins, shape, factor, counts)


def _accumulate(nominal: bool, in_region: bool, site: Site, located: _Located, weight: Value) -> FillSums:
    _check_per_event(site, "weight", flattened(weight), [located.layout])
    layout, weight = numbers(site, located.layout, _settled(weight))
    counts = located.counts.copy()
    data = weight.real if located.factor is None else weight.real * located.factor
    if layout.marks or weight.marks:
        _count_marked(counts, weight, layout.data, {Kind.MISSING: UNWEIGHTED, Kind.COMPARED_NAN: COMPARED_NAN})
        present = layout.data & ~weight.marked(Kind.MISSING)
        _refuse_marked(weight, present, Kind.UNDEFINED, Kind.OUT_OF_RANGE)
        data = np.where(present, data, 0.0)
        for value in layout, weight:
            _refuse_marked(value, data != 0, Kind.UNDEFINED, Kind.OUT_OF_RANGE, Kind.SKIPPED)
    picked = located.pick(data)
    sumw, sumw2 = located.sums(picked, nominal)
    if not np.isfinite(sumw).all():
        raise site.error(f"the weight '{site.text}' is NaN or infinite in some selected entries")
    sums = FillSums(sumw, sumw2, counts)
    if nominal and in_region:
        sums.entries = _entries(located, layout, picked != 0)
        if layout.levels:
            is_inside = np.pad(np.ones([n - 2 for n in located.shape], dtype=bool), 1).ravel()
            events = sums.entries.events[is_inside[sums.entries.bins]]
            counts[REPEATED, f"'{layout.collection}'"] = _count(np.bincount(events) > 1)
    return sums


def _entries(located: _Located, layout: Value, has_weight: Any) -> Entries:
    size = len(layout.levels[0]) if layout.levels else len(layout.data)
    events = np.arange(size)
    if layout.levels:
        events = np.repeat(events, layout.levels[0])
    filled = has_weight & (located.bins < math.prod(located.shape))
    return Entries(events[located.rows][filled], located.bins[filled], size)


def _count(mask: Any) -> int:
    return int(np.count_nonzero(mask))


def _count_marked(counts: Counter[tuple[str, str]], value: Value, among: Any, messages: dict[Kind, str]) -> None:
    for mark, mask in value.marks.items():
        if mark.kind in messages:
            counts[messages[mark.kind], f"'{mark.site.text}'"] += _count(mask & among)


def _refuse_marked(value: Value, among: Any, *kinds: Kind) -> None:
    for mark, mask in value.marks.items():
        if mark.kind in kinds and np.any(mask & among):
            raise mark.site.error(_explanation(mark))


def _explanation(mark: Mark) -> str:
    if mark.kind is Kind.SKIPPED:
        return (
            f"ROOT drops every event that lacks '{mark.site.text}', even those that pass without it. "
            f"Say what such events get, as in Alt$({mark.site.text}, 0)."
        )
    advice = "Cut them away, or use Alt$." if mark.kind is Kind.OUT_OF_RANGE else "Cut them away, or use '? :'."
    return f"in some entries that count, '{mark.site.text}' is {mark.problem}. {advice}"
