"""From a description to the kernels' flat arrays. Entries that change nothing are left out."""

from collections import defaultdict
from typing import Any

import numpy as np

from hepsearch_root.model import spec as s
from hepsearch_root.model.kernels import arrays
from hepsearch_root.model.kernels.arrays import Floats, Indices, Layout
from hepsearch_root.model.parameters import ParameterTable

_CODES = {
    "polynomial": arrays.POLYNOMIAL,
    "exponential": arrays.EXPONENTIAL,
    "linear": arrays.LINEAR,
    "quadratic": arrays.QUADRATIC,
}

# From the value, slope and curvature at +1 and at -1 to the coefficients of x, x^2, ..., x^6.
_POWERS = np.arange(1, 7)
_MATCH = np.linalg.inv(
    [
        weights * side ** (_POWERS - order)
        for side in (1.0, -1.0)
        for order, weights in enumerate((_POWERS**0, _POWERS, _POWERS * (_POWERS - 1)))
    ]
)


def compile_layout(spec: s.ModelSpec, table: ParameterTable) -> Layout:
    builder = _Builder(table)
    for channel in spec.channels:
        for sample in channel.samples:
            builder.add(channel, sample)
        builder.bins += channel.bins
    nominal = np.concatenate([sample.yields for channel in spec.channels for sample in channel.samples])
    shapes = _shape_arrays(builder.shapes, nominal)
    clip_scale = np.zeros(len(nominal))
    if spec.clip_samples:
        clip_scale = np.concatenate([np.abs(x.yields) * spec.clips(x) for c in spec.channels for x in c.samples])
        np.maximum.at(clip_scale, shapes["shape_cell"], np.abs(shapes["shape_odd"]) + np.abs(shapes["shape_even"]))
    return Layout(
        bin_used=np.ones(builder.bins, dtype=np.bool_),
        cell_bin=_indices(builder.cell_bins),
        cell_nominal=nominal,
        cell_clip_scale=clip_scale,
        group_start=_offsets(builder.group_sizes),
        multiplier_start=_offsets(builder.multiplier_counts),
        multiplier_parameter=_indices(builder.multipliers),
        **_norm_arrays(builder.norms),
        **shapes,
        **_constraint_arrays(table, builder.bins),
    )


class _Builder:
    """Collects the cells of one sample after another."""

    def __init__(self, table: ParameterTable) -> None:
        self.table, self.bins = table, 0
        self.cell_bins: list[int] = []
        self.group_sizes: list[int] = []
        self.multiplier_counts: list[int] = []
        self.multipliers: list[int] = []
        self.norms: list[tuple[int, int, int, float, float]] = []  # parameter, code, group, up, down
        self.shapes: list[tuple[int, int, int, Floats, Floats]] = []  # parameter, code, first cell, up, down

    def add(self, channel: s.Channel, sample: s.Sample) -> None:
        size, first_cell, first_group = channel.bins, len(self.cell_bins), len(self.group_sizes)
        smooth = any(isinstance(modifier, s.SmoothShape) for modifier in sample.modifiers)
        self.group_sizes += [1] * size if smooth else [size]
        self.cell_bins += range(self.bins, self.bins + size)
        groups, columns = range(first_group, len(self.group_sizes)), []
        for modifier in sample.modifiers:
            members = self.table.of(channel, modifier)
            if isinstance(modifier, s.HistoSys):
                self.shapes.append((members[0], _CODES[modifier.interpolation], first_cell, modifier.up, modifier.down))
            elif isinstance(modifier, s.NormSys):
                for group in groups:
                    self.norms.append((members[0], _CODES[modifier.interpolation], group, modifier.up, modifier.down))
            elif isinstance(modifier, s.SmoothShape):
                for parameter, row in zip(members, np.exp(modifier.basis), strict=True):
                    entries = zip(groups, row, strict=True)
                    self.norms += [(parameter, arrays.EXPONENTIAL, group, up, 1 / up) for group, up in entries]
            else:
                columns.append(members * size if len(members) == 1 else members)
        self.multiplier_counts += [len(columns)] * size
        self.multipliers += [parameter for cell in zip(*columns, strict=True) for parameter in cell]


def _indices(values: Any) -> Indices:
    return np.array(values, dtype=np.uint32)


def _offsets(sizes: Any) -> Indices:
    return _indices(np.concatenate([[0], np.cumsum(sizes)]))


def _terms(prefix: str, parameter: Any, code: Any, active: Any) -> tuple[Any, dict[str, Any]]:
    """The order that sorts the active entries into terms, and the terms' arrays."""
    keys = np.asarray(parameter, dtype=np.int64) * len(_CODES) + np.asarray(code, dtype=np.int64)
    order = np.flatnonzero(active)[np.argsort(keys[active], kind="stable")]
    terms, sizes = np.unique(keys[order], return_counts=True)
    parameters, codes = map(_indices, np.divmod(terms, len(_CODES)))
    return order, {f"{prefix}_parameter": parameters, f"{prefix}_code": codes, f"{prefix}_start": _offsets(sizes)}


def _norm_arrays(entries: list[tuple[int, int, int, float, float]]) -> dict[str, Any]:
    parameter, code, group, up, down = np.array(entries, dtype=np.float64).reshape(-1, 5).T
    order, terms = _terms("norm", parameter, code, (up != 1) | (down != 1))
    up, down, linear = up[order], down[order], code[order] == arrays.LINEAR
    rise, fall = np.log(up, out=up - 1, where=~linear), np.log(down, out=down - 1, where=~linear)
    ends = np.array([up - 1, up * rise, up * rise**2, down - 1, -down * fall, down * fall**2])
    coefficients = np.vstack([(rise - fall) / 2, (rise + fall) / 2, _MATCH @ ends])
    return {**terms, "norm_group": _indices(group[order]), "norm_coefficients": np.ascontiguousarray(coefficients)}


def _shape_arrays(entries: list[tuple[int, int, int, Floats, Floats]], nominal: Floats) -> dict[str, Any]:
    sizes = np.array([len(entry[3]) for entry in entries], dtype=np.int64)
    heads = np.array([entry[:3] for entry in entries], dtype=np.int64).reshape(-1, 3)
    parameter, code, cell = np.repeat(heads, sizes, axis=0).T
    cell = cell + np.arange(len(cell)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    rise, fall = (np.concatenate([[], *(entry[side] for entry in entries)]) - nominal[cell] for side in (3, 4))
    order, terms = _terms("shape", parameter, code, (rise != 0) | (fall != 0))
    odd, even = (rise - fall)[order] / 2, (rise + fall)[order] / 2
    return {**terms, "shape_cell": _indices(cell[order]), "shape_odd": odd, "shape_even": even}


def _constraint_arrays(table: ParameterTable, bins: int) -> dict[str, Any]:
    lists, column = defaultdict(list), bins
    for parameter, entry in enumerate(table.entries):
        if isinstance(entry.constraint, s.Gaussian):
            lists["gaussian"].append((parameter, column, entry.constraint.sigma**-2))
        elif isinstance(entry.constraint, s.Poisson):
            lists["poisson"].append((parameter, column, entry.constraint.scale))
        column += not isinstance(entry.constraint, s.Unconstrained)
    found: dict[str, Any] = {}
    for kind, size in ("gaussian", "precision"), ("poisson", "scale"):
        parameters, columns, sizes = np.array(lists[kind], dtype=np.float64).reshape(-1, 3).T
        found |= {f"{kind}_parameter": _indices(parameters), f"{kind}_column": _indices(columns)}
        found[f"{kind}_{size}"] = sizes.copy()
    return found


def own_bins(layout: Layout, parameters: int) -> Any:
    """For each parameter, the one bin that it multiplies, or -1 if it acts in several bins or in another way."""
    bins = np.repeat(layout.cell_bin, np.diff(layout.multiplier_start)).astype(np.int64)
    first, last = np.full(parameters, len(layout.bin_used)), np.full(parameters, -1)
    np.minimum.at(first, layout.multiplier_parameter, bins)
    np.maximum.at(last, layout.multiplier_parameter, bins)
    own = np.where(first == last, first, -1)
    own[0] = own[layout.norm_parameter] = own[layout.shape_parameter] = -1
    return own
