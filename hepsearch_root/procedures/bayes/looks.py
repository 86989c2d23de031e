"""The evidence at each look at accumulating data, and the error rate of all the looks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from hepsearch_root.bayesian.marginal import check_unblinded
from hepsearch_root.bayesian.priors import Elicited
from hepsearch_root.errors import InputError
from hepsearch_root.frequentist.discovery import PValue, p_value
from hepsearch_root.frequentist.information import fisher_information, nominal_background
from hepsearch_root.frequentist.sequential import GaussianLooks, Looks, PoissonLooks
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.tails import z_from_log_p
from hepsearch_root.procedures.bayes.conditional import excess_statistic
from hepsearch_root.procedures.bayes.evidence import Evidence
from hepsearch_root.procedures.bayes.results import Look, LooksResult
from hepsearch_root.procedures.bayes.settings import BayesSettings
from hepsearch_root.procedures.method import Method, warnings_after
from hepsearch_root.procedures.outcome import ModelSummary, Provenance
from hepsearch_root.sampling.asymptotic import ENOUGH_EVENTS
from hepsearch_root.sampling.distributions import with_ties
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.proposals import effective_count

MOST_LOOKS = 100
LEAST_GROWTH = 1.001
"""A look must have this factor more information than the one before, or their correlation is singular."""


@dataclass(frozen=True)
class LookPlan:
    """`information` replaces that of the models. `planned` are later looks, as multiples of the last one's."""

    alpha: float
    information: Sequence[float] | None
    planned: Sequence[float]

    def check(self, taken: int) -> None:
        if not (taken and taken + len(self.planned) <= MOST_LOOKS):
            raise InputError(
                f"give from 1 to {MOST_LOOKS} looks, planned ones included, not {taken + len(self.planned)}"
            )
        if self.information is not None and len(self.information) != taken:
            raise InputError(f"there are {taken} looks, but {len(self.information)} values of the information")
        if any(later < LEAST_GROWTH * earlier for earlier, later in pairwise([1, *self.planned])):
            raise InputError(
                "planned looks are rising multiples of the last look's information, each above 1, such as 1.5,2"
            )

    def extended(self, values: Sequence[float]) -> Array:
        """The values of the looks taken, then of those planned."""
        for look, (earlier, later) in enumerate(pairwise(values), 2):
            if later < LEAST_GROWTH * earlier:
                raise InputError(
                    f"look {look} has no more information than look {look - 1} ({later:.4g} against {earlier:.4g}). "
                    "Each look must hold all the data so far, backgrounds included. If it does, give the information "
                    "of each look, such as its luminosity."
                )
        return np.append(values, values[-1] * np.array(self.planned))


def run_looks(names: Sequence[str], engines: Sequence[Engine], plan: LookPlan, settings: BayesSettings) -> LooksResult:
    for engine in engines:
        engine.experiment.require_rising_signal("the correlation between looks")
    experiments = [engine.experiment for engine in engines]
    _check_cumulative(experiments)
    taken = map(fisher_information, experiments) if plan.information is None else plan.information
    information = plan.extended(list(taken))
    law: Looks = GaussianLooks(information)
    if all(engine.is_exact and engine.experiment.is_plain_count for engine in engines):
        law = PoissonLooks(plan.extended(list(map(nominal_background, experiments))))
    log_alpha = math.log(plan.alpha)
    threshold = law.log_threshold(log_alpha)
    shares = (information / information[-1]).tolist()
    looks = []
    logs = []
    warnings = []
    for name, engine, share, stretch in zip(names, engines, shares, _exposures(experiments, plan), strict=False):
        prior = replace(settings.prior, scale=stretch) if isinstance(settings.prior, Elicited) else settings.prior
        evidence = Evidence(engine.experiment, replace(settings, prior=prior), complete=False)
        tail = _p_value(engine)
        log_p = tail.log10_p * math.log(10)
        logs.append(log_p)
        log_b01 = float(evidence.log_b01[0])
        with np.errstate(over="ignore"):
            b01 = float(np.exp(log_b01))
        looks.append(
            Look(
                name=name,
                information=share,
                p=tail.p,
                z=tail.z,
                overall_p=math.exp(law.log_rate(log_p)),
                crossed=log_p <= with_ties(threshold),
                b01=b01,
                log_b01=log_b01,
                log_b01_error=evidence.error(evidence.log_b01),
                p_h0=float(evidence.p_h0[0]),
                engine=engine.name,
            )
        )
        warnings += [f"Look {name}: {warning}" for warning in warnings_after(engine) + evidence.list_warnings()]
    looks += [Look(f"planned {k}", share) for k, share in enumerate(shares[len(looks) :], 1)]
    if isinstance(law, GaussianLooks) and len(looks) > 1 and effective_count(experiments[0]) < ENOUGH_EVENTS:
        warnings.append(
            "The counts are small, so the correlation between the looks is only roughly Gaussian, and the overall "
            "rates are approximate. The Bonferroni bound holds whatever the correlation."
        )
    workspaces = [experiment.workspace for experiment in experiments]
    notes = [note for engine in engines for note in Method.of(engine, "lr").notes]
    best = law.log_rate(min(logs))
    return LooksResult(
        looks=looks,
        alpha=plan.alpha,
        uncorrected_rate=math.exp(law.log_rate(log_alpha)),
        threshold_p=math.exp(threshold),
        threshold_z=z_from_log_p(threshold),
        corrected_rate=math.exp(law.log_rate(threshold)),
        overall_p=math.exp(best),
        overall_z=z_from_log_p(best),
        bonferroni_p=min(len(looks) * math.exp(min(logs)), 1.0),
        claimed=any(look.crossed for look in looks),
        law=law.name,
        prior=str(settings.prior),
        prior_odds=settings.prior_odds,
        seed=settings.integration.seed,
        model=ModelSummary(pois=workspaces[-1].pois, unit=workspaces[-1].unit),
        provenance=Provenance.of(*workspaces, seeds=[settings.integration.seed], notes=notes),
        warnings=warnings,
    )


def _p_value(engine: Engine) -> PValue:
    compute = partial(p_value, engine, excess_statistic(engine), engine.experiment.null)
    return engine.to_precision(compute, PValue.relative_error)


def _check_cumulative(experiments: Sequence[Experiment]) -> None:
    for experiment in experiments:
        check_unblinded(experiment)
    if len({experiment.workspace.unit for experiment in experiments}) > 1:
        raise InputError("the looks must share one signal strength, but only some of them count the signal in events")
    totals = [float(experiment.workspace.data.counts.sum()) for experiment in experiments]
    for look, (earlier, later) in enumerate(pairwise(totals), 2):
        if later < earlier:
            raise InputError(
                f"look {look} has {later:g} events, fewer than the {earlier:g} of look {look - 1}. Each look must hold "
                "all the data so far: give running totals."
            )


def _exposures(experiments: Sequence[Experiment], plan: LookPlan) -> list[float]:
    """What keeps a user's prior the same at every look. In events, it describes the signal at the final look."""
    if experiments[0].workspace.unit != "events":
        return [1.0] * len(experiments)
    taken = map(nominal_background, experiments) if plan.information is None else plan.information
    exposures = plan.extended(list(taken))
    return (exposures / exposures[-1]).tolist()
