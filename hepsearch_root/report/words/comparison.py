"""The paragraphs of `compare`."""

import math
from collections.abc import Mapping

from hepsearch_root.procedures.comparison.results import Comparison, IntervalRow, PValueRow
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words.search_methods import COWAN, likelihood, statistic

P_VALUES = {
    "asymptotic": f"the formulae of {COWAN}",
    "conditioning": "the binomial test given the sum of the counts in the signal region and the sideband",
    "supremum": "the largest p-value over the nuisance parameters",
    "confidence_interval": "the largest over a confidence set for them, plus that set's error rate (Berger and Boos)",
    "plug_in": "the nuisance parameters at their background-only fit",
    "adjusted_plug_in": "the plug-in p-value, calibrated by a second bootstrap",
    "prior_predictive": "the average over what the auxiliary measurements alone say of the nuisance parameters",
    "posterior_predictive": "the average over their background-only posterior",
    "posterior_discrepancy": "that average for a discrepancy between data and prediction",
}
ORDERINGS = {
    "central": "central",
    "density": "probability-density",
    "likelihood_ratio": "likelihood-ratio (Feldman-Cousins)",
    "upper": "upper-limit",
    "lower": "lower-limit",
}
_OTHERS = {
    "profile": "the interval where the profile likelihood ratio is below its asymptotic critical value",
    "cls": "the CLs criterion",
    "clsb": "the numerator of CLs alone",
}


def results(result: Comparison) -> list[str | None]:
    rows, level = result.interval_details, f"{say.percent(result.cl)} CL"
    found = {name: row.pieces for name, row in rows.items() if row.pieces}
    limits = {name: pieces[-1][1] for name, pieces in found.items() if rows[name].shape == "upper"}
    two_sided = {name: pieces for name, pieces in found.items() if rows[name].shape == "interval"}
    starts, ends = ({name: pieces[i][i] for name, pieces in two_sided.items()} for i in (0, -1))
    given = "".join({f", given {row.given}," for row in rows.values() if row.given})
    unit = say.unit(result.workspace.unit)
    lacking = [name for name, row in (*result.p_values.items(), *rows.items()) if row.reason]
    empty = [name for name, row in rows.items() if row.pieces == ()]
    sentences = [_p_values(result.p_values)]
    if limits:
        sentences.append(f"At {level}{given or ','} the upper limit on mu is {_range(limits, unit)}.")
    if two_sided:
        sentences.append(
            f"The lower end of the {level} interval{given} is {_range(starts, unit)}, "
            f"and its upper end is {_range(ends, unit)}."
        )
    for name, pieces in found.items():
        if rows[name].shape == "lower":
            sentences.append(f"The {level} lower limit{given} is {say.number(pieces[0][0])}{unit}.")
    sentences.append(f"The confidence set is empty for {say.listed(empty)}." * bool(empty))
    return [*sentences, f"There is no result by {say.listed(lacking)}." * bool(lacking)]


def methods(result: Comparison) -> list[str | None]:
    sentences: list[str | None] = [likelihood(result.workspace)]
    if tests := [f"{name}: {P_VALUES[name]}" for name, row in result.p_values.items() if not row.reason]:
        sentences.append(
            f"The background hypothesis is tested by frequentist p-values, with {statistic(result.method.statistic)} "
            f"as the test statistic, by methods that Demortier (2009) reviews. {'; '.join(tests)}."
        )
    if sets := [
        f"{name}: {_construction(name, row)}" for name, row in result.interval_details.items() if not row.reason
    ]:
        sentences.append(f"Intervals and limits are at {say.percent(result.cl)} CL. {'; '.join(sets)}.")
    sentences += {given_outcome(row.given) for row in result.interval_details.values() if row.given}
    rows = [*result.p_values.values(), *result.interval_details.values()]
    if any((row.nuisances or "").startswith("marginalised") for row in rows):
        sentences.append("Priors enter only where nuisance parameters are averaged over, and there is none for mu.")
    toys = f", {result.method.total_toys:,} in all" if result.method.total_toys else ""
    engines = [words for name, words in say.ENGINES.items() if name in result.method.engine]
    return [*sentences, f"Distributions are from {say.listed(engines)}{toys}." * bool(engines)]


def given_outcome(given: str | None) -> str | None:
    return given and f"The ensemble is restricted to the data for which the test gives {given}."


def with_nuisances(treatment: str | None) -> str:
    return "" if treatment in (None, "none") else f", nuisance parameters {treatment}"


def _construction(name: str, row: IntervalRow) -> str:
    if name in ORDERINGS:
        words = f"a Neyman construction with {ORDERINGS[name]} ordering"
    elif name.startswith("inverted_"):
        return f"the central set of the mu that the {name.removeprefix('inverted_')} p-value does not reject"
    else:
        words = _OTHERS[name.removeprefix("hybrid_")]
    return words + with_nuisances(row.nuisances)


def _p_values(rows: Mapping[str, PValueRow]) -> str | None:
    ranked = sorted((row.log10_p, name) for name, row in rows.items() if row.log10_p is not None)
    ranked = [each for each in ranked if each[1] != "posterior_discrepancy"] or ranked  # that is a goodness of fit
    if not ranked:
        return None

    def words(name: str) -> str:
        row = rows[name]
        p = {None: "", "upper": "below ", "lower": "at least "}[row.bound] + say.probability(row.p or 0.0, row.log10_p)
        return f"{p} ({name}" + (f", Z = {row.z:.2f})" if row.z and 0 < row.z < math.inf and not row.bound else ")")

    if len(ranked) == 1:
        return f"The p-value of the background hypothesis is {words(ranked[0][1])}."
    ends = f"from {words(ranked[0][1])} to {words(ranked[-1][1])}"
    return f"Over {len(ranked)} methods, the p-value of the background hypothesis ranges {ends}."


def _range(values: Mapping[str, float], unit: str) -> str:
    low, high = (pick(values, key=values.__getitem__) for pick in (min, max))
    if say.number(values[low]) == say.number(values[high]):
        return f"{say.number(values[low])}{unit} ({say.listed(list(values))})"
    return f"between {say.number(values[low])} ({low}) and {say.number(values[high])}{unit} ({high})"
