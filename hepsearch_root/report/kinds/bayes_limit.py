"""The presentation of `bayes_limit`."""

from collections.abc import Iterator

from hepsearch_root.procedures.bayes.results import BayesLimitResult
from hepsearch_root.report.kind import REPEATED, Exhibit, Kind, Sentences
from hepsearch_root.report.words import bayes as words
from hepsearch_root.report.words import phrases as say
from hepsearch_root.results import Table

_CASES = {
    "sideband": "is measured in a sideband",
    "mechanism": "is drawn anew for each experiment by a known random mechanism",
    "belief": "is a fixed number about which there is a prior belief",
}


def tables(result: BayesLimitResult) -> Iterator[Table]:
    limits = [
        (f"{name} (chosen)" if name == result.prior else name, "diverges at 0" if limit is None else limit)
        for name, limit in result.upper_by_prior.items()
    ]
    title = f"Upper limit on the signal, {100 * result.cl:g}% ({result.case}; background: {result.background})"
    yield Table(title, ("prior", "upper limit"), limits)
    if result.averaged:
        curves = (result.averaged, *result.pointwise)
        rows = [("averaged" if x.b is None else x.b, x.minimum, x.minimum_at) for x in curves]
        title = f"Lowest coverage for signals up to {result.s_max:.3g} (the natural goal here: {result.goal})"
        yield Table(title, ("true background", "coverage", "at signal"), rows, "lowest coverage")


def summary(result: BayesLimitResult) -> Sentences:
    sentences: list[str | None] = [
        f"With {say.counted(result.n, 'event')} observed, the {say.percent(result.cl)} credible upper limit on the "
        f"signal is {say.number(result.upper)} events."
    ]
    if result.averaged:
        lowest = [f"{100 * result.averaged.minimum:.1f}% averaged over the background's prior"]
        if result.pointwise:
            lowest.append(f"{100 * min(each.minimum for each in result.pointwise):.1f}% at a fixed background")
        sentences.append(f"For signals up to {result.s_max:.3g}, its lowest coverage is {say.listed(lowest)}.")
    return sentences


def methods(result: BayesLimitResult) -> Sentences:
    return [
        f"The count is Poisson. Its background {_CASES[result.case]}, and is integrated out ({result.background}).",
        f"The limit is a quantile of the posterior of the signal, under {words.prior_words(result.prior)} "
        "(Berger, section 4).",
        "Coverage is an exact sum over the counts." if result.averaged else None,
    ]


def figures(result: BayesLimitResult) -> Iterator[Exhibit]:
    if result.averaged:
        yield Exhibit(REPEATED, "coverage", "How often the limit is at least the true signal.")


KIND = Kind(
    BayesLimitResult,
    "Bayesian upper limit",
    tables=tables,
    summary=summary,
    methods=methods,
    figures=figures,
)
