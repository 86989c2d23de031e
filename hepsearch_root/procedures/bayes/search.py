"""The Bayesian search: on its own, or beside the frequentist one."""

from dataclasses import replace
from typing import Any

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.frequentist.goodness import goodness_of_fit
from hepsearch_root.procedures.bayes import conditional
from hepsearch_root.procedures.bayes.credible import complete_posterior, credible
from hepsearch_root.procedures.bayes.evidence import Evidence
from hepsearch_root.procedures.bayes.results import BayesResult
from hepsearch_root.procedures.bayes.settings import BayesSettings
from hepsearch_root.procedures.bayes.summaries import ConditionalTest
from hepsearch_root.procedures.diagnostics.diagnose import warnings_about_goodness
from hepsearch_root.procedures.method import Method, warnings_after
from hepsearch_root.procedures.outcome import ModelSummary
from hepsearch_root.procedures.search_results import SearchResult
from hepsearch_root.sampling.engine import Engine


def run_bayes(engine: Engine, evidence: Evidence, cl: float) -> BayesResult:
    def largest_error(tests: list[ConditionalTest]) -> float:
        return max(map(conditional.relative_mc_error, tests), default=0.0)

    tests = engine.to_precision(lambda: _tests(engine, evidence), largest_error)
    parts, warnings = _parts(evidence, tests, cl)
    goodness = goodness_of_fit(engine.experiment, evidence.settings.integration.seed, thorough=False)
    warnings = warnings_about_goodness(goodness) + warnings
    workspace = engine.experiment.workspace
    method = Method.of(engine, conditional.excess_statistic(engine).name)
    return BayesResult(
        **parts,
        goodness_of_fit=goodness,
        method=method,
        warnings=warnings_after(engine) + warnings,
        model=ModelSummary.of(workspace),
        provenance=method.provenance(workspace, goodness.seed, parts["integration"].seed),
    )


def with_bayes(result: SearchResult, engine: Engine, evidence: Evidence | None) -> SearchResult:
    """The finished search with the Bayesian parts, so that they change none of its numbers."""
    if evidence is None:
        return replace(result, warnings=[*result.warnings, "The Bayesian summary needs unblinded data: there is none."])
    parts, warnings = _parts(evidence, _tests(engine, evidence), result.levels.cl)
    provenance = result.method.provenance(
        engine.experiment.workspace, *result.provenance.seeds, parts["integration"].seed
    )
    return replace(result, **parts, warnings=result.warnings + warnings, provenance=provenance)


def evidence_for_search(engine: Engine, settings: BayesSettings) -> Evidence | None:
    """Made before the search, so that a refusal wastes no toys."""
    return None if engine.experiment.blinded else Evidence(engine.experiment, settings)


def _without_tests(evidence: Evidence) -> str | None:
    """Why the conditional tests have no meaning, if they have none."""
    try:
        evidence.experiment.require_rising_signal("it")
    except NotApplicableError as stop:
        return str(stop)
    return "it needs the Bayes factor" if evidence.without_factor else None


def _tests(engine: Engine, evidence: Evidence) -> list[ConditionalTest]:
    if _without_tests(evidence):
        return []
    tests = [conditional.composite_test(engine, evidence)]
    if mu := evidence.settings.alternative:
        tests.append(conditional.simple_test(engine, evidence, mu))
    return tests


def _parts(evidence: Evidence, tests: list[ConditionalTest], cl: float) -> tuple[dict[str, Any], list[str]]:
    warnings = evidence.list_warnings() + [
        warning for test in tests for warning in conditional.warnings_about_test(test)
    ]
    if obstacle := evidence.interval.why_no_regions(cl):
        warnings.append(
            f"There are no credible regions: under the prior {evidence.interval.prior}, {obstacle}. Choose a proper "
            "interval prior, such as intrinsic or uniform:0,10."
        )
    if reason := _without_tests(evidence):
        warnings.append(f"There is no conditional test: {reason}.")
    parts = {
        "bayes": None if evidence.without_factor else evidence.bayes_factor(),
        "posterior": None if evidence.without_factor else complete_posterior(evidence, cl),
        "credible": None if obstacle else credible(evidence, cl),
        "conditional_test": tests[0] if tests else None,
        "simple_test": tests[1] if tests[1:] else None,
        "integration": evidence.record(),
    }
    return parts, warnings
