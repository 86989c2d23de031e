"""The analysis file: from channels, samples and systematics over ROOT files to a model.

`schema` says what can be written, `plan` and `recipes` which templates that needs, `filling` reads them, and
`assembly` makes the model.
"""

from hepsearch_root.io.analysis.reading import (
    AnalysisSource,
    Candidate,
    read_analysis,
    read_background,
    read_between_masses,
    read_candidates,
    read_hypotheses,
    read_simulated,
    save_templates,
)
from hepsearch_root.io.analysis.schema import Analysis
from hepsearch_root.io.analysis.templates import SavedTemplates

__all__ = [
    "Analysis",
    "AnalysisSource",
    "Candidate",
    "SavedTemplates",
    "read_analysis",
    "read_background",
    "read_between_masses",
    "read_candidates",
    "read_hypotheses",
    "read_simulated",
    "save_templates",
]
