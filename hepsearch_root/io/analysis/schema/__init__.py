"""What an analysis can say. These classes are both the keys of the YAML file and the Python builder."""

from hepsearch_root.io.analysis.schema.analysis import Analysis
from hepsearch_root.io.analysis.schema.fields import Empty
from hepsearch_root.io.analysis.schema.parameters import Constraint, NormFactor, Parameter
from hepsearch_root.io.analysis.schema.samples import (
    Channel,
    Data,
    Density,
    Files,
    Friend,
    Function,
    GeneratedWeight,
    Sample,
    SampleSettings,
    Scaled,
    Signal,
    Simulated,
    Source,
)
from hepsearch_root.io.analysis.schema.systematics import (
    Effect,
    Members,
    Normalization,
    Prune,
    Scope,
    Shape,
    Systematic,
    Treatment,
    TwoSided,
    Variation,
)

__all__ = [
    "Analysis",
    "Channel",
    "Constraint",
    "Data",
    "Density",
    "Effect",
    "Empty",
    "Files",
    "Friend",
    "Function",
    "GeneratedWeight",
    "Members",
    "NormFactor",
    "Normalization",
    "Parameter",
    "Prune",
    "Sample",
    "SampleSettings",
    "Scaled",
    "Scope",
    "Shape",
    "Signal",
    "Simulated",
    "Source",
    "Systematic",
    "Treatment",
    "TwoSided",
    "Variation",
]
