"""Options that several commands share.

A command takes a whole group by annotating a parameter with its dataclass, and is wrapped in `with_groups`.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hepsearch_root.errors import InputError

if TYPE_CHECKING:
    from hepsearch_root.model.workspace import Workspace

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Level = Annotated[float, typer.Option("--cl", help="Confidence or credibility level.")]
Minimizer = Annotated[str, typer.Option(help="newton, or migrad to run every fit through iminuit.")]
DiscoveryZ = Annotated[float, typer.Option(help="Discovery threshold, in standard deviations.")]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of the command's dataclass parameters as options of its own."""
    flat: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += inspect.signature(groups[name]).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in dataclasses.fields(group)})
        command(**values)

    signature = inspect.Signature([parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in flat])
    run.__signature__ = signature  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


@dataclasses.dataclass(frozen=True)
class Parallel:
    workers: Annotated[int | None, typer.Option(help="Threads to use. By default, all cores.")] = None
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None


@dataclasses.dataclass(frozen=True)
class Sampling:
    """How distributions are computed."""

    engine: Annotated[str, typer.Option(help="auto, exact, asymptotic or toys.")] = "auto"
    statistic: Annotated[str, typer.Option(help="lr (the profile likelihood ratio) or count.")] = "lr"
    toys: Annotated[int | None, typer.Option(help="Toys per hypothesis. By default, enough for --precision.")] = None
    precision: Annotated[float, typer.Option(help="The relative Monte Carlo error to reach.")] = 0.02
    seed: Annotated[int, typer.Option(help="The seed of the toys.")] = 0
    minimizer: Minimizer = "newton"


@dataclasses.dataclass(frozen=True)
class ToyFiles:
    save_toys: Annotated[Path | None, typer.Option(help="Save the toys to this ROOT file, or resume from it.")] = None
    load_toys: Annotated[list[Path] | None, typer.Option(help="Also use the toys in this file.")] = None


@dataclasses.dataclass(frozen=True)
class Source:
    """Where the model comes from: a file, or a counting experiment."""

    path: Annotated[
        str | None,
        typer.Argument(
            metavar="[SOURCE]",
            help="An analysis file, HistFactory JSON or XML, HS3 JSON, or a ROOT file with a RooWorkspace.",
        ),
    ] = None
    patch: Annotated[list[Path] | None, typer.Option(help="A JSON patch or patch set for the workspace.")] = None
    patch_name: Annotated[str | None, typer.Option(help="Which patch of the patch set.")] = None
    measurement: Annotated[str | None, typer.Option(help="Which measurement, if the file has several.")] = None
    poi: Annotated[str | None, typer.Option(help="The parameter of interest, if not the file's.")] = None
    workspace: Annotated[str | None, typer.Option(help="Which RooWorkspace of the ROOT file.")] = None
    model_config: Annotated[str | None, typer.Option(help="Which ModelConfig of the RooWorkspace.")] = None
    dataset: Annotated[str | None, typer.Option(help="Which dataset of the RooWorkspace or HS3 file.")] = None
    signal: Annotated[str | None, typer.Option(help="Which of an analysis file's alternative signals.")] = None
    templates: Annotated[Path | None, typer.Option(help="An analysis file's templates, saved by 'fill'.")] = None
    n: Annotated[float | None, typer.Option("--n", help="Counting experiment: the events seen.")] = None
    b: Annotated[float | None, typer.Option("--b", help="Counting experiment: the background.")] = None
    b_error: Annotated[float | None, typer.Option(help="Counting experiment: the Gaussian error of b.")] = None
    m: Annotated[float | None, typer.Option("--m", help="Counting experiment: the events in a sideband.")] = None
    tau: Annotated[float | None, typer.Option(help="Counting experiment: the sideband's mean over b.")] = None

    def given(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The options that were given: those of a counting experiment, and those for reading a file."""
        given = {key: value for key, value in vars(self).items() if value is not None and key != "path"}
        counts: dict[str, Any] = {key: given.pop(key) for key in ("n", "b", "b_error", "m", "tau") if key in given}
        return counts, given

    def load(self, parallel: Parallel) -> "Workspace":
        import hepsearch_root as hs

        counts, reading = self.given()
        if self.path is not None:
            if counts:
                raise InputError(f"give either {self.path} or a counting experiment, not both")
            return hs.load(self.path, **reading, **vars(parallel))
        if "n" not in counts:
            raise InputError("give a SOURCE file, or a counting experiment such as --n 7 --b 1.2")
        if reading:
            raise InputError(f"--{next(iter(reading)).replace('_', '-')} needs a SOURCE file")
        return hs.counting(**counts)
