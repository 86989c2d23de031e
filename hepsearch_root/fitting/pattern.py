"""From a compiled model to the sparse pattern of its Jacobian."""

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.fitting.kernels.scratch import Pattern
from hepsearch_root.model.model import Model

Integers = NDArray[np.int64]

BLOCK = 16
"""The parameters in a block, where bins are few. In lanes, such a block about fills the CPU's first cache."""


def find_pattern(model: Model) -> Pattern:
    layout = model.layout
    is_local = model.own_bin >= 0
    local = np.flatnonzero(is_local)
    first_bin = layout.cell_bin[layout.group_start[:-1]]
    multiplier_bin = np.repeat(layout.cell_bin, np.diff(layout.multiplier_start))

    group_input, group = _by_parameter(*model.inputs.of(layout.group_scale), is_local)
    multiplier_input, multiplier = _by_parameter(*model.inputs.of(layout.multiplier_slot), is_local)
    inputs = np.union1d(group_input, multiplier_input)
    stretches = [model.inputs.stretches[parameter] for parameter in inputs]
    effects = {  # the parameter and the bin of each part of the Jacobian
        "norm_place": (np.repeat(layout.norm_parameter, np.diff(layout.norm_start)), first_bin[layout.norm_group]),
        "shape_place": (
            np.repeat(layout.shape_parameter, np.diff(layout.shape_start)),
            layout.cell_bin[layout.shape_cell],
        ),
        "input_group_place": (group_input, first_bin[group]),
        "input_multiplier_place": (multiplier_input, multiplier_bin[multiplier]),
    }
    shared = _alike_together(model, np.flatnonzero(~is_local), effects)
    position = np.zeros(len(is_local), dtype=np.int64)
    position[shared] = np.arange(len(shared))
    effects = {name: (position[parameters], bins) for name, (parameters, bins) in effects.items()}
    storage = _blocks_of_parameters if model.bins <= len(shared) else _block_for_each_channel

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
        input_stretch_start=np.cumsum([0, *map(len, stretches)]),
        stretch_first=[first for own in stretches for first, _ in own],
        stretch_last=[last for own in stretches for _, last in own],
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


def _channel_edges(model: Model) -> tuple[Integers, Integers]:
    """The first bin of each channel, and the channel of each bin."""
    edges = np.array([0, *(bins.stop for bins in model.channel_bins.values())])
    return edges, np.repeat(np.arange(len(edges) - 1), np.diff(edges))


def _acts_in(model: Model, parameters: int, effects: dict[str, tuple[Integers, Integers]]) -> NDArray[np.bool_]:
    """A table of parameters by channels."""
    edges, channel_of = _channel_edges(model)
    table = np.zeros((parameters, len(edges) - 1), dtype=np.bool_)
    for acting, bins in effects.values():
        table[acting, channel_of[bins]] = True
    return table


def _alike_together(model: Model, shared: Integers, effects: dict[str, tuple[Integers, Integers]]) -> Integers:
    """The shared parameters, in an order that puts those of the same channels next to each other."""
    if model.bins > len(shared):
        return shared
    effects = {name: (np.searchsorted(shared, parameters), bins) for name, (parameters, bins) in effects.items()}
    channels = _acts_in(model, len(shared), effects)
    largest_last = np.argsort(np.diff(_channel_edges(model)[0]), kind="stable")
    return shared[np.lexsort(channels.T[largest_last])]


def _blocks_of_parameters(model: Model, shared: int, effects: dict[str, tuple[Integers, Integers]]) -> dict:
    """Few bins: each block of parameters has a row for every bin of the channels that it acts in."""
    starts = np.arange(0, shared, BLOCK)
    acts_in = np.logical_or.reduceat(_acts_in(model, shared, effects), starts)
    has_row = acts_in[:, _channel_edges(model)[1]]
    row = (np.cumsum(has_row) - 1).reshape(has_row.shape)
    return {
        "bins_are_short": 1,
        "bin_stride": BLOCK,
        "block_start": np.append(starts, shared),
        "block_row_start": np.append(0, np.cumsum(has_row.sum(axis=1))),
        "row_index": np.nonzero(has_row)[1],
        "row_place": BLOCK * np.arange(has_row.sum()),
        "size": BLOCK * int(has_row.sum()),
        **{name: BLOCK * row[at // BLOCK, bins] + at % BLOCK for name, (at, bins) in effects.items()},
    }


def _block_for_each_channel(model: Model, shared: int, effects: dict[str, tuple[Integers, Integers]]) -> dict:
    """Many bins: each channel has a row for every parameter that acts in it."""
    edges, channel_of = _channel_edges(model)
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
