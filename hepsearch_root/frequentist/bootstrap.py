"""The adjusted plug-in p-value: the plug-in p-value taken as a statistic, and bootstrapped again."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from hepsearch_root.fitting.fits import Fits, Rows
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.newton import Status
from hepsearch_root.frequentist.calculator import Calculator
from hepsearch_root.frequentist.nuisance_line import Line
from hepsearch_root.frequentist.tails import LOG_CERTAIN, Question, Tail, plug_in, precise_tail
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.sampling import importance
from hepsearch_root.sampling.distributions import Weighted
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.failures import check_failures
from hepsearch_root.sampling.proposals import tilted_mixtures
from hepsearch_root.sampling.statistics import Statistic
from hepsearch_root.sampling.toy_loop import CHUNK, Chunk, ToyArchive, ToyLoop, ToyResults

REACH = 5.0
STEP = 0.5
"""The extent and spacing, in standard deviations, of the table of second-level distributions."""

_STREAM = 2
"""Keeps the random numbers of the second level apart from those of the first."""

_BELOW_OBSERVED = 15.0
"""A second-level p-value that is e^15 times below the observed one need not be known better than that."""


def adjusted_plug_in(calculator: Calculator, question: Question) -> Tail:
    """With one nuisance parameter and few outcomes, the full double bootstrap. Otherwise its fast version."""
    if not calculator.floating:
        return plug_in(calculator, question)
    if len(calculator.floating) == 1 and (found := _double_bootstrap(calculator, question)):
        return found
    return _fast_double_bootstrap(calculator, question)


@dataclass(frozen=True, eq=False)
class PlugInP(Statistic):
    """-ln of each dataset's own plug-in p-value.

    For a given value of the statistic, that is smooth in the nuisance parameter. So it is interpolated between the
    `distributions` at the `nodes` of a line, which lets a few sums stand for one for each dataset.
    """

    question: Question
    line: Line
    nodes: Array
    distributions: list[Weighted]
    floor: float
    name = "plug-in p-value"

    def values(self, fits: Fits, rows: Rows) -> Array:
        values = self.question.statistic.values(fits, rows)
        fitted = fits.fitter.fit(fits.data[rows], self.line.origin, self.question.mu).points[:, self.line.index]
        place = self.line.coordinate(fitted.clip(*self.nodes[[0, -1]]))
        nodes = self.line.coordinate(self.nodes)
        first = (np.searchsorted(nodes, place) - 2).clip(0, len(nodes) - 4)
        found = np.zeros(len(rows))
        for i, distribution in enumerate(self.distributions):
            near = np.flatnonzero((first <= i) & (i < first + 4))
            share = np.ones(len(near))
            for other in first[near] + np.arange(4)[:, None]:  # Lagrange's cubic
                gap = nodes[i] - nodes[other]
                share *= np.divide(place[near] - nodes[other], gap, out=np.ones(len(near)), where=other != i)
            found[near] -= share * distribution.log_tails(values[near]).clip(self.floor)
        return found


def _double_bootstrap(calculator: Calculator, question: Question) -> Tail | None:
    line = Line(calculator.experiment, question.mu, calculator.floating[0])
    ensemble = calculator.experiment.profiled.at(question.mu)
    nodes = line.graded(line.walk(-REACH), line.walk(REACH), STEP)
    ensembles = [line.ensemble(value) for value in nodes]
    if len(nodes) < 4 or not (engine := calculator.exact(ensembles, question.tail_z)):
        return None
    first = engine.distribution(question.statistic, ensemble, tail_z=question.tail_z).log_p()[0]
    if first[0] == -math.inf or first[0] > LOG_CERTAIN:
        return Tail(first)
    second = [engine.distribution(question.statistic, each, tail_z=question.tail_z) for each in ensembles]
    listed = [each for each in second if isinstance(each, Weighted)]
    statistic = PlugInP(question, line, nodes, listed, first[0] - _BELOW_OBSERVED)
    return Tail(engine.distribution(statistic, ensemble, tail_z=question.tail_z).log_p()[0], note="double bootstrap")


def _fast_double_bootstrap(calculator: Calculator, question: Question) -> Tail:
    """Davidson and MacKinnon's: each first-level toy has one second-level toy, and those are pooled."""
    engine = calculator.archived_toys()
    ensemble = calculator.experiment.profiled.at(question.mu).alone()
    second_level = _SecondLevel(calculator, question, ensemble)

    def compute() -> Tail:
        first = engine.distribution(question.statistic, ensemble, tail_z=question.tail_z)
        log_p, unreached = first.log_p()
        if unreached or log_p[0] > LOG_CERTAIN:
            return Tail(log_p, "upper" if unreached else None)
        second = second_level.distribution(2 * engine.count)
        matched = [second.upper_quantile(math.exp(level))[replica] for replica, level in enumerate(log_p)]
        adjusted = first.log_sf(matched)
        return Tail(adjusted) if adjusted[0] > -math.inf else Tail(log_p, "upper")

    tail = precise_tail(engine, question, compute)
    check_failures(second_level.status_counts)
    note = "fast double bootstrap"
    if failed := second_level.status_counts[Status.FAILED]:
        note += f", {failed:,} second-level fits failed"
    return replace(tail, note=note)


@dataclass(frozen=True, eq=False)
class _Resampling:
    """What a worker needs for second-level toys. `starts` are the observed fits, and `slope` is that of the tilt."""

    fitter: Fitter
    starts: dict[float | None, Array]
    question: Question
    slope: Array


class _SecondLevel:
    """Toys around the fits of other toys. Every other one is tilted toward the tail, from where its own fit lies.

    Tilting the pool as a whole would, with many parameters, put all the weight on a few of those fits.
    """

    def __init__(self, calculator: Calculator, question: Question, ensemble: Ensemble) -> None:
        experiment = calculator.experiment
        starts = {mu: experiment.observed.point(mu) for mu in (None, question.mu)}
        slope = tilted_mixtures(experiment, ensemble, question.tail_z)[-1].slope
        sought = "a deficit" if question.statistic.seeks_deficit else "an excess"
        self._loop = ToyLoop(
            label=f"second-level toys at {float(question.mu)!r}, for {sought} in {question.statistic.name}",
            simulate=_resample,
            context=_Resampling(experiment.fitter, starts, question, slope),
            means=ensemble.centre,
            seed=calculator.settings.toys.seed,
            stream=_STREAM,
            executor=experiment.executor,
            archive=calculator.archive or ToyArchive(),
        )
        self.status_counts: Counter[Status] = Counter()

    def distribution(self, count: int) -> Weighted:
        toys = self._loop.run(CHUNK * math.ceil(count / CHUNK))
        self.status_counts = toys.status_counts
        values, logs = toys.values.T
        pairs = np.arange(len(values)) // 2
        context = self._loop.context
        return Weighted(values, importance.jackknifed(logs, pairs), context.question.observed, context.fitter.noise)


def _resample(context: _Resampling, chunk: Chunk) -> ToyResults:
    """The statistic of each second-level toy, and its log weight."""
    fitter = context.fitter
    starts = context.starts
    mu = context.question.mu
    observables = fitter.model.observables
    rng = chunk.generator()
    first = fitter.fit(observables.sample(chunk.means, rng, chunk.size), starts[mu], mu)
    means = fitter.model.means(first.points)
    tilted, log_norms = importance.exponential_tilt(observables, means, context.slope)
    means[::2] = tilted[::2]
    fits = Fits(fitter, observables.sample(means, rng, chunk.size), lambda held: starts.get(held, starts[None]))
    values = context.question.statistic.values(fits, fits.all_rows)
    log_ratios = [np.zeros(chunk.size), fits.data.values @ context.slope - log_norms]
    logs = importance.log_weights(log_ratios, counts=[1, 1])
    return ToyResults(np.column_stack([values, logs]), fits.status_counts + Counter(map(Status, first.status.tolist())))
