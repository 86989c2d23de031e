"""The presentation of `combine`."""

import math
from collections.abc import Iterator

from hepsearch_root.procedures.combination import Combination
from hepsearch_root.report.kind import RESULT, Exhibit, Kind, Sentences
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words import search_methods as how
from hepsearch_root.report.words.search import blinding, positive_values_alone, rejection, rejection_of_parts
from hepsearch_root.results import Cell, Table


def tables(result: Combination) -> Iterator[Table]:
    poi = result.model.poi
    columns = ("input", "channels", poi, "from", "to", "Z", "limit", "expected limit", "engine", "remark")
    rows = []
    for x in *result.alone, result.combined:
        lower, upper = x.mu_interval or (None, None)
        rows.append(
            (x.name, len(x.channels), x.mu_hat, lower, upper, x.z, x.limit, x.expected_limit, x.engine, x.reason)
        )
    title = f"Each input alone, and the combination (limits at {say.percent(result.cl)} CL)"
    yield Table.compact(title, columns, rows, "inputs")
    facts: list[tuple[Cell, Cell]] = [("shared nuisance parameters", say.listed(result.shared, 10) or "none")]
    if found := result.compatibility:
        freedom = f"{say.counted(found.dof, 'degree')} of freedom"
        facts.append(("compatibility", f"p = {found.p:.2g} (chi-square {found.statistic:.3g}, {freedom})"))
    if result.files:
        facts.append(("written to", result.files[0]))
    yield Table("Combination", ("", ""), facts)


def details(result: Combination) -> Iterator[Table]:
    yield Table("Shared nuisance parameters", ("parameter",), [(name,) for name in result.shared])


def summary(result: Combination) -> Sentences:
    poi = result.model.poi
    unit = say.unit(result.model.unit)
    whole = result.combined
    names = say.listed([f"'{each.name}'" for each in result.alone])
    alone = {each.name: each.goodness_of_fit for each in result.alone}
    yield rejection(whole.goodness_of_fit) or rejection_of_parts(alone)
    yield f"The inputs {names} are combined, and share {say.counted(len(result.shared), 'nuisance parameter')}."
    yield blinding(result.model)
    if whole.mu_hat is not None and whole.mu_interval:
        lower, upper = whole.mu_interval
        if 0 < upper - lower < math.inf:
            measured = say.measurement(whole.mu_hat, whole.mu_hat - lower, upper - whole.mu_hat)
            yield f"Together they give {poi} = {measured}{unit}."
    if whole.expected_limit is not None:
        expected = f"{say.number(whole.expected_limit)}{unit}"
        opening = f"upper limit on {poi} at {say.percent(result.cl)} CL is"
        if whole.limit is None:
            yield f"The expected {opening} {expected}."
        else:
            yield f"The {opening} {say.number(whole.limit)}{unit} ({expected} expected)."
        yield positive_values_alone(result.model)
    if whole.reason:
        yield say.sentence(f"the combination has no result: {whole.reason}")
    if found := result.compatibility:
        yield f"The compatibility of the inputs with one value of {poi} is p = {say.probability(found.p)}."
    if whole.engine:
        yield f"These results come from {say.ENGINES[whole.engine]}."


def methods(result: Combination) -> Sentences:
    yield "The likelihoods are multiplied. Parameters of one name are shared, and their constraints count once."
    yield how.likelihood(result.model)
    yield "Limits use CLs with the profile likelihood ratio. Best fits may be negative, and have MINOS intervals."
    if result.compatibility:
        yield (
            f"The compatibility is from the likelihood ratio of one {result.model.poi} to one for each input, with the "
            "nuisance parameters shared in both fits, by the chi-square law."
        )


def figures(result: Combination) -> Iterator[Exhibit]:
    rows = (*result.alone, result.combined)
    if any(each.mu_interval for each in rows):
        yield Exhibit(RESULT, "combined_fits", "The best fit of each input alone, and of the combination.")
    if any(each.expected_limit for each in rows):
        yield Exhibit(RESULT, "combined_limits", "The upper limit of each input alone, and of the combination.")


KIND = Kind(
    Combination, "Combination", tables=tables, summary=summary, methods=methods, figures=figures, details=details
)
