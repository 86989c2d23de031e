"""The sentences of a summary that give the parts of the frequentist search."""

import math
from collections.abc import Mapping
from itertools import pairwise

from hepsearch_root.fitting.best_fit import Fit
from hepsearch_root.frequentist.goodness import GoodnessOfFit
from hepsearch_root.procedures import search_results as r
from hepsearch_root.procedures.diagnostics.results import Diagnostics
from hepsearch_root.procedures.method import Method
from hepsearch_root.procedures.outcome import ModelSummary
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words import regions

SLIGHT = 2.0
"""An excess of fewer standard deviations is not called one."""


def rejection(goodness: GoodnessOfFit | None) -> str | None:
    """The first sentence of a summary whose model does not describe the data."""
    if goodness is None or goodness.p is None or not goodness.rejected:
        return None
    p = say.p_of_fit(goodness)
    return (
        f"The model does not describe the data, even with a signal (goodness of fit: {p}), so the results that follow "
        "are not to be trusted."
    )


def rejection_of_parts(parts: Mapping[str, GoodnessOfFit | None]) -> str | None:
    """The same for a result with one fit for each of its parts, which are given by name."""
    rejected = [f"'{name}' ({say.p_of_fit(fit)})" for name, fit in parts.items() if fit and fit.rejected]
    if not rejected:
        return None
    return (
        "The model does not describe the data, even with a signal: the goodness of fit rejects it for "
        f"{say.listed(rejected)}, so the results that rest on those data are not to be trusted."
    )


def blinding(model: ModelSummary) -> str | None:
    names = say.listed([f"'{name}'" for name in model.blinded])
    return f"The data of {names} are blinded, so all results are expected ones." if names else None


def expected_z(z: float | None, poi: str) -> str | None:
    if z is None or not z > 0:
        return None
    return f"A signal with {poi} = 1 would give a median significance of {say.sigmas(z)} standard deviations."


def discovery(found: r.Discovery, model: ModelSummary) -> str | None:
    if found.z is None or found.p is None:
        return None
    aside = f"(p {'<' if found.is_bound else '='} {say.probability(found.p, found.log10_p)})"
    effect = say.effect_on_background(model)
    seen = f"{'An' if model.tests_an_excess else 'A'} {effect} is observed"
    if found.z <= 0:
        return f"No {effect} is observed {aside}."
    z = f"{say.sigmas(found.z, found.threshold_z)} standard deviations"
    if found.is_bound:
        z = f"over {z}"
    if found.claimed:
        return (
            f"{seen} with a significance of {z} {aside}. "
            f"This passes the threshold of {found.threshold_z:g}, and a discovery is claimed."
        )
    if found.withheld:
        return (
            f"The {say.effect(model)} has a significance of {z} {aside}, but nothing is claimed, since the function "
            "does not fit."
        )
    if found.z < min(SLIGHT, found.threshold_z) and not found.is_bound:
        return f"No significant {effect} is observed: the significance is {z} {aside}."
    return f"{seen} with a significance of {z} {aside}, short of the {found.threshold_z:g} required for a discovery."


def best_fit(found: Fit, model: ModelSummary) -> str | None:
    caveat = "" if found.valid else f", but the fit is not to be trusted: {found.status}"
    error = found.mu_error and say.number(found.mu_error, 2) + say.unit(model.unit)
    if found.mu_hat is None:
        return f"Without a signal, the expected uncertainty of {model.poi} is {error}{caveat}." if error else None
    value = say.number(found.mu_hat) + say.unit(model.unit)
    span = found.mu_interval
    if model.poi_range[0] == model.poi_range[1]:
        return f"The fit holds {model.poi} at {value}{caveat}."
    if found.mu_hat == model.poi_range[1]:
        value += ", at its upper bound"
    elif found.mu_hat == model.poi_range[0]:
        value += ", at its bound" + (f", with an upper uncertainty of {error}" if error else "")
    elif span and found.mu_hat < span[1] < math.inf:
        value = say.measurement(found.mu_hat, found.mu_hat - span[0], span[1] - found.mu_hat) + say.unit(model.unit)
    best = f"The best-fit {quantity(model)} is {model.poi} = {value}{caveat}."
    return say.paragraph([best, _signed_fit(found, model), _other_minima(found, model), *_other_pois(found, model)])


def _signed_fit(found: Fit, model: ModelSummary) -> str | None:
    signed = found.signed
    if signed is None or signed.mu_hat >= 0 or model.poi_range[0] < 0:
        return None
    return f"If it may be negative, it is {_with_errors(signed.mu_hat, signed.mu_interval)}{say.unit(model.unit)}."


def _other_minima(found: Fit, model: ModelSummary) -> str | None:
    places = [f"{say.number(x.mu)} ({x.rise:.2g} higher in -2 ln L)" for x in found.notable_minima]
    return f"The likelihood also has a minimum at {model.poi} = {say.listed(places)}." if places else None


def _other_pois(found: Fit, model: ModelSummary) -> list[str]:
    floating = {name: found.parameters[name] for name in model.pois[1:] if not found.parameters[name].fixed}
    values = [f"{name} = {_with_errors(x.value, x.minos)}" for name, x in floating.items()]
    return [f"The same fit gives {say.listed(values)}; each is profiled in the results for another."] if values else []


def _with_errors(value: float, span: tuple[float, float] | None) -> str:
    return say.measurement(value, value - span[0], span[1] - value) if span else say.number(value)


def quantity(model: ModelSummary) -> str:
    """What the tested parameter is."""
    if not model.is_strength:
        return "value"
    return "signal" if model.unit else "signal strength"


def positive_values_alone(model: ModelSummary) -> str | None:
    """What follows an upper limit on a parameter that may be negative."""
    if model.poi_range[0] >= 0:
        return None
    return f"This is a test of positive values alone, and says nothing about {model.poi} < 0."


def upper_limit(found: r.UpperLimit, model: ModelSummary) -> list[str | None]:
    level = f"{say.percent(found.cl)} CL"
    _, low, median, high, _ = map(say.number, found.expected)
    scope = positive_values_alone(model)
    expected = f"{median}{say.unit(model.unit)} (1 sigma band: {low} to {high})"
    if found.observed is None:
        return [f"The expected CLs upper limit on {model.poi} at {level}, without a signal, is {expected}.", scope]
    gaps = [say.between(below[1], above[0]) for below, above in pairwise(found.allowed)]
    if found.observed == math.inf and gaps:
        return [f"Only values of {model.poi} in {say.listed(gaps)} are excluded at {level} by CLs.", scope]
    if found.observed == math.inf:
        return [f"No value of {model.poi} is excluded at {level} by CLs; the expected limit is {expected}.", scope]
    sentences: list[str | None] = [
        f"Values of {model.poi} above {say.number(found.observed)}{say.unit(model.unit)} are excluded at {level} by "
        f"CLs; without a signal, the expected limit is {expected}."
    ]
    if gaps:
        sentences.append(f"Below that limit, values in {say.listed(gaps)} are excluded too.")
    sentences.append(scope)
    if found.conditional == math.inf:
        sentences.append("The conditional limit is none, given non-discovery: such data exclude no signal.")
    elif found.conditional is not None:
        given = say.number(found.conditional) + say.unit(model.unit)
        sentences.append(f"Conditional on claiming no discovery, the limit is {given}.")
    return sentences


def intervals(found: r.Intervals, model: ModelSummary) -> list[str]:
    if found.unconditional is None:
        return []
    ends = say.interval(found.unconditional) + say.unit(model.unit)
    plain = f"The {say.percent(found.cl)} CL interval for {model.poi} is {ends}"
    if found.conditional is None:
        return [f"{plain}."]
    zero = ", which does not retract the discovery" if 0.0 in found.conditional else ""
    return [f"{plain}; conditional on the discovery, it is {say.interval(found.conditional)}{zero}."]


def sensitivity(edge: float, level: float, model: ModelSummary, method: Method) -> str:
    power = f"a probability of {say.percent(level)} or more"
    if method.nuisances != "none":
        power += ", if the nuisance parameters have their fitted values"
    if edge == math.inf:
        return f"No signal would be discovered with {power}."
    return f"A signal of {model.poi} >= {say.number(edge)}{say.unit(model.unit)} would be discovered with {power}."


def checks(found: Diagnostics, poi: str) -> list[str]:
    sentences = []
    if (impacts := found.impacts) and impacts.ranking:
        parts = (
            f"{say.number(impacts.statistical, 2)} (statistical) and {say.number(impacts.systematic, 2)} (systematic)"
        )
        sentences.append(
            f"The uncertainty of {poi}{say.dataset_of(impacts, poi)} splits into {parts}; "
            f"'{impacts.ranking[0].name}' has the largest impact."
        )
    if (goodness := found.goodness_of_fit) and goodness.p is not None and not goodness.rejected:
        sentences.append(f"The goodness of fit, against the saturated model, is p = {say.probability(goodness.p)}.")
    if validated := regions.validation(found):
        sentences.append(validated)
    return sentences


def engine(method: Method) -> str:
    return f"These results come from {say.ENGINES[method.engine]}."
