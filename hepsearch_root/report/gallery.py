"""Drawing and saving all the figures of a result."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from hepsearch_root.files import atomic_path
from hepsearch_root.report import plot
from hepsearch_root.report.kind import Exhibit
from hepsearch_root.report.names import file_stems
from hepsearch_root.report.plot.frame import settings
from hepsearch_root.report.presentation import exhibits


@contextmanager
def drawn(exhibit: Exhibit, result: Any) -> Iterator[Figure]:
    """The figure, laid out once. Within the block, users' text never goes to TeX, and files are reproducible."""
    fixed: Any = {"text.usetex": False, "text.parse_math": True, "svg.hashsalt": "hepsearch"}
    fixed["text.hinting"] = "no_hinting"  # so that text is as wide in every format as in the layout
    with rc_context(fixed | settings(result.model.style)):
        figure = getattr(plot, exhibit.function)(result, **exhibit.options)
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        yield figure


def figure_files(result: Any, folder: Path) -> list[Path]:
    """The files that `save_figures` would write."""
    stems = file_stems(each.name for each in exhibits(result))
    return [folder / (stem + suffix) for stem in stems for suffix in (".pdf", ".png")]


def save_figures(result: Any, folder: Path, maker: str) -> list[Path]:
    """Write each figure as PDF and PNG, with `maker` in its metadata."""
    metadata: dict[str, Any] = {".pdf": {"CreationDate": None, "Creator": maker}, ".png": {"Software": maker}}
    found = exhibits(result)
    written = []
    for exhibit, stem in zip(found, file_stems(each.name for each in found), strict=True):
        with drawn(exhibit, result) as figure:
            for suffix in metadata:
                written.append(folder / (stem + suffix))
                with atomic_path(written[-1]) as scratch:
                    figure.savefig(scratch, dpi=150, metadata=metadata[suffix])
    return written
