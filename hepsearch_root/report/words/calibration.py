"""The paragraphs of `belt`, `power`, `calibrate`, `coverage` and `rank`."""

from hepsearch_root.procedures.calibration import results as r
from hepsearch_root.procedures.selections import Ranking
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words.comparison import ORDERINGS, P_VALUES, engines, given_outcome, with_nuisances
from hepsearch_root.report.words.search import blinding, sensitivity
from hepsearch_root.report.words.search_methods import distributions, likelihood, nuisances, statistic


def belt(result: r.Belt) -> list[str | None]:
    unit, given = say.unit(result.workspace.unit), f", given {result.given}," * bool(result.given)
    sentences = [
        blinding(result.workspace),
        f"The {say.percent(result.cl)} CL belt with {ORDERINGS[result.ordering]} ordering{given} is constructed at "
        f"{say.counted(len(result.mu), 'value')} of mu from {result.mu[0]:.3g} to {result.mu[-1]:.3g}{unit}.",
    ]
    if result.observed is not None and result.interval is not None:
        found = say.interval(result.interval) + unit * bool(result.interval)
        sentences.append(f"For the observed {result.observable} of {result.observed:.4g}, the set for mu is {found}.")
    return sentences


def belt_methods(result: r.Belt) -> list[str | None]:
    return [
        likelihood(result.workspace),
        f"The belt is a Neyman construction with {ORDERINGS[result.ordering]} ordering"
        f"{with_nuisances(result.nuisances)} and is shown against the {result.observable}.",
        None if result.sharp else "Acceptance depends on all the data, so the edges of the belt are approximate.",
        given_outcome(result.given),
        distributions(result.method),
    ]


def power(result: r.PowerResult) -> list[str | None]:
    unit = say.unit(result.workspace.unit)
    region = f"for a statistic of {say.number(result.critical_value)} or more"
    if result.critical_count is not None:
        region = f"for {say.counted(result.critical_count, 'event')} or more"
    sentences = [
        blinding(result.workspace),
        f"At the level alpha = {say.probability(result.alpha)}, the test rejects the background {region}, "
        f"and its size is {say.probability(result.size)}.",
    ]
    if result.alternative_power is not None:
        sentences.append(
            f"Its power against mu = {result.alternative:g}{unit} is {say.number(result.alternative_power)}."
        )
    return [*sentences, sensitivity(result.edge, result.cl, result.workspace.unit, result.method)]


def power_methods(result: r.PowerResult) -> list[str | None]:
    against = "any mu > 0" if result.alternative is None else f"the simple alternative mu = {result.alternative:g}"
    return [
        likelihood(result.workspace),
        f"The background is tested against {against} by a Neyman-Pearson test, with "
        f"{statistic(result.method.statistic)} as the test statistic.",
        "The power is for a signal on top of the background-only fit.",
        nuisances(result.method),
        distributions(result.method),
    ]


def calibration(result: r.Calibration) -> list[str | None]:
    ratio, alpha, size = max((size / alpha, alpha, size) for alpha, size in zip(result.alpha, result.size, strict=True))
    return [
        f"Under the background, the {result.name} p-value is {result.verdict}.",
        f"The rate of false rejections is at most {say.number(ratio)} times the level: "
        f"{say.probability(size)} at alpha = {say.probability(alpha)}.",
    ]


def calibration_methods(result: r.Calibration) -> list[str | None]:
    return [
        likelihood(result.workspace),
        f"The {result.name} p-value is from {P_VALUES[result.name]}.",
        f"The test statistic is {statistic(result.method.statistic)}.",
        _repetition(result, "Its null distribution"),
    ]


def coverage(result: r.Coverage) -> list[str | None]:
    sentences: list[str | None] = []
    for name, curve in result.curves.items():
        parts = {"overall": curve.overall, "given a discovery": curve.given_discovery}
        parts["given none"] = curve.given_no_discovery
        known = {words: [x for x in values if x is not None] for words, values in parts.items()}
        lowest = [f"{100 * min(values):.1f}% {words}" for words, values in known.items() if values]
        sentences.append(f"The lowest coverage of the {name} result is {say.listed(lowest)}.")
    stated = say.percent(result.cl_given_discovery)
    if result.cl_given_discovery != result.cl_given_no_discovery:
        stated += f" after a discovery, and {say.percent(result.cl_given_no_discovery)} otherwise"
    reach = f"from {min(result.mu):.3g} to {max(result.mu):.3g}{say.unit(result.workspace.unit)}"
    return [*sentences, f"The level stated is {stated}, and the true mu runs {reach}."]


def coverage_methods(result: r.Coverage) -> list[str | None]:
    return [
        likelihood(result.workspace),
        f"Coverage is the probability that the hull of the set reported by '{result.name}' holds the true mu. "
        f"A discovery requires {result.discovery_z:g} standard deviations.",
        _repetition(result, "The coverage"),
    ]


def ranking(result: Ranking) -> list[str | None]:
    best = result.selections[0]
    return [
        f"Of {say.counted(len(result.selections), 'selection')}, '{best.name}' is the most sensitive.",
        sensitivity(best.edge or 0.0, result.power, "", result.method),
    ]


def ranking_methods(result: Ranking) -> list[str | None]:
    return [
        f"Selections are ranked by the smallest signal that is discovered at {result.discovery_z:g} standard "
        f"deviations with a probability of {say.percent(result.power)} (Punzi 2003).",
        f"The test statistic is {statistic(result.method.statistic)}, and the observed data play no part.",
        nuisances(result.method),
        engines(result.method),
    ]


def _repetition(result: r.Repetition, subject: str) -> str:
    truth = say.listed([f"{name} = {value:.4g}" for name, value in result.truth.items()], 4)
    return f"{subject} is from {result.basis}" + f", with the true nuisance parameters at {truth}" * bool(truth) + "."
