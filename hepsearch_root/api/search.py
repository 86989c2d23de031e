"""The frequentist search, and its parts."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Unpack

from hepsearch_root.api.outputs import Destinations, Files
from hepsearch_root.api.session import Computing, Options, destinations, open_engine, open_experiment
from hepsearch_root.errors import InputError
from hepsearch_root.fitting.fitter import Minimizer
from hepsearch_root.procedures.bayes.choices import BayesChoices
from hepsearch_root.procedures.bayes.search import evidence_for_search, with_bayes
from hepsearch_root.procedures.diagnostics.diagnose import Checks
from hepsearch_root.procedures.search import Search
from hepsearch_root.procedures.search_results import FitResult, LimitResult, SearchResult, SignificanceResult
from hepsearch_root.procedures.search_runs import run_fit, run_limit, run_search, run_significance
from hepsearch_root.procedures.settings import Levels


def search(
    source: Any,
    *,
    discovery_z: float = 5.0,
    interval_cl: float = 0.68,
    cl: float = 0.95,
    bayes: bool = False,
    prior: Any = "intrinsic",
    prior_odds: float = 1.0,
    interval_prior: Any = "flat",
    background_prior: str = "jeffreys",
    alternative: float | None = None,
    samples: int | None = None,
    impacts: str = "covariance",
    groups: Mapping[str, str | Sequence[str]] | None = None,
    curves: bool = False,
    **options: Unpack[Options],
) -> SearchResult:
    """The whole procedure: best fit, discovery test, CLs limit, two-sided interval and sensitivity region.

    `source` is a `Workspace`, or a file that `load` reads. A discovery is claimed at `discovery_z` standard deviations.
    `interval_cl` is the level of the two-sided interval, and `cl` that of the limits and of the sensitivity's power.

    `bayes` adds the Bayesian search. Its options, from `prior` to `samples`, are those of the function `bayes`.

    `report` names an HTML page to write, `plots` a folder for the figures, and `tables` one for LaTeX and CSV. The
    first two imply `curves`, which computes what only figures need. `impacts` is "covariance" or "refits", and `groups`
    splits the error of mu by patterns of parameter names, as in `{"theory": ["pdf_*", "scale_*"]}`.

    `root` names a file for the result as ROOT objects, whose tree of limits gets the mass `mh`; `hepdata` names an
    archive of HEPData tables. Both imply `curves`.

    The other options say how it is computed:

    - `engine`: "auto", "exact", "asymptotic" or "toys".
    - `statistic`: "lr", the profile likelihood ratio; "count"; or a function of a batch of datasets that gives one
      number for each, larger if more like signal, such as `lambda data: data.counts[:, 3:6].sum(axis=1)`.
    - `toys` per hypothesis; by default, as many as bring the Monte Carlo errors down to `precision` (0.02).
    - `seed`, which is fixed by default. `save_toys` names a file to save to and resume from; `load_toys` adds others.
    - `workers` threads (all cores), or a Dask `scheduler`: its address, or a `distributed.Client`.
    - `minimizer`: "newton", or "migrad" to run every fit through iminuit.
    """
    levels, computing = Levels(discovery_z, interval_cl, cl), Computing.of(options)
    files = destinations(options)
    checks = Checks(impacts, groups, curves or files.draws, computing.seed)
    choices = BayesChoices.of(computing.seed, prior, prior_odds, interval_prior, background_prior, alternative, samples)
    if not bayes and choices != BayesChoices.of(computing.seed):
        raise InputError("priors, samples and an alternative belong to the Bayesian search: add --bayes, or bayes=True")
    with open_engine(source, computing) as (engine, statistics):
        evidence = evidence_for_search(engine, choices) if bayes else None
        result = run_search(Search(engine, statistics, levels), checks)
        if bayes:
            result = with_bayes(result, engine, evidence)
    return files.write(result)


def significance(
    source: Any,
    *,
    discovery_z: float = 5.0,
    curves: bool = False,
    **options: Unpack[Options],
) -> SignificanceResult:
    """The p-value of the background hypothesis, and whether it amounts to a discovery. Options are as for `search`."""
    levels, files = Levels(discovery_z=discovery_z), destinations(options)
    with open_engine(source, Computing.of(options)) as (engine, statistics):
        result = run_significance(Search(engine, statistics, levels), curves or files.draws)
    return files.write(result)


def limit(
    source: Any,
    *,
    cl: float = 0.95,
    mu: float | None = None,
    curves: bool = False,
    **options: Unpack[Options],
) -> LimitResult:
    """The CLs upper limit with its expected bands; or given `mu`, CLs there. Options are as for `search`."""
    levels, files = Levels(cl=cl), destinations(options)
    if mu is not None and not (isinstance(mu, Real) and 0 <= mu < math.inf):
        raise InputError(f"mu must be a finite number, 0 or more, not {mu}")
    with open_engine(source, Computing.of(options)) as (engine, statistics):
        result = run_limit(Search(engine, statistics, levels), None if mu is None else float(mu), curves or files.draws)
    return files.write(result)


def fit(
    source: Any,
    *,
    minos: Sequence[str] = (),
    minimizer: Minimizer = "newton",
    seed: int = 0,
    impacts: str = "covariance",
    groups: Mapping[str, str | Sequence[str]] | None = None,
    curves: bool = False,
    **outputs: Unpack[Files],
) -> FitResult:
    """The best fit, with HESSE errors; and MINOS intervals for the signal strength and the parameters in `minos`.

    The other options are as for `search`. The `seed` is that of the toys for the goodness of fit.
    """
    files = Destinations.of(outputs)
    checks = Checks(impacts, groups, curves or files.draws, seed)
    with open_experiment(source, Computing(minimizer=minimizer, seed=seed)) as experiment:
        result = run_fit(experiment, [minos] if isinstance(minos, str) else minos, checks)
    return files.write(result)
