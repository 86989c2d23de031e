"""From a compiled model to the sparse pattern of its Jacobian."""

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.fitting.kernels.scratch import Pattern
from hepsearch_root.model.model import Model

Integers = NDArray[np.int64]


def find_pattern(model: Model) -> Pattern:
    layout = model.layout
    is_local = model.own_bin >= 0
    local = np.flatnonzero(is_local)
    first_bin = layout.cell_bin[layout.group_start[:-1]]
    multiplier_bin = np.repeat(layout.cell_bin, np.diff(layout.multiplier_start))

    group_input, group = _by_parameter(*model.inputs.of(layout.group_scale), is_local)
    multiplier_input, multiplier = _by_parameter(*model.inputs.of(layout.multiplier_slot), is_local)
    inputs = np.union1d(group_input, multiplier_input)
    effects = {  # the parameter and the bin of each part of the Jacobian
        "norm_place": (np.repeat(layout.norm_parameter, np.diff(layout.norm_start)), first_bin[layout.norm_group]),
        "shape_place": (
            np.repeat(layout.shape_parameter, np.diff(layout.shape_start)),
            layout.cell_bin[layout.shape_cell],
        ),
        "input_group_place": (group_input, first_bin[group]),
        "input_multiplier_place": (multiplier_input, multiplier_bin[multiplier]),
    }
    shared = np.flatnonzero(~is_local)
    position = np.cumsum(~is_local) - 1
    effects = {name: (position[parameters], bins) for name, (parameters, bins) in effects.items()}
    storage = _one_block if model.bins <= len(shared) else _block_for_each_channel

    code = np.full(len(model.names), -1)
    width = np.ones(len(model.names))
    code[layout.norm_parameter] = layout.norm_code
    width[layout.norm_parameter] = layout.norm_width
    code[layout.shape_parameter] = layout.shape_code
    width[layout.shape_parameter] = layout.shape_width
    return Pattern(
        shared=shared,
        local=local,
        local_bin=model.own_bin[local],
        local_multiplier=np.flatnonzero(np.isin(layout.multiplier_slot, local)),
        interpolation=code,
        interpolation_width=width,
        input_parameter=inputs,
        input_first=model.inputs.first_operation[inputs],
        input_last=model.inputs.last_operation[inputs],
        input_group_start=np.append(np.searchsorted(group_input, inputs), len(group)),
        input_group=group,
        input_multiplier_start=np.append(np.searchsorted(multiplier_input, inputs), len(multiplier)),
        input_multiplier=multiplier,
        **storage(model, len(shared), effects),
    )


def _by_parameter(parameters: Integers, users: Integers, is_local: NDArray[np.bool_]) -> tuple[Integers, Integers]:
    """The pairs of a shared parameter and a group or multiplier that depends on it, sorted by the parameter."""
    kept = np.flatnonzero(~is_local[parameters])
    order = kept[np.argsort(parameters[kept], kind="stable")]
    return parameters[order], users[order]


def _one_block(model: Model, shared: int, effects: dict[str, tuple[Integers, Integers]]) -> dict:
    """Few bins: a dense matrix with a row for each."""
    return {
        "bins_are_short": 1,
        "bin_stride": shared,
        "block_start": [0, shared],
        "block_row_start": [0, model.bins],
        "row_index": np.arange(model.bins),
        "row_place": shared * np.arange(model.bins),
        "size": shared * model.bins,
        **{name: shared * bins + parameters for name, (parameters, bins) in effects.items()},
    }


def _block_for_each_channel(model: Model, shared: int, effects: dict[str, tuple[Integers, Integers]]) -> dict:
    """Many bins: each channel has a row for every parameter that acts in it."""
    edges = np.array([0, *(bins.stop for bins in model.channel_bins.values())])
    channel_of = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    keys = {name: channel_of[bins] * shared + parameters for name, (parameters, bins) in effects.items()}
    rows = np.unique(np.concatenate([np.unique(each) for each in keys.values()]))
    row_channel, row_index = np.divmod(rows, max(shared, 1))
    row_place = np.append(0, np.cumsum(np.diff(edges)[row_channel]))
    within_channel = np.arange(model.bins) - edges[channel_of]
    places = {
        name: row_place[np.searchsorted(rows, keys[name])] + within_channel[bins] for name, (_, bins) in effects.items()
    }
    return {
        "bins_are_short": 0,
        "bin_stride": 1,
        "block_start": edges,
        "block_row_start": np.searchsorted(row_channel, np.arange(len(edges))),
        "row_index": row_index,
        "row_place": row_place,
        "size": int(row_place[-1]),
        **places,
    }
