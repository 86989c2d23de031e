"""The presentation of `looks`."""

from collections.abc import Iterator

from hepsearch_root.procedures.bayes.results import LooksResult
from hepsearch_root.report.kind import REPEATED, Exhibit, Kind, Sentences
from hepsearch_root.report.listings import bayes as listings
from hepsearch_root.report.words import bayes as words
from hepsearch_root.report.words import phrases as say
from hepsearch_root.results import Cell, Table


def tables(result: LooksResult) -> Iterator[Table]:
    columns = ("look", "information", "p", "Z", "overall p", "crossed", "B01", "error of ln B01", "P(H0 | data)")
    looks = []
    for x in result.looks:
        b01 = None if x.log_b01 is None else listings.exp_cell(x.log_b01)
        looks.append((x.name, x.information, x.p, x.z, x.overall_p, x.crossed, b01, x.log_b01_error, x.p_h0))
    yield Table.compact(f"Evidence at each look (prior: {result.prior})", columns, looks)
    rows: list[tuple[Cell, ...]] = [
        ("overall error rate wanted, alpha", result.alpha),
        ("overall rate if each look tests at alpha", result.uncorrected_rate),
        ("threshold on each look's p-value", result.threshold_p),
        ("threshold on each look's Z", result.threshold_z),
        ("overall rate at that threshold", result.corrected_rate),
        ("overall p-value of the best look", result.overall_p),
        ("its Bonferroni bound", result.bonferroni_p),
        ("threshold crossed", result.claimed),
    ]
    yield Table(f"Error rates of {len(looks)} looks ({result.law})", ("", "value"), rows, "error rates")


def summary(result: LooksResult) -> Sentences:
    sentences: list[str | None] = [
        f"A test at alpha = {say.probability(result.alpha)} at each of {say.counted(len(result.looks), 'look')} would "
        f"reject the background with an overall probability of {say.probability(result.uncorrected_rate)}.",
        f"To hold alpha, a look needs {say.sigmas(result.threshold_z)} standard deviations "
        f"(p <= {say.probability(result.threshold_p)}).",
    ]
    if result.overall_p is not None:
        outcome = "is crossed" if result.claimed else "is not crossed"
        sentences.append(f"That threshold {outcome}, and the overall p-value is {say.probability(result.overall_p)}.")
    for last in [look for look in result.looks if look.log_b01 is not None][-1:]:
        sentences.append(
            f"At the look '{last.name}', B01 = {say.exponential(last.log_b01 or 0.0)}, which needs no correction."
        )
    return sentences


def methods(result: LooksResult) -> Sentences:
    law = "the joint Gaussian law of the significances, given each look's share of the information"
    if result.law == "exact":
        law = "an exact sum over the counts"
    return [
        "At each look, the background hypothesis is tested on all the data so far, by a p-value and by the Bayes "
        f"factor with {words.prior_words(result.prior)}, and prior odds of {result.prior_odds:g}.",
        f"The overall error rate of the p-values is from {law}, with the same threshold at every look.",
    ]


def figures(result: LooksResult) -> Iterator[Exhibit]:
    yield Exhibit(REPEATED, "looks", "The threshold holds the error rate of all the looks together.")


KIND = Kind(
    LooksResult,
    "Sequential looks",
    tables=tables,
    summary=summary,
    methods=methods,
    figures=figures,
)
