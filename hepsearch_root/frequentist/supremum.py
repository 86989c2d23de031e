"""The largest p-value over the nuisance parameters: over all their values, or over a confidence set for them."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.frequentist.calculator import Calculator
from hepsearch_root.frequentist.nuisance_line import Line
from hepsearch_root.frequentist.tails import LOG_CERTAIN, Question, Tail, plug_in, precise_tail
from hepsearch_root.model import spec as s
from hepsearch_root.model.model import POI, NegativeMeanError
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.roots import falling_root
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.statistics import Count

MOST_NODES = 160
STEP = 0.6
"""A tail is a mixture of Poisson and Gaussian laws, so none of its peaks is narrower than one standard deviation."""

SMOOTH_COUNT = 30.0
"""With this many events in every count, or twice q0 if that is more, no peak from their discreteness is left."""

MOST_IN_A_SCAN = 250_000
FAR = 8.0
"""In standard deviations: how far a parameter that is no rate is followed."""

TRIAL_STEPS = (-5.0, -2.5, 2.5, 5.0)


def supremum(calculator: Calculator, question: Question) -> Tail:
    fitted = plug_in(calculator, question)
    if not calculator.floating or fitted.log_p[0] > LOG_CERTAIN:
        return fitted
    model = calculator.experiment.model
    found = None
    if len(calculator.floating) == 1:
        found = _along_whole_line(
            calculator, question, Line(calculator.experiment, question.mu, calculator.floating[0])
        )
    found = found or _among_trials(calculator, question, model.lower, model.upper)
    if fitted.log_p[0] > found.log_p[0]:
        found = replace(fitted, bound=found.bound, note=f"{_how(found)}at the fitted nuisance parameters")
    return replace(found, bound=None) if found.log_p[0] > -1e-9 else found


def confidence_interval(calculator: Calculator, question: Question) -> Tail:
    """Berger and Boos's p-value, with the confidence set from the auxiliary data."""
    if not calculator.floating:
        return plug_in(calculator, question)
    gamma = calculator.settings.gamma
    found = None
    lower, upper = confidence_set(calculator.experiment, gamma)
    index = calculator.floating[0]
    if np.isinf(upper - lower)[calculator.floating].all():
        raise NotApplicableError("no nuisance parameter has an auxiliary measurement to give a confidence set")
    if (lower > upper).any():
        found = Tail(np.array([-np.inf]), note="the confidence set is empty", engine="exact")
    elif len(calculator.floating) == 1:
        line = Line(calculator.experiment, question.mu, index)
        nodes, fine = line.even(min(max(lower[index], line.lowest), upper[index]), upper[index], STEP, MOST_NODES)
        if engine := calculator.exact([line.ensemble(value) for value in nodes], question.tail_z):
            found = _highest_peak(engine, question, line, nodes, fine)
    found = found or _among_trials(calculator, question, lower, upper)
    log_p = np.logaddexp(found.log_p, math.log(gamma)).clip(max=0.0)
    return replace(
        found, log_p=log_p, bound=found.bound if log_p[0] < 0 else None, note=f"gamma = {gamma:g}; {found.note}"
    )


def confidence_set(experiment: Experiment, gamma: float) -> tuple[Array, Array]:
    """The corners of a box that holds the true parameters with probability 1 - gamma or more.

    Each auxiliary measurement gives a central interval, Garwood's for a count, and they share gamma equally.
    """
    model = experiment.model
    lower = model.lower.copy()
    upper = model.upper.copy()
    measured = dict(zip(model.constrained.tolist(), experiment.observed.data.auxiliary[0], strict=True))
    free = [index for index in measured if not model.fixed[index]]
    for index in free:
        tail = gamma / (2 * len(free))
        value = measured[index]
        match model.parameters[index].constraint:
            case s.Gaussian(sigma=above, sigma_below=below):
                widths = np.array([below or above, above])
                # Each side holds a share of the probability in proportion to its width.
                distances = -widths * special.ndtri(np.minimum(tail * widths.mean() / widths, 0.5))
                ends = value - distances[0], value + distances[1]
            case s.Poisson(scale=scale):
                ends = (
                    (special.gammaincinv(value, tail) if value else 0) / scale,
                    special.gammainccinv(value + 1, tail) / scale,
                )
        lower[index], upper[index] = max(lower[index], ends[0]), min(upper[index], ends[1])
    return lower, upper


def _along_whole_line(calculator: Calculator, question: Question, line: Line) -> Tail | None:
    """A scan of the values where the counts are discrete enough to matter, and the limit of large counts."""
    model = line.model
    wanted = max(SMOOTH_COUNT, 2 * question.tail_z**2)
    if not line.is_rate:
        nodes, _ = line.even(line.walk(-FAR), line.walk(FAR), STEP, MOST_NODES)
        engine = calculator.exact([line.ensemble(value) for value in nodes], question.tail_z)
        return _highest_peak(engine, question, line, nodes, False) if engine else None
    once, twice = (line.ensemble(value).centre for value in (line.lowest, 2 * line.lowest))
    growing = model.observables.poisson & (twice > once)
    smooth = falling_root(lambda x: wanted - line.ensemble(x).centre[growing].min(initial=math.inf), wanted, 1e-2)
    end = min(max(smooth, line.lowest), float(model.upper[line.index]))
    nearby = calculator.elsewhere(line.ensemble(min(line.walk(3.0, line.lowest), end)).centre)
    reach = STEP * (MOST_NODES - 2)
    while reach > 10:
        nodes, _ = line.even(line.lowest, min(end, line.walk(reach, line.lowest)), STEP, MOST_NODES)
        if engine := nearby.exact([line.ensemble(value) for value in nodes[[0, -1]]], question.tail_z, MOST_IN_A_SCAN):
            found = _highest_peak(calculator.use(engine), question, line, nodes, nodes[-1] >= end)
            if end == model.upper[line.index]:
                return found
            return _with_large_counts(calculator, question, line, found, growing)
        reach /= 1.5
    return None


def _with_large_counts(
    calculator: Calculator, question: Question, line: Line, scanned: Tail, growing: NDArray[np.bool_]
) -> Tail:
    """As all counts grow, the likelihood ratio takes its asymptotic law. Another statistic is tried far out."""
    name = line.model.names[line.index]
    model = line.model
    if calculator.statistics.has_laws and growing[: model.bins].all() and model.upper[line.index] == math.inf:
        limit = special.log_ndtr(-math.sqrt(question.observed)) if question.observed > 0 else 0.0
        far = Tail(np.array([limit]), scanned.bound, f"{_how(scanned)}in the limit of large {name}")
        return max(scanned, far, key=lambda tail: tail.log_p[0])
    value = line.walk(2 * question.tail_z + 20)
    far = replace(_at(calculator, question, line.point(value), precise=True), note=f"at {name} = {value:.4g}")
    return replace(max(scanned, far, key=lambda tail: tail.log_p[0]), bound="lower")


def _highest_peak(engine: Engine, question: Question, line: Line, nodes: Array, complete: bool) -> Tail:
    @cache
    def log_p(value: float) -> float:
        distribution = engine.distribution(question.statistic, line.ensemble(value), tail_z=question.tail_z)
        return max(float(distribution.log_sf(question.observed)[0]), -1e4)

    logs = np.array([log_p(value) for value in nodes.tolist()])
    padded = np.pad(logs, 1, constant_values=-np.inf)
    candidates = [float(nodes[logs.argmax()])]
    # Between the nodes, a peak rises by less than STEP^2 / 8. It is polished unless it is flat.
    neighbours = np.array([padded[:-2], padded[2:]])
    peaks = (logs >= neighbours.max(axis=0)) & (logs > logs.max() - 0.1) & (logs - neighbours.min(axis=0) > 1e-5)
    for peak in sorted(np.flatnonzero(peaks).tolist(), key=lambda i: -logs[i])[:4]:
        ends = nodes[max(peak - 1, 0)], nodes[min(peak + 1, len(nodes) - 1)]
        options = {"xatol": 2e-3 * (ends[1] - ends[0])}
        candidates.append(float(optimize.minimize_scalar(lambda x: -log_p(x), bounds=ends, options=options).x))
    best = max(candidates, key=log_p)
    name = line.model.names[line.index]
    scope = "" if complete else f"a lower bound, from a scan of {name} in [{nodes[0]:.3g}, {nodes[-1]:.3g}]: "
    return Tail(np.array([log_p(best)]), None if complete else "lower", f"{scope}at {name} = {best:.4g}")


def _among_trials(calculator: Calculator, question: Question, lower: Array, upper: Array) -> Tail:
    """The best of a few points. It is computed again with other toys, so that the choice does not bias it upward."""
    points = {point.tobytes(): point for point in _trial_points(calculator, question.mu, lower, upper)}
    rough = {}
    for key, point in points.items():
        try:
            rough[key] = _at(calculator, question, point, precise=False).log_p[0]
        except NegativeMeanError:
            continue
    best = _at(calculator, question, points[max(rough, key=rough.__getitem__)], precise=True)
    count = len(calculator.floating)
    return Tail(
        best.log_p, "lower", f"a lower bound, from {len(rough)} trial points in {count} parameters: at the best"
    )


def _trial_points(calculator: Calculator, mu: float, lower: Array, upper: Array) -> list[Array]:
    """Along the change of the nuisance parameters that best mimics a signal, and the one that best scales all rates."""
    experiment = calculator.experiment
    model = calculator.experiment.model
    origin = experiment.observed.point(mu)
    null = experiment.observed.point(0.0)
    larger = experiment.null.centre.copy()
    larger[: model.bins] += (
        0.05 * np.sqrt(larger[: model.bins].sum()) * larger[: model.bins] / max(larger[: model.bins].sum(), 1e-300)
    )
    targets = experiment.asimov.point(0.1 * experiment.scale), experiment.profile_of(larger, null).point(0.0)
    points = [origin]
    for target in targets:
        direction = target - null
        direction[POI] = 0.0
        if size := model.observables.distance(model.means(null), model.means(null + direction)):
            points += [origin + step * direction / size for step in TRIAL_STEPS]
    return [np.where(model.fixed, origin, point.clip(lower, upper)) for point in points]


def _at(calculator: Calculator, question: Question, point: Array, *, precise: bool) -> Tail:
    """The p-value if the truth were at `point`. The engine is that of an experiment which saw those means."""
    key = (question, point.tobytes(), precise)
    if key not in calculator.kept:
        ensemble = Ensemble(question.mu, calculator.experiment.model.means(point))
        there = calculator.elsewhere(ensemble.centre, seed=int(precise))
        tail_z = 0.0 if isinstance(question.statistic, Count) else question.tail_z
        engine = there.listing([ensemble], tail_z, MOST_IN_A_SCAN)

        def compute() -> Tail:
            return Tail(engine.distribution(question.statistic, ensemble, tail_z=tail_z).log_sf(question.observed))

        calculator.kept[key] = engine, precise_tail(engine, question, compute) if precise else compute()
    engine, tail = calculator.kept[key]
    calculator.use(engine)
    return tail


def _how(tail: Tail) -> str:
    """The part of a note that says how far the search went."""
    scope, colon, _ = tail.note.rpartition(": ")
    return scope + colon
