"""What HistFactory means in every one of its formats."""

from collections.abc import Sequence
from dataclasses import replace

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.io.restrict import constraints, ranges, shapes
from hepsearch_root.model.workspace import Workspace

OF_SIMULATED_DATA = "measurement_of_simulated_data"
"""The formats have no other place to say that their data are not real ones."""

FIRST_STEPS = (
    ranges.declared_ranges,
    shapes.densities_as_templates,
    shapes.without_smooth_functions,
    shapes.straight_shifts,
    shapes.unnormalised,
    shapes.polynomial_shifts,
    constraints.symmetric_gaussians,
)
"""What brings ranges, shapes and constraints within HistFactory. Each format adds its own steps."""


def measurement_name(workspace: Workspace) -> str:
    """The name to write for a workspace's measurement."""
    return OF_SIMULATED_DATA if workspace.is_simulated else "measurement"


def as_measurement_says(workspace: Workspace, name: str) -> Workspace:
    """The workspace that was read, marked as simulated if the name of its measurement says so."""
    return replace(workspace, is_simulated=True) if name.startswith(OF_SIMULATED_DATA) else workspace


def choose_measurement(names: Sequence[str], wanted: str | None) -> tuple[int, tuple[str, ...]]:
    """The position of the measurement to use, by default the first, and a warning if there was a choice."""
    if not names:
        raise InputError("there is no measurement, which names the parameter of interest")
    if wanted is None:
        others = ", ".join(names[1:])
        warning = f"The first measurement, '{names[0]}', was used. The measurement option picks another: {others}."
        return 0, (warning,) if others else ()
    if wanted not in names:
        raise InputError(f"there is no measurement '{wanted}'. {suggest(wanted, names)}")
    if names.count(wanted) > 1:
        raise InputError(f"{names.count(wanted)} measurements are named '{wanted}'")
    return names.index(wanted), ()
