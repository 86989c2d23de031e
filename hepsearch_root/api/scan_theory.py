"""Giving each point of a scan the theory's prediction, and the cross-section that its signal stands for."""

import math
import re
from dataclasses import replace

from hepsearch_root.api.scan_axes import numeric_parameters
from hepsearch_root.errors import InputError, suggest
from hepsearch_root.io.cross_section_table import read_cross_sections
from hepsearch_root.io.documents import naming
from hepsearch_root.model.cross_sections import FEMTOBARNS, CrossSection, CrossSectionTable
from hepsearch_root.model.edits import with_fixed
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.options.declaration import given
from hepsearch_root.options.exclusion import TheoryOptions
from hepsearch_root.procedures.exclusion.theory import Theory, signal_factors
from hepsearch_root.procedures.scan.plan import Point, ScanPlan


def with_theory(plan: ScanPlan, options: TheoryOptions) -> ScanPlan:
    """Unless the options say otherwise, the theory predicts a signal strength of 1, if that has no unit."""
    asked = given(TheoryOptions, options)
    table = _table(plan, options)
    _check(plan, options, table)
    size, unit = _signal_cross_section(plan, options)
    if table is not None:
        plan = replace(plan, inputs=(*plan.inputs, table.file), notes=(*plan.notes, *table.notes))
        if size is not None:
            size *= FEMTOBARNS[unit] / FEMTOBARNS[table.unit]
        unit = table.unit
    elif size is not None or plan.unit:
        for name in asked.keys() & {"theory_error", "theory_parameter"}:
            raise InputError(
                f"the {name} option needs a theory, and a signal strength of 1 is none: add cross_sections"
            )
        if size is None:
            return plan
    points = []
    for point in plan.points:
        with naming(f"signal '{point.name}'"):
            points.append(_with_prediction(plan, point, options, table, size))
    return replace(plan, points=points, cross_section_unit=unit, notes=(*plan.notes, *_notes(plan, options)))


def _table(plan: ScanPlan, options: TheoryOptions) -> CrossSectionTable | None:
    if options["cross_sections"] is None:
        return None
    parameters = numeric_parameters(plan)
    if not parameters:
        raise InputError(
            "cross-sections need signals that have a mass or other parameters. If their names hold the numbers, give "
            "a name_pattern."
        )
    return read_cross_sections(options["cross_sections"], parameters)


def _check(plan: ScanPlan, options: TheoryOptions, table: CrossSectionTable | None) -> None:
    asked = given(TheoryOptions, options)
    errors = [name for name in ("theory_error", "theory_parameter") if name in asked]
    if len(errors) == 2:
        raise InputError("give only one of theory_error and theory_parameter")
    if "theory_error" in errors and table is not None and table.rows[0].up is not None:
        raise InputError(f"{table.file.path} has errors, so theory_error would be a second one: leave one out")
    for model in (point.source for point in plan.points if asked and isinstance(point.source, Workspace)):
        if not _is_strength(model):
            raise InputError(f"'{model.poi}' does not scale the signal freely, so it is no measure of a cross-section")
    if table is not None and plan.unit not in ("", *FEMTOBARNS) and "signal_cross_section" not in asked:
        raise InputError(
            f"the signal strength is in {plan.unit}, so cross_sections needs signal_cross_section too: the "
            "cross-section that gives one of them"
        )


def _is_strength(model: Workspace) -> bool:
    """Whether the tested parameter scales the signal, and may be 1. A coupling of 1 is no prediction."""
    return model.is_linear_in(model.poi) and model.parameters[0].bounds[1] >= 1


def _signal_cross_section(plan: ScanPlan, options: TheoryOptions) -> tuple[float | None, str]:
    """What a signal strength of 1 stands for, and its unit; unless it is the theory's cross-section."""
    text = options["signal_cross_section"]
    if text is None:
        return (1.0, plan.unit) if plan.unit in FEMTOBARNS else (None, "")
    match = re.fullmatch(rf"\s*(\d*\.?\d+(?:e[-+]?\d+)?)\s*({'|'.join(FEMTOBARNS)})\s*", text.casefold())
    if match is None or not 0 < float(match[1]) < math.inf:
        raise InputError(f"signal_cross_section is a number above 0 with a unit, as in 1pb or 2.5 fb; not '{text}'")
    return float(match[1]), match[2]


def _with_prediction(
    plan: ScanPlan, point: Point, options: TheoryOptions, table: CrossSectionTable | None, size: float | None
) -> Point:
    """`size` is the cross-section for a signal strength of 1, unless that is the theory's."""
    factors = None
    if (error := options["theory_error"]) is not None:
        factors = 1 - error, 1 + error
    if (name := options["theory_parameter"]) is not None and isinstance(point.source, Workspace):
        declared = point.source.spec.by_name
        if name not in declared:
            raise InputError(f"it has no parameter '{name}'. {suggest(name, declared)}")
        factors = signal_factors(point.source, name)
        point = replace(point, source=with_fixed(point.source, {name: declared[name].nominal}))
    if table is None:
        if size is not None:
            return replace(point, signal_cross_section=size)
        if isinstance(point.source, Workspace) and not _is_strength(point.source):
            return point
        return replace(point, theory=Theory(1.0, *(factors or ())))

    parameters = plan.parameters_at(point)
    predicted = table.at([float(parameters[name]) for name in table.parameters])
    if factors and predicted.up is None:
        predicted = CrossSection(predicted.value, factors[0] * predicted.value, factors[1] * predicted.value)
    size = size or predicted.value
    theory = Theory(
        mu=predicted.value / size,
        down=predicted.down and predicted.down / size,
        up=predicted.up and predicted.up / size,
        cross_section=predicted,
    )
    return replace(point, theory=theory, signal_cross_section=size)


def _notes(plan: ScanPlan, options: TheoryOptions) -> list[str]:
    notes = []
    if options["signal_cross_section"] is not None:
        notes.append(f"A signal strength of 1 stands for {options['signal_cross_section']}.")
    elif options["cross_sections"] is not None and not plan.unit:
        notes.append("The signals are taken to be normalised to those cross-sections.")
    if options["theory_error"] is not None:
        notes.append(f"The theory's cross-section has an error of {100 * options['theory_error']:g}%.")
    if options["theory_parameter"] is not None:
        notes.append(f"'{options['theory_parameter']}', the error of the theory's cross-section, is fixed in the fits.")
    return notes
