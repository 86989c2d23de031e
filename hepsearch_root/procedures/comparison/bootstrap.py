"""The adjusted plug-in p-value: the plug-in p-value taken as a statistic, and bootstrapped again."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hepsearch_root.fitting.fits import Fits, Rows
from hepsearch_root.fitting.newton import Status
from hepsearch_root.model.data import Data
from hepsearch_root.model.spec import Array
from hepsearch_root.procedures.comparison.bench import Bench
from hepsearch_root.procedures.comparison.lines import Line
from hepsearch_root.procedures.comparison.tails import Question, Tail, plug_in, settled
from hepsearch_root.sampling.distributions import Weighted
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.statistics import Statistic

REACH, STEP = 5.0, 0.5
"""The extent and spacing, in standard deviations, of the table of second-level distributions."""

SECOND_LEVEL_POINTS = 2000

_BELOW_OBSERVED = 15.0
"""A second-level p-value that is e^15 times below the observed one need not be known better than that."""


def adjusted_plug_in(bench: Bench, question: Question) -> Tail:
    """With one nuisance parameter and few outcomes, the full double bootstrap. Otherwise its fast version."""
    if not bench.floating:
        return plug_in(bench, question)
    if len(bench.floating) == 1 and (found := _double_bootstrap(bench, question)):
        return found
    return _fast_double_bootstrap(bench, question)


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
        place, nodes = self.line.coordinate(fitted.clip(*self.nodes[[0, -1]])), self.line.coordinate(self.nodes)
        first, found = (np.searchsorted(nodes, place) - 2).clip(0, len(nodes) - 4), np.zeros(len(rows))
        for i, distribution in enumerate(self.distributions):
            near = np.flatnonzero((first <= i) & (i < first + 4))
            share = np.ones(len(near))
            for other in first[near] + np.arange(4)[:, None]:  # Lagrange's cubic
                gap = nodes[i] - nodes[other]
                share *= np.divide(place[near] - nodes[other], gap, out=np.ones(len(near)), where=other != i)
            found[near] -= share * distribution.log_tails(values[near]).clip(self.floor)
        return found


def _double_bootstrap(bench: Bench, question: Question) -> Tail | None:
    line, ensemble = Line(bench.experiment, question.mu, bench.floating[0]), bench.experiment.profiled.at(question.mu)
    nodes = line.graded(line.walk(-REACH), line.walk(REACH), STEP)
    ensembles = [line.ensemble(value) for value in nodes]
    if len(nodes) < 4 or not (engine := bench.exact(ensembles, question.depth)):
        return None
    first = engine.distribution(question.statistic, ensemble, depth=question.depth).log_p()[0]
    if first[0] == -math.inf or first[0] > -1e-12:
        return Tail(first)
    second = [engine.distribution(question.statistic, each, depth=question.depth) for each in ensembles]
    listed = [each for each in second if isinstance(each, Weighted)]
    statistic = PlugInP(question, line, nodes, listed, first[0] - _BELOW_OBSERVED)
    return Tail(engine.distribution(statistic, ensemble, depth=question.depth).log_p()[0], note="double bootstrap")


def _fast_double_bootstrap(bench: Bench, question: Question) -> Tail:
    """Davidson and MacKinnon's: the second-level toys of all first-level ones are pooled into one distribution."""
    experiment, engine = bench.experiment, bench.toys()
    model, ensemble = experiment.model, experiment.profiled.at(question.mu).alone()
    toys = model.observables.sample(
        ensemble.centre, np.random.default_rng(bench.choices.toys.seed), SECOND_LEVEL_POINTS
    )
    pooled = Ensemble(question.mu, _fitted_means(bench, toys, question.mu), name=f"second level at {question.mu!r}")

    def compute() -> Tail:
        first, second = (engine.distribution(question.statistic, x, depth=question.depth) for x in (ensemble, pooled))
        log_p, unreached = first.log_p()
        if unreached or log_p[0] > -1e-12:
            return Tail(log_p, "upper" if unreached else None)
        matched = [second.upper_quantile(math.exp(level))[replica] for replica, level in enumerate(log_p)]
        adjusted = first.log_sf(matched)
        return Tail(adjusted) if adjusted[0] > -math.inf else Tail(log_p, "upper")

    return replace(settled(engine, compute), note="fast double bootstrap")


def _fitted_means(bench: Bench, toys: Data, mu: float) -> Array:
    experiment = bench.experiment
    found = experiment.fitter.fit(toys, experiment.observed.point(mu), mu)
    return experiment.model.means(found.points[found.status != Status.IMPOSSIBLE])
