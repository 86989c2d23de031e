"""What the `treatments` of an analysis come to, for one systematic on one sample in one channel."""

from collections.abc import Sequence
from dataclasses import dataclass

from hepsearch_root.io.analysis import schema
from hepsearch_root.io.analysis.recipes import innermost
from hepsearch_root.model.treatments import Symmetry


@dataclass(frozen=True)
class Treatment:
    """`parameter` is the name that the systematic has here. A threshold of 0 prunes nothing.

    `in_other_ntuples` names the templates that are filled from other files than the nominal, and so from other events.
    """

    parameter: str
    smooth: bool = False
    symmetrize: Symmetry | None = None
    least_normalization: float = 0.0
    least_shape: float = 0.0
    decorrelate: tuple[str, ...] = ()
    in_other_ntuples: frozenset[str] = frozenset()


def treatment_by(
    rules: Sequence[schema.Treatment], systematic: str, channel: str, sample: str, in_other_ntuples: frozenset[str]
) -> Treatment:
    """Of the `rules` that apply, the last to set a key wins."""
    asked = innermost("decorrelate", rules) or ()
    suffixes = {by: name for by, name in (("channel", channel), ("sample", sample)) if by in asked}
    symmetrize = innermost("symmetrize", rules)
    thresholds = [rule.prune for rule in rules]
    return Treatment(
        parameter="_".join([systematic, *suffixes.values()]),
        smooth=bool(innermost("smooth", rules)),
        symmetrize=None if symmetrize == "none" else symmetrize,
        least_normalization=innermost("normalization", thresholds) or 0.0,
        least_shape=innermost("shape", thresholds) or 0.0,
        decorrelate=tuple(suffixes),
        in_other_ntuples=in_other_ntuples,
    )
