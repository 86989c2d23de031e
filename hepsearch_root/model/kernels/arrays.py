"""The flat arrays that the kernels read, and those that they write.

A *cell* is one sample in one bin, and a *group* is the run of cells of one sample in one channel. A cell's yield is

    factor x base,   factor = scale x norm,   base = shape x multipliers + its share of a bin error

`shape` is the nominal yield plus the shifts, perhaps floored and normalised. `norm` is the product of the group's
interpolated normalisations. The scale and each multiplier are *slots*: a parameter, a constant, or a value that the
tape derives from parameters.

A *term* is a parameter with an interpolation. It owns a run of *entries*, one for each group or cell that it changes.
Lists of runs are stored end to end, with a `*_start` array of offsets.
"""

from dataclasses import dataclass

from hepsearch_root.numerics.kernels.bundles import Bundle, Count, Floats, Indices, PerToy, PerToyFlags, per_toy

POLYNOMIAL, EXPONENTIAL, LINEAR, QUADRATIC, BLENDED = range(5)
"""The codes of the interpolations, which `model.description` defines."""

NORM_COEFFICIENTS = 8
"""For each entry of a normalisation: its odd part, its even part, and the six coefficients of its polynomial."""

SHARP = 1e-7
"""The likelihood has corners: linear interpolation at 0, floors, and the wall where an empty bin's mean reaches 0.
Each is rounded over a width `softness`, so that Newton steps can settle in it. This is the final width."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Layout(Bundle):
    """A model, compiled."""

    parameters: Count
    slot_start: Floats  # the constants among the slots; the parameters come first
    bin_used: Indices  # 0 for a bin that the likelihood leaves out
    cell_bin: Indices
    cell_nominal: Floats
    group_start: Indices
    group_scale: Indices
    multiplier_start: Indices
    multiplier_slot: Indices

    tape_code: Indices
    tape_left: Indices
    tape_right: Indices
    tape_result: Indices
    tape_left_weight: Floats
    tape_right_weight: Floats
    tape_offset: Floats
    tape_partials: Indices  # where each operation's stored derivatives start, and then their end

    norm_parameter: Indices
    norm_code: Indices
    norm_width: Floats
    norm_start: Indices
    norm_group: Indices
    norm_coefficients: Floats

    shape_parameter: Indices
    shape_code: Indices
    shape_width: Floats
    shape_start: Indices
    shape_cell: Indices
    shape_odd: Floats
    shape_even: Floats

    floor_group: Indices
    floor_level: Floats
    floor_total: Floats  # what the floored shape is normalised to, or 0 if it is not
    floor_scale: Floats  # per cell: the size of its yield and shifts, of which the rounded corner is a share

    error_parameter: Indices  # a bin error adds parameter x sqrt(sum over its entries of (factor x size)^2)
    error_bin: Indices
    error_start: Indices
    error_group: Indices
    error_cell: Indices
    error_size: Floats

    gaussian_parameter: Indices
    gaussian_column: Indices
    gaussian_precision: Floats
    gaussian_precision_below: Floats  # where the parameter is below its measurement
    poisson_parameter: Indices
    poisson_column: Indices
    poisson_scale: Floats

    @property
    def size(self) -> int:
        """A measure of what one evaluation costs: about a nanosecond for each unit."""
        entries = 3 * len(self.norm_group) + len(self.shape_cell) + 3 * len(self.error_cell)
        return 50 + entries + 5 * len(self.cell_bin) + 10 * len(self.tape_code)


@dataclass(frozen=True, eq=False, kw_only=True)
class State(Bundle):
    """A point and a dataset, and what evaluating them leaves behind for the derivatives. Each thread has its own.

    A `pull` is a derivative of the NLL. A `change` is a derivative along the direction in `tangent`.
    """

    value: PerToy  # per slot
    data: PerToy
    in_corner: PerToyFlags  # one entry: whether the softness matters at this point

    partials: PerToy
    gradient: PerToy  # per slot
    tangent: PerToy
    product: PerToy  # the Hessian times the tangent

    constraint_curvature: PerToy  # per parameter
    direct_curvature: PerToy  # the part of the Hessian's diagonal that comes from one term's own second derivative
    even_pull: PerToy  # by the even function of its interpolations

    rate: PerToy  # per bin: the expected count
    residual: PerToy  # the first derivative of the bin's NLL
    weight: PerToy  # the second
    bin_change: PerToy

    group_norm: PerToy
    group_exponent: PerToy
    group_factor: PerToy
    factor_pull: PerToy
    norm_pull: PerToy  # by ln(norm)
    norm_change: PerToy  # of ln(norm), and then of its pull
    factor_change: PerToy

    cell_shape: PerToy
    cell_base: PerToy
    cell_gain: PerToy  # d yield / d shift, but for the normalisation of a floored shape
    cell_pull: PerToy  # by the shift
    cell_change: PerToy  # follows the cell through the stages, forwards and then backwards

    before: PerToy  # per multiplier: the product of what comes before it
    before_change: PerToy
    multiplier_slope: PerToy  # d yield / d multiplier

    norm_slope: PerToy  # per entry: the first two derivatives of ln(norm)
    norm_curve: PerToy
    shape_slope: PerToy  # per term: the first two derivatives of its even function
    shape_curve: PerToy

    floor_slope: PerToy  # per cell: the first two derivatives of the floor
    floor_curve: PerToy
    floor_pull: PerToy  # by the floored shape, before it is normalised
    floor_bend: PerToy  # what the floor's and the normalisation's curvature add to the change of the pull
    floor_ratio: PerToy  # per floored group: the factor that normalises it

    error_width: PerToy  # per bin error: the square root
    error_change: PerToy
    error_slope: PerToy  # per entry: d width / d factor


def new_state(layout: Layout, lanes: int) -> State:
    cells = len(layout.cell_bin)
    floored = cells if len(layout.floor_group) else 0
    constraints = len(layout.gaussian_parameter) + len(layout.poisson_parameter)
    sizes = {
        ("value", "gradient", "tangent", "product"): len(layout.slot_start),
        ("data",): len(layout.bin_used) + constraints,
        ("in_corner",): 1,
        ("partials",): layout.tape_partials[-1],
        ("constraint_curvature", "direct_curvature", "even_pull"): layout.parameters,
        ("rate", "residual", "weight", "bin_change"): len(layout.bin_used),
        ("group_norm", "group_exponent", "group_factor"): len(layout.group_scale),
        ("factor_pull", "norm_pull", "norm_change", "factor_change"): len(layout.group_scale),
        ("cell_shape", "cell_base", "cell_gain", "cell_pull", "cell_change"): cells,
        ("before", "before_change", "multiplier_slope"): len(layout.multiplier_slot),
        ("norm_slope", "norm_curve"): len(layout.norm_group),
        ("shape_slope", "shape_curve"): len(layout.shape_parameter),
        ("floor_slope", "floor_curve", "floor_pull", "floor_bend"): floored,
        ("floor_ratio",): len(layout.floor_group),
        ("error_width", "error_change"): len(layout.error_parameter),
        ("error_slope",): len(layout.error_cell),
    }
    state = State(lanes=lanes, **{name: per_toy(size, lanes) for names, size in sizes.items() for name in names})
    state.value[:] = layout.slot_start[:, None]
    return state
