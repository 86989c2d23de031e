"""The null distribution of a p-value: is the method exact, conservative or liberal?"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from hepsearch_root.frequentist.calculator import Calculator
from hepsearch_root.frequentist.tails import Question
from hepsearch_root.numerics.replicas import Replicas, error, estimate
from hepsearch_root.numerics.tails import log_p_from_z
from hepsearch_root.procedures.calibration.datasets import Wanted
from hepsearch_root.procedures.calibration.repetition import Repeater
from hepsearch_root.procedures.calibration.results import Calibration
from hepsearch_root.procedures.comparison.p_values import P_VALUES
from hepsearch_root.sampling.distributions import with_ties

ALPHAS = (0.1, 0.05, 0.01, *(math.exp(log_p_from_z(z)) for z in (3, 4, 5)))

VERDICTS = ("liberal", "conservative", "exact within errors", "exact")
"""The first of these that any level gets is the verdict of all."""


def run_calibration(repeater: Repeater, name: str, alphas: list[float] | None) -> Calibration:
    alphas = sorted(alphas or ALPHAS, reverse=True)
    found = repeater.run(partial(_log_p, name), [Wanted(repeater.family.at(0.0), alpha) for alpha in alphas])
    logs = np.array([-math.inf if output is None else output for output in found.outputs])
    pairs = zip(found.datasets.draws, alphas, strict=True)
    sizes = [draw.probability(logs <= with_ties(math.log(alpha))) for draw, alpha in pairs]
    verdicts = [_verdict(size, alpha) for size, alpha in zip(sizes, alphas, strict=True)]
    result = Calibration(
        name=name,
        alpha=alphas,
        size=[estimate(size) for size in sizes],
        size_errors=[error(size) or 0.0 for size in sizes] if found.datasets.engine == "toys" else None,
        verdicts=verdicts,
        verdict=min(verdicts, key=VERDICTS.index),
        **found.record,
    )
    nuisances = P_VALUES[name].nuisances if repeater.calculator.floating else "none"
    return replace(result, method=replace(result.method, nuisances=nuisances))


def _log_p(name: str, calculator: Calculator) -> float:
    return estimate(P_VALUES[name].answer(calculator, Question.of_discovery(calculator)).log_p)


def _verdict(size: Replicas, alpha: float) -> str:
    spread = error(size)
    if abs(size[0] - alpha) <= max(0.01 * alpha, 3 * (spread or 0.0)):
        return "exact" if spread is None else "exact within errors"
    return "liberal" if size[0] > alpha else "conservative"
