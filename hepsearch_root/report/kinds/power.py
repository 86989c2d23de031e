"""The presentation of `power`."""

from collections.abc import Iterator

from hepsearch_root.procedures.calibration.results import PowerResult
from hepsearch_root.report import exhibits
from hepsearch_root.report.kind import REPEATED, Exhibit, Kind, Sentences
from hepsearch_root.report.listings.common import curve_table, method_table
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words.search import blinding, sensitivity
from hepsearch_root.report.words.search_methods import distributions, likelihood, nuisances, statistic
from hepsearch_root.results import Cell, Table


def tables(result: PowerResult) -> Iterator[Table]:
    poi = result.model.poi
    against = "any signal" if result.alternative is None else f"{poi} = {result.alternative:g}"
    rows: list[tuple[Cell, ...]] = [
        ("level alpha", result.alpha),
        ("size", result.size),
        (f"power against {against}", result.alternative_power),
        (f"critical value of {result.method.statistic}", result.critical_value),
        ("critical count", result.critical_count),
        (f"smallest {poi} with {100 * result.cl:g}% power", result.edge, result.edge_error),
    ]
    known = [row for row in rows if row[1] is not None]
    yield Table.compact(f"Test against {against}", ("", "value", "MC error"), known, "test")
    yield curve_table("Power", {poi: result.mu, "power": result.power, "MC error": result.power_errors})
    curve = result.p0_p1
    yield curve_table(f"p0 against p1, for {poi} = {curve.mu:.4g}", {"p0": curve.p0, "p1": curve.p1})
    if curve.observed_p0 is not None:
        yield Table("Observed", ("p0", "p1"), [(curve.observed_p0, curve.observed_p1)])
    yield method_table(result.method)


def summary(result: PowerResult) -> Sentences:
    unit = say.unit(result.model.unit)
    region = f"for a statistic of {say.number(result.critical_value)} or more"
    if result.critical_count is not None:
        region = f"for {say.counted(result.critical_count, 'event')} or more"
    sentences = [
        blinding(result.model),
        f"At the level alpha = {say.probability(result.alpha)}, the test rejects the background {region}, "
        f"and its size is {say.probability(result.size)}.",
    ]
    if result.alternative_power is not None:
        sentences.append(
            f"Its power against {result.model.poi} = {result.alternative:g}{unit} is "
            f"{say.number(result.alternative_power)}."
        )
    return [*sentences, sensitivity(result.edge, result.cl, result.model, result.method)]


def methods(result: PowerResult) -> Sentences:
    poi = result.model.poi
    against = f"any {poi} other than 0" if result.model.two_sided else f"any {poi} > 0"
    if result.alternative is not None:
        against = f"the simple alternative {poi} = {result.alternative:g}"
    return [
        likelihood(result.model),
        f"The background is tested against {against} by a Neyman-Pearson test, with "
        f"{statistic(result.method.statistic)} as the test statistic.",
        "The power is for a signal on top of the background-only fit.",
        nuisances(result.method, result.model.poi),
        distributions(result.method),
    ]


def figures(result: PowerResult) -> Iterator[Exhibit]:
    yield Exhibit(REPEATED, "power", exhibits.POWER)
    yield Exhibit(REPEATED, "p0_p1", "The lower the curve, the better the two hypotheses are told apart.")


KIND = Kind(
    PowerResult,
    "Power",
    tables=tables,
    summary=summary,
    methods=methods,
    figures=figures,
)
