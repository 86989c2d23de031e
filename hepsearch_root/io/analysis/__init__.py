"""The analysis file: from channels, samples and systematics over ROOT files to a model."""

from hepsearch_root.io.analysis.reading import (
    Candidate,
    read_analysis,
    read_background,
    read_candidates,
    read_hypotheses,
)

__all__ = ["Candidate", "read_analysis", "read_background", "read_candidates", "read_hypotheses"]
