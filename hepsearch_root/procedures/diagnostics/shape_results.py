"""The fit of a channel that has densities, as it is drawn and quoted."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ShapeValue:
    """An argument of a sample's density after the fit. Its `error` includes all correlations, to first order."""

    sample: str
    name: str
    value: float
    error: float | None


@dataclass(frozen=True)
class ShapeFit:
    """The data and the background in few enough bins to read, and smooth curves of the fit.

    `observed` is `None` in a blinded bin. The curves are in events per unit of the observable, at the points `x`.
    """

    edges: list[float]
    observed: list[float | None]
    background: list[float]
    background_errors: list[float] | None
    x: list[float]
    background_curve: list[float]
    total_curve: list[float]
    values: list[ShapeValue]
