"""Proposing coarser edges for the channels of an analysis, from the nominal templates of its backgrounds."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.io import binning
from hepsearch_root.io.analysis.parameters import values_without_signal
from hepsearch_root.io.analysis.plan import AnalysisPlan, Key, Process, bins_of
from hepsearch_root.io.documents import naming
from hepsearch_root.io.histograms import Histogram, check_same_binning
from hepsearch_root.model.bin_merging import Demands, kept_edges
from hepsearch_root.model.formulas import evaluate
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.results import Result, Table


@dataclass(frozen=True)
class MergedBins:
    """The new bins of a channel that had `bins_before`. `mc_errors` are relative, and `None` without background."""

    bins_before: int
    edges: list[float]
    background: list[float]
    mc_errors: list[float | None]


@dataclass(frozen=True, repr=False)
class Binning(Result):
    """What `binning` proposes for each channel, and the demands that the bins were merged to meet."""

    min_background: float
    max_mc_error: float
    channels: dict[str, MergedBins]
    warnings: tuple[str, ...]

    @property
    def edges(self) -> dict[str, list[float]]:
        """By channel."""
        return {name: merged.edges for name, merged in self.channels.items()}

    def tables(self) -> list[Table]:
        tables = []
        for name, merged in self.channels.items():
            ends = itertools.pairwise(map(_yaml_number, merged.edges))
            errors = [None if error is None else f"{error:.1%}" for error in merged.mc_errors]
            rows = [(*pair, *rest) for pair, *rest in zip(ends, merged.background, errors, strict=True)]
            title = f"Channel {name}: {merged.bins_before} bins merged to {len(rows)}"
            tables.append(Table(title, ("from", "to", "background", "MC error"), rows))
        lines = [(name, f"edges: [{', '.join(map(_yaml_number, edges))}]") for name, edges in self.edges.items()]
        demands = (
            f"a background of {self.min_background:g} or more and an MC error of {100 * self.max_mc_error:g}% or less"
        )
        return [*tables, Table(f"To paste under each channel, for {demands}", ("", ""), lines)]


def propose_binning(
    plan: AnalysisPlan, templates: Mapping[Key, Histogram], demands: Demands, from_high: bool
) -> Binning:
    """`plan` has the backgrounds of the channels that are wanted. One whose bins cannot be merged gets a warning."""
    channels = {}
    warnings = []
    for name in dict.fromkeys(process.key.channel for process in plan.processes):
        processes = [process for process in plan.processes if process.key.channel == name]
        if obstacle := _obstacle(processes, templates):
            warnings.append(f"Channel '{name}' is left as it is: {obstacle}.")
            continue
        edges, yields, variances = _total_background(plan, processes, templates)
        kept = kept_edges(yields, variances, demands, from_high=from_high)
        channels[name] = _merged(edges, yields, variances, kept)
        if not demands.are_met(yields.sum(), variances.sum()) and len(kept) == 2:
            warnings.append(f"Channel '{name}' falls short even as one bin.")
        if bins_of(plan.analysis, name).rebin:
            warnings.append(f"Channel '{name}' has a 'rebin', which would merge the new bins again: set it to 1.")
        for process in processes:
            if templates[process.key].variances is None:
                warnings.append(f"The MC error leaves out {process.key}, which has no Sumw2.")
    if not channels:
        raise InputError(" ".join(["there are no bins to merge.", *warnings]))
    return Binning(demands.min_background, demands.max_mc_error, channels, tuple(warnings))


def _obstacle(processes: Sequence[Process], templates: Mapping[Key, Histogram]) -> str | None:
    for process in processes:
        if process.key not in templates:
            return f"sample '{process.key.sample}' has no simulation"
        axes = templates[process.key].axes
        if len(axes) > 1:
            return "it has several axes"
        if axes[0].labels:
            return "its bins are categories"
    return None


def _total_background(
    plan: AnalysisPlan, processes: Sequence[Process], templates: Mapping[Key, Histogram]
) -> tuple[Array, Array, Array]:
    """The edges, yields and MC variances of a channel as it is fitted, with its factors at their starting values."""
    bins = bins_of(plan.analysis, processes[0].key.channel)
    start = values_without_signal(plan.analysis)
    parts: list[Histogram] = []
    for process in processes:
        factor = math.prod(start[name] for name in process.normfactors)
        if process.factor is not None:
            factor *= float(evaluate(process.factor, start))
        with naming(str(process.key)):
            part = binning.folded(bins.chosen(templates[process.key]), bins.flow).scaled(factor)
            parts.append(part)
            check_same_binning(parts[0], part)
            if part.variances is None and process.mc_statistics:
                raise InputError(
                    f"{part.origin} has no Sumw2, so its MC errors are unknown. Fill it with Sumw2, or set "
                    "'mc_statistics: false' for the sample."
                )
    nothing = np.zeros(parts[0].values.shape)
    yields = sum((part.values for part in parts), nothing)
    variances = sum((part.variances for part in parts if part.variances is not None), nothing)
    return parts[0].axes[0].edges, yields, variances


def _merged(edges: Array, yields: Array, variances: Array, kept: list[int]) -> MergedBins:
    background = np.add.reduceat(yields, kept[:-1]).tolist()
    errors = np.sqrt(np.add.reduceat(variances, kept[:-1])).tolist()
    return MergedBins(
        bins_before=len(yields),
        edges=[float(_rounded(edge)) for edge in edges[kept]],
        background=background,
        mc_errors=[error / total if total > 0 else None for error, total in zip(errors, background, strict=True)],
    )


def _rounded(edge: float) -> str:
    """The edge 0.3 as a user would type it, and not as 0.30000000000000004."""
    return f"{edge:.15g}"


def _yaml_number(edge: float) -> str:
    return _rounded(edge).replace("inf", ".inf")
