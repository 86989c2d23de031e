"""From the `density` of a sample, as it is written, to a shape."""

from typing import NamedTuple

from hepsearch_root.io.analysis import schema
from hepsearch_root.io.analysis.parameters import Formulas
from hepsearch_root.io.documents import naming
from hepsearch_root.model.densities import Shape
from hepsearch_root.model.formulas import Value


class Written(NamedTuple):
    """A shape, and the range over which it is normalised if that is not the channel's."""

    shape: Shape
    range: tuple[float, float] | None


def read_density(density: schema.Density, formulas: Formulas) -> Written:
    return Written(_shape(density, formulas), density.range)


def _shape(density: schema.Density, formulas: Formulas) -> Shape:
    arguments: list[Value] = []
    for key in density.arguments:
        given = getattr(density, key)
        with naming(key):
            for text in given if isinstance(given, list) else [given]:
                arguments.append(formulas.read(text, with_observable=key == "formula"))
    parts = tuple(_shape(part, formulas) for part in density.parts or ())
    return Shape(density.form, tuple(arguments), parts, tuple(density.edges or ()))
