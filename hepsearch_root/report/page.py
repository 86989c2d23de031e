"""One self-contained HTML page. It has no script, and loads nothing."""

import base64
import io
from itertools import groupby
from typing import Any

import jinja2
from matplotlib.figure import Figure

from hepsearch_root.report.gallery import exhibits
from hepsearch_root.report.listings import detail_tables, main_tables
from hepsearch_root.report.names import file_stems
from hepsearch_root.report.rounding import Rounded
from hepsearch_root.report.tables import merged, to_csv, to_latex
from hepsearch_root.report.words.paragraphs import inputs_of, kind_of, methods_paragraph, results_paragraph, seeds_of
from hepsearch_root.results import Cell, Table, cell_text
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
    kind, curves = kind_of(result), getattr(result, "curves", None)
    sections = {
        section: [(_image(each.draw(result)), each.caption) for each in members]
        for section, members in groupby(exhibits(result), key=lambda each: each.section)
    }
    remarks = curves.notes if curves else []
    if curves is None and hasattr(result, "curves") and not getattr(result, "cls", None):
        remarks = ["Some figures are left out: they need a result that was computed with curves=True."]
    return environment.get_template("page.html").render(
        kind=kind.title,
        name=getattr(result, "workspace", result).name,
        summary=results_paragraph(result),
        warnings=result.warnings,
        tables=main_tables(result),
        sections=sections,
        remarks=remarks,
        details=detail_tables(result),
        methods=methods_paragraph(result),
        record=_record(result),
    )


def _record(result: Any) -> Table:
    seeds = ", ".join(map(str, seeds_of(result))) or "none: no random numbers were used"
    files = [(each.path, each.checksum) for each in inputs_of(result)]
    return Table("Record", ("", ""), [("hepsearch_root", __version__), ("seed", seeds), *files])


def _image(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return _data_url("image/svg+xml", image.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _cell(cell: Cell | Rounded) -> str:
    if not isinstance(cell, Rounded):
        return cell_text(cell)
    pair = f"{cell.value} ± {cell.errors[0]}"
    return f"({pair})e{cell.exponent}" if cell.exponent else pair
