"""The presentation of `inject`."""

from collections.abc import Iterator

from hepsearch_root.procedures.injection import COVERAGE, Injection
from hepsearch_root.report.kind import REPEATED, Exhibit, Kind, Sentences
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words import search_methods as how
from hepsearch_root.results import Table


def tables(result: Injection) -> Iterator[Table]:
    injected = f"injected {result.model.poi}"
    yield Table(
        f"Best fit over {result.toys:,} pseudo-experiments at each strength",
        (injected, "mean", "median", "spread", "bias", "MC error"),
        [(x.mu, x.mean, x.median, x.spread, x.bias, x.bias_error) for x in result.points],
        "bias",
    )
    yield Table(
        "Pulls, which should have a mean of 0 and a width of 1",
        (injected, "mean", "MC error of mean", "width", "MC error of width"),
        [(x.mu, x.pull_mean, x.pull_mean_error, x.pull_width, x.pull_width_error) for x in result.points],
        "pulls",
    )
    yield Table(
        f"Coverage of the likelihood intervals, which should be {COVERAGE[1]:.3f} and {COVERAGE[2]:.3f}",
        (injected, "1 sigma", "MC error of 1 sigma", "2 sigma", "MC error of 2 sigma"),
        [(x.mu, x.coverage, x.coverage_error, x.coverage_2, x.coverage_2_error) for x in result.points],
        "coverage",
    )


def summary(result: Injection) -> Sentences:
    poi = result.model.poi
    strengths = say.listed([f"{point.mu:g}" for point in result.points])
    source = "" if result.toys_from is None else f" from '{result.toys_from}'"
    yield f"The model is fitted to {result.toys:,} pseudo-experiments{source} at {poi} = {strengths}."
    worst = max(result.points, key=lambda point: abs(point.pull_mean))
    opening = "The" if len(result.points) == 1 else f"The pulls are furthest from 0 at {poi} = {worst.mu:g}. There the"
    yield (
        f"{opening} bias of {poi} is {_with_error(worst.bias, worst.bias_error)}{say.unit(result.model.unit)}, and the "
        f"pulls have a mean of {_with_error(worst.pull_mean, worst.pull_mean_error)} and a width of "
        f"{_with_error(worst.pull_width, worst.pull_width_error)}."
    )
    least = min(point.coverage for point in result.points)
    bound = "" if len(result.points) == 1 else "at least "
    yield f"The {COVERAGE[1]:.1%} interval holds the true value in {bound}{least:.1%} of them."


def methods(result: Injection) -> Sentences:
    poi = result.model.poi
    yield how.likelihood(result.model)
    where = "the background-only fit to the data that are not blinded" if result.post_fit else "their starting values"
    yield f"Pseudo-experiments vary the main and the auxiliary data, with the nuisance parameters at {where}."
    if result.toys_from is not None:
        yield f"Their counts are drawn from '{result.toys_from}', and their auxiliary data from the fitted model."
    yield (
        f"Each is fitted with {poi} free, and with {poi} at its injected value. The pull is the signed root of twice "
        "the difference in log-likelihood, and an interval of n standard deviations covers if the pull is within n."
    )


def figures(result: Injection) -> Iterator[Exhibit]:
    yield Exhibit(REPEATED, "injection", "The mean best fit against the injected signal, over the bias.")
    yield Exhibit(REPEATED, "injection_pulls", "The pulls of the best fit, against a unit Gaussian.")


def _with_error(value: float, error: float) -> str:
    return say.measurement(value, error, error) if error > 0 else say.number(value)


KIND = Kind(Injection, "Injection test", tables=tables, summary=summary, methods=methods, figures=figures)
