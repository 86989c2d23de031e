"""The commands `power`, `belt`, `calibrate`, `coverage` and `rank`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

import hepsearch_root as hs
from hepsearch_root.cli.compare import BackgroundPrior, Constructing, Gamma
from hepsearch_root.cli.options import DiscoveryZ, Parallel, Sampling, Source, with_groups
from hepsearch_root.cli.output import Outputs, emit
from hepsearch_root.errors import InputError

Mus = Annotated[list[str] | None, typer.Option(metavar="A,B,C", help="The values of mu. By default, a grid.")]
Power = Annotated[float, typer.Option("--cl", help="The power that the sensitivity region asks for.")]


@dataclasses.dataclass(frozen=True)
class Repeating:
    """How the experiment is repeated."""

    truth: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A nuisance parameter's true value, if not its fit.")
    ] = None
    datasets: Annotated[int, typer.Option(help="The most datasets to run the method on.")] = 2000

    def keywords(self) -> dict[str, Any]:
        truth = {}
        for text in self.truth or ():
            name, _, value = text.rpartition("=")
            if not name:
                raise InputError(f"--truth takes NAME=VALUE, as in b=3, not '{text}'")
            truth[name.strip()] = _number("--truth", value)
        return {"truth": truth, "datasets": self.datasets}


@with_groups
def power(
    *,
    source: Source,
    discovery_z: Annotated[float | None, typer.Option(help="The level, in standard deviations. By default, 5.")] = None,
    alpha: Annotated[float | None, typer.Option(help="The level, as a probability.")] = None,
    alternative: Annotated[float | None, typer.Option(help="Test against this one mu, not against any.")] = None,
    cl: Power = 0.95,
    mu: Mus = None,
    sampling: Sampling,
    parallel: Parallel,
    outputs: Outputs,
) -> None:
    """A Neyman-Pearson test: critical region, size, power, and p0 against p1."""
    options = vars(sampling) | vars(parallel)
    options |= {"discovery_z": discovery_z, "alpha": alpha, "cl": cl}
    emit(hs.power(source.load(parallel), alternative=alternative, mu=_numbers("--mu", mu), **options), outputs)


@with_groups
def belt(
    *,
    source: Source,
    ordering: Annotated[
        str, typer.Option(help="central, density, likelihood_ratio, upper or lower.")
    ] = "likelihood_ratio",
    mu: Mus = None,
    constructing: Constructing,
    sampling: Sampling,
    parallel: Parallel,
    outputs: Outputs,
) -> None:
    """The confidence belt of a Neyman construction."""
    options = vars(constructing) | vars(sampling) | vars(parallel)
    emit(hs.belt(source.load(parallel), ordering=ordering, mu=_numbers("--mu", mu), **options), outputs)


@with_groups
def calibrate(
    *,
    source: Source,
    method: Annotated[str, typer.Option(metavar="NAME", help="A p-value method of 'compare'.")] = "plug_in",
    alpha: Annotated[
        list[str] | None, typer.Option(metavar="A,B,C", help="Levels. By default, 0.1 to 5 sigma.")
    ] = None,
    repeating: Repeating,
    gamma: Gamma = 1e-9,
    background_prior: BackgroundPrior = "jeffreys",
    sampling: Sampling,
    parallel: Parallel,
    outputs: Outputs,
) -> None:
    """Whether a p-value method is exact, conservative or liberal."""
    options = repeating.keywords() | vars(sampling) | vars(parallel)
    options |= {"alpha": _numbers("--alpha", alpha), "gamma": gamma, "background_prior": background_prior}
    emit(hs.calibrate(source.load(parallel), method=method, **options), outputs)


@with_groups
def coverage(
    *,
    source: Source,
    method: Annotated[str, typer.Option(metavar="NAME", help="search, or an interval method of 'compare'.")] = "search",
    interval: Annotated[
        str | None, typer.Option(metavar="NAME", help="What search reports after a discovery: likelihood_ratio.")
    ] = None,
    limit: Annotated[str | None, typer.Option(metavar="NAME", help="What search reports otherwise: cls.")] = None,
    interval_cl: Annotated[float | None, typer.Option(help="Level of search's interval. By default, 0.68.")] = None,
    mu: Mus = None,
    repeating: Repeating,
    constructing: Constructing,
    gamma: Gamma = 1e-9,
    sampling: Sampling,
    parallel: Parallel,
    outputs: Outputs,
) -> None:
    """The coverage of an interval or of the whole search, overall and given the test's outcome."""
    options = repeating.keywords() | vars(constructing) | vars(sampling) | vars(parallel)
    options |= {"interval": interval, "limit": limit, "interval_cl": interval_cl, "mu": _numbers("--mu", mu)}
    emit(hs.coverage(source.load(parallel), method=method, gamma=gamma, **options), outputs)


@with_groups
def rank(
    *,
    analysis: Annotated[Path, typer.Argument(metavar="ANALYSIS", help="An analysis file over ntuples.")],
    cut: Annotated[list[str], typer.Option(help="A candidate cut, such as 'met > 200'. Repeat it for each.")],
    signal: Annotated[str | None, typer.Option(help="Which of the file's alternative signals.")] = None,
    discovery_z: DiscoveryZ = 5.0,
    cl: Power = 0.95,
    sampling: Sampling,
    parallel: Parallel,
    outputs: Outputs,
) -> None:
    """Rank candidate cuts by the smallest signal that they would discover, without reading the data."""
    options = vars(sampling) | vars(parallel)
    emit(hs.rank(analysis, cut, signal=signal, discovery_z=discovery_z, cl=cl, **options), outputs)


def _numbers(option: str, texts: list[str] | None) -> list[float] | None:
    return [_number(option, word) for text in texts for word in text.split(",")] if texts else None


def _number(option: str, word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise InputError(f"{option}: '{word}' is not a number") from None
