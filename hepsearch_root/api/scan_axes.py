"""Placing the points of a scan among a model's parameters, and choosing its axes."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.frequentist.exclusion.axes import Boundary, is_logarithmic, spans_a_plane
from hepsearch_root.frequentist.exclusion.results import Axis
from hepsearch_root.io.documents import naming
from hepsearch_root.model.formulas import Operation, Value, evaluate
from hepsearch_root.options.declaration import given
from hepsearch_root.options.exclusion import ExclusionOptions, Placing
from hepsearch_root.options.figures import without_mark
from hepsearch_root.procedures.scan.plan import MASS, Point, ScanPlan

MOST_FIELDS = 8
"""In a name pattern, counting each `*`. Matching takes a time that grows as a power of their number."""

_NUMBER_IN_A_NAME = r"(?<!\d)(-?\d+(?:[.p]\d+)?(?:e[-+]?\d+)?)(?!\d)"
"""File names spell 12.5 as 12p5."""

DIGITS = 12
"""A parameter that is computed is rounded to so many digits, so that 0.3 - 0.1 is 0.2."""


def with_axes(plan: ScanPlan, options: ExclusionOptions) -> ScanPlan:
    """The plan whose points have their parameters, and lie along one axis or in a plane, if they can."""
    if plan.kind == "hypotheses":
        plan, names = _placed(plan, options)
    else:
        for name in given(Placing, options):
            raise InputError(f"the {name} option applies only to a scan of alternative signals")
        positions = [point.position for point in plan.points]
        names = [MASS] if None not in positions and len(set(positions)) == len(positions) > 1 else []
    titles = options["axis_titles"] or {}
    for name in titles.keys() - set(names):
        raise InputError(f"there is a title for '{name}', which is not an axis of the scan. {suggest(name, names)}")
    axes = []
    for name in names:
        title = name if plan.kind == "hypotheses" else plan.axis
        is_latex = False
        if name in titles:
            title, is_latex = without_mark(titles[name])
        axes.append(Axis(name, title, is_logarithmic(_values(plan, name)), is_latex))
    plan = replace(plan, axes=tuple(axes), boundary=_boundary(options["boundary"], names))
    if plan.boundary and not spans_a_plane(_allowed(plan, plan.boundary)):
        raise InputError(f"the boundary '{plan.boundary.text}' leaves too few points for a contour")
    return replace(plan, axis=axes[0].title) if len(axes) == 1 else plan


def numeric_parameters(plan: ScanPlan) -> list[str]:
    """The parameters for which every point has a number."""
    found = [plan.parameters_at(point) for point in plan.points]
    return [name for name in found[0] if all(isinstance(each.get(name), Real) for each in found)]


def _placed(plan: ScanPlan, options: ExclusionOptions) -> tuple[ScanPlan, list[str]]:
    """The plan of alternative signals with their parameters, and the names of its axes."""
    if options["name_pattern"] is not None:
        plan = replace(plan, points=_named_by(options["name_pattern"], plan))
    own = numeric_parameters(plan)
    for name, text in (options["define"] or {}).items():
        plan = _with_defined(plan, name, text)
    for name, value in (options["select"] or {}).items():
        plan = _selected(plan, name, value)
    if options["axes"] is not None:
        names = list(options["axes"])
        _check_axes(plan, names)
    else:
        varying = [name for name in own if len(set(_values(plan, name))) > 1]
        names = _natural_axes(plan, varying)
        if varying and not names:
            advice = f"The signals lie on no single curve or plane of {', '.join(varying)}: give axes and select."
            plan = replace(plan, warnings=(*plan.warnings, advice))
    if len(names) == 1:
        positions = _values(plan, names[0])
        plan = replace(plan, points=[replace(x, position=at) for x, at in zip(plan.points, positions, strict=True)])
    elif len(own) > 1:  # a mass that is one of several parameters does not put the points in an order
        plan = replace(plan, points=[replace(point, position=None) for point in plan.points], axis="")
    return plan, names


def _values(plan: ScanPlan, name: str) -> list[float]:
    return [float(plan.parameters_at(point)[name]) for point in plan.points]


def _places(plan: ScanPlan, names: Sequence[str]) -> np.ndarray:
    return np.column_stack([_values(plan, name) for name in names])


def _named_by(pattern: str, plan: ScanPlan) -> list[Point]:
    """The points with the numbers in their names. `{name}` stands for a number, and `*` for any text."""
    names = re.findall(r"\{(\w+)\}", pattern)
    if not 0 < len(names) == len(set(names)) or len(names) + pattern.count("*") > MOST_FIELDS:
        raise InputError(
            f"a name pattern has from 1 to {MOST_FIELDS} different fields, as in T1_{{gluino}}_{{lsp}}; not '{pattern}'"
        )
    literals = [".*?".join(map(re.escape, text.split("*"))) for text in re.split(r"\{\w+\}", pattern)]
    expression = re.compile(_NUMBER_IN_A_NAME.join(literals))
    found = []
    for point in plan.points:
        match = expression.fullmatch(point.name)
        if match is None:
            raise InputError(f"the name '{point.name}' does not fit the pattern '{pattern}'")
        numbers = [float(text.replace("p", ".")) for text in match.groups()]
        found.append(replace(point, coordinates={**point.coordinates, **dict(zip(names, numbers, strict=True))}))
    return found


def _formula(text: str, names: Sequence[str]) -> Value:
    from hepsearch_root.io.expressions.formulas import parse_formula  # builds a parser, which most scans do not need

    return parse_formula(text, {name: name for name in names})


def _with_defined(plan: ScanPlan, name: str, text: str) -> ScanPlan:
    if name in plan.parameters_at(plan.points[0]):
        raise InputError(f"'{name}' cannot be defined: the signals have such a parameter already")
    with naming(f"the definition of '{name}'"):
        formula = _formula(text, numeric_parameters(plan))
    points = []
    for point in plan.points:
        parameters = plan.parameters_at(point)
        value = float(evaluate(formula, parameters))
        if not math.isfinite(value):
            raise InputError(f"{name} = {text} is {value} at '{point.name}'")
        points.append(replace(point, coordinates={**parameters, name: float(f"{value:.{DIGITS}g}")}))
    return replace(plan, points=points)


def _selected(plan: ScanPlan, name: str, wanted: float | str) -> ScanPlan:
    known = plan.parameters_at(plan.points[0])
    if name not in known:
        raise InputError(f"the signals have no parameter '{name}' to select by. {suggest(name, known)}")
    kept = [point for point in plan.points if _text(plan.parameters_at(point).get(name)) == _text(wanted)]
    if not kept:
        values = dict.fromkeys(_text(plan.parameters_at(point).get(name)) for point in plan.points)
        raise InputError(f"no signal has {name} = {wanted}. {suggest('', values)}")
    note = f"Only the signals with {name} = {_text(wanted)} are scanned: {len(kept):,} of {len(plan.points):,}."
    return replace(plan, points=kept, notes=(*plan.notes, note))


def _text(value: float | str | None) -> str:
    """One spelling for 60, 60.0 and '6e1'."""
    try:
        return f"{float(str(value)):.{DIGITS}g}"
    except ValueError:
        return str(value)


def _natural_axes(plan: ScanPlan, varying: Sequence[str]) -> list[str]:
    """The parameters that vary, if they are one or two and tell the points apart. Of two on a line, the first."""
    if not 0 < len(varying) <= 2:
        return []
    names = list(varying)
    if len(names) == 2 and not spans_a_plane(_places(plan, names)):
        names.pop()
    return [] if _twins(plan, names) else names


def _twins(plan: ScanPlan, names: Sequence[str]) -> tuple[str, str] | None:
    """Two points that are at one place on these axes."""
    seen: dict[tuple[float, ...], str] = {}
    for point, place in zip(plan.points, map(tuple, _places(plan, names)), strict=True):
        if seen.setdefault(place, point.name) != point.name:
            return seen[place], point.name
    return None


def _check_axes(plan: ScanPlan, names: Sequence[str]) -> None:
    if not 0 < len(names) <= 2:
        raise InputError(f"axes takes one parameter or two, not {len(names)}")
    known = numeric_parameters(plan)
    for name in names:
        if name not in known:
            advice = suggest(name, known) if known else "If their names hold the numbers, give a name_pattern."
            raise InputError(f"the signals do not all have a number for '{name}'. {advice}")
    if twins := _twins(plan, names):
        raise InputError(
            f"the signals '{twins[0]}' and '{twins[1]}' have the same {' and '.join(names)}. "
            "Select one value of the parameter in which they differ."
        )
    if len(names) == 2 and not spans_a_plane(_places(plan, names)):
        raise InputError(f"the signals lie on one line in {' and '.join(names)}, so they have no contour")


def _boundary(text: str | None, names: Sequence[str]) -> Boundary | None:
    if text is None:
        return None
    if len(names) != 2:
        raise InputError("a boundary needs signals that lie in a plane of two parameters")
    parts = re.split(r"([<>])=?", text)
    if len(parts) != 3:
        raise InputError(f"a boundary is one inequality, such as '{names[1]} < {names[0]}'; not '{text}'")
    with naming("the boundary"):
        left = _formula(parts[0].strip(), names)
        right = _formula(parts[2].strip(), names)
    larger_first = (left, right) if parts[1] == ">" else (right, left)
    return Boundary(text, Operation("subtract", larger_first), (names[0], names[1]))


def _allowed(plan: ScanPlan, boundary: Boundary) -> np.ndarray:
    places = _places(plan, boundary.names)
    return places[boundary.margin(*places.T) >= 0]
