"""The Bayesian search, sequential looks, and the upper limit over an uncertain background."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Unpack

from hepsearch_root.api.outputs import Destinations, Files
from hepsearch_root.api.session import Computing, Options, destinations, open_engine
from hepsearch_root.errors import InputError
from hepsearch_root.numerics.tails import log_p_from_z
from hepsearch_root.procedures.bayes.choices import BayesChoices
from hepsearch_root.procedures.bayes.evidence import Evidence
from hepsearch_root.procedures.bayes.limits import Knowledge, check_count, run_bayes_limit
from hepsearch_root.procedures.bayes.looks import Plan, run_looks
from hepsearch_root.procedures.bayes.results import BayesLimitResult, BayesResult, LooksResult
from hepsearch_root.procedures.bayes.search import run_bayes
from hepsearch_root.procedures.settings import Levels, check_level


def bayes(
    source: Any,
    *,
    prior: Any = "intrinsic",
    prior_odds: float = 1.0,
    interval_prior: Any = "flat",
    background_prior: str = "jeffreys",
    alternative: float | None = None,
    samples: int | None = None,
    cl: float = 0.95,
    **options: Unpack[Options],
) -> BayesResult:
    """The Bayesian search: the Bayes factor and its bounds, the posterior, credible regions, and conditional errors.

    - `prior` of mu in the Bayes factor: "intrinsic"; a family with its parameters, such as "uniform:0,10"; or a scipy
      distribution, which is cut to mu >= 0. `prior_odds` are P(H0) / P(H1).
    - `interval_prior` of the regions at the level `cl`: "flat", "jeffreys", "inverse", or any that `prior` takes.
    - `background_prior`, "jeffreys" or "flat", is the prior of the factors that counts measure.
    - `alternative` adds the conditional test against that one signal strength.
    - `samples` of the nuisance parameters of a large model; by default, enough for ln B01 to 0.05.

    Other options are as for `search`. The `engine` gives the two p-values of the conditional tests.
    """
    computing, cl, files = _computing(options), check_level("cl", cl), destinations(options)
    choices = BayesChoices.of(computing.seed, prior, prior_odds, interval_prior, background_prior, alternative, samples)
    with open_engine(source, computing) as (engine, _):
        result = run_bayes(engine, Evidence(engine.experiment, choices), cl)
    return files.write(result)


def looks(
    sources: Sequence[Any] | Mapping[str, Any],
    *,
    planned: float | Sequence[float] = (),
    information: Sequence[float] | None = None,
    alpha: float | None = None,
    discovery_z: float = 5.0,
    prior: Any = "intrinsic",
    prior_odds: float = 1.0,
    background_prior: str = "jeffreys",
    samples: int | None = None,
    **options: Unpack[Options],
) -> LooksResult:
    """The evidence at each look at accumulating data, and the threshold on p that holds the overall error rate.

    `sources` is a list with a workspace or file for each look, or a dict of them by name. Each holds all the data so
    far. `planned` are the looks still to come, as multiples of the last one's information. The `information` of each
    look, in any unit, is by default the model's Fisher information. The overall rate to hold is `alpha`, or without
    it, that of `discovery_z` standard deviations. Other options are as for `bayes`.
    """
    computing, named = _computing(options), _named(sources)
    files = destinations(options)
    alpha = math.exp(log_p_from_z(Levels(discovery_z).discovery_z)) if alpha is None else check_level("alpha", alpha)
    plan = Plan(alpha, None if information is None else _listed(information), _listed(planned))
    plan.check(len(named))
    choices = BayesChoices.of(computing.seed, prior, prior_odds, background_prior=background_prior, samples=samples)
    with ExitStack() as stack:
        engines = [stack.enter_context(open_engine(source, computing))[0] for _, source in named]
        result = run_looks([name for name, _ in named], engines, plan, choices)
    return files.write(result)


def bayes_limit(
    n: int,
    b: Any = None,
    *,
    b_error: float | None = None,
    m: int | None = None,
    tau: float | None = None,
    case: str | None = None,
    prior: str = "marginal_jeffreys",
    background_prior: str = "jeffreys",
    cl: float = 0.95,
    coverage: bool = True,
    true_b: float | Sequence[float] | None = None,
    s_max: float | None = None,
    **outputs: Unpack[Files],
) -> BayesLimitResult:
    """A credible upper limit on the signal in `n` events over an uncertain background, and its coverage.

    The `case` says where the knowledge of the background comes from. For a "sideband", give `m` and `tau`, which update
    the `background_prior`. For a random "mechanism" or a "belief", give the mean `b` and standard deviation `b_error`
    of a gamma distribution, or `b` as a scipy distribution.

    `prior` is that of the signal: "marginal_jeffreys", "flat", "jeffreys" or "inverse". The `coverage` is computed for
    signals up to `s_max`: averaged over the background's prior, and at each of the backgrounds `true_b`.
    """
    files = Destinations.of(outputs)
    knowledge = Knowledge.of(b, b_error, m, tau, case, background_prior)
    truths = [] if not coverage else None if true_b is None else _listed(true_b)
    return files.write(run_bayes_limit(check_count("n", n), knowledge, prior, cl, truths, s_max))


def _computing(options: Options) -> Computing:
    computing = Computing.of(options)
    if computing.statistic != "lr" or computing.save_toys or computing.load_toys:
        raise InputError("a Bayesian result takes no statistic, and saves and loads no toys: use search with bayes")
    return computing


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _named(sources: Any) -> list[tuple[str, Any]]:
    if isinstance(sources, Mapping):
        return [(str(name), source) for name, source in sources.items()]
    if isinstance(sources, str) or not isinstance(sources, Iterable):
        raise InputError("give the looks as a list of workspaces or files, with one for each look")
    return [(os.fspath(x) if isinstance(x, str | os.PathLike) else str(k), x) for k, x in enumerate(sources, 1)]
