"""The parts of a Bayesian result. Every `*_error` is the error of the integration or of the toys, or `None`."""

import math
from dataclasses import dataclass

from hepsearch_root.frequentist.inversion import Interval
from hepsearch_root.results import Cell, Result, Table, cell_text


def power_cell(log: float) -> Cell:
    """A number from its logarithm, also where a float cannot hold it."""
    return f"10^{log / math.log(10):.1f}" if 700 < abs(log) < math.inf else math.exp(log)


@dataclass(frozen=True)
class ScaleCurve:
    """ln B01 with the prior stretched in mu by each `scale`. The prior as given has the scale 1."""

    scale: list[float]
    log_b01: list[float]


@dataclass(frozen=True, repr=False)
class BayesFactor(Result):
    """The evidence for background only (H0) against a signal (H1).

    `p_h0` is P(H0 | data) for the `prior_odds` P(H0) / P(H1). `evidence` is Kass and Raftery's wording for the
    hypothesis that B01 `favours`: "signal" or "background". No prior in mu gives a B01 below `likelihood_bound`, and
    no non-increasing one below `nonincreasing_bound`. `ockham_factor` is B01 over the likelihood bound.
    """

    prior: str
    prior_odds: float
    b01: float
    b10: float
    log_b01: float
    log_b01_error: float | None
    p_h0: float
    p_h0_error: float | None
    favours: str
    evidence: str
    likelihood_bound: float
    nonincreasing_bound: float
    log_likelihood_bound: float
    log_nonincreasing_bound: float
    ockham_factor: float
    by_scale: ScaleCurve

    def tables(self) -> list[Table]:
        odds = "even prior odds" if self.prior_odds == 1 else f"prior odds {self.prior_odds:g}"
        p_h0 = self.p_h0 or power_cell(self.log_b01 + math.log(self.prior_odds))
        main: list[tuple[Cell, ...]] = [
            ("B01, background over signal", power_cell(self.log_b01)),
            ("B10", power_cell(-self.log_b01)),
            ("ln B01", self.log_b01, self.log_b01_error),
            (f"P(H0 | data), {odds}", p_h0, self.p_h0_error),
            (f"evidence for {self.favours}", self.evidence),
        ]
        stretched = dict(zip(self.by_scale.scale, self.by_scale.log_b01, strict=True))
        others: list[tuple[Cell, ...]] = [
            ("least B01 of any prior", power_cell(self.log_likelihood_bound)),
            ("least B01 of a non-increasing prior", power_cell(self.log_nonincreasing_bound)),
            ("Ockham factor", self.ockham_factor),
            *(
                (f"B01, prior 10 times {words}", power_cell(stretched[scale]))
                for scale, words in ((0.1, "narrower"), (10.0, "wider"))
                if scale in stretched
            ),
        ]
        return [
            Table.compact(f"Bayes factor (prior: {self.prior})", ("", "value", "MC error"), main),
            Table("Dependence on the prior", ("", "value"), others),
        ]


@dataclass(frozen=True)
class Density:
    """A posterior density of mu > 0, which integrates to 1, and the marginal likelihood relative to its peak."""

    mu: list[float]
    density: list[float]
    likelihood: list[float]


@dataclass(frozen=True, repr=False)
class CompletePosterior(Result):
    """Berger's figure 1: the mass `p_h0` at mu = 0, and the posterior of mu given a signal, under the test's prior."""

    prior: str
    cl: float
    p_h0: float
    median: float
    central: Interval
    upper: float
    curve: Density

    def tables(self) -> list[Table]:
        rows: list[tuple[Cell, ...]] = [
            ("mass at mu = 0", self.p_h0),
            ("median of mu, given a signal", self.median),
            (f"{100 * self.cl:g}% central interval, given a signal", str(self.central)),
        ]
        return [Table(f"Complete posterior (prior: {self.prior})", ("", "value"), rows)]


@dataclass(frozen=True)
class RegionTest:
    """The smallest `alpha` at which the 1 - alpha region leaves out mu = 0. With `is_bound`, it is smaller still."""

    alpha: float
    is_bound: bool


@dataclass(frozen=True, repr=False)
class Credible(Result):
    """Limits and regions that each hold the share `cl` of the posterior under the interval prior.

    A region with holes is given as its hull, and `pieces` has the parts. `errors` has the errors of each one's ends.
    `significance` is the Bayesian significance test of each region that can hold mu = 0. `upper_by_prior` is the upper
    limit under each objective prior, or `None` if that posterior is improper.
    """

    prior: str
    cl: float
    upper: float
    lower: float
    median: float
    central: Interval
    hpd: Interval
    likelihood: Interval
    intrinsic: Interval
    pieces: dict[str, tuple[tuple[float, float], ...]]
    errors: dict[str, tuple[float, ...]]
    significance: dict[str, RegionTest]
    upper_by_prior: dict[str, float | None]
    curve: Density

    def tables(self) -> list[Table]:
        def row(words: str, name: str) -> tuple[Cell, ...]:
            value, errors, test = getattr(self, name), self.errors.get(name), self.significance.get(name)
            return (
                words,
                str(value) if isinstance(value, Interval) else value,
                ", ".join(f"{each:.2g}" for each in errors) if errors else None,
                "< " * test.is_bound + cell_text(test.alpha) if test else None,
            )

        rows = [
            *(row(f"{name} limit", name) for name in ("upper", "lower")),
            *(row(name, name) for name in ("median", "central", "hpd", "likelihood", "intrinsic")),
        ]
        level, columns = f"{100 * self.cl:g}%", ("", "value", "MC error", "leaves out 0 at alpha")
        limits = [(name, "improper" if limit is None else limit) for name, limit in self.upper_by_prior.items()]
        return [
            Table.compact(f"Credible regions for mu, {level} (prior: {self.prior})", columns, rows),
            Table(f"Upper limit by prior, {level}", ("prior", "upper limit"), limits),
        ]


@dataclass(frozen=True, repr=False)
class ConditionalTest(Result):
    """Berger's conditional frequentist test, against the signal `mu`; or if that is `None`, against the whole prior.

    `p0` is the p-value of the background, and `p1` that of the alternative. H0 is `rejected` if p0 <= p1, and
    `strength` is the larger of the two. Among data of that strength, the decision is wrong with the probability
    `error`: of `error_type` "I" after a rejection, and "II" otherwise.
    """

    mu: float | None
    engine: str
    p0: float
    p1: float
    p0_error: float | None
    p1_error: float | None
    strength: float
    rejected: bool
    b01: float
    error: float
    error_type: str

    def tables(self) -> list[Table]:
        against = "any signal, weighted by the prior" if self.mu is None else f"mu = {self.mu:g}"
        rows: list[tuple[Cell, ...]] = [
            ("p-value of the background", self.p0, self.p0_error),
            ("p-value of the alternative", self.p1, self.p1_error),
            ("B01", self.b01),
            ("decision", "reject the background" if self.rejected else "accept the background"),
            (f"conditional type {self.error_type} error", self.error),
        ]
        return [Table.compact(f"Conditional test against {against} ({self.engine})", ("", "value", "MC error"), rows)]


@dataclass(frozen=True, repr=False)
class IntegrationRecord(Result):
    """How the nuisance parameters were integrated out: `method` is "none", "quadrature" or "sampling".

    `priors` has a sentence for each kind of nuisance parameter. `effective_size` is the effective number of samples
    under the hypothesis that has fewer.
    """

    method: str
    parameters: int
    background_prior: str
    priors: tuple[str, ...]
    seed: int | None
    samples: int | None
    effective_size: float | None

    def tables(self) -> list[Table]:
        rows = [("method", f"{self.method}, over {self.parameters:,} nuisance parameter{'s' * (self.parameters != 1)}")]
        if self.samples:
            rows.append(("samples", f"{self.samples:,}, {self.effective_size:,.0f} effective, seed {self.seed}"))
        rows += [("prior", sentence) for sentence in self.priors]
        return [Table("Integration", ("", ""), rows)] if self.parameters else []
