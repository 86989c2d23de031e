"""A result as words, a page, figures and tables."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hepsearch_root.api import earlier_outputs as earlier
from hepsearch_root.api.export import check_hepdata, check_root, write_hepdata, write_root
from hepsearch_root.errors import InputError, WriteError
from hepsearch_root.files import (
    PathLike,
    check_folder_writable,
    check_replaceable,
    new_folder,
    protect_inputs,
    write_text,
)
from hepsearch_root.report.names import table_stems
from hepsearch_root.report.tables import to_csv, to_exact_csv, to_latex

if TYPE_CHECKING:
    from hepsearch_root.procedures.outcome import Outcome

Options = Mapping[str, Any]


def summary(result: "Outcome") -> str:
    """The result in words, as the results paragraph of a paper.

    Parameters
    ----------
    result
        The result of a function such as `search`.

    Examples
    --------
    >>> hs.summary(hs.limit(n=0, b=3))
    '...Values of mu above 3.00 events are excluded at 95% CL by CLs...'
    """
    from hepsearch_root.report.presentation import summary_paragraph

    return summary_paragraph(result)


def methods(result: "Outcome") -> str:
    """How the result was obtained, as the methods paragraph of a paper.

    Parameters
    ----------
    result
        The result of a function such as `search`.

    Examples
    --------
    >>> "CLs" in hs.methods(hs.limit(n=0, b=3))
    True
    """
    from hepsearch_root.report.presentation import methods_paragraph

    return methods_paragraph(result)


def write_report(result: "Outcome", path: PathLike, *, overwrite: bool = False) -> None:
    """Write one self-contained HTML page: the result, its figures and tables, and a methods paragraph.

    Parameters
    ----------
    result
        The result of a function such as `search`.
    path
        The page, whose name ends in .html.
    overwrite
        Replace any file. By default, only an earlier report is replaced.

    Examples
    --------
    >>> hs.write_report(hs.significance(n=7, b=1.2), "report.html")
    """
    from hepsearch_root.report.page import page

    _check_page(path, overwrite)
    write_text(path, page(result))


def write_plots(result: "Outcome", folder: PathLike, *, overwrite: bool = False) -> list[Path]:
    """Write each figure of a result as PDF and PNG, and return the paths.

    The figures of a limit or a significance are among them if it was computed with `curves=True`.

    Parameters
    ----------
    result
        The result of a function such as `search`.
    folder
        Where the files go. It is made if it is missing. Other figures of an earlier run are moved to a subfolder.
    overwrite
        Replace any file. By default, only an earlier figure is replaced.

    Examples
    --------
    >>> [path.name for path in hs.write_plots(hs.looks(n=[1, 7], b=[0.4, 1.2]), "figures")]
    ['looks.pdf', 'looks.png']
    """
    from hepsearch_root.report.gallery import figure_files, save_figures

    with new_folder(folder):
        for path in figure_files(result, Path(folder)):
            check_replaceable(path, overwrite, earlier.is_figure)
        written = save_figures(result, Path(folder), earlier.FIGURE_MAKER)
        earlier.move_aside(earlier.figures_in(Path(folder)), written)
    return written


def write_tables(result: "Outcome", folder: PathLike, *, overwrite: bool = False) -> list[Path]:
    """Write each table of a result as LaTeX and CSV, and return the paths.

    Parameters
    ----------
    result
        The result of a function such as `search`.
    folder
        Where the files go. It is made if it is missing. Other tables of an earlier run are moved to a subfolder.
    overwrite
        Replace any file. By default, only an earlier table is replaced. A CSV file is known by the LaTeX file beside
        it.

    Examples
    --------
    >>> [path.name for path in hs.write_tables(hs.limit(n=0, b=3), "tables")]
    ['upper_limit.tex', 'upper_limit.csv', ...]
    """
    from hepsearch_root.report.presentation import brief_tables, caveats, detail_tables

    tables = brief_tables(result) + detail_tables(result)
    texts = {}
    with new_folder(folder):
        for stem, table in zip(table_stems(tables), tables, strict=True):
            latex = to_latex(table, caveats(result))
            for path, text in (Path(folder, f"{stem}.tex"), latex), (Path(folder, f"{stem}.csv"), to_csv(table)):
                check_replaceable(path, overwrite, partial(earlier.is_table, new_latex=latex))
                texts[path] = text
        for path, text in texts.items():
            write_text(path, text)
        earlier.move_aside(earlier.tables_in(Path(folder)), texts)
    return list(texts)


def write_result(result: "Outcome", path: PathLike, *, overwrite: bool = False) -> None:
    """Save a whole result as JSON, for `read_result` and the command `report`.

    Parameters
    ----------
    result
        The result of a function such as `search`.
    path
        The file, whose name ends in .json.
    overwrite
        Replace any file. By default, only an earlier saved result is replaced.

    Examples
    --------
    >>> hs.write_result(hs.limit(n=0, b=3), "limit.json")
    >>> round(hs.read_result("limit.json").upper_limit.observed, 2)
    3.0
    """
    from hepsearch_root.io.saved_results import saved_text
    from hepsearch_root.report.kinds import kind_of

    kind_of(result)
    _check_saved(path, overwrite)
    write_text(path, saved_text(result.kind, result))


def _check_saved(path: PathLike, overwrite: bool) -> None:
    from hepsearch_root.io.saved_results import is_saved_result

    if Path(path).suffix.lower() != ".json":
        raise InputError(f"cannot save the result as {path}: it is JSON, so its name must end in .json")
    check_replaceable(path, overwrite, is_saved_result)


def _check_page(path: PathLike, overwrite: bool) -> None:
    """The suffix keeps `--report analysis.yml`, typed without the page's name, from destroying the analysis."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"cannot write the report to {path}: it is an HTML page, so its name must end in .html")
    check_replaceable(path, overwrite, earlier.is_report)


def _check_csv(path: PathLike, overwrite: bool) -> None:
    check_replaceable(path, overwrite, earlier.is_scan_table)


def _write_csv(result: Any, path: PathLike, options: Options) -> None:
    from hepsearch_root.report.listings.scan import every_number
    from hepsearch_root.report.presentation import caveats

    _check_csv(path, options["overwrite"])
    table = every_number(result)
    if caveat := caveats(result):
        table = replace(table, columns=[*table.columns, "note"], rows=[[*row, caveat] for row in table.rows])
    write_text(path, to_exact_csv(table))


def _check_folder(path: PathLike, overwrite: bool) -> None:
    """The names of its files are not known until there is a result."""
    check_folder_writable(path)


@dataclass(frozen=True)
class Output:
    """What an option that names a file does. `draws` says that it needs the curves which figures show."""

    check: Callable[[PathLike, bool], None]
    """Takes the path and `overwrite`, before the computation."""
    write: Callable[[Any, PathLike, Options], object]
    draws: bool = False


OUTPUTS = {
    "save": Output(
        _check_saved,
        lambda result, path, options: write_result(result, path, overwrite=options["overwrite"]),
        draws=True,
    ),
    "csv": Output(_check_csv, _write_csv),
    "tables": Output(
        _check_folder,
        lambda result, path, options: write_tables(result, path, overwrite=options["overwrite"]),
    ),
    "root": Output(
        check_root,
        lambda result, path, options: write_root(result, path, mh=options.get("mh"), overwrite=options["overwrite"]),
        draws=True,
    ),
    "hepdata": Output(
        check_hepdata,
        lambda result, path, options: write_hepdata(result, path, overwrite=options["overwrite"]),
        draws=True,
    ),
    "report": Output(
        _check_page,
        lambda result, path, options: write_report(result, path, overwrite=options["overwrite"]),
        draws=True,
    ),
    "plots": Output(
        _check_folder,
        lambda result, path, options: write_plots(result, path, overwrite=options["overwrite"]),
        draws=True,
    ),
}
"""By the name of the option, in the order of writing: the quick ones first."""


def _asked(options: Options) -> list[tuple[Output, PathLike]]:
    return [(output, options[name]) for name, output in OUTPUTS.items() if options.get(name) is not None]


def output_paths(options: Options) -> list[PathLike]:
    """The files and folders that the options name for the result."""
    return [path for _, path in _asked(options)]


def check_outputs(options: Options) -> None:
    """Refuse what could not be written, before a long computation is spent on it."""
    if options.get("mh") is not None and options.get("root") is None:
        raise InputError("the mh option needs the root option: it is a branch of that file's tree of limits")
    if isinstance(source := options.get("source"), str | os.PathLike):
        protect_inputs(output_paths(options), [source])
    toy_files = {os.path.realpath(path) for path in (options.get("save_toys"), *options.get("load_toys", ())) if path}
    for output, path in _asked(options):
        if os.path.realpath(path) in toy_files:
            raise InputError(f"cannot write {path}: it is also named as a file of toys. Choose another name.")
        output.check(path, options["overwrite"])


def needs_curves(options: Options) -> bool:
    """Whether the curves that only figures and exports show are worth computing."""
    return options["curves"] or any(output.draws for output, _ in _asked(options))


def shown(returned: Any) -> Any:
    """The result to print and to write. A function that returns a model has it computed only now."""
    return returned.as_result() if hasattr(returned, "as_result") else returned


def write_outputs(result: Any, options: Options, announce: Callable[[str], None] | None = None) -> None:
    """Write every file that the options ask for. If some fail, the others are written, and the error has the result."""
    failures = []
    for output, path in _asked(options):
        subfolder = earlier.next_subfolder(Path(path))
        try:
            output.write(shown(result), path, options)
        except (InputError, OSError) as error:
            failures.append(error)
            continue
        if announce is not None:
            announce(f"Wrote {path}")
            if subfolder.is_dir():
                announce(f"Moved what an earlier run left there to {subfolder}")
    if failures:
        raise WriteError("\n".join(map(str, failures)), result) from failures[0]
