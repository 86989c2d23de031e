"""The presentation of `compare`."""

import math
from collections.abc import Iterator, Mapping, Sequence

from hepsearch_root.procedures.comparison.results import Comparison, IntervalRow, PValueRow
from hepsearch_root.report.kind import RESULT, Exhibit, Kind, Sentences
from hepsearch_root.report.listings.common import method_table, p_cell, pair_cell
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words.constructions import (
    ORDERINGS,
    P_VALUES,
    engines,
    given_outcome,
    with_nuisances,
)
from hepsearch_root.report.words.search import positive_values_alone
from hepsearch_root.report.words.search_methods import likelihood, statistic
from hepsearch_root.results import Cell, Table, cell_text

_OTHERS = {
    "profile": "the asymptotic law of the profile likelihood ratio",
    "cls": "the CLs criterion (Read 2002)",
    "clsb": "the numerator of CLs alone (CLs+b)",
}


_BOUND_SIGNS = {"upper": ("< ", "> "), "lower": (">= ", "<= ")}
"""What stands before p and before Z."""


def tables(result: Comparison) -> Iterator[Table]:
    poi = result.model.poi
    yield Table.compact(
        f"p-values of the background hypothesis (statistic: {result.method.statistic})",
        ("method", "p", "MC error", "Z", "MC error of Z", "engine", "remark"),
        [(name, *_p_value_cells(row)) for name, row in result.p_values.items()],
        "p values",
    )
    given = {f", given {row.given}" for row in result.interval_details.values() if row.given}
    yield Table.compact(
        f"Intervals and limits for {poi}, {100 * result.cl:g}% CL{''.join(given)}",
        ("method", "result", "MC error", "nuisances", "engine", "remark"),
        [(name, *_interval_cells(row, poi)) for name, row in result.interval_details.items()],
        "intervals and limits",
    )
    yield method_table(result.method)


def figures(result: Comparison) -> Iterator[Exhibit]:
    if any(not row.reason for row in result.p_values.values()):
        yield Exhibit(RESULT, "p_values", "The significance by each method. A triangle is a bound, or off the scale.")
    if result.intervals:
        yield Exhibit(RESULT, "confidence_sets", "Two-sided intervals, then upper and lower limits.")


def summary(result: Comparison) -> Sentences:
    rows = result.interval_details
    level = f"{say.percent(result.cl)} CL"
    found = {name: row.pieces for name, row in rows.items() if row.pieces}
    limits = {name: pieces[-1][1] for name, pieces in found.items() if rows[name].shape == "upper"}
    two_sided = {name: pieces for name, pieces in found.items() if rows[name].shape == "interval"}
    starts = {name: pieces[0][0] for name, pieces in two_sided.items()}
    ends = {name: pieces[-1][1] for name, pieces in two_sided.items()}
    given = "".join({f", given {row.given}," for row in rows.values() if row.given})
    unit = say.unit(result.model.unit)
    lacking = [name for name, row in (*result.p_values.items(), *rows.items()) if row.reason]
    empty = [name for name, row in rows.items() if row.pieces == ()]
    sentences = [_p_values(result.p_values)]
    if limits:
        sentences.append(f"At {level}{given or ','} the upper limit on {result.model.poi} is {_range(limits, unit)}.")
        sentences.append(positive_values_alone(result.model))
    if two_sided:
        sentences.append(
            f"The lower end of the {level} interval{given} is {_range(starts, unit)}, "
            f"and its upper end is {_range(ends, unit)}."
        )
    for name, pieces in found.items():
        if rows[name].shape == "lower":
            sentences.append(f"The {level} lower limit{given} is {say.number(pieces[0][0])}{unit}.")
    if empty:
        sentences.append(f"The confidence set is empty for {say.listed(empty)}.")
    if lacking:
        sentences.append(f"There is no result by {say.listed(lacking)}.")
    return sentences


def methods(result: Comparison) -> Sentences:
    sentences: list[str | None] = [likelihood(result.model)]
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
        poi = result.model.poi
        sentences.append(f"Priors enter only where nuisance parameters are averaged over, and there is none for {poi}.")
    return [*sentences, engines(result.method)]


def _constructions(names: Sequence[str]) -> str:
    orderings = say.listed([ORDERINGS[name] for name in names if name in ORDERINGS])
    parts = [f"Neyman constructions with {orderings} ordering"] if orderings else []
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
    low = min(values, key=values.__getitem__)
    high = max(values, key=values.__getitem__)
    if say.number(values[low]) == say.number(values[high]):
        return f"{say.number(values[low])}{unit} ({say.listed(list(values))})"
    return f"between {say.number(values[low])} ({low}) and {say.number(values[high])}{unit} ({high})"


def _p_value_cells(row: PValueRow) -> tuple[Cell, ...]:
    p = p_cell(row.p, row.log10_p)
    z: Cell = row.z
    if row.bound:
        p_sign, z_sign = _BOUND_SIGNS[row.bound]
        p = p_sign + cell_text(p)
        z = z_sign + cell_text(z)
    return p, row.p_error, z, row.z_error, row.engine, row.reason or row.note


def _interval_cells(row: IntervalRow, poi: str) -> tuple[Cell, ...]:
    if row.reason:
        return None, None, None, None, row.reason
    value = row.value()
    text = str(value)
    error = pair_cell(row.errors)
    if row.shape != "interval":
        text = "empty" if value is None else f"{poi} {'<' if row.shape == 'upper' else '>'}= {value:.4g}"
        error = f"{row.errors[row.shape == 'upper']:.2g}" if row.errors else None
    if value == math.inf:
        text = "none, given non-discovery" if row.given == "no discovery" else "none"
    return text, error, row.nuisances, row.engine, row.note


KIND = Kind(
    Comparison,
    "Comparison of methods",
    tables=tables,
    summary=summary,
    methods=methods,
    figures=figures,
)
