"""The command `scan`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

import hepsearch_root as hs
from hepsearch_root.cli.options import DiscoveryZ, Level, Minimizer, Parallel, Source, with_groups
from hepsearch_root.cli.output import Outputs, emit
from hepsearch_root.errors import InputError

Texts = list[str] | None


@dataclasses.dataclass(frozen=True)
class Peaks:
    masses: Annotated[str | None, typer.Option(metavar="FIRST:LAST:STEP", help="Scan a peak, as in 110:150:2.")] = None
    resolution: Annotated[
        Texts, typer.Option(metavar="[CHANNEL=]WIDTH", help="The peak's standard deviation, such as 2.5 or 2%.")
    ] = None
    peak: Annotated[str, typer.Option(help="gaussian or crystal_ball.")] = "gaussian"
    tail: Annotated[str | None, typer.Option(metavar="ALPHA,N", help="The tail of a Crystal Ball.")] = None
    share: Annotated[Texts, typer.Option(metavar="CHANNEL=SHARE", help="A channel's share of the peak.")] = None

    def keywords(self) -> dict[str, Any]:
        widths: Any = self.resolution
        if widths:
            widths = widths[0] if len(widths) == 1 and "=" not in widths[0] else _pairs("resolution", widths)
        tail = None if self.tail is None else [_number("tail", part) for part in self.tail.split(",")]
        options = {"resolution": widths or None, "tail": tail, "shares": _numbers("share", self.share)}
        return {"masses": self.masses, "peak": self.peak} | options


@dataclasses.dataclass(frozen=True)
class Sliding:
    window: Annotated[int | None, typer.Option(metavar="BINS", help="Slide a window over the spectrum.")] = None
    sideband: Annotated[int | None, typer.Option(metavar="BINS", help="On each side. By default, as the window.")] = (
        None
    )
    step: Annotated[int | None, typer.Option(metavar="BINS", help="From one window to the next; 1 by default.")] = None
    channel: Annotated[str | None, typer.Option(help="The channel for the windows. By default, their sum.")] = None


@dataclasses.dataclass(frozen=True)
class EachPoint:
    limits: Annotated[bool, typer.Option(help="Give limits and sensitivity edges, which take the longest.")] = True
    engine: Annotated[str, typer.Option(help="At each point: auto, exact, asymptotic or toys.")] = "auto"
    toys: Annotated[int | None, typer.Option(help="Local toys per hypothesis. By default, for --precision.")] = None
    precision: Annotated[float, typer.Option(help="The relative Monte Carlo error to reach at each point.")] = 0.05
    seed: Annotated[int, typer.Option(help="The seed of all toys.")] = 0
    minimizer: Minimizer = "newton"


@with_groups
def scan(
    *,
    source: Source,
    peaks: Peaks,
    sliding: Sliding,
    control: Annotated[Texts, typer.Option(metavar="CHANNEL", help="Fit it with every channel scanned.")] = None,
    discovery_z: DiscoveryZ = 5.0,
    cl: Level = 0.95,
    global_toys: Annotated[int, typer.Option(help="Toys for the global p-value; 0 for Bonferroni's bound.")] = 5000,
    bayes: Annotated[str, typer.Option(help="Bayes factors: auto, full (sample large models) or none.")] = "auto",
    no_signal_prior: Annotated[float, typer.Option(help="The prior probability of no signal.")] = 0.5,
    weight: Annotated[Texts, typer.Option(metavar="NAME=WEIGHT", help="A point's prior weight, if not 1.")] = None,
    each: EachPoint,
    parallel: Parallel,
    csv: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write every number of every point.")] = None,
    outputs: Outputs,
) -> None:
    """Search many channels, signals, masses or windows, and correct for having looked at them all.

    SOURCE may also be a CSV table with the columns name, n, b; or name, n, b, b_error; or name, n, m, tau.
    """
    counts, reading = source.given()
    if counts or source.path is None:
        raise InputError("scan needs a SOURCE file. For counting experiments, give a CSV table with name, n, b.")
    options = reading | peaks.keywords() | vars(sliding) | vars(each) | vars(parallel)
    options |= {"control": control or (), "discovery_z": discovery_z, "cl": cl, "global_toys": global_toys}
    options |= {"bayes": bayes, "no_signal_prior": no_signal_prior, "weights": _numbers("weight", weight), "csv": csv}
    emit(hs.scan(source.path, **options), outputs)


def _pairs(option: str, texts: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        name, _, value = text.rpartition("=")
        if not name or name in pairs:
            raise InputError(f"--{option} takes NAME=VALUE, once for each name, not '{text}'")
        pairs[name] = value
    return pairs


def _numbers(option: str, texts: Texts) -> dict[str, float] | None:
    return {name: _number(option, value) for name, value in _pairs(option, texts).items()} if texts else None


def _number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--{option}: '{text}' is not a number") from None
