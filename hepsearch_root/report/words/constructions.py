"""The words for p-value methods, Neyman constructions and repeated experiments."""

from hepsearch_root.procedures.calibration.results import Repetition
from hepsearch_root.procedures.method import Method
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words.search_methods import COWAN

P_VALUES = {
    "asymptotic": f"the formulae of {COWAN}",
    "conditioning": "the binomial test given the sum of the counts in the signal region and the sideband",
    "supremum": "the largest p-value over the nuisance parameters",
    "confidence_interval": "the largest over a confidence set for them, plus that set's error rate (Berger and Boos)",
    "plug_in": "the nuisance parameters at their background-only fit",
    "adjusted_plug_in": "the plug-in p-value, calibrated by a second bootstrap",
    "prior_predictive": "the average over what the auxiliary measurements alone say of the nuisance parameters",
    "posterior_predictive": "the average over their background-only posterior",
    "posterior_discrepancy": "that average for a discrepancy between data and prediction",
}


ORDERINGS = {
    "central": "central",
    "density": "probability-density",
    "likelihood_ratio": "likelihood-ratio (Feldman-Cousins)",
    "upper": "upper-limit",
    "lower": "lower-limit",
}


def engines(method: Method) -> str:
    """For the record of several computations."""
    used = [words for name, words in say.ENGINES.items() if name in method.engine]
    toys = f" ({method.total_toys:,} in all)" if method.total_toys else ""
    return f"Distributions are from {say.listed(used)}{toys}." if used else ""


def given_outcome(given: str | None) -> str | None:
    return given and f"The ensemble is restricted to the data for which the test gives {given}."


def with_nuisances(treatment: str | None) -> str:
    return "" if treatment in (None, "none") else f", with the nuisance parameters {treatment},"


def basis(result: Repetition) -> str:
    """What a method was run on."""
    if result.engine == "toys":
        return f"{result.datasets:,} toys"
    return f"an exact sum over {result.datasets:,} outcomes"


def repetition(result: Repetition, subject: str) -> str:
    truth = say.listed([f"{name} = {value:.4g}" for name, value in result.truth.items()], 4)
    if truth:
        return f"{subject} is from {basis(result)}, with the true nuisance parameters at {truth}."
    return f"{subject} is from {basis(result)}."
