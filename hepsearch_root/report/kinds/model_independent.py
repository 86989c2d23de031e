"""The presentation of `model_independent`."""

from collections import Counter
from collections.abc import Iterator

from hepsearch_root.procedures.exclusion.model_independent import ModelIndependentResult, RegionLimit
from hepsearch_root.report.kind import RESULT, Exhibit, Kind, Sentences
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words.search import rejection_of_parts
from hepsearch_root.results import Cell, Table

DEFICIT = (0.5, 0.0)
"""The p-value and the significance that papers quote for a region without an excess."""


def tables(result: ModelIndependentResult) -> Iterator[Table]:
    events = f"S{100 * result.cl:g}"
    columns = [
        "region",
        "observed",
        "background",
        "background error",
        "visible cross-section [fb]",
        f"{events} observed",
        f"{events} expected",
        "+1 sigma",
        "-1 sigma",
        "CLb",
        "p",
        "Z",
        "remark",
    ]
    title = f"Model-independent limits at {say.percent(result.cl)} CL"
    yield Table.compact(title, columns, [_row(region) for region in result.regions], "model-independent limits")
    rows = [_method(region) for region in result.regions]
    errors = [f"MC error of {name}" for name in (f"{events} observed", f"{events} expected", "CLb", "p")]
    yield Table.compact("Method", ["region", "engine", "toys per hypothesis", *errors], rows)


def _row(region: RegionLimit) -> list[Cell]:
    counts: list[Cell] = [region.name, region.observed, region.background, region.background_error]
    if region.s95 is None:
        return [*counts, *[None] * 8, "failed"]
    _, below, median, above, _ = region.s95.expected
    visible = region.visible_cross_section.observed if region.visible_cross_section else None
    limits = [visible, region.s95.observed, median, above - median, below - median, region.clb]
    test = region.discovery
    if test is None or test.z is None:
        return [*counts, *limits, None, None, "blinded"]
    if test.z <= 0:
        return [*counts, *limits, *DEFICIT]
    return [*counts, *limits, test.p, test.z, "p is an upper bound" if test.is_bound else None]


def _method(region: RegionLimit) -> list[Cell]:
    if region.method is None or region.s95 is None:
        return [region.name, "failed"]
    expected_error = region.s95.expected_errors[2] if region.s95.expected_errors else None
    p_error = region.discovery.p_error if region.discovery else None
    errors = [region.s95.observed_error, expected_error, region.clb_error, p_error]
    return [region.name, region.method.engine, region.method.toys, *errors]


def summary(result: ModelIndependentResult) -> Sentences:
    yield rejection_of_parts({region.name: region.goodness_of_fit for region in result.regions})
    level = f"at {say.percent(result.cl)} CL"
    limits = []
    for region in result.regions:
        if region.s95 and region.s95.observed is not None:
            visible = region.visible_cross_section.observed if region.visible_cross_section else None
            also = "" if visible is None else f" or {say.number(visible)} fb"
            expected = say.number(region.s95.median)
            limits.append(f"{say.number(region.s95.observed)} events{also} in '{region.name}' ({expected} expected)")
    if limits:
        yield f"Any signal is limited {level} to {say.listed(limits)}."
    expected_only = [
        f"{say.number(region.s95.median)} events in '{region.name}'"
        for region in result.regions
        if region.s95 and region.s95.observed is None
    ]
    if expected_only:
        yield f"Where the data are blinded, the expected limit {level} is {say.listed(expected_only)}."
    tests = [(x.discovery.z, x.name, x.discovery) for x in result.regions if x.discovery and x.discovery.z is not None]
    if tests:
        z, name, test = max(tests, key=lambda item: item[0])
        size = f"{'at least ' if test.is_bound else ''}{say.sigmas(z)} standard deviations"
        yield (
            f"The largest excess is in '{name}', with a local significance of {size}."
            if z > 0
            else "There is no excess."
        )
    if failed := [f"'{region.name}'" for region in result.regions if region.failure]:
        yield f"There is no result for {say.listed(failed)}."


def methods(result: ModelIndependentResult) -> Sentences:
    together = f"together with {say.listed(result.control)}, which get no signal" if result.control else "on its own"
    yield f"Each signal region is fitted as one count, {together}."
    yield "Its signal is a number of events without uncertainty, and any nuisance parameters are profiled."
    yield (
        f"Limits are at {say.percent(result.cl)} CL by the CLs criterion (Read 2002), and CLb is that at the observed "
        "limit. Expected limits take the background from the fit without a signal, which includes the region unless it "
        "is blinded. The background that is listed is predicted without the region's data."
    )
    yield "The p-value is that of the background hypothesis in one region, and is quoted as 0.5 if it is larger."
    engines = Counter(region.method.engine for region in result.regions if region.method)
    uses = [f"{say.ENGINES.get(name, name)} in {say.counted(count, 'region')}" for name, count in engines.items()]
    yield f"Distributions are from {say.listed(uses)}."
    if result.luminosity:
        yield f"The visible cross-section is the limit over an integrated luminosity of {result.luminosity:g}/fb."


def figures(result: ModelIndependentResult) -> Iterator[Exhibit]:
    yield Exhibit(RESULT, "region_limits", "Each region is fitted with the control regions alone.")


KIND = Kind(
    ModelIndependentResult, "Model-independent limits", tables=tables, summary=summary, methods=methods, figures=figures
)
