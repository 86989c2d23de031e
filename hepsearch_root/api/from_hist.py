"""A model from histograms in memory."""

from collections.abc import Mapping, Sequence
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
    data: str | Sequence[str] | None = "data",
    backgrounds: str | Sequence[str] | None = None,
    nominal: str = "nominal",
    sample_axis: str | None = None,
    channel_axis: str | None = None,
    systematic_axis: str | None = None,
    blind: bool | str | Sequence[str] = (),
    factors: Mapping[str, str] | None = None,
    sets: Mapping[str, Mapping[str, Any]] | None = None,
    **settings: Any,
) -> Workspace:
    """The model of a `hist` or boost-histogram object, or of nested dicts of them.

    Parameters
    ----------
    histograms
        Category axes and dict levels hold the samples, the channels and the variations (`nominal`, `xUp`, `xDown`).
    signal
        The samples that add up to the signal.
    data
        The samples that add up to the data. `None` blinds every channel.
    backgrounds
        The samples that are backgrounds. By default, all others.
    nominal
        The label of the nominal variation.
    sample_axis, channel_axis, systematic_axis
        The names of those axes, if they cannot be told apart by their usual names or their labels.
    blind
        Channels whose data are not used. `True` blinds all but control regions.
    factors
        For samples, by name, a formula that multiplies their yields.
    sets
        One systematic of many variations, as in `{"pdf": {"variations": "pdf_*", "combine": "replicas"}}`.
    settings
        Top-level keys of an analysis file, such as `systematics`, `treatments`, `normfactors`, `parameters`, `poi`,
        `rebin` or `flow`.

    Examples
    --------
    >>> import boost_histogram as bh
    >>> samples = bh.axis.StrCategory(["data", "top", "stop"])
    >>> h = bh.Histogram(samples, bh.axis.Regular(2, 0, 400), storage=bh.storage.Weight())
    >>> _ = h.fill(["data"] * 7 + ["top"] * 3 + ["stop"] * 8, 250)
    >>> round(hs.fit(hs.from_hist(h, signal="stop")).fit.mu_hat, 2)
    0.5
    """
    if isinstance(blind, bool):
        settings = settings | ({"blind": True} if blind else {})
        blind = ()
    signals = _names(signal)
    observed = _names(data or ())
    blinded = _names(blind)
    others = None if backgrounds is None else _names(backgrounds)
    if not signals or not set(observed).isdisjoint(signals):
        raise InputError("'signal' must name at least one sample, other than the data")
    if len(named := [*signals, *observed, *(others or ())]) > len(set(named)):
        raise InputError(f"'signal', 'data' and 'backgrounds' name the sample '{max(named, key=named.count)}' twice")
    if "samples" in settings:
        raise InputError("the samples are those of the histograms. To set their keys, build an hs.Analysis.")
    axes = {"sample": sample_axis, "channel": channel_axis, "systematic": systematic_axis}
    categories = Categories(observed, signals, others, nominal, {role: name for role, name in axes.items() if name})
    analysis = to_analysis(histograms, categories, blinded, factors or {}, sets or {}, settings)
    return read_analysis(analysis, Executor())


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
