"""The asymptotic engine: distributions from the large-sample laws, with no datasets."""

import math

import numpy as np

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.fitting.fitter import NEWTON_NOISE
from hepsearch_root.sampling.distributions import Asymptotic, Distribution, GaussianLaw
from hepsearch_root.sampling.engine import Engine, Resolution
from hepsearch_root.sampling.ensembles import Condition, Ensemble
from hepsearch_root.sampling.proposals import effective_count
from hepsearch_root.sampling.statistics import Q0, Statistic

ENOUGH_EVENTS = 25
"""The effective count below which the large-sample laws can be off by over 5% in a limit, or 0.1 in Z."""


class AsymptoticEngine(Engine):
    name = "asymptotic"
    has_datasets = False

    @property
    def resolution(self) -> Resolution:
        return Resolution(noise=NEWTON_NOISE if self.experiment.model.has_nuisances else 0.0)

    def distribution(
        self, statistic: Statistic, ensemble: Ensemble, *, beside: Ensemble | None = None, tail_z: float = 0.0
    ) -> Distribution:
        if not ensemble.is_simple:
            raise NotApplicableError(
                "asymptotic formulae give a law, not datasets, so they have no predictive ensemble"
            )
        law, centre = statistic.law(self.experiment, ensemble)
        if ensemble.condition is None:
            return Asymptotic(law, centre)
        threshold = self._threshold(law, ensemble.condition)
        bounds = (threshold, math.inf) if ensemble.condition.rejected else (-math.inf, threshold)
        return Asymptotic(law, centre, bounds)

    def list_warnings(self) -> list[str]:
        if not self.experiment.is_linear:
            return [
                f"Asymptotic formulae may be wrong here: the yields are not linear in {self._nonlinear_names}, so "
                "Wilks's theorem need not hold at any count. The default engine, auto, uses exact sums or toys."
            ]
        if (count := effective_count(self.experiment)) >= ENOUGH_EVENTS:
            return []
        return [
            f"Asymptotic formulae may be wrong here: the signal sits on about {np.round(count, 2):.3g} effective "
            "background events. The default engine, auto, uses exact sums or toys."
        ]

    @property
    def _nonlinear_names(self) -> str:
        model = self.experiment.model
        return ", ".join(model.names[index] for index in model.nonlinear[:5])

    def _threshold(self, law: GaussianLaw, condition: Condition) -> float:
        """The test's threshold on the law's axis: as far from the observation as it is in the signed root of q0."""
        if not isinstance(condition.statistic, Q0):
            raise NotApplicableError("asymptotic formulae can only condition on the test of q0")
        self.experiment.require_rising_signal("the asymptotic law of a conditional result", any_range=True)
        z = math.sqrt(condition.threshold[0])
        observed = self.experiment.observed_z
        return law.position + z - (observed if observed > 0 else min(law.position, 0.0))
