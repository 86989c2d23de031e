"""`hepsearch compare`."""

import dataclasses
from typing import Annotated

import typer

import hepsearch_root as hs
from hepsearch_root.cli.options import DiscoveryZ, Level, Parallel, Sampling, Source, with_groups
from hepsearch_root.cli.output import Outputs, emit

BackgroundPrior = Annotated[str, typer.Option(help="jeffreys or flat: the prior that a sideband count updates.")]
Gamma = Annotated[float, typer.Option(help="What the confidence_interval p-value sets aside.")]

_METHODS = (
    "Only this method; repeat it for more. p_values: asymptotic, conditioning, supremum, confidence_interval, plug_in, "
    "adjusted_plug_in, prior_predictive, posterior_predictive, posterior_discrepancy. intervals: central, density, "
    "likelihood_ratio, upper, lower, profile, cls, clsb, hybrid_cls, hybrid_clsb. inverted_NAME inverts a p-value."
)


@dataclasses.dataclass(frozen=True)
class Constructing:
    """How intervals are constructed."""

    cl: Level = 0.95
    nuisances: Annotated[str, typer.Option(help="profiled or marginalised, in Neyman constructions.")] = "profiled"
    conditional: Annotated[
        bool, typer.Option("--conditional", help="Condition intervals on the outcome of the discovery test.")
    ] = False
    discovery_z: DiscoveryZ = 5.0
    background_prior: BackgroundPrior = "jeffreys"


@with_groups
def compare(
    *,
    source: Source,
    method: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_METHODS)] = None,
    constructing: Constructing,
    gamma: Gamma = 1e-9,
    sampling: Sampling,
    parallel: Parallel,
    outputs: Outputs,
) -> None:
    """p-values, intervals and limits by every frequentist method, side by side."""
    options = vars(constructing) | vars(sampling) | vars(parallel)
    emit(hs.compare(source.load(parallel), method=method, gamma=gamma, **options), outputs)
