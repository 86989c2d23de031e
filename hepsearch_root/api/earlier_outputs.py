"""Recognising the files that an earlier run wrote, which the next run may replace without being asked."""

import itertools
import mmap
import os
import tarfile
import zipfile
from collections.abc import Collection
from pathlib import Path

from hepsearch_root.report.tables import LATEX_MARK

SIGNATURE = b"The results were computed by hepsearch_root "
"""The last sentence of every methods paragraph."""

FIGURE_MAKER = "hepsearch_root figure"
"""What the metadata of a figure file give as the program that made it."""

SCAN_COLUMNS = (b'"is_bound"', b'"failure"')
"""Columns of a scan's CSV file that no table of inputs has."""

HEAD_BYTES = 65_536


def holds_exactly(path: Path, text: str) -> bool:
    """A model is the user's data, whoever wrote it. It is replaced unasked only by the same text."""
    content = text.encode()
    return path.stat().st_size == len(content) and path.read_bytes() == content


def is_report(path: Path) -> bool:
    """The page's own policy tells it from a page of the user's that quotes the methods paragraph."""
    return _holds(path, b"content=\"default-src 'none'; img-src data:;") and _holds(path, SIGNATURE)


def is_figure(path: Path) -> bool:
    return _holds(path, FIGURE_MAKER.encode())


def is_scan_table(path: Path) -> bool:
    with path.open("rb") as stream:
        header = stream.readline(HEAD_BYTES)
    return all(column in header for column in SCAN_COLUMNS)


def is_table(path: Path, new_latex: str) -> bool:
    """Whether the LaTeX file of this name begins with our mark; or, as in release 0.1.0, with the same caption."""
    mark, _, table = new_latex.partition("\n")
    with path.with_suffix(".tex").open("rb") as stream:
        head = stream.read(HEAD_BYTES)
    return head.startswith((mark.encode(), table.partition("\\begin{tabular}")[0].encode()))


def tables_in(folder: Path) -> list[Path]:
    """The tables that a run left in a folder: each marked LaTeX file with its CSV file. One alone is a user's copy."""
    pairs = _pairs(folder, ".tex", ".csv")
    return [path for pair in pairs if _holds(pair[0], LATEX_MARK.encode()) for path in pair]


def figures_in(folder: Path) -> list[Path]:
    """The figures that a run left in a folder, each as PDF and PNG. A PDF alone may be a paper that includes one."""
    return [path for pair in _pairs(folder, ".pdf", ".png") if all(map(is_figure, pair)) for path in pair]


def _pairs(folder: Path, first: str, second: str) -> list[tuple[Path, Path]]:
    """The readable, filled files of a folder whose names differ only in these suffixes."""
    pairs = [(path, path.with_suffix(second)) for path in sorted(folder.glob(f"*{first}"))]
    return [pair for pair in pairs if all(map(_is_plain_file, pair))]


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and path.stat().st_size > 0 and os.access(path, os.R_OK)


def next_subfolder(folder: Path) -> Path:
    """Where `move_aside` would put files: the first of earlier_1, earlier_2, ... that does not exist."""
    candidates = (folder / f"earlier_{number}" for number in itertools.count(1))
    return next(path for path in candidates if not os.path.lexists(path))


def move_aside(found: Collection[Path], written: Collection[Path]) -> None:
    """Move the files of a folder that were not just written to a new subfolder, so that none is taken for a new one.

    They are not deleted, since the user may have edited them, or may still want them.
    """
    stale = [path for path in found if path not in written and not any(map(path.samefile, written))]
    if not stale:
        return
    subfolder = next_subfolder(stale[0].parent)
    subfolder.mkdir()
    for path in stale:
        path.rename(subfolder / path.name)


def is_submission(path: Path) -> bool:
    """Whether an archive holds only YAML files, of which the first document has the methods paragraph."""
    try:
        comment = _submission_file(path)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError):
        return False
    return SIGNATURE in b" ".join(comment.replace(b"\\", b" ").split())  # YAML folds long lines


def _submission_file(path: Path) -> bytes:
    """The beginning of an archive's submission.yaml; or nothing, as soon as a file of another kind is met."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            if "submission.yaml" not in names or not all(name.endswith((".yaml", "/")) for name in names):
                return b""
            with archive.open("submission.yaml") as stream:
                return stream.read(HEAD_BYTES)
    head = b""
    with tarfile.open(path) as tar:
        for member in tar:
            if member.isfile() and not member.name.endswith(".yaml"):
                return b""
            if Path(member.name).name == "submission.yaml" and (content := tar.extractfile(member)):
                head = content.read(HEAD_BYTES)
    return head


def _holds(path: Path, text: bytes) -> bool:
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(text) >= 0
