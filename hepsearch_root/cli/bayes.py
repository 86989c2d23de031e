"""The commands `bayes`, `looks` and `bayes-limit`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

import hepsearch_root as hs
from hepsearch_root.cli.options import DiscoveryZ, Level, Minimizer, Parallel, Source, with_groups
from hepsearch_root.cli.output import Outputs, emit
from hepsearch_root.errors import InputError

_FAMILIES = (
    "uniform:LOWER,UPPER, loguniform:LOWER,UPPER, normal:MEAN,SD, halfnormal:SD, halfcauchy:SCALE, exponential:MEAN, "
    "gamma:SHAPE,SCALE or lognormal:MEDIAN,SIGMA"
)

BackgroundPrior = Annotated[str, typer.Option(help="jeffreys or flat: the prior of what counts measure.")]


def _list_option(name: str, words: str) -> Any:
    return typer.Option(name, metavar="A,B,C", help=words)


@dataclasses.dataclass(frozen=True)
class Testing:
    """The options of a Bayes factor."""

    prior: Annotated[str, typer.Option(help=f"Of mu, in the Bayes factor: intrinsic, {_FAMILIES}.")] = "intrinsic"
    prior_odds: Annotated[float, typer.Option(help="The prior odds of background only to signal.")] = 1.0
    background_prior: BackgroundPrior = "jeffreys"
    samples: Annotated[
        int | None, typer.Option(help="Samples of the nuisance parameters. By default, enough for ln B01 to 0.05.")
    ] = None


@dataclasses.dataclass(frozen=True)
class Priors(Testing):
    """The options of the Bayesian search."""

    interval_prior: Annotated[
        str, typer.Option(help="Of mu, in credible regions: flat, jeffreys, inverse, or any that --prior takes.")
    ] = "flat"
    alternative: Annotated[
        float | None, typer.Option(metavar="MU", help="Add the conditional test against this signal strength.")
    ] = None


@dataclasses.dataclass(frozen=True)
class PValues:
    """How the p-values beside a Bayes factor are computed."""

    engine: Annotated[str, typer.Option(help="For the p-values: auto, exact, asymptotic or toys.")] = "auto"
    toys: Annotated[int | None, typer.Option(help="Toys per hypothesis. By default, as many as are needed.")] = None
    seed: Annotated[int, typer.Option(help="The seed of the samples and of the toys.")] = 0
    minimizer: Minimizer = "newton"


@dataclasses.dataclass(frozen=True)
class Accumulating:
    """The looks: files, or the running totals of a counting experiment."""

    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[SOURCE]...", help="One for each look, with all the data so far.")
    ] = None
    patch: Annotated[list[Path] | None, typer.Option(help="A JSON patch or patch set for every workspace.")] = None
    patch_name: Annotated[str | None, typer.Option(help="Which patch of the patch set.")] = None
    measurement: Annotated[str | None, typer.Option(help="Which measurement, if the files have several.")] = None
    poi: Annotated[str | None, typer.Option(help="The parameter of interest, if not the files'.")] = None
    signal: Annotated[str | None, typer.Option(help="Which of the analysis files' alternative signals.")] = None
    n: Annotated[str | None, _list_option("--n", "Counting experiment: the events seen so far.")] = None
    b: Annotated[str | None, _list_option("--b", "Counting experiment: the background so far.")] = None
    b_error: Annotated[str | None, _list_option("--b-error", "Counting experiment: the error of each b.")] = None
    m: Annotated[str | None, _list_option("--m", "Counting experiment: the sideband's events so far.")] = None
    tau: Annotated[str | None, _list_option("--tau", "Counting experiment: one tau, or one for each look.")] = None

    def load(self, parallel: Parallel) -> Any:
        reading = {key: getattr(self, key) for key in ("patch", "patch_name", "measurement", "poi", "signal")}
        texts = {key: getattr(self, key) for key in ("n", "b", "b_error", "m", "tau")}
        columns: dict[str, Any] = {key: _numbers(key, text) for key, text in texts.items() if text is not None}
        if bool(self.paths) == bool(columns) or not (self.paths or "n" in columns):
            raise InputError("give either a SOURCE for each look, or running totals such as --n 1,4,7 --b 0.4,0.8,1.2")
        if self.paths:
            if len(set(self.paths)) < len(self.paths):
                raise InputError("a SOURCE is given twice, but each look must hold more data than the one before")
            return {path: Source(path, **reading).load(parallel) for path in self.paths}
        count = len(columns["n"])
        if len(columns.get("tau", ())) == 1:
            columns["tau"] *= count
        for key, values in columns.items():
            if len(values) != count:
                raise InputError(f"--n has {count} looks, but --{key.replace('_', '-')} has {len(values)}")
        return [Source(**reading, **{key: x[k] for key, x in columns.items()}).load(parallel) for k in range(count)]


@with_groups
def bayes(
    *, source: Source, priors: Priors, cl: Level = 0.95, p_values: PValues, parallel: Parallel, outputs: Outputs
) -> None:
    """The Bayes factor, the posterior, credible regions and conditional error probabilities."""
    emit(hs.bayes(source.load(parallel), cl=cl, **vars(priors), **vars(p_values), **vars(parallel)), outputs)


@with_groups
def looks(
    *,
    data: Accumulating,
    planned: Annotated[
        str | None, _list_option("--planned", "Looks still to come, as multiples of the last one's information.")
    ] = None,
    information: Annotated[
        str | None, _list_option("--information", "Of each look, such as its luminosity. By default, the model's.")
    ] = None,
    alpha: Annotated[float | None, typer.Option(help="The overall error rate, in place of --discovery-z.")] = None,
    discovery_z: DiscoveryZ = 5.0,
    testing: Testing,
    p_values: PValues,
    parallel: Parallel,
    outputs: Outputs,
) -> None:
    """The evidence at each look at accumulating data, and the error rate of the looks."""
    options = vars(testing) | vars(p_values) | vars(parallel)
    options |= {"alpha": alpha, "discovery_z": discovery_z}
    options |= {"planned": _numbers("planned", planned) or (), "information": _numbers("information", information)}
    emit(hs.looks(data.load(parallel), **options), outputs)


@dataclasses.dataclass(frozen=True)
class UncertainCount:
    n: Annotated[int, typer.Option("--n", help="The events seen.")]
    b: Annotated[float | None, typer.Option("--b", help="The mean of the background's gamma prior.")] = None
    b_error: Annotated[float | None, typer.Option(help="The standard deviation of that prior.")] = None
    m: Annotated[int | None, typer.Option("--m", help="The events in a sideband.")] = None
    tau: Annotated[float | None, typer.Option(help="The sideband's mean over b.")] = None
    case: Annotated[str | None, typer.Option(help="Where b comes from: sideband, mechanism or belief.")] = None
    background_prior: BackgroundPrior = "jeffreys"


@with_groups
def bayes_limit(
    *,
    count: UncertainCount,
    prior: Annotated[str, typer.Option(help="marginal_jeffreys, flat, jeffreys or inverse.")] = "marginal_jeffreys",
    cl: Level = 0.95,
    coverage: Annotated[bool, typer.Option(help="Compute the coverage.")] = True,
    true_b: Annotated[str | None, _list_option("--true-b", "The backgrounds of the pointwise coverage.")] = None,
    s_max: Annotated[float | None, typer.Option(help="The largest signal of the coverage.")] = None,
    outputs: Outputs,
) -> None:
    """A credible upper limit on a count with an uncertain background, and its coverage."""
    truths = _numbers("true_b", true_b)
    emit(hs.bayes_limit(**vars(count), prior=prior, cl=cl, coverage=coverage, true_b=truths, s_max=s_max), outputs)


def _numbers(option: str, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(word) for word in text.split(",")]
    except ValueError:
        raise InputError(f"--{option.replace('_', '-')} takes numbers with commas between them, not '{text}'") from None
