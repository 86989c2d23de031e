"""The p-value methods, by name."""

from collections.abc import Callable
from dataclasses import dataclass

from hepsearch_root.frequentist import supremum, tails
from hepsearch_root.frequentist.bootstrap import adjusted_plug_in
from hepsearch_root.frequentist.calculator import Calculator
from hepsearch_root.frequentist.tails import Question, Tail
from hepsearch_root.procedures.comparison import predictive


@dataclass(frozen=True)
class PValueMethod:
    """`nuisances` says what it does with the nuisance parameters.

    Most methods look for the tail of an excess, and do not serve a two-sided test or a signal that turns back.
    """

    compute: Callable[[Calculator, Question], Tail]
    nuisances: str
    serves_any_signal: bool = False

    def answer(self, calculator: Calculator, question: Question) -> Tail:
        if not self.serves_any_signal:
            calculator.experiment.require_rising_signal("this method", any_range=question.mu == 0)
        return self.compute(calculator, question)


P_VALUES = {
    "asymptotic": PValueMethod(tails.asymptotic, "profiled", serves_any_signal=True),
    "conditioning": PValueMethod(tails.conditioning, "conditioned out"),
    "supremum": PValueMethod(supremum.supremum, "worst case"),
    "confidence_interval": PValueMethod(supremum.confidence_interval, "worst case in a confidence set"),
    "plug_in": PValueMethod(tails.plug_in, "profiled", serves_any_signal=True),
    "adjusted_plug_in": PValueMethod(adjusted_plug_in, "profiled"),
    "prior_predictive": PValueMethod(predictive.prior_predictive, "marginalised"),
    "posterior_predictive": PValueMethod(predictive.posterior_predictive, "marginalised over the posterior"),
    "posterior_discrepancy": PValueMethod(predictive.posterior_discrepancy, "marginalised over the posterior"),
}
