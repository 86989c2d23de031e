"""The commands `search`, `fit`, `significance` and `limit`."""

import dataclasses
from typing import Annotated, Any

import typer

import hepsearch_root as hs
from hepsearch_root.cli.bayes import Priors
from hepsearch_root.cli.options import (
    DiscoveryZ,
    Level,
    Minimizer,
    Parallel,
    Sampling,
    Source,
    ToyFiles,
    with_groups,
)
from hepsearch_root.cli.output import Outputs, emit
from hepsearch_root.errors import InputError

Curves = Annotated[bool, typer.Option("--curves", help="Compute what only figures need, as --report and --plots do.")]


@dataclasses.dataclass(frozen=True)
class Checks:
    """The options of the diagnostics."""

    impacts: Annotated[str, typer.Option(help="Rank impacts from the covariance, or by refits.")] = "covariance"
    group: Annotated[
        list[str] | None, typer.Option(metavar="NAME=PATTERN", help="Group the uncertainties, as in 'theory=pdf_*'.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        groups: dict[str, list[str]] = {}
        for text in self.group or ():
            name, _, pattern = text.partition("=")
            if not (name and pattern):
                raise InputError(f"--group takes NAME=PATTERN, as in 'theory=pdf_*', not '{text}'")
            groups.setdefault(name, []).append(pattern)
        return {"impacts": self.impacts, "groups": groups}


@with_groups
def search(
    *,
    source: Source,
    discovery_z: DiscoveryZ = 5.0,
    interval_cl: Annotated[float, typer.Option(help="Level of the two-sided interval.")] = 0.68,
    cl: Level = 0.95,
    bayes: Annotated[bool, typer.Option("--bayes", help="Add the Bayesian search, as by the command bayes.")] = False,
    priors: Priors,
    checks: Checks,
    sampling: Sampling,
    toy_files: ToyFiles,
    parallel: Parallel,
    curves: Curves = False,
    outputs: Outputs,
) -> None:
    """The whole search: fit, discovery test, upper limit, interval and sensitivity."""
    options = vars(sampling) | vars(toy_files) | vars(parallel) | checks.keywords()
    options |= {"discovery_z": discovery_z, "interval_cl": interval_cl, "cl": cl, "bayes": bayes} | vars(priors)
    result = hs.search(source.load(parallel), curves=curves or outputs.draws, **options)
    emit(result, outputs)


@with_groups
def significance(
    *,
    source: Source,
    discovery_z: DiscoveryZ = 5.0,
    sampling: Sampling,
    toy_files: ToyFiles,
    parallel: Parallel,
    curves: Curves = False,
    outputs: Outputs,
) -> None:
    """The p-value and significance of an excess."""
    options = vars(sampling) | vars(toy_files) | vars(parallel)
    result = hs.significance(source.load(parallel), discovery_z=discovery_z, curves=curves or outputs.draws, **options)
    emit(result, outputs)


@with_groups
def limit(
    *,
    source: Source,
    cl: Level = 0.95,
    mu: Annotated[float | None, typer.Option(help="Give CLs at this signal strength, and no limit.")] = None,
    sampling: Sampling,
    toy_files: ToyFiles,
    parallel: Parallel,
    curves: Curves = False,
    outputs: Outputs,
) -> None:
    """The CLs upper limit, observed and expected."""
    options = vars(sampling) | vars(toy_files) | vars(parallel)
    result = hs.limit(source.load(parallel), cl=cl, mu=mu, curves=curves or outputs.draws, **options)
    emit(result, outputs)


@with_groups
def fit(
    *,
    source: Source,
    minos: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Run MINOS on this parameter too.")] = None,
    minimizer: Minimizer = "newton",
    seed: Annotated[int, typer.Option(help="The seed of the toys for the goodness of fit.")] = 0,
    checks: Checks,
    parallel: Parallel,
    curves: Curves = False,
    outputs: Outputs,
) -> None:
    """The best fit, with its errors."""
    options: dict[str, Any] = {"minos": minos or (), "minimizer": minimizer, "seed": seed} | checks.keywords()
    result = hs.fit(source.load(parallel), curves=curves or outputs.draws, **options)
    emit(result, outputs)
