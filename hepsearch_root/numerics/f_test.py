"""The likelihood-ratio F-test: the simplest of a sequence of nested models that the data do not ask to extend."""

from collections.abc import Iterable
from dataclasses import dataclass

from scipy import special

LEVEL = 0.05
"""A model is extended if the gain has a p-value below this."""

LOOK_AHEAD = 2
"""So many extensions in a row must fail. One can fail by symmetry, as an odd term does on an even spectrum."""


@dataclass(frozen=True)
class Candidate:
    """A fitted model: its number of free parameters, and -2 ln of its likelihood, up to a constant common to all."""

    name: str
    parameters: int
    deviance: float


@dataclass(frozen=True)
class Step:
    """One comparison. `p` is the probability of so large a gain in likelihood if the `simple` model is true."""

    simple: Candidate
    extended: Candidate
    p: float


@dataclass(frozen=True)
class Choice:
    """The model that was chosen, and the comparisons that led to it."""

    chosen: Candidate
    steps: tuple[Step, ...]

    def __str__(self) -> str:
        """The steps, each model with its deviance."""
        first = self.steps[0].simple if self.steps else self.chosen
        parts = [f"{first.name} has the deviance {first.deviance:.1f}"]
        for step in self.steps:
            p = f"p = {step.p:.2g}" if step.p > 1e-300 else "p < 1e-300"
            parts.append(f"{step.extended.name} has {step.extended.deviance:.1f} ({p} against {step.simple.name})")
        return "; ".join(parts)


def f_test(candidates: Iterable[Candidate]) -> Choice:
    """Choose among one or more `candidates`, each of which contains the one before.

    The fall in deviance is compared with a chi-square law, with a degree of freedom for each added parameter (Wilks).
    The candidates are read only as far as needed, so a generator can fit them on demand.

    >>> f_test([Candidate("line", 2, 80.0), Candidate("parabola", 3, 41.0), Candidate("cubic", 4, 40.5)]).chosen.name
    'parabola'
    """
    remaining = iter(candidates)
    chosen = next(remaining)
    steps = []
    failures = 0
    for candidate in remaining:
        gain = max(chosen.deviance - candidate.deviance, 0.0)  # a nested model is better only by rounding
        p = float(special.chdtrc(candidate.parameters - chosen.parameters, gain))
        steps.append(Step(chosen, candidate, p))
        if p < LEVEL:
            chosen = candidate
            failures = 0
        else:
            failures += 1
        if failures == LOOK_AHEAD:
            break
    return Choice(chosen, tuple(steps))
