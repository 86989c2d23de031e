"""The frequentist search, and its parts."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, Unpack

from hepsearch_root.api.session import Computing, Options, open_engine, open_experiment
from hepsearch_root.errors import InputError
from hepsearch_root.fitting.fitter import Minimizer
from hepsearch_root.procedures.search import Search
from hepsearch_root.procedures.search_results import FitResult, LimitResult, SearchResult, SignificanceResult
from hepsearch_root.procedures.search_runs import run_fit, run_limit, run_search, run_significance
from hepsearch_root.procedures.settings import Levels


def search(
    source: Any, *, discovery_z: float = 5.0, interval_cl: float = 0.68, cl: float = 0.95, **options: Unpack[Options]
) -> SearchResult:
    """The whole procedure: best fit, discovery test, CLs limit, two-sided interval and sensitivity region.

    `source` is a `Workspace`, or a file that `load` reads. A discovery is claimed at `discovery_z` standard deviations.
    `interval_cl` is the level of the two-sided interval, and `cl` that of the limits and of the sensitivity's power.

    The other options say how it is computed:

    - `engine`: "auto", "exact", "asymptotic" or "toys".
    - `statistic`: "lr", the profile likelihood ratio, or "count".
    - `toys` per hypothesis; by default, as many as bring the Monte Carlo errors down to `precision` (0.02).
    - `seed`, which is fixed by default. `save_toys` names a file to save to and resume from; `load_toys` adds others.
    - `workers` threads (all cores), or a Dask `scheduler`: its address, or a `distributed.Client`.
    - `minimizer`: "newton", or "migrad" to run every fit through iminuit.
    """
    levels = Levels(discovery_z, interval_cl, cl)
    with open_engine(source, Computing.of(options)) as (engine, statistics):
        return run_search(Search(engine, statistics, levels))


def significance(source: Any, *, discovery_z: float = 5.0, **options: Unpack[Options]) -> SignificanceResult:
    """The p-value of the background hypothesis, and whether it amounts to a discovery. Options are as for `search`."""
    levels = Levels(discovery_z=discovery_z)
    with open_engine(source, Computing.of(options)) as (engine, statistics):
        return run_significance(Search(engine, statistics, levels))


def limit(source: Any, *, cl: float = 0.95, mu: float | None = None, **options: Unpack[Options]) -> LimitResult:
    """The CLs upper limit with its expected bands; or given `mu`, CLs there. Options are as for `search`."""
    levels = Levels(cl=cl)
    if mu is not None and not (isinstance(mu, Real) and 0 <= mu < math.inf):
        raise InputError(f"mu must be a finite number, 0 or more, not {mu}")
    with open_engine(source, Computing.of(options)) as (engine, statistics):
        return run_limit(Search(engine, statistics, levels), None if mu is None else float(mu))


def fit(source: Any, *, minos: Sequence[str] = (), minimizer: Minimizer = "newton") -> FitResult:
    """The best fit, with HESSE errors; and MINOS intervals for the signal strength and the parameters in `minos`."""
    with open_experiment(source, Computing(minimizer=minimizer)) as experiment:
        return run_fit(experiment, [minos] if isinstance(minos, str) else minos)
