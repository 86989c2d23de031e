"""The paragraphs of `compare`."""

import math
from collections.abc import Mapping, Sequence

from hepsearch_root.procedures.comparison.results import Comparison, PValueRow
from hepsearch_root.procedures.method import Method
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
    "profile": "the asymptotic law of the profile likelihood ratio",
    "cls": "the CLs criterion (Read 2002)",
    "clsb": "the numerator of CLs alone (CLs+b)",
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
    if tests := [f"{name}, {P_VALUES[name]}" for name, row in result.p_values.items() if not row.reason]:
        sentences.append(
            f"The background hypothesis is tested by frequentist p-values, with {statistic(result.method.statistic)} "
            f"as the test statistic. These methods of Demortier (2009) are used: {'; '.join(tests)}."
        )
    sets: dict[str, list[str]] = {}
    for name, row in result.interval_details.items():
        if not row.reason:
            sets.setdefault(with_nuisances(row.nuisances), []).append(name)
    for treatment, names in sets.items():
        sentences.append(f"Sets at {say.percent(result.cl)} CL{treatment} are from {_constructions(names)}.")
    sentences += {given_outcome(row.given) for row in result.interval_details.values() if row.given}
    rows = [*result.p_values.values(), *result.interval_details.values()]
    if any((row.nuisances or "").startswith("marginalised") for row in rows):
        sentences.append("Priors enter only where nuisance parameters are averaged over, and there is none for mu.")
    return [*sentences, engines(result.method)]


def engines(method: Method) -> str:
    """For the record of several computations."""
    used = [words for name, words in say.ENGINES.items() if name in method.engine]
    toys = f" ({method.total_toys:,} in all)" if method.total_toys else ""
    return f"Distributions are from {say.listed(used)}{toys}." * bool(used)


def given_outcome(given: str | None) -> str | None:
    return given and f"The ensemble is restricted to the data for which the test gives {given}."


def with_nuisances(treatment: str | None) -> str:
    return "" if treatment in (None, "none") else f", with the nuisance parameters {treatment},"


def _constructions(names: Sequence[str]) -> str:
    orderings = say.listed([ORDERINGS[name] for name in names if name in ORDERINGS])
    parts = [f"Neyman constructions with {orderings} ordering"] * bool(orderings)
    for name in names:
        if name.startswith("inverted_"):
            parts.append(f"inverting the {name.removeprefix('inverted_')} p-value, with equal tails")
        elif name not in ORDERINGS:
            parts.append(_OTHERS[name.removeprefix("hybrid_")])
    return "; from ".join(parts)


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
