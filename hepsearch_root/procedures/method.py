"""How a result was computed, and the warnings that follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hepsearch_root.fitting.newton import Status
from hepsearch_root.frequentist.calculator import Calculator
from hepsearch_root.model.bin_ranges import bin_ranges
from hepsearch_root.model.floors import has_floors, pushed_to_floor
from hepsearch_root.model.workspace import InputFile, Workspace
from hepsearch_root.procedures.outcome import Provenance
from hepsearch_root.results import Result
from hepsearch_root.sampling.asymptotic import AsymptoticEngine
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.failures import check_failures
from hepsearch_root.version import __version__


@dataclass(frozen=True, repr=False)
class Method(Result):
    """The record of a computation.

    `toys` is the number for each generating ensemble, and `total_toys` their sum. Of the `fits` to toys or listed
    outcomes, `rescued_fits` needed MIGRAD after Newton, and `failed_fits` converged with neither: those count with the
    lowest NLL found. `expected_from` says what the background of the expected results was fitted to.
    `version`, `inputs` and `notes` are where release 0.1.0 had them; they go into the result's `provenance`.
    """

    engine: str
    reason: str
    statistic: str
    nuisances: str
    minimizer: str
    expected_from: str
    seeds: list[int] | None
    toys: int | None
    total_toys: int | None
    fits: int
    rescued_fits: int
    failed_fits: int
    version: str
    inputs: tuple[InputFile, ...]
    notes: tuple[str, ...]

    @staticmethod
    def of(engine: Engine, statistic: str) -> "Method":
        """The record of what an engine has computed. It is an error if too many of its fits failed."""
        check_failures(engine.status_counts)
        return Method.unchecked(engine, statistic)

    @staticmethod
    def unchecked(engine: Engine, statistic: str) -> "Method":
        """The same, for a result whose parts have each been checked for failed fits."""
        experiment = engine.experiment
        status_counts = engine.status_counts
        return Method(
            engine=engine.name,
            reason=engine.reason,
            statistic=statistic,
            nuisances="profiled" if experiment.model.has_nuisances else "none",
            minimizer=experiment.fitter.minimizer,
            expected_from=experiment.expected_from,
            seeds=engine.seeds,
            toys=min(engine.toys_used, default=None),
            total_toys=sum(engine.toys_used) or None,
            fits=status_counts.total(),
            rescued_fits=status_counts[Status.RESCUED],
            failed_fits=status_counts[Status.FAILED],
            version=__version__,
            inputs=experiment.workspace.inputs,
            notes=experiment.workspace.notes_for_results + engine.notes,
        )

    def provenance(self, workspace: Workspace, *other_seeds: int | None) -> Provenance:
        """That of a result which was computed so. `other_seeds` are those of its parts that use no engine."""
        return Provenance.of(workspace, seeds=[*(self.seeds or ()), *other_seeds], notes=self.notes)


def method_of(calculator: Calculator) -> Method:
    """The record of the engines that a calculator has used."""
    engines = calculator.used or [AsymptoticEngine(calculator.experiment)]
    return merged([Method.of(engine, calculator.statistics.name) for engine in engines])


def merged(records: Sequence[Method]) -> Method:
    """One record for several engines."""
    names = list(dict.fromkeys(name for record in records for name in record.engine.split(", ")))
    thrown = [record for record in records if record.toys]
    return replace(
        records[0],
        engine=", ".join(names),
        reason=records[0].reason if len(names) == 1 else "each computation takes the engine that suits it",
        seeds=sorted({seed for record in thrown for seed in record.seeds or ()}) or None,
        toys=min((record.toys or 0 for record in thrown), default=None),
        total_toys=sum(record.total_toys or 0 for record in thrown) or None,
        fits=sum(record.fits for record in records),
        rescued_fits=sum(record.rescued_fits for record in records),
        failed_fits=sum(record.failed_fits for record in records),
        notes=tuple(dict.fromkeys(note for record in records for note in record.notes)),
    )


def warnings_about(experiment: Experiment) -> list[str]:
    """Warnings that hold for any result on this experiment."""
    found = list(experiment.workspace.warnings)
    if experiment.blinded:
        names = ", ".join(f"'{name}'" for name in experiment.workspace.blinded)
        source = "pre-fit" if experiment.expected_from == "pre-fit" else f"fitted to the {experiment.expected_from}"
        found.append(f"Blinded: {names}. Only expected results are given, with the background {source}.")
    if exposed := experiment.exposed_bins():
        more = f" (and {len(exposed) - 1} more bins)" if len(exposed) > 1 else ""
        found.append(
            f"In {exposed[0]}{more} there is signal, but the fitted background is exactly 0, so that a "
            "single event counts as a discovery. Unless that is meant, merge bins or give the background an error."
        )
    return found + _warnings_about_floors(experiment)


def _warnings_about_floors(experiment: Experiment) -> list[str]:
    """The floors that the fits run into. Those that act on the nominal yields are reported by the reader."""
    if not has_floors(experiment.model):
        return []
    found = []
    for fit, mu in ("best fit", None), ("background-only fit", 0.0):
        pushed = pushed_to_floor(experiment.model, experiment.observed.point(mu))
        places = [f"channel '{name}', sample '{sample}', {bin_ranges(bins)}" for (name, sample), bins in pushed.items()]
        if places and not (experiment.blinded and mu is None):
            found.append(f"In the {fit}, shape variations push yields down to their floor: {'; '.join(places)}.")
    return found


def warnings_after(engine: Engine) -> list[str]:
    """Warnings about what an engine has computed."""
    failures = warnings_about_fits(engine.status_counts[Status.FAILED], engine.status_counts.total())
    return warnings_about(engine.experiment) + engine.list_warnings() + failures


def warnings_about_fits(failed: int, fits: int) -> list[str]:
    return [f"{failed:,} of {fits:,} fits did not converge. They count with the lowest NLL found."] if failed else []
