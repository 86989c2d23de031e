"""The tables of the Bayesian search. `poi` names the tested parameter."""

import math
from collections.abc import Iterator
from typing import Any

from hepsearch_root.frequentist.inversion import Interval
from hepsearch_root.procedures.bayes import summaries as s
from hepsearch_root.report.listings.common import pair_cell
from hepsearch_root.report.words.phrases import counted, power_of_log
from hepsearch_root.results import Cell, Table, cell_text

Rows = list[tuple[Cell, ...]]


def printed(result: Any) -> Iterator[Table]:
    """For a `BayesResult`, or a search with the same parts."""
    poi = result.model.poi
    if result.bayes:
        yield from _factor(result.bayes)
        yield _posterior(result.posterior, poi)
    if result.credible:
        yield from _credible(result.credible, poi)
    for test in result.conditional_test, result.simple_test:
        if test:
            yield _conditional_test(test, poi)
    if result.integration.parameters:
        yield _integration(result.integration)


def exp_cell(log: float) -> Cell:
    """A number from its natural logarithm, also where a float cannot hold it."""
    return power_of_log(log) or math.exp(log)


def _factor(found: s.BayesFactor) -> Iterator[Table]:
    odds = "even prior odds" if found.prior_odds == 1 else f"prior odds {found.prior_odds:g}"
    p_h0 = found.p_h0 or exp_cell(found.log_b01 + math.log(found.prior_odds))
    main: Rows = [
        ("B01, background over signal", exp_cell(found.log_b01)),
        ("B10", exp_cell(-found.log_b01)),
        ("ln B01", found.log_b01, found.log_b01_error),
        (f"P(H0 | data), {odds}", p_h0, found.p_h0_error),
        (f"evidence for {found.favours}", found.evidence),
    ]
    yield Table.compact(f"Bayes factor (prior: {found.prior})", ("", "value", "MC error"), main)
    others: Rows = [
        ("least B01 of any prior", exp_cell(found.log_likelihood_bound)),
        ("least B01 of a non-increasing prior", exp_cell(found.log_nonincreasing_bound)),
        ("Ockham factor", found.ockham_factor),
    ]
    stretched = dict(zip(found.by_scale.scale, found.by_scale.log_b01, strict=True))
    for scale, words in (0.1, "narrower"), (10.0, "wider"):
        if scale in stretched:
            others.append((f"B01, prior 10 times {words}", exp_cell(stretched[scale])))
    yield Table("Dependence on the prior", ("", "value"), others)


def _posterior(found: s.CompletePosterior, poi: str) -> Table:
    rows: Rows = [
        (f"mass at {poi} = 0", found.p_h0),
        (f"median of {poi}, given a signal", found.median),
        (f"{100 * found.cl:g}% central interval, given a signal", str(found.central)),
    ]
    return Table(f"Complete posterior (prior: {found.prior})", ("", "value"), rows)


def _credible(found: s.Credible, poi: str) -> Iterator[Table]:
    def row(words: str, name: str) -> tuple[Cell, ...]:
        value = getattr(found, name)
        alpha = None
        if test := found.significance.get(name):
            alpha = ("< " if test.is_bound else "") + cell_text(test.alpha)
        return words, str(value) if isinstance(value, Interval) else value, pair_cell(found.errors.get(name)), alpha

    rows = [
        *(row(f"{name} limit", name) for name in ("upper", "lower")),
        *(row(name, name) for name in ("median", "central", "hpd", "likelihood", "intrinsic")),
    ]
    level = f"{100 * found.cl:g}%"
    columns = ("", "value", "MC error", "leaves out 0 at alpha")
    yield Table.compact(
        f"Credible regions for {poi}, {level} (prior: {found.prior})", columns, rows, "credible regions"
    )
    limits = [(name, "improper" if limit is None else limit) for name, limit in found.upper_by_prior.items()]
    yield Table(f"Upper limit by prior, {level}", ("prior", "upper limit"), limits)


def _conditional_test(found: s.ConditionalTest, poi: str) -> Table:
    against = "any signal, weighted by the prior" if found.mu is None else f"{poi} = {found.mu:g}"
    rows: Rows = [
        ("p-value of the background", found.p0, found.p0_error),
        ("p-value of the alternative", found.p1, found.p1_error),
        ("B01", found.b01),
        ("decision", "reject the background" if found.rejected else "accept the background"),
        (f"conditional type {found.error_type} error", found.error),
    ]
    name = "conditional test" if found.mu is None else "simple test"
    return Table.compact(f"Conditional test against {against} ({found.engine})", ("", "value", "MC error"), rows, name)


def _integration(found: s.IntegrationRecord) -> Table:
    rows = [("method", f"{found.method}, over {counted(found.parameters, 'nuisance parameter')}")]
    if found.samples:
        rows.append(("samples", f"{found.samples:,}, {found.effective_size:,.0f} effective, seed {found.seed}"))
    rows += [("prior", sentence) for sentence in found.priors]
    return Table("Integration", ("", ""), rows)
