"""The complete posterior and the credible regions, as they are reported."""

import numpy as np

from hepsearch_root.bayesian.posterior import Posterior
from hepsearch_root.bayesian.regions import SCORES, LevelSets
from hepsearch_root.frequentist.inversion import Interval
from hepsearch_root.numerics.replicas import error
from hepsearch_root.procedures.bayes.evidence import Evidence
from hepsearch_root.procedures.bayes.summaries import CompletePosterior, Credible, Density, RegionTest


def complete_posterior(evidence: Evidence, cl: float) -> CompletePosterior:
    posterior = evidence.test
    return CompletePosterior(
        prior=str(posterior.prior),
        cl=cl,
        p_h0=float(evidence.p_h0[0]),
        median=float(posterior.quantile(0.5)[0]),
        central=_central(posterior, cl),
        upper=float(posterior.quantile(cl)[0]),
        curve=_curve(posterior),
    )


def credible(evidence: Evidence, cl: float) -> Credible:
    """The posterior under the interval prior must have regions: see `why_no_regions`."""
    posterior = evidence.interval
    sampled = evidence.marginal.sampled
    ends = {name: posterior.quantile(level) for name, level in (("upper", cl), ("lower", 1 - cl), ("median", 0.5))}
    sets = {name: LevelSets(posterior, score(posterior)) for name, score in SCORES.items()}
    regions = {"central": _central(posterior, cl)} | {name: _region(each, cl) for name, each in sets.items()}
    errors: dict[str, tuple[float, ...]] = {name: (error(end) or 0.0,) for name, end in ends.items() if sampled}
    return Credible(
        prior=str(posterior.prior),
        cl=cl,
        **{name: float(end[0]) for name, end in ends.items()},  # type: ignore[arg-type]
        **regions,  # type: ignore[arg-type]
        pieces={name: region.pieces for name, region in regions.items()},
        errors=errors | {name: region.errors for name, region in regions.items() if region.errors},
        significance={name: RegionTest(*each.null_level()) for name, each in sets.items()},
        upper_by_prior={
            str(x.prior): None if x.why_no_regions(cl) else float(x.quantile(cl)[0]) for x in evidence.objective
        },
        curve=_curve(posterior),
    )


def _central(posterior: Posterior, cl: float) -> Interval:
    lower = posterior.quantile((1 - cl) / 2)
    upper = posterior.quantile((1 + cl) / 2)
    errors = (error(lower) or 0.0, error(upper) or 0.0) if posterior.marginal.sampled else None
    return Interval(((float(lower[0]), float(upper[0])),), errors)


def _region(sets: LevelSets, cl: float) -> Interval:
    if not sets.posterior.marginal.sampled:
        return Interval(sets.region(cl))
    replicas = [sets.region(cl, replica) for replica in range(len(sets.score))]
    lower, upper = np.array([(pieces[0][0], pieces[-1][1]) for pieces in replicas]).T
    return Interval(replicas[0], (error(lower) or 0.0, error(upper) or 0.0))


def _curve(posterior: Posterior) -> Density:
    """Even steps in mu, and more points where the mass is."""
    levels = np.concatenate([[1e-4], np.linspace(0.005, 0.995, 100), [1 - 1e-4]])
    quantiles = np.interp(levels, np.append(0, np.cumsum(posterior.masses[0])), posterior.edges)
    mu = np.union1d(quantiles, np.linspace(quantiles[0], quantiles[-1], 200))
    if np.diff(posterior.log_density(quantiles[:2])[0])[0] < -1:  # a pole at 0 would dwarf the rest
        mu = mu[mu >= quantiles[1]]
    likelihood = posterior.marginal.log_likelihood(mu)[0] - posterior.marginal.log_peak[0]
    return Density(mu.tolist(), np.exp(posterior.log_density(mu)[0]).tolist(), np.exp(likelihood).tolist())
