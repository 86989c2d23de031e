"""One self-contained HTML page. It has no script, and loads nothing."""

import base64
import io
from typing import Any

import jinja2
from matplotlib.figure import Figure

from hepsearch_root.report.gallery import drawn, exhibits
from hepsearch_root.report.listings import detail_tables, main_tables
from hepsearch_root.report.names import file_stems
from hepsearch_root.report.rounding import Rounded
from hepsearch_root.report.tables import merged, to_csv, to_latex
from hepsearch_root.report.words.paragraphs import inputs_of, kind_of, methods_paragraph, results_paragraph, seeds_of
from hepsearch_root.results import Cell, Result, Table, cell_text
from hepsearch_root.version import __version__


def page(result: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hepsearch_root.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "cell": _cell,
        "merged": merged,
        "stem": lambda title: file_stems([title])[0],
        "latex": lambda table: _data_url("text/plain;charset=utf-8", to_latex(table).encode()),
        "csv": lambda table: _data_url("text/csv;charset=utf-8", to_csv(table).encode()),
    }
    kind = kind_of(result)
    record = [table for name in ("integration", "method") for table in _tables_of(getattr(result, name, None))]
    sections: dict[str, list[tuple[str, str]]] = {}
    for exhibit in exhibits(result):
        with drawn(exhibit, result) as figure:
            sections.setdefault(exhibit.section, []).append((_image(figure), exhibit.caption))
    return environment.get_template("page.html").render(
        kind=kind.title,
        name=getattr(getattr(result, "workspace", result), "name", ""),
        summary=results_paragraph(result),
        warnings=result.warnings,
        tables=[table for table in main_tables(result) if table not in record],
        sections=sections,
        remarks=_remarks(result),
        details=detail_tables(result),
        methods=methods_paragraph(result),
        record=[*record, _record(result)],
    )


def _tables_of(part: Result | None) -> list[Table]:
    return part.tables() if part else []


def _remarks(result: Any) -> list[str]:
    """Why figures are missing."""
    curves = getattr(result, "curves", ())
    if curves is None and not getattr(result, "cls", None):
        return ["Some figures are left out: they need a result that was computed with curves=True."]
    return getattr(curves, "notes", [])


def _record(result: Any) -> Table:
    seeds = [("seed", str(seed)) for seed in seeds_of(result)]
    files = [(each.path, each.checksum) for each in inputs_of(result)]
    return Table("Record", ("", ""), [("hepsearch_root", __version__), *seeds, *files])


def _image(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
    return _data_url("image/svg+xml", image.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _cell(cell: Cell | Rounded) -> str:
    if not isinstance(cell, Rounded):
        return cell_text(cell)
    pair = f"{cell.value} ± {cell.errors[0]}"
    return f"({pair})e{cell.exponent}" if cell.exponent else pair
