"""From a description to the kernels' flat arrays. Entries that change nothing are left out."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.model import description as d
from hepsearch_root.model.densities import bin_integrals
from hepsearch_root.model.formulas import Operation, Value, evaluate
from hepsearch_root.model.integrals import Integrals
from hepsearch_root.model.kernels import arrays
from hepsearch_root.model.kernels.arrays import Layout
from hepsearch_root.model.tracing import Inputs, Tape, Traced
from hepsearch_root.model.yields import log_shift_factors
from hepsearch_root.numerics.arrays import Array

_CODES = {
    "polynomial": arrays.POLYNOMIAL,
    "exponential": arrays.EXPONENTIAL,
    "linear": arrays.LINEAR,
    "quadratic": arrays.QUADRATIC,
    "blended": arrays.BLENDED,
}

BLEND_WIDTH = 0.5
"""Combine joins the two sides of an asymmetric lnN inside so many standard deviations."""

# From the value, slope and curvature at +1 and at -1 to the coefficients of x, x^2, ..., x^6.
_POWERS = np.arange(1, 7)
_MATCH = np.linalg.inv(
    [
        weights * side ** (_POWERS - order)
        for side in (1.0, -1.0)
        for order, weights in enumerate((_POWERS**0, _POWERS, _POWERS * (_POWERS - 1)))
    ]
)


class _Term(NamedTuple):
    parameter: int
    code: int
    width: float


def compile_layout(channels: Sequence[d.Channel[d.Effect]], parameters: Sequence[d.Parameter]) -> tuple[Layout, Inputs]:
    """The arrays of a model whose parameters are in this order, and what each of its slots depends on."""
    builder = _Builder(parameters)
    for channel in channels:
        builder.add_channel(channel)
    nominal = np.concatenate(builder.nominal)
    shapes = _shape_arrays(builder.shapes, nominal)
    floor_scale = np.abs(nominal) if builder.floors else np.empty(0)
    if builder.floors:
        np.maximum.at(floor_scale, shapes["shape_cell"], np.abs(shapes["shape_odd"]) + np.abs(shapes["shape_even"]))
    layout = Layout(
        parameters=len(parameters),
        bin_used=np.ones(builder.bins),
        cell_bin=builder.cell_bins,
        cell_nominal=nominal,
        group_start=_offsets([channel.bins for channel in channels for _ in channel.samples]),
        group_scale=builder.scales,
        multiplier_start=_offsets(np.concatenate(builder.multiplier_counts)),
        multiplier_slot=np.concatenate(builder.multipliers),
        floor_scale=floor_scale,
        **_columns(builder.floors, "floor_group", "floor_level", "floor_total"),
        **builder.tape.arrays(),
        **_norm_arrays(builder.norms),
        **shapes,
        **_error_arrays(builder.errors, builder.cell_bins),
        **_constraint_arrays(parameters, builder.bins),
    )
    return layout, builder.tape.inputs()


class _Builder:
    """Collects the cells of one sample after another."""

    def __init__(self, parameters: Sequence[d.Parameter]) -> None:
        self.position = {parameter.name: i for i, parameter in enumerate(parameters)}
        self.tape = Tape(len(parameters))
        self.traced = {name: self.tape.parameter(i) for name, i in self.position.items()}
        self.start = {parameter.name: parameter.value for parameter in parameters}
        # To a density, a fixed parameter is a number. The first is the tested one, which a test may hold anywhere.
        self.traced_if_free = self.traced | {each.name: np.float64(each.value) for each in parameters[1:] if each.fixed}
        self.densities: dict[Hashable, Integrals] = {}
        self.nominal: list[Array] = []
        self.known: dict[Value, Any] = {}
        self.bins = 0
        self.cell_bins: list[int] = []
        self.scales: list[int] = []
        self.multiplier_counts: list[Any] = []
        self.multipliers: list[Any] = []
        self.floors: list[tuple[int, float, float]] = []
        self.norms: dict[_Term, list[tuple[int, float, float]]] = defaultdict(list)  # group, up, down
        self.shapes: dict[_Term, list[tuple[int, Array, Array]]] = defaultdict(list)  # first cell, up, down
        self.errors: dict[int, list[tuple[int, int, float]]] = defaultdict(list)  # group, cell, size

    def add_channel(self, channel: d.Channel[d.Effect]) -> None:
        for sample in channel.samples:
            self._add_sample(sample, channel)
        self.bins += channel.bins

    def _add_sample(self, sample: d.Sample[d.Effect], channel: d.Channel[d.Effect]) -> None:
        group = len(self.scales)
        first_cell = len(self.cell_bins)
        scales: list[Value] = []
        columns: list[Any] = []  # of slots, one for each bin; -1 is none
        kinds = {type(effect) for effect in sample.modifiers}
        nominal = sample.yields
        norm = None
        for effect in sample.modifiers:
            match effect:
                case d.Shift():
                    term = _Term(self.position[effect.parameter], _CODES[effect.interpolation], effect.width)
                    self.shapes[term].append((first_cell, effect.up, effect.down))
                case d.Overall():
                    self._add_norm(effect, group)
                case d.Scale():
                    scales.append(effect.value)
                case d.PerBin():
                    columns.append([-1 if name is None else self.position[name] for name in effect.factors])
                case d.BinError():
                    for i, (name, size) in enumerate(zip(effect.terms, effect.errors.tolist(), strict=True)):
                        if name is not None and size > 0:
                            self.errors[self.position[name]].append((group, first_cell + i, size))
                case d.Density():
                    bins, total = self._integrals(effect)
                    if isinstance(bins, Traced) and d.BinError not in kinds:  # bin errors would follow the scale
                        columns.append(bins.slots)
                        norm = total
                    elif isinstance(bins, Traced) or d.Shift in kinds or sample.floor is not None:
                        columns.append(self.tape.slots(bins / total))
                    else:
                        nominal = nominal * (bins / total)
        self.nominal.append(nominal)
        if d.LogShift in kinds:
            columns.append(self.tape.slots(log_shift_factors(sample, self.traced)))
        if channel.bins == 1 and d.BinError not in kinds:  # as a multiplier, a parameter can be eliminated in its bin
            columns += [[self.position[value]] for value in scales if isinstance(value, str)]
            scales = [value for value in scales if not isinstance(value, str)]
        if sample.floor is not None:
            self.floors.append((group, sample.floor, sample.yields.sum() if sample.normalised else 0.0))

        scale = evaluate(Operation("multiply", tuple(scales or [1.0])), self.traced, known=self.known)
        self.scales.append(int(self.tape.slots(scale if norm is None else scale / norm)))
        self.cell_bins += range(self.bins, self.bins + channel.bins)
        by_cell = np.array(columns, dtype=np.int64).reshape(-1, channel.bins).T
        self.multiplier_counts.append((by_cell >= 0).sum(axis=1))
        self.multipliers.append(by_cell[by_cell >= 0])

    def _integrals(self, density: d.Density) -> Integrals:
        """A density that several samples have is computed once."""
        key = (density.shape, density.edges.tobytes(), *density.limits)
        if key not in self.densities:
            self.densities[key] = bin_integrals(
                density.shape, density.edges, density.limits, self.traced_if_free, self.start
            )
        return self.densities[key]

    def _add_norm(self, effect: d.Overall, group: int) -> None:
        if effect.up == effect.down == 1:
            return
        code = _CODES[effect.interpolation]
        if code == arrays.EXPONENTIAL and abs(effect.up * effect.down - 1) < 1e-14:
            code = arrays.BLENDED  # the same function, and the solver need not look for a corner
        width = BLEND_WIDTH if code == arrays.BLENDED else 1.0
        self.norms[_Term(self.position[effect.parameter], code, width)].append((group, effect.up, effect.down))


def _offsets(sizes: Any) -> Any:
    return np.append(0, np.cumsum(sizes))


def _columns(rows: Sequence[Sequence[float]], *names: str) -> dict[str, Any]:
    """The columns of a table, by name."""
    return dict(zip(names, np.array(rows, dtype=np.float64).reshape(-1, len(names)).T, strict=True))


def _norm_arrays(terms: dict[_Term, list[tuple[int, float, float]]]) -> dict[str, Any]:
    sizes = np.array([len(entries) for entries in terms.values()], dtype=np.int64)
    group, up, down = np.array([entry for entries in terms.values() for entry in entries]).reshape(-1, 3).T
    linear = np.repeat([term.code == arrays.LINEAR for term in terms], sizes).astype(bool)
    rise = np.log(up, out=up - 1, where=~linear)
    fall = np.log(down, out=down - 1, where=~linear)
    ends = np.array([up - 1, up * rise, up * rise**2, down - 1, -down * fall, down * fall**2])
    coefficients = np.vstack([(rise - fall) / 2, (rise + fall) / 2, _MATCH @ ends])
    return {
        **_columns(list(terms), "norm_parameter", "norm_code", "norm_width"),
        "norm_start": _offsets(sizes),
        "norm_group": group,
        "norm_coefficients": coefficients.T,
    }


def _shape_arrays(terms: dict[_Term, list[tuple[int, Array, Array]]], nominal: Array) -> dict[str, Any]:
    runs = [run for each in terms.values() for run in each]
    sizes = np.array([len(up) for _, up, _ in runs], dtype=np.int64)
    first_cells = np.array([first for first, _, _ in runs], dtype=np.int64)
    cell = np.repeat(first_cells - _offsets(sizes)[:-1], sizes) + np.arange(sizes.sum())
    rise = np.concatenate([[], *(up for _, up, _ in runs)]) - nominal[cell]
    fall = np.concatenate([[], *(down for _, _, down in runs)]) - nominal[cell]
    active = (rise != 0) | (fall != 0)
    term_start = _offsets(sizes)[_offsets([len(each) for each in terms.values()]).astype(np.int64)]
    term_sizes = np.diff(_offsets(active)[term_start])
    kept = [term for term, size in zip(terms, term_sizes, strict=True) if size]
    return {
        **_columns(kept, "shape_parameter", "shape_code", "shape_width"),
        "shape_start": _offsets(term_sizes[term_sizes > 0]),
        "shape_cell": cell[active],
        "shape_odd": (rise - fall)[active] / 2,
        "shape_even": (rise + fall)[active] / 2,
    }


def _error_arrays(terms: dict[int, list[tuple[int, int, float]]], cell_bins: list[int]) -> dict[str, Any]:
    entries = [entry for each in terms.values() for entry in each]
    return {
        "error_parameter": list(terms),
        "error_bin": [cell_bins[each[0][1]] for each in terms.values()],
        "error_start": _offsets([len(each) for each in terms.values()]),
        **_columns(entries, "error_group", "error_cell", "error_size"),
    }


def _constraint_arrays(parameters: Sequence[d.Parameter], bins: int) -> dict[str, Any]:
    gaussian = []
    poisson = []
    constrained = [(i, parameter.constraint) for i, parameter in enumerate(parameters) if parameter.is_constrained]
    for column, (i, constraint) in enumerate(constrained, start=bins):
        if isinstance(constraint, d.Gaussian):
            gaussian.append((i, column, constraint.sigma**-2, (constraint.sigma_below or constraint.sigma) ** -2))
        elif isinstance(constraint, d.Poisson):
            poisson.append((i, column, constraint.scale))
    return {
        **_columns(gaussian, "gaussian_parameter", "gaussian_column", "gaussian_precision", "gaussian_precision_below"),
        **_columns(poisson, "poisson_parameter", "poisson_column", "poisson_scale"),
    }


def own_bins(layout: Layout) -> NDArray[np.int64]:
    """For each parameter, the one bin that it multiplies or adds to, or -1 if it acts in several or in another way."""
    slots = np.append(layout.multiplier_slot, layout.error_parameter)
    bins = np.append(np.repeat(layout.cell_bin, np.diff(layout.multiplier_start)), layout.error_bin)
    first = np.full(len(layout.slot_start), len(layout.bin_used))
    last = np.full(len(layout.slot_start), -1)
    np.minimum.at(first, slots, bins)
    np.maximum.at(last, slots, bins)
    own = np.where(first == last, first, -1)
    for others in (
        layout.norm_parameter,
        layout.shape_parameter,
        layout.group_scale,
        layout.tape_left,
        layout.tape_right,
    ):
        own[others] = -1
    return own[: layout.parameters]
