"""A result as words, a page, figures and tables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hepsearch_root.api.export import check_exports, write_hepdata, write_root
from hepsearch_root.errors import InputError, WriteError
from hepsearch_root.files import PathLike, check_folder_writable, check_writable, new_folder, write_text
from hepsearch_root.report.names import file_stems
from hepsearch_root.report.tables import to_csv, to_exact_csv, to_latex
from hepsearch_root.results import Result

Options = Mapping[str, Any]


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


@dataclass(frozen=True)
class Output:
    """What an option that names a file does. `draws` says that it needs the curves which figures show."""

    check: Callable[[PathLike], None]
    write: Callable[[Any, PathLike, Options], object]
    draws: bool = False


OUTPUTS = {
    "csv": Output(check_writable, lambda result, path, _: write_text(path, to_exact_csv(result.full_table()))),
    "tables": Output(check_folder_writable, lambda result, path, _: write_tables(result, path)),
    "root": Output(
        lambda path: check_exports(path, None, None),
        lambda result, path, options: write_root(result, path, mh=options["mh"]),
        draws=True,
    ),
    "hepdata": Output(
        lambda path: check_exports(None, path, None), lambda result, path, _: write_hepdata(result, path), draws=True
    ),
    "report": Output(_check_page, lambda result, path, _: write_report(result, path), draws=True),
    "plots": Output(check_folder_writable, lambda result, path, _: write_plots(result, path), draws=True),
}
"""By the name of the option, in the order of writing: the quick ones first."""


def _asked(options: Options) -> list[tuple[Output, PathLike]]:
    return [(output, options[name]) for name, output in OUTPUTS.items() if options.get(name) is not None]


def check_outputs(options: Options) -> None:
    """Refuse what could not be written, before a long computation is spent on it."""
    if options.get("root") is None:
        check_exports(None, None, options.get("mh"))
    for output, path in _asked(options):
        output.check(path)


def needs_curves(options: Options) -> bool:
    """Whether the curves that only figures and exports show are worth computing."""
    return options["curves"] or any(output.draws for output, _ in _asked(options))


def write_outputs(result: Result, options: Options, announce: Callable[[PathLike], None] | None = None) -> None:
    """Write every file that the options ask for. If some fail, the others are written, and the error has the result."""
    failures = []
    for output, path in _asked(options):
        try:
            output.write(result, path, options)
        except (InputError, OSError) as error:
            failures.append(error)
            continue
        if announce is not None:
            announce(path)
    if failures:
        failure = WriteError("\n".join(map(str, failures)), result)
        failure.add_note("The result is not lost: it is this error's attribute `result`.")
        raise failure from failures[0]
