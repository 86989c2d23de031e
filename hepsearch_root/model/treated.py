"""The record of what was done to a variation, which reports draw beside what the model holds."""

from dataclasses import dataclass

MOSTLY_NOISE = 0.5
"""A variation is named if MC noise explains more than this share of it."""

Shifts = tuple[float, ...]
"""For each bin, varied / nominal - 1; or 0 where the nominal is 0."""


@dataclass(frozen=True)
class TreatedVariation:
    """A systematic on one sample in one channel, if it was treated there or is mostly MC noise.

    `parameter` is its name in the model. `steps` say what was done, and `change` is the most that they moved a bin, as
    a share of the nominal. `noise` is the share of the variation that MC noise explained, if that can be told. `up` and
    `down` are the sides as they were read, or as a set of variations gave them. `members` are the first of such a set.
    """

    systematic: str
    parameter: str
    channel: str
    sample: str
    steps: tuple[str, ...]
    change: float
    noise: float | None
    up: Shifts | None
    down: Shifts | None
    members: tuple[Shifts, ...] = ()

    @property
    def is_noisy(self) -> bool:
        return self.noise is not None and self.noise > MOSTLY_NOISE
