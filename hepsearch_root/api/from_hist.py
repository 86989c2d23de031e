"""A model from histograms in memory."""

from collections.abc import Sequence
from typing import Any

from hepsearch_root.errors import InputError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.io.analysis import read_analysis
from hepsearch_root.io.categories import Categories, to_analysis
from hepsearch_root.model.workspace import Workspace


def from_hist(
    histograms: Any,
    *,
    signal: str | Sequence[str],
    data: str | None = "data",
    nominal: str = "nominal",
    sample_axis: str | None = None,
    channel_axis: str | None = None,
    systematic_axis: str | None = None,
    blind: str | Sequence[str] = (),
    **settings: Any,
) -> Workspace:
    """The model of a `hist` or boost-histogram object, or of nested dicts of them.

    Category axes and dict levels hold the samples, the channels and the variations (`nominal`, `xUp`, `xDown`). They
    are told apart by their usual names or their labels, unless the `_axis` options name them. `signal` names the
    samples that add up to the signal. `blind` names channels whose data are not used; `data=None` blinds all.
    `settings` are top-level keys of an analysis file, such as `systematics`, `normfactors`, `rebin` or `flow`.
    """
    signals, blinded = ([names] if isinstance(names, str) else list(names) for names in (signal, blind))
    if not signals or data in signals:
        raise InputError("'signal' must name at least one sample, other than the data")
    if "samples" in settings:
        raise InputError("the samples are those of the histograms. To set their keys, build an hs.Analysis.")
    axes = {"sample": sample_axis, "channel": channel_axis, "systematic": systematic_axis}
    categories = Categories(data, signals, nominal, {role: name for role, name in axes.items() if name})
    return read_analysis(to_analysis(histograms, categories, blinded, settings), Executor())
