"""The presentation of `search`."""

from collections.abc import Iterator

from hepsearch_root.procedures.search_results import PARTS, SearchResult
from hepsearch_root.report import exhibits
from hepsearch_root.report.exports import hepdata, root_objects
from hepsearch_root.report.kind import RESULT, Exhibit, Kind, Sentences
from hepsearch_root.report.listings import bayes as bayes_tables
from hepsearch_root.report.listings import fit as fit_tables
from hepsearch_root.report.listings import search as listings
from hepsearch_root.report.listings.common import method_table
from hepsearch_root.report.words import bayes as bayes_words
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words import search as words
from hepsearch_root.report.words import search_methods as how
from hepsearch_root.results import Table


def tables(result: SearchResult) -> Iterator[Table]:
    poi = result.model.poi
    if result.discovery:
        yield listings.discovery(result.discovery)
    if result.upper_limit:
        yield listings.upper_limit(result.upper_limit, poi)
    if result.interval:
        yield listings.intervals(result.interval, poi)
    if result.sensitivity:
        yield listings.sensitivity(result.sensitivity, poi)
    if result.integration:
        yield from bayes_tables.printed(result)
    yield from fit_tables.printed(result)
    yield method_table(result.method)


def summary(result: SearchResult) -> Sentences:
    model = result.model
    yield words.rejection(result.diagnostics.goodness_of_fit if result.diagnostics else None)
    yield words.blinding(model)
    if result.discovery:
        yield words.discovery(result.discovery, model)
        if result.sensitivity and not model.unit:
            yield words.expected_z(result.sensitivity.expected_z, model.poi)
    yield words.best_fit(result.fit, model)

    limits = words.upper_limit(result.upper_limit, model) if result.upper_limit else []
    intervals = words.intervals(result.interval, model) if result.interval else []
    if result.discovery and result.discovery.claimed:
        yield from (*intervals, *limits)
    else:
        yield from (*limits, *intervals)

    if found := result.sensitivity:
        yield words.sensitivity(found.edge, found.power, model, result.method)
    for key, reason in result.failures.items():
        yield f"There is no {PARTS[key]}: {reason}."
    yield words.engine(result.method)
    if result.integration:
        yield from bayes_words.results(result)


def methods(result: SearchResult) -> Sentences:
    method = result.method
    levels = result.levels
    coverage = "which keeps its coverage"
    power = f"discovers with a probability of at least {say.percent(levels.cl)}"
    if method.nuisances != "none":
        coverage = "which keeps its coverage approximately, as the nuisance parameters are profiled"
        fitted_by = method.expected_from if result.model.blinded or result.provenance.is_migrated else "best fit"
        power += (
            f", with the nuisance parameters, such as the signal's efficiency, held at {how.BACKGROUNDS[fitted_by]}"
        )
    yield how.likelihood(result.model)
    yield how.discovery_test(levels.discovery_z, method, result.discovery)
    yield how.nuisances(method, result.model.poi)
    yield how.distributions(method)
    yield from how.exclusion(levels.cl, method)
    yield (
        f"The two-sided {say.percent(levels.interval_cl)} CL interval is a Neyman construction with the "
        "likelihood-ratio ordering of Feldman and Cousins (1998)."
    )
    yield (
        "Since the outcome of the test decides which of the two is reported, that one is also given conditional on the "
        f"outcome (Demortier 2009), {coverage}."
    )
    yield f"The sensitivity region holds the signals that the test {power}."
    if result.diagnostics:
        yield from how.estimation(result.diagnostics, method.minimizer, result.model.poi)
    if result.integration:
        yield from bayes_words.methods(result)


def figures(result: SearchResult) -> Iterator[Exhibit]:
    yield from exhibits.of_curves(result.curves, result.model.poi, has_limit=result.upper_limit is not None)
    if result.upper_limit and result.interval and not result.model.blinded:
        caption = "Blue results compare with published ones. Amber ones are conditional on the test's outcome."
        yield Exhibit(RESULT, "intervals", caption)
    if result.integration:
        yield from exhibits.of_bayes(result)
    if result.diagnostics:
        yield from exhibits.of_diagnostics(result.diagnostics, result.model.poi)


KIND = Kind(
    SearchResult,
    "Search",
    tables=tables,
    summary=summary,
    methods=methods,
    figures=figures,
    details=fit_tables.details,
    root=root_objects.of_search,
    hepdata=hepdata.of_search,
)
