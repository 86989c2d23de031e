"""The commands `search`, `fit`, `significance` and `limit`."""

from typing import Annotated

import typer

import hepsearch_root as hs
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


@with_groups
def search(
    *,
    source: Source,
    discovery_z: DiscoveryZ = 5.0,
    interval_cl: Annotated[float, typer.Option(help="Level of the two-sided interval.")] = 0.68,
    cl: Level = 0.95,
    sampling: Sampling,
    toy_files: ToyFiles,
    parallel: Parallel,
    outputs: Outputs,
) -> None:
    """The whole search: fit, discovery test, upper limit, interval and sensitivity."""
    options = vars(sampling) | vars(toy_files) | vars(parallel)
    emit(hs.search(source.load(parallel), discovery_z=discovery_z, interval_cl=interval_cl, cl=cl, **options), outputs)


@with_groups
def significance(
    *,
    source: Source,
    discovery_z: DiscoveryZ = 5.0,
    sampling: Sampling,
    toy_files: ToyFiles,
    parallel: Parallel,
    outputs: Outputs,
) -> None:
    """The p-value and significance of an excess."""
    options = vars(sampling) | vars(toy_files) | vars(parallel)
    emit(hs.significance(source.load(parallel), discovery_z=discovery_z, **options), outputs)


@with_groups
def limit(
    *,
    source: Source,
    cl: Level = 0.95,
    mu: Annotated[float | None, typer.Option(help="Give CLs at this signal strength, and no limit.")] = None,
    sampling: Sampling,
    toy_files: ToyFiles,
    parallel: Parallel,
    outputs: Outputs,
) -> None:
    """The CLs upper limit, observed and expected."""
    options = vars(sampling) | vars(toy_files) | vars(parallel)
    emit(hs.limit(source.load(parallel), cl=cl, mu=mu, **options), outputs)


@with_groups
def fit(
    *,
    source: Source,
    minos: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Run MINOS on this parameter too.")] = None,
    minimizer: Minimizer = "newton",
    parallel: Parallel,
    outputs: Outputs,
) -> None:
    """The best fit, with its errors."""
    emit(hs.fit(source.load(parallel), minos=minos or (), minimizer=minimizer), outputs)  # type: ignore[arg-type]
