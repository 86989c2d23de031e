"""A result as words, a page, figures and tables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, TypeVar

from hepsearch_root.api.export import check_exports, write_hepdata, write_root
from hepsearch_root.errors import InputError, suggest
from hepsearch_root.files import PathLike, check_folder_writable, check_writable, new_folder, write_text
from hepsearch_root.report.names import file_stems
from hepsearch_root.report.tables import to_csv, to_latex
from hepsearch_root.results import Result

AnyResult = TypeVar("AnyResult", bound=Result)


class Files(TypedDict, total=False):
    """The keywords of a function that name its output files."""

    report: PathLike | None
    plots: PathLike | None
    tables: PathLike | None
    root: PathLike | None
    hepdata: PathLike | None
    mh: float | None


@dataclass(frozen=True)
class Destinations:
    """Where a result is to be written. Making one refuses paths that cannot be."""

    report: PathLike | None = None
    plots: PathLike | None = None
    tables: PathLike | None = None
    root: PathLike | None = None
    hepdata: PathLike | None = None
    mh: float | None = None

    def __post_init__(self) -> None:
        if self.report is not None:
            _check_page(self.report)
        for folder in self.plots, self.tables:
            if folder is not None:
                check_folder_writable(folder)
        check_exports(self.root, self.hepdata, self.mh)

    @staticmethod
    def of(keywords: Mapping[str, Any], known: Iterable[str] = ()) -> "Destinations":
        """From a function's spare keywords. Any that is neither one of `Files` nor `known` is refused."""
        names = [*known, *Files.__annotations__]
        for name in keywords.keys() - set(names):
            raise InputError(f"unknown option '{name}'. {suggest(name, names)}")
        return Destinations(**{name: keywords[name] for name in Files.__annotations__ if name in keywords})

    @property
    def draws(self) -> bool:
        """Whether figures or exports will be made, so that the curves which only they need are worth computing."""
        return any(path is not None for path in (self.report, self.plots, self.root, self.hepdata))

    def write(self, result: AnyResult) -> AnyResult:
        """Write what was asked for, and hand the result back."""
        if self.tables is not None:
            write_tables(result, self.tables)
        if self.root is not None:
            write_root(result, self.root, mh=self.mh)
        if self.hepdata is not None:
            write_hepdata(result, self.hepdata)
        if self.report is not None:
            write_report(result, self.report)
        if self.plots is not None:
            write_plots(result, self.plots)
        return result


def summary(result: Result) -> str:
    """The result in words, as the results paragraph of a paper."""
    from hepsearch_root.report.words.paragraphs import results_paragraph

    return results_paragraph(result)


def methods(result: Result) -> str:
    """How the result was obtained, as the methods paragraph of a paper."""
    from hepsearch_root.report.words.paragraphs import methods_paragraph

    return methods_paragraph(result)


def write_report(result: Result, path: PathLike) -> None:
    """Write one self-contained HTML page: the result, its figures and tables, and a methods paragraph."""
    from hepsearch_root.report.page import page

    _check_page(path)
    write_text(path, page(result))


def write_plots(result: Result, folder: PathLike) -> list[Path]:
    """Write each figure of a result as PDF and PNG, and return the paths."""
    from hepsearch_root.report.gallery import save_figures

    with new_folder(folder):
        return save_figures(result, Path(folder))


def write_tables(result: Result, folder: PathLike) -> list[Path]:
    """Write each table of a result as LaTeX and CSV, and return the paths."""
    from hepsearch_root.report.listings import full_tables

    tables, written = full_tables(result), []
    with new_folder(folder):
        for stem, table in zip(file_stems(table.title for table in tables), tables, strict=True):
            for suffix, render in (".tex", to_latex), (".csv", to_csv):
                written.append(Path(folder, stem + suffix))
                write_text(written[-1], render(table))
    return written


def _check_page(path: PathLike) -> None:
    """The suffix keeps `--report analysis.yml`, typed without the page's name, from destroying the analysis."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"cannot write the report to {path}: it is an HTML page, so its name must end in .html")
    check_writable(path)
