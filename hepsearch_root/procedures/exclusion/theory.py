"""What a theory predicts at one point of a scan."""

from dataclasses import dataclass

from hepsearch_root.errors import InputError
from hepsearch_root.model import description as d
from hepsearch_root.model.cross_sections import CrossSection
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.model.yields import nominal_yields


@dataclass(frozen=True)
class Theory:
    """The signal strength that is predicted, and what it is one standard deviation `down` and `up`, if it has an error.

    `cross_section` is the prediction as a cross-section, if that is known.
    """

    mu: float = 1.0
    down: float | None = None
    up: float | None = None
    cross_section: CrossSection | None = None


def signal_factors(workspace: Workspace, parameter: str) -> tuple[float, float]:
    """The smaller and the larger of the factors by which a systematic at -1 and +1 changes the total signal."""
    values = workspace.nominal_values(1.0)
    total = 0.0
    total_down = 0.0
    total_up = 0.0
    for channel in workspace.spec.channels:
        for sample in channel.samples:
            if workspace.is_signal(sample):
                events = float(nominal_yields(sample, values).sum())
                down, up = _factors(sample, parameter)
                total += events
                total_down += events * down
                total_up += events * up
            elif parameter in d.parameters_of(sample):
                raise InputError(
                    f"'{parameter}' is not the error of the signal's cross-section: it acts on the background "
                    f"'{sample.name}' in channel '{channel.name}'"
                )
    return min(total_down, total_up) / total, max(total_down, total_up) / total


def _factors(sample: d.Sample[d.Effect], parameter: str) -> tuple[float, float]:
    """On the total of one sample, at -1 and at +1."""
    down = 1.0
    up = 1.0
    for effect in sample.modifiers:
        if parameter not in effect.parameters:
            continue
        if isinstance(effect, d.Overall):
            down *= effect.down
            up *= effect.up
        elif not isinstance(effect, d.Shift):
            raise InputError(f"'{parameter}' is no systematic on the normalisation of the sample '{sample.name}'")
        elif sample.yields.sum() and not sample.normalised:
            down *= float(effect.down.sum() / sample.yields.sum())
            up *= float(effect.up.sum() / sample.yields.sum())
    return down, up
