"""The derivatives of the expected counts by the parameters, stored as `Pattern` says."""

from hepsearch_root.fitting.kernels.scratch import Pattern, Scratch
from hepsearch_root.model.kernels.arrays import Layout, State
from hepsearch_root.model.kernels.tape import push_tape
from hepsearch_root.numerics.jit import inner_kernel
from hepsearch_root.numerics.kernels.lanes import Real
from hepsearch_root.numerics.kernels.vectors import fill


@inner_kernel
def _add_group(
    model: Layout, state: State, pattern: Pattern, work: Scratch, group: int, place: int, slope: Real
) -> None:
    """Add the effect of a group's factor, whose derivative is `slope`."""
    for cell in range(model.group_start[group], model.group_start[group + 1]):
        work.jacobian[place] += slope * state.cell_base[cell]
        place += pattern.bin_stride


@inner_kernel
def _add_inputs(model: Layout, state: State, pattern: Pattern, work: Scratch) -> None:
    fill(state.tangent, 0.0)
    for i in range(len(pattern.input_parameter)):
        parameter = pattern.input_parameter[i]
        state.tangent[parameter] = 1.0
        curvature = 0.0
        for stretch in range(pattern.input_stretch_start[i], pattern.input_stretch_start[i + 1]):
            curvature += push_tape(model, state, pattern.stretch_first[stretch], pattern.stretch_last[stretch])
        work.formula_curvature[parameter] = curvature
        for use in range(pattern.input_group_start[i], pattern.input_group_start[i + 1]):
            group = pattern.input_group[use]
            slope = state.group_norm[group] * state.tangent[model.group_scale[group]]
            _add_group(model, state, pattern, work, group, pattern.input_group_place[use], slope)
        for use in range(pattern.input_multiplier_start[i], pattern.input_multiplier_start[i + 1]):
            m = pattern.input_multiplier[use]
            slope = state.multiplier_slope[m] * state.tangent[model.multiplier_slot[m]]
            work.jacobian[pattern.input_multiplier_place[use]] += slope
        state.tangent[parameter] = 0.0
        for stretch in range(pattern.input_stretch_start[i], pattern.input_stretch_start[i + 1]):
            for operation in range(pattern.stretch_first[stretch], pattern.stretch_last[stretch]):
                state.tangent[model.tape_result[operation]] = 0.0


@inner_kernel
def fill_jacobian(model: Layout, state: State, pattern: Pattern, work: Scratch) -> None:
    """Set `work.jacobian` and `work.local_slope`. Call after `differentiate`.

    It serves only to precondition, so it may leave out that a shift changes the normalisation of a floored shape.
    """
    fill(work.jacobian, 0.0)
    fill(work.local_slope, 0.0)
    for i in range(len(pattern.local_multiplier)):
        m = pattern.local_multiplier[i]
        work.local_slope[model.multiplier_slot[m]] += state.multiplier_slope[m]
    for term in range(len(model.error_parameter)):
        work.local_slope[model.error_parameter[term]] = state.error_width[term]
    _add_inputs(model, state, pattern, work)
    for e in range(len(model.norm_group)):
        group = model.norm_group[e]
        slope = state.group_factor[group] * state.norm_slope[e]
        _add_group(model, state, pattern, work, group, pattern.norm_place[e], slope)
    for term in range(len(model.shape_parameter)):
        even_slope = state.shape_slope[term]
        for e in range(model.shape_start[term], model.shape_start[term + 1]):
            slope = model.shape_odd[e] + even_slope * model.shape_even[e]
            work.jacobian[pattern.shape_place[e]] += slope * state.cell_gain[model.shape_cell[e]]
