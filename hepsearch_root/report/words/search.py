"""The results paragraph of the frequentist search, and of its parts."""

import math

from hepsearch_root.fitting.best_fit import Fit
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.procedures import search_results as r
from hepsearch_root.procedures.diagnostics.results import Diagnostics, GoodnessOfFit
from hepsearch_root.procedures.method import Method
from hepsearch_root.report.words import phrases as say

SLIGHT = 2.0
"""An excess of fewer standard deviations is not called one."""


def search(result: r.SearchResult) -> list[str | None]:
    workspace = result.workspace
    sentences = [rejection(result.diagnostics.goodness_of_fit if result.diagnostics else None), blinding(workspace)]
    if result.discovery:
        expected_z = result.sensitivity.expected_z if result.sensitivity and not workspace.unit else None
        sentences += [_discovery(result.discovery), _expected_z(expected_z)]
    sentences.append(_best_fit(result.fit, workspace))

    limits = _limit(result.upper_limit, workspace) if result.upper_limit else []
    intervals = _intervals(result.interval, workspace) if result.interval else []
    if result.discovery and result.discovery.claimed:
        sentences += [*intervals, *limits]
    else:
        sentences += [*limits, *intervals]

    if found := result.sensitivity:
        sentences.append(sensitivity(found.edge, found.power, workspace.unit, result.method))
    sentences += [f"There is no {r.PARTS[key]}: {reason}." for key, reason in result.failures.items()]
    return [*sentences, _engine(result.method)]


def significance(result: r.SignificanceResult) -> list[str | None]:
    return [
        rejection(result.goodness_of_fit),
        blinding(result.workspace),
        _discovery(result.discovery),
        _expected_z(result.expected_z),
        _engine(result.method),
    ]


def limit(result: r.LimitResult) -> list[str | None]:
    workspace, found = result.workspace, []
    if result.upper_limit:
        found = _limit(result.upper_limit, workspace)
    elif point := result.cls:
        where, expected = f"At mu = {point.mu:g}{say.unit(workspace.unit)}", say.number(point.expected[2])
        seen = "" if point.observed is None else f"CLs is {say.number(point.observed)}, and "
        found = [f"{where}, {seen}the median CLs expected without a signal is {expected}."]
    return [rejection(result.goodness_of_fit), blinding(workspace), *found, _engine(result.method)]


def fit(result: r.FitResult) -> list[str | None]:
    return [
        rejection(result.diagnostics.goodness_of_fit),
        blinding(result.workspace),
        _best_fit(result.fit, result.workspace),
        *_checks(result.diagnostics),
    ]


def rejection(goodness: GoodnessOfFit | None) -> str | None:
    """The first sentence of a summary whose model does not describe the data."""
    if goodness is None or goodness.p is None or not goodness.rejected:
        return None
    p = say.p_of_fit(goodness)
    return (
        f"The model does not describe the data, even with a signal (goodness of fit: {p}), so the results that follow "
        "are not to be trusted."
    )


def blinding(workspace: Workspace) -> str | None:
    names = say.listed([f"'{name}'" for name in workspace.blinded])
    return f"The data of {names} are blinded, so all results are expected ones." if names else None


def _expected_z(z: float | None) -> str | None:
    if z is None or not z > 0:
        return None
    return f"A signal with mu = 1 would give a median significance of {say.sigmas(z)} standard deviations."


def _discovery(found: r.Discovery) -> str | None:
    if found.z is None or found.p is None:
        return None
    aside = f"(p {'<' if found.is_bound else '='} {say.probability(found.p, found.log10_p)})"
    if found.z <= 0:
        return f"No excess over the background is observed {aside}."
    z = f"{say.sigmas(found.z, found.threshold_z)} standard deviations"
    if found.is_bound:
        z = f"over {z}"
    if found.claimed:
        return (
            f"An excess over the background is observed with a significance of {z} {aside}. "
            f"This passes the threshold of {found.threshold_z:g}, and a discovery is claimed."
        )
    if found.withheld:
        return f"The excess has a significance of {z} {aside}, but nothing is claimed, since the function does not fit."
    if found.z < min(SLIGHT, found.threshold_z) and not found.is_bound:
        return f"No significant excess over the background is observed: the significance is {z} {aside}."
    return (
        f"An excess over the background is observed with a significance of {z} {aside}, "
        f"short of the {found.threshold_z:g} required for a discovery."
    )


def _best_fit(found: Fit, workspace: Workspace) -> str | None:
    doubt = "" if found.valid else f", but the fit is not to be trusted: {found.status}"
    error = found.mu_error and say.number(found.mu_error, 2) + say.unit(workspace.unit)
    if found.mu_hat is None:
        return f"Without a signal, the expected uncertainty of mu is {error}{doubt}." if error else None
    value, span = say.number(found.mu_hat) + say.unit(workspace.unit), found.mu_interval
    if found.mu_hat == 0:
        value += ", at its bound" + (f", with an upper uncertainty of {error}" if error else "")
    elif span and found.mu_hat < span[1] < math.inf:
        value = say.measurement(found.mu_hat, found.mu_hat - span[0], span[1] - found.mu_hat) + say.unit(workspace.unit)
    return f"The best-fit signal{'' if workspace.unit else ' strength'} is mu = {value}{doubt}."


def _limit(found: r.UpperLimit, workspace: Workspace) -> list[str | None]:
    level, (_, low, median, high, _) = f"{say.percent(found.cl)} CL", map(say.number, found.expected)
    expected = f"{median}{say.unit(workspace.unit)} (1 sigma band: {low} to {high})"
    if found.observed is None:
        return [f"The expected CLs upper limit on mu at {level}, without a signal, is {expected}."]
    if found.observed == math.inf:
        return [f"No signal strength is excluded at {level} by CLs; the expected limit is {expected}."]
    sentences: list[str | None] = [
        f"Values of mu above {say.number(found.observed)}{say.unit(workspace.unit)} are excluded at {level} by CLs; "
        f"without a signal, the expected limit is {expected}."
    ]
    if found.conditional == math.inf:
        sentences.append("The conditional limit is none, given non-discovery: such data exclude no signal.")
    elif found.conditional is not None:
        given = say.number(found.conditional) + say.unit(workspace.unit)
        sentences.append(f"Conditional on claiming no discovery, the limit is {given}.")
    return sentences


def _intervals(found: r.Intervals, workspace: Workspace) -> list[str]:
    if found.unconditional is None:
        return []
    ends = say.interval(found.unconditional) + say.unit(workspace.unit)
    plain = f"The {say.percent(found.cl)} CL interval for mu is {ends}"
    if found.conditional is None:
        return [f"{plain}."]
    zero = ", which does not retract the discovery" if found.conditional and found.conditional.lower == 0 else ""
    return [f"{plain}; conditional on the discovery, it is {say.interval(found.conditional)}{zero}."]


def sensitivity(edge: float, level: float, unit: str, method: Method) -> str:
    power = f"a probability of {say.percent(level)} or more"
    if method.nuisances != "none":
        power += ", if the nuisance parameters have their fitted values"
    if edge == math.inf:
        return f"No signal would be discovered with {power}."
    return f"A signal of mu >= {say.number(edge)}{say.unit(unit)} would be discovered with {power}."


def _checks(found: Diagnostics) -> list[str]:
    sentences = []
    if (impacts := found.impacts) and impacts.ranking:
        parts = (
            f"{say.number(impacts.statistical, 2)} (statistical) and {say.number(impacts.systematic, 2)} (systematic)"
        )
        sentences.append(
            f"The uncertainty of mu{impacts.where} splits into {parts}; "
            f"'{impacts.ranking[0].name}' has the largest impact."
        )
    if (goodness := found.goodness_of_fit) and goodness.p is not None and not goodness.rejected:
        sentences.append(f"The goodness of fit, against the saturated model, is p = {say.probability(goodness.p)}.")
    return sentences


def _engine(method: Method) -> str:
    return f"These results come from {say.ENGINES[method.engine]}."
