"""Running the methods one after another, so that one that cannot apply, or fails, stops no other."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from hepsearch_root.errors import ComputationError, InputError, NotApplicableError, suggest
from hepsearch_root.execution.progress import progress
from hepsearch_root.frequentist.calculator import Calculator
from hepsearch_root.frequentist.discovery import PValue
from hepsearch_root.frequentist.tails import Question
from hepsearch_root.procedures.comparison.intervals import INTERVALS, INVERTED
from hepsearch_root.procedures.comparison.p_values import P_VALUES
from hepsearch_root.procedures.comparison.results import Comparison, IntervalRow, PValueRow, Row
from hepsearch_root.procedures.method import Method, merged, method_of, warnings_about, warnings_about_fits
from hepsearch_root.procedures.outcome import ModelSummary
from hepsearch_root.procedures.search import check_background_is_possible
from hepsearch_root.sampling.engine import Engine

AnyRow = TypeVar("AnyRow", bound=Row)

GROUPS = {
    "p_values": list(P_VALUES),
    "intervals": [name for name in INTERVALS if not name.startswith(INVERTED)],
}


def method_name(word: str, known: Sequence[str]) -> str:
    """Letter case and hyphens do not matter."""
    if (name := str(word).strip().casefold().replace("-", "_")) not in known:
        raise InputError(f"unknown method '{word}'. {suggest(name, known)}")
    return name


def method_names(asked: str | Sequence[str] | None) -> list[str]:
    """The methods asked for, in order. Names may be joined by commas."""
    texts = asked if isinstance(asked, Iterable) and not isinstance(asked, str) else [asked]
    words = [word for text in (texts if asked else GROUPS) for word in str(text).split(",")]
    names = [method_name(word, [*P_VALUES, *INTERVALS, *GROUPS]) for word in words]
    return list(dict.fromkeys(member for name in names for member in GROUPS.get(name, [name])))


def run_compare(calculator: Calculator, names: Sequence[str]) -> Comparison:
    experiment = calculator.experiment
    if experiment.blinded:
        raise InputError("compare needs observed data, and this analysis is blinded: 'search' gives expected results")
    check_background_is_possible(experiment)
    runner = _Runner(calculator)
    p_values = {}
    details = {}
    with progress("Comparing methods" if len(names) > 1 else "", len(names)) as advance:
        for name in names:
            if name in P_VALUES:
                p_values[name] = runner.row(name, partial(p_value_row, name), PValueRow)
            else:
                details[name] = runner.row(name, INTERVALS[name], IntervalRow)
            advance(1)
    if runner.failures and all(row.reason for row in (*p_values.values(), *details.values())):
        raise next(iter(runner.failures.values()))
    records = list(runner.records.values()) or [method_of(calculator)]
    engines = list(dict.fromkeys(row.engine for row in (*p_values.values(), *details.values()) if row.engine))
    stored_seeds = calculator.archive.stored.seeds if calculator.archive else set()
    seeds = sorted({calculator.settings.toys.seed, *stored_seeds}) if "toys" in _distinct(engines) else None
    method = replace(merged(records), engine=", ".join(_distinct(engines)) or "none", seeds=seeds)
    return Comparison(
        cl=calculator.settings.levels.cl,
        p_values=p_values,
        intervals={name: row.value() for name, row in details.items() if not row.reason},
        interval_details=details,
        method=replace(method, nuisances="as each method treats them") if calculator.floating else method,
        warnings=warnings_about(experiment) + runner.warnings + _warnings(details, method),
        model=ModelSummary.of(experiment.workspace),
        provenance=method.provenance(experiment.workspace),
    )


def p_value_row(name: str, calculator: Calculator) -> PValueRow:
    method = P_VALUES[name]
    tail = method.answer(calculator, Question.of_discovery(calculator))
    found = PValue.of(tail.log_p)
    return PValueRow(
        p=found.p,
        z=found.z,
        log10_p=found.log10_p,
        p_error=found.p_error,
        z_error=found.z_error,
        bound=tail.bound,
        engine=tail.engine,
        statistic=tail.statistic,
        nuisances=method.nuisances if calculator.floating else "none",
        note=tail.note,
    )


class _Runner:
    """Completes each row with how it was computed, and gathers the records and warnings of all."""

    def __init__(self, calculator: Calculator) -> None:
        self.calculator = calculator
        self.records: dict[object, Method] = {}
        self.warned_about: dict[str, list[str]] = {}
        self.failures: dict[str, ComputationError] = {}

    @property
    def warnings(self) -> list[str]:
        failed = [f"{name} failed: {stop}." for name, stop in self.failures.items()]
        return failed + [f"{', '.join(names)}: {warning}" for warning, names in self.warned_about.items()]

    def row(self, name: str, compute: Callable[[Calculator], AnyRow], kind: type[AnyRow]) -> AnyRow:
        calculator = self.calculator
        calculator.used = []
        try:
            row = compute(calculator)
            records = [Method.of(engine, calculator.statistics.name) for engine in calculator.used]
        except NotApplicableError as stop:
            return kind(reason=f"not applicable: {stop}")
        except ComputationError as stop:
            self.failures[name] = stop
            return kind(reason=f"failed: {stop}")
        for engine, record in zip(calculator.used, records, strict=True):
            self.records[_identity(engine, record)] = record
        warnings = dict.fromkeys(warning for engine in calculator.used for warning in engine.list_warnings())
        if name == "asymptotic" and warnings:
            row = replace(row, note="too few events to rely on it")
        else:
            for warning in warnings:
                self.warned_about.setdefault(warning, []).append(name)
        whole = merged(records) if records else None
        return replace(
            row,
            engine=row.engine or (whole.engine if whole else None),
            statistic=row.statistic or calculator.statistics.name,
            toys=whole.total_toys if whole else None,
        )


def _identity(engine: Engine, record: Method) -> object:
    """An exact engine serves many methods, and is counted once. A toy engine is let go, and its toys with it."""
    return (record.total_toys, record.fits) if record.toys else engine


def _distinct(engines: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name for text in engines for name in text.split(", ")))


def _warnings(details: dict[str, IntervalRow], method: Method) -> list[str]:
    found = []
    if empty := [name for name, row in details.items() if row.pieces == ()]:
        found.append(f"These sets are empty, since the data are improbable at every mu: {', '.join(empty)}.")
    if holed := [name for name, row in details.items() if len(row.pieces or ()) > 1]:
        found.append(f"These sets have holes, and are quoted by their hull: {', '.join(holed)}.")
    return found + warnings_about_fits(method.failed_fits, method.fits)
