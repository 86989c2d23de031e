"""The priors of Bayesian results."""

from typing import Annotated, Any, TypedDict

from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import Choice, Kind, Number, Whole

FEWEST_SAMPLES = 200
MOST_SAMPLES = 200_000

BACKGROUND_PRIOR = Option(
    Choice("auto", "jeffreys", "flat"),
    "The prior of the factors that counts measure. With auto, it is flat for per-bin factors, and else Jeffreys's.",
    default="auto",
)


class BackgroundPrior(TypedDict, total=False):
    background_prior: Annotated[str, BACKGROUND_PRIOR]


class FactorPriors(BackgroundPrior, total=False):
    """The options of a Bayes factor."""

    prior: Annotated[
        Any,
        Option(
            Kind(),
            "The prior of mu in the Bayes factor: intrinsic, uniform:LOWER,UPPER, loguniform:LOWER,UPPER, "
            "normal:MEAN,SD, halfnormal:SD, halfcauchy:SCALE, exponential:MEAN, gamma:SHAPE,SCALE or "
            "lognormal:MEDIAN,SIGMA. In Python also a scipy distribution, which is cut to mu >= 0.",
            default="intrinsic",
        ),
    ]
    prior_odds: Annotated[float, Option(Number(above=0), "The prior odds of background only to signal.", default=1.0)]
    samples: Annotated[
        int | None,
        Option(
            Whole(FEWEST_SAMPLES, MOST_SAMPLES),
            "Samples of a large model's nuisance parameters. By default, enough for ln B01 to 0.05.",
        ),
    ]


class Priors(FactorPriors, total=False):
    """The options of the Bayesian search."""

    interval_prior: Annotated[
        Any,
        Option(
            Kind(),
            "The prior of mu in credible regions: flat, jeffreys, inverse, or any that `prior` takes.",
            default="flat",
        ),
    ]
    alternative: Annotated[
        float | None,
        Option(Number(above=0), "Add the conditional test against this signal strength.", metavar="MU"),
    ]
