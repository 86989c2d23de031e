"""The tables of the best fit and of its diagnostics."""

from collections.abc import Iterator, Sequence

import numpy as np

from hepsearch_root.fitting.best_fit import Fit
from hepsearch_root.procedures.diagnostics.results import ChannelYields, Diagnostics, Impacts
from hepsearch_root.procedures.outcome import ModelSummary
from hepsearch_root.procedures.search_results import FitResult, SearchResult
from hepsearch_root.report.listings import regions
from hepsearch_root.report.words.phrases import dataset_of
from hepsearch_root.results import Cell, Table

PRINTED_PARAMETERS = 10
LEADING_IMPACTS = 3


def printed(result: FitResult | SearchResult) -> Iterator[Table]:
    """The leading parameters, the split of the error, and the checks of the fit."""
    found = result.diagnostics
    yield best_fit(result.fit, _notable(result.model, found))
    if found:
        yield from _shapes(found)
    if found and found.impacts and found.impacts.ranking:
        yield breakdown(found.impacts, result.model.poi)
    if found and found.regions:
        yield from regions.printed(found, result.provenance.data_name)
    if found:
        yield _checks(found)


def details(result: FitResult | SearchResult) -> Iterator[Table]:
    """The yields, and every parameter with its pull and impact."""
    if (found := result.diagnostics) is None:
        return
    if found.regions:
        yield regions.by_sample(found, result.provenance.data_name)
    for channel in found.yields:
        yield _yields(channel, result.provenance.data_name_in(channel.name))
    yield best_fit(result.fit)
    yield Table("Pulls", ("parameter", "pull", "error"), [(x.name, x.pull, x.constraint) for x in found.pulls])
    if impacts := found.impacts:
        poi = result.model.poi
        columns = ("parameter", "up", "down", "pre-fit up", "pre-fit down", "refitted")
        rows = [(x.name, x.up, x.down, x.pre_fit_up, x.pre_fit_down, x.refitted) for x in impacts.ranking]
        yield Table(f"Impacts on {poi}{dataset_of(impacts, poi)}", columns, rows, "impacts")
    yield _treated(found)


def _treated(found: Diagnostics) -> Table:
    columns = ("parameter", "channel", "sample", "treatment", "largest change [%]", "MC noise [%]")
    rows = []
    for each in found.treated:
        noise = None if each.noise is None else round(100 * each.noise)
        change = round(100 * each.change, 3)
        rows.append((each.parameter, each.channel, each.sample, "; ".join(each.steps) or "none", change, noise))
    return Table("Variations that were treated, or are mostly MC noise", columns, rows, "treatments")


def best_fit(fit: Fit, notable: Sequence[str] | None = None) -> Table:
    """All floating parameters; or the tested one, those with MINOS intervals, and the first few `notable` ones."""
    free = {name: parameter for name, parameter in fit.parameters.items() if not parameter.fixed}
    names = list(free)
    if notable is not None:
        first = [name for name in names if free[name].minos or name == next(iter(fit.parameters))]
        names = first + [name for name in notable if name in free and name not in first][:PRINTED_PARAMETERS]
    rows: list[tuple[Cell, ...]] = []
    for name in names:
        found = free[name]
        remark = "at a bound" if found.at_bound else ""
        rows.append((name, found.value, found.error, *(found.minos or (None, None)), remark))
    if fit.mu_hat is None:
        rows[0] = (names[0], "blinded", None, None, None, "")
    more = f"; {len(rows)} of {len(free):,} parameters, the JSON has all" if len(rows) < len(free) else ""
    rows[1:1] = _other_estimates(fit)
    columns = ("parameter", "value", "error", "MINOS from", "to", "remark")
    return Table.compact(f"Best fit ({fit.status}{more})", columns, rows, "best fit")


def _other_estimates(fit: Fit) -> list[tuple[Cell, ...]]:
    """The signed fit where it differs, and the other minima that are near."""
    poi = next(iter(fit.parameters))
    rows: list[tuple[Cell, ...]] = []
    if (signed := fit.signed) and not np.allclose(
        signed.mu_interval or np.nan, fit.mu_interval or np.nan, rtol=1e-3, atol=0
    ):
        ends = signed.mu_interval or (None, None)
        rows.append((f"{poi} (signed)", signed.mu_hat, signed.mu_error, *ends, "allowed below 0"))
    for other in fit.notable_minima:
        rows.append((f"{poi} (other minimum)", other.mu, None, None, None, f"{other.rise:.3g} higher in -2 ln L"))
    return rows


def breakdown(impacts: Impacts, poi: str) -> Table:
    parts = [("total", impacts.error), ("statistical", impacts.statistical), ("systematic", impacts.systematic)]
    parts += [(f"from {name}", size) for name, size in impacts.groups.items()]
    return Table(f"Uncertainty on {poi}{dataset_of(impacts, poi)}", ("source", "uncertainty"), parts, "uncertainty")


def _shapes(found: Diagnostics) -> Iterator[Table]:
    rows = [
        (channel.name, each.sample, each.name, each.value, each.error)
        for channel in found.yields
        if channel.shape_fit
        for each in channel.shape_fit.values
    ]
    if rows:
        yield Table("Fitted shapes", ("channel", "sample", "argument", "value", "error"), rows)


def _notable(model: ModelSummary, found: Diagnostics | None) -> list[str]:
    """The parameters that span bins: first the free ones, then the others, each by their impact."""
    sizes = {each.name: each.size for each in found.impacts.ranking} if found and found.impacts else {}

    def by_impact(names: Sequence[str]) -> list[str]:
        return sorted(names, key=lambda name: -sizes.get(name, 0.0))

    return by_impact(model.free) + by_impact(model.constrained)


def _checks(found: Diagnostics) -> Table:
    rows: list[tuple[Cell, Cell]] = []
    if (fit := found.goodness_of_fit) and fit.p is not None:
        rows.append(("goodness of fit", f"p = {fit.p:.2g} (saturated model, {fit.method})"))
    if found.pulls:
        pulled = max(found.pulls, key=lambda each: abs(each.pull))
        rows.append(("largest pull", f"{pulled.pull:+.2f} ({pulled.name})"))
    if widths := [(each.constraint, each.name) for each in found.pulls if each.constraint is not None]:
        rows.append(("tightest constraint", "{:.2f} ({})".format(*min(widths))))
    if found.impacts and found.impacts.ranking:
        leading = (f"{each.name} {each.size:.2g}" for each in found.impacts.ranking[:LEADING_IMPACTS])
        rows.append(("largest impacts", ", ".join(leading)))
    rows += [("note", note) for note in found.notes]
    return Table("Checks", ("", ""), rows)


def _yields(channel: ChannelYields, data: str) -> Table:
    columns = ["sample"]
    rows: list[list[Cell]] = [[name] for name in (*channel.pre_fit.samples, "total background", "total")]
    data_row: list[Cell] = [data]
    for stage, prediction in ("pre-fit", channel.pre_fit), ("post-fit", channel.post_fit):
        if prediction is None:
            continue
        columns += [stage, "error"]
        parts = (*prediction.samples.values(), prediction.background, prediction.total)
        for row, part in zip(rows, parts, strict=True):
            row += [part.sum, part.sum_error]
        data_row += ["blinded" if channel.observed is None else sum(channel.observed), None]
    title = f"Yields in {channel.name}"
    return Table(title, columns, [*rows, data_row], title)
