"""The arrays of the Newton solver. The kernels allocate nothing."""

from dataclasses import dataclass

from hepsearch_root.numerics.kernels.bundles import Bundle, Count, Floats, Indices, PerToy, PerToyFlags, per_toy


@dataclass(frozen=True, eq=False, kw_only=True)
class Pattern(Bundle):
    """Where the Jacobian, d rate / d parameter, is not 0, and where each of its parts is stored.

    *Local* parameters act in one bin. All others are *shared*, and their Jacobian has a *short* side, the bins or the
    parameters, and a *long* one. It is cut along the long side into blocks, and each stores only its rows that are
    not 0. A `*_place` is a position in that storage.

    An *input* is a shared parameter on which scales or multipliers depend, itself or through the tape.
    """

    shared: Indices
    local: Indices
    local_bin: Indices
    local_multiplier: Indices  # the multipliers that are a local parameter
    interpolation: Indices  # per parameter: the code of its interpolation, or -1
    interpolation_width: Floats

    bins_are_short: Count
    bin_stride: Count  # from the place of one bin to that of the next
    block_start: Indices  # along the long side
    block_row_start: Indices
    row_index: Indices  # along the short side
    row_place: Indices
    size: Count

    norm_place: Indices  # per entry: the place of its group's first bin
    shape_place: Indices
    input_parameter: Indices
    input_stretch_start: Indices
    stretch_first: Indices  # the operations of the tape that may depend on an input
    stretch_last: Indices
    input_group_start: Indices
    input_group: Indices
    input_group_place: Indices
    input_multiplier_start: Indices
    input_multiplier: Indices
    input_multiplier_place: Indices


@dataclass(frozen=True, eq=False, kw_only=True)
class Job(Bundle):
    """Datasets to fit, and their results. Tables are stored row after row."""

    data: Floats
    points: Floats  # for each dataset, its first start; and at the end, its minimum
    nll: Floats
    status: Indices
    other_starts: Floats  # tried in turn if a fit does not converge; fixed parameters keep their values
    lower: Floats
    upper: Floats
    fixed: Indices
    goal: Floats  # one entry: a fit ends when its next step promises to lower the NLL by less than this


@dataclass(frozen=True, eq=False, kw_only=True)
class Scratch(Bundle):
    """What the solver works in. Each thread has its own."""

    # One entry for each lane.
    row: Indices  # the dataset in the lane, or -1
    stage: Indices
    steps: Indices
    starts_used: Indices
    detours: Indices  # the other local minima that have been looked for
    detour_parameter: Indices  # the parameter that was moved to look for one

    # One entry, in lanes.
    nll: PerToy
    gain: PerToy  # by the last line search
    edm: PerToy
    last_edm: PerToy  # of the step before, or 0 at the start
    softness: PerToy
    searching: PerToyFlags  # the step must lower the NLL; if not, the point is only evaluated
    in_use: PerToyFlags
    rough: PerToyFlags  # the step is one of Gauss and Newton, which is safer far from the minimum
    blocked: PerToyFlags  # the step leaves the bounds, so it must be found again with more parameters frozen
    curves_down: PerToyFlags

    # Per parameter.
    frozen: PerToyFlags  # fixed, or held at a bound
    origin: PerToy
    step: PerToy
    remainder: PerToy
    preconditioned: PerToy
    damping: PerToy
    formula_curvature: PerToy
    diagonal: PerToy  # the Hessian's diagonal, nearly
    inverse_diagonal: PerToy
    local_slope: PerToy
    promised_gain: PerToy  # by a move to `promising_value`
    promising_value: PerToy

    bin_weight: PerToy
    bin_scale: PerToy
    bin_vector: PerToy
    shared_scale: PerToy
    shared_vector: PerToy
    jacobian: PerToy
    cholesky: PerToy


def new_scratch(pattern: Pattern, bins: int, lanes: int) -> Scratch:
    parameters = len(pattern.interpolation)
    short = bins if pattern.bins_are_short else len(pattern.shared)
    sizes = {
        ("nll", "gain", "edm", "last_edm", "softness", "searching"): 1,
        ("in_use", "rough", "blocked", "curves_down"): 1,
        ("frozen", "origin", "step", "remainder", "preconditioned", "damping", "formula_curvature"): parameters,
        ("diagonal", "inverse_diagonal", "local_slope", "promised_gain", "promising_value"): parameters,
        ("bin_weight", "bin_scale", "bin_vector"): bins,
        ("shared_scale", "shared_vector"): len(pattern.shared),
        ("jacobian",): pattern.size,
        ("cholesky",): short * (short + 1) // 2,
    }
    arrays = {name: per_toy(size, lanes) for names, size in sizes.items() for name in names}
    counters = {name: [0] * lanes for name in ("row", "stage", "steps", "starts_used", "detours", "detour_parameter")}
    return Scratch(lanes=lanes, **arrays, **counters)
