"""Histograms of yields: from TH1, TH2 and TH3, from `hist` and boost-histogram objects, and back to ROOT."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.io.rootfile import CONTAINERS, DIRECTORIES, RootFile, decoding, uproot_module
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.options.figures import LATEX_PREFIX

EDGE_TOLERANCE = 1e-6
"""Edges agree within this share of their size, which allows for single precision, and never by 1% of a bin."""

SATURATED = "at the largest count that"
TRUNCATED = "filled with weights, which ROOT cut to whole numbers"
"""The words by which the warnings about lost events are known."""

_YIELD_CLASSES = r"TH[123][CSILFD]"
_LARGEST = {"C": 127, "S": 32767, "I": 2**31 - 1}
_LAST_FLOAT_COUNT = 2**24
"""In single precision, adding 1 to this changes nothing."""


@dataclass(frozen=True, eq=False)
class Axis:
    """Bin edges, with a title and, on a labelled axis, one label for each bin."""

    edges: Array
    title: str = ""
    labels: tuple[str, ...] | None = None

    @property
    def bins(self) -> int:
        return len(self.edges) - 1

    def tolerance(self) -> Array:
        """How far from each edge another may lie and still be the same."""
        finite = np.where(np.isfinite(self.edges), np.abs(self.edges), 0.0)
        narrowest = min(np.diff(self.edges).min(), finite.max())
        return np.minimum(EDGE_TOLERANCE * np.maximum(finite, narrowest), 0.01 * narrowest)


@dataclass(frozen=True, eq=False)
class Histogram:
    """Sums of weights and of their squares, nested x, y, z, with a flow bin at both ends of each axis.

    `sumw2` is `None` where the variances are unknown. `origin` names the histogram in messages.
    """

    axes: tuple[Axis, ...]
    sumw: Array
    sumw2: Array | None
    origin: str
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for what, sums in ("content", self.sumw), ("variance", self.sumw2):
            if sums is None:
                continue
            bad = ~np.isfinite(sums)
            if what == "variance":
                bad |= sums < 0
            if bad.any():
                place = ", ".join(map(str, np.argwhere(bad)[0]))
                raise InputError(f"{self.origin}: the {what} of bin {place} (0 is the underflow) is {sums[bad][0]:g}")

    @property
    def inside(self) -> tuple[slice, ...]:
        """The index that leaves out the flow bins."""
        return (slice(1, -1),) * len(self.axes)

    @property
    def values(self) -> Array:
        """The contents inside the edges."""
        return self.sumw[self.inside]

    @property
    def variances(self) -> Array | None:
        return None if self.sumw2 is None else self.sumw2[self.inside]

    def scaled(self, factor: float) -> "Histogram":
        return replace(self, sumw=self.sumw * factor, sumw2=None if self.sumw2 is None else self.sumw2 * factor**2)

    def __add__(self, other: "Histogram") -> "Histogram":
        check_same_binning(self, other)
        return replace(
            self,
            sumw=self.sumw + other.sumw,
            sumw2=None if self.sumw2 is None or other.sumw2 is None else self.sumw2 + other.sumw2,
            origin=other.origin if other.sumw2 is None and self.sumw2 is not None else self.origin,
            warnings=tuple(dict.fromkeys(self.warnings + other.warnings)),
            notes=tuple(dict.fromkeys(self.notes + other.notes)),
        )


def check_same_binning(first: Histogram, second: Histogram) -> None:
    """Refuse two histograms whose bins do not mean the same."""
    start = f"{second.origin} and {first.origin} are binned differently"
    if second.values.shape != first.values.shape:
        sizes = [" x ".join(map(str, histogram.values.shape)) for histogram in (second, first)]
        raise InputError(f"{start}: {sizes[0]} bins against {sizes[1]}")
    for ours, theirs in zip(first.axes, second.axes, strict=True):
        if (moved := ~np.isclose(theirs.edges, ours.edges, rtol=0, atol=ours.tolerance())).any():
            raise InputError(f"{start}: an edge at {theirs.edges[moved][0]:.9g} against {ours.edges[moved][0]:.9g}")
        if ours.labels and theirs.labels and ours.labels != theirs.labels:
            raise InputError(
                f"{start}: the labels {list(theirs.labels)} against {list(ours.labels)}. "
                "To match bins by label, list the labels under the channel's 'bins'."
            )


def read_histogram(
    file: RootFile, path: str, *, first_listed: bool = False, strict: bool = True, variances: bool = True
) -> Histogram:
    """The TH1, TH2 or TH3 at `path`, in double precision.

    `first_listed` is as for `RootFile.find`. A histogram whose type could not hold its events is refused if `strict`,
    and has a warning otherwise. Without `variances`, they may be left unknown, and so need not be valid.
    """
    entry = file.find(path, first_listed=first_listed)
    if not re.fullmatch(_YIELD_CLASSES, entry.classname):
        advice = ""
        if entry.classname in CONTAINERS + DIRECTORIES:
            advice = f" Name one of its members, as in '{path}/NAME'."
        elif entry.classname.startswith("TProfile"):
            advice = " A profile holds means."
        raise InputError(f"{entry.where} is a {entry.classname}, not a histogram of yields.{advice}")
    with decoding(entry.where):
        return _from_th1(entry.read(), entry.classname, entry.where, strict, variances)


def _from_th1(th1: Any, classname: str, origin: str, strict: bool = True, variances: bool = True) -> Histogram:
    axes = tuple(_from_taxis(th1.member(f"f{name}axis")) for name in "XYZ"[: int(classname[2])])
    buffer = th1.member("fBuffer", none_if_missing=True)
    has_bins = all((axis.edges[1:] > axis.edges[:-1]).all() for axis in axes)
    if (buffer is not None and len(buffer) and buffer[0] > 0) or not has_bins:
        raise InputError(
            f"{origin} has no fixed bins yet, or entries that are still in its buffer. Book it with a range, "
            "or call BufferEmpty(1) before writing it."
        )
    sumw = np.array(th1.values(flow=True), dtype=np.float64)
    holds_integers = classname[3] in "CSIL"  # then the variances tell whether weights were cut
    histogram = Histogram(axes, sumw, _variances(th1, sumw) if variances or holds_integers else None, origin)
    warnings = _lost_events(histogram, classname, strict)
    return replace(histogram, warnings=warnings) if warnings else histogram


def _variances(th1: Any, sumw: Array) -> Array | None:
    squares = np.array(th1.member("fSumw2"), dtype=np.float64)
    if squares.size:
        return squares.reshape(sumw.shape[::-1]).T
    return sumw if are_counts(sumw) and sumw.sum() == th1.member("fEntries") else None


def _lost_events(histogram: Histogram, classname: str, strict: bool) -> tuple[str, ...]:
    """The warnings about events that the histogram's type could not hold. A full flow bin alone is never refused."""
    storage = classname[3]
    if storage == "D":
        return ()
    full = np.abs(histogram.sumw) >= _LARGEST.get(storage, np.inf)
    if storage == "F":
        full = histogram.sumw == _LAST_FLOAT_COUNT
    truncated = storage in "CSIL" and histogram.sumw2 is not None and not are_counts(histogram.sumw2)
    warnings = []
    if truncated:
        warnings.append(f"{histogram.origin} is a {classname} {TRUNCATED}.")
    if full.any():
        warnings.append(f"{histogram.origin} has bins {SATURATED} a {classname} holds, so events were lost.")
    if strict and (truncated or full[histogram.inside].any()):
        raise InputError(f"{warnings[0]} Fill it again as a {classname[:3]}D.")
    return tuple(warnings)


def _from_taxis(axis: Any) -> Axis:
    if len(axis.member("fXbins")):
        edges = np.array(axis.edges(), dtype=np.float64)
    else:
        edges = _regular_edges(axis.member("fNbins"), axis.member("fXmin"), axis.member("fXmax")).copy()
    stored = list(axis.member("fLabels", none_if_missing=True) or ())
    # A label's unique ID is its bin: the list is in the order in which the labels were set.
    by_bin = {label.member("@fUniqueID") or i: str(label) for i, label in enumerate(stored, start=1)}
    labels = tuple(by_bin.get(i, "") for i in range(1, len(edges))) if stored else None
    return Axis(edges, str(axis.member("fTitle")), labels)


@lru_cache(maxsize=16)
def _regular_edges(bins: int, low: float, high: float) -> Array:
    """Kept, since a shapes file has thousands of histograms on a few axes."""
    return np.linspace(low, high, bins + 1)


def are_counts(values: Array) -> bool:
    return bool(((values >= 0) & (values == np.round(values))).all())


def from_plottable(source: Any, origin: str) -> Histogram:
    """A `hist` or boost-histogram object, a live `ROOT.TH1`, or any that follows the UHI plotting protocol."""
    if hasattr(source, "InheritsFrom"):  # read as from a file: ROOT's own UHI view has no flow bins or titles
        if not re.fullmatch(_YIELD_CLASSES, source.ClassName()):
            raise InputError(f"{origin} is a {source.ClassName()}, not a histogram of yields")
        with decoding(origin):
            return _from_th1(uproot_module().from_pyroot(source), source.ClassName(), origin)
    if not all(hasattr(source, name) for name in ("axes", "values", "variances", "kind")):
        raise InputError(f"{origin} is a {type(source).__name__}, not a histogram")
    if source.kind != "COUNT":
        raise InputError(f"{origin} is a profile: it holds means, not yields")
    axes = tuple(map(_from_plottable_axis, source.axes))
    if all(hasattr(axis.traits, "overflow") for axis in source.axes):
        sumw = source.values(flow=True)
        sumw2 = source.variances(flow=True)
        lacking = [(int(not axis.traits.underflow), int(not axis.traits.overflow)) for axis in source.axes]
    else:
        sumw = source.values()
        sumw2 = source.variances()
        lacking = [(1, 1)] * len(axes)
    sumw = np.pad(np.array(sumw, dtype=np.float64), lacking)
    sumw2 = None if sumw2 is None else np.pad(np.array(sumw2, dtype=np.float64), lacking)
    # A storage with no variances of its own repeats the contents, even where they were set and are not counts.
    has_own = getattr(getattr(source, "storage_type", None), "__name__", "") == "Weight"
    if sumw2 is not None and not has_own and not are_counts(sumw) and np.array_equal(np.abs(sumw2), np.abs(sumw)):
        sumw2 = None
    return Histogram(axes, sumw, sumw2, origin)


def _from_plottable_axis(axis: Any) -> Axis:
    title = str(getattr(axis, "label", "") or "")
    if "$" in title:  # by the convention of hist, which has matplotlib typeset it
        title = LATEX_PREFIX + title
    bins = [axis[i] for i in range(len(axis))]
    if not axis.traits.discrete:
        return Axis(np.array([*(low for low, _ in bins), bins[-1][1]], dtype=np.float64), title)
    if getattr(axis.traits, "ordered", False):
        return Axis(np.array([*bins, bins[-1] + 1], dtype=np.float64), title)
    return Axis(np.arange(len(bins) + 1.0), title, tuple(map(str, bins)))


def from_values(axes: tuple[Axis, ...], values: Array, variances: Array | None, origin: str) -> Histogram:
    """A histogram with empty flow bins."""
    return Histogram(axes, np.pad(values, 1), None if variances is None else np.pad(variances, 1), origin)


def to_th1(histogram: Histogram, title: str = "") -> Any:
    """A TH1D, TH2D or TH3D to assign to a key of `create_root`'s directory. Unknown variances stay unknown."""
    identify = uproot_module().writing.identify
    dimensions = len(histogram.axes)
    moments = ["", "x", "x2", "y", "y2", "xy", "z", "z2", "xz", "yz"][: {1: 3, 2: 6, 3: 10}[dimensions]]
    axes = {f"f{name}axis": _to_taxis(identify, name, axis) for name, axis in zip("XYZ", histogram.axes, strict=False)}
    return getattr(identify, f"to_TH{dimensions}x")(
        fName=None,
        fTitle=title,
        data=histogram.sumw.T.ravel(),
        # With a sum of weights of 0, ROOT computes the statistics from the bins.
        **{f"fTsumw{moment}": 0.0 for moment in [*moments, "2"]},
        fEntries=0.0 if histogram.sumw2 is None else float(np.abs(histogram.sumw).sum()),
        fSumw2=np.zeros(0) if histogram.sumw2 is None else histogram.sumw2.T.ravel(),
        **axes,
    )


def _to_taxis(identify: Any, name: str, axis: Axis) -> Any:
    labels = None
    if axis.labels:
        labels = identify.to_THashList([identify.to_TObjString(label) for label in axis.labels])
        for number, label in enumerate(labels, start=1):
            label.bases[0].members["@fUniqueID"] = number
    low, high = axis.edges[[0, -1]]
    return identify.to_TAxis(f"{name.lower()}axis", axis.title, axis.bins, low, high, axis.edges, fLabels=labels)
