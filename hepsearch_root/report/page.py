"""One self-contained HTML page. It has no script, and loads nothing."""

import base64
import io
import re
from typing import Any

import jinja2
from matplotlib.figure import Figure

from hepsearch_root.procedures.outcome import Provenance
from hepsearch_root.report import presentation
from hepsearch_root.report.gallery import drawn
from hepsearch_root.report.kinds import kind_of
from hepsearch_root.report.names import table_stems
from hepsearch_root.report.rounding import Rounded
from hepsearch_root.report.tables import merged, to_csv, to_latex
from hepsearch_root.results import Cell, Table, cell_text

LONGEST_TABLE = 20
"""A table with more rows is folded away."""

MOST_ROWS_TO_SAVE = 250
"""A longer table has no links to its LaTeX and CSV, which would treble its share of the page."""

RECORD_TABLES = ("Integration", "Method")
"""The titles of the tables that stand with the methods paragraph."""


def page(result: Any) -> str:
    kind = kind_of(result)
    caveats = presentation.caveats(result)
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
        "stem": lambda table: table_stems([table])[0],
        "latex": lambda table: _data_url("text/plain;charset=utf-8", to_latex(table, caveats).encode()),
        "csv": lambda table: _data_url("text/csv;charset=utf-8", to_csv(table).encode()),
    }
    brief = presentation.brief_tables(result)
    record = [table for table in brief if table.title in RECORD_TABLES]
    others = [table for table in brief if table not in record]
    sections: dict[str, list[tuple[str, str]]] = {}
    exhibits = presentation.exhibits(result)
    reported = [exhibit for exhibit in exhibits if exhibit.in_report]
    for exhibit in reported:
        with drawn(exhibit, result) as figure:
            sections.setdefault(exhibit.section, []).append((_image(figure), exhibit.caption))
    return environment.get_template("page.html").render(
        kind=kind.title,
        name=result.model.name,
        summary=presentation.summary_paragraph(result),
        warnings=result.warnings,
        tables=[table for table in others if len(table.rows) <= LONGEST_TABLE],
        sections=sections,
        remarks=_remarks(result),
        left_out=len(exhibits) - len(reported),
        most_rows_to_save=MOST_ROWS_TO_SAVE,
        details=[table for table in others if len(table.rows) > LONGEST_TABLE] + presentation.detail_tables(result),
        methods=presentation.methods_paragraph(result),
        record=[*record, _record(result.provenance)],
    )


def _remarks(result: Any) -> list[str]:
    """Why figures are missing."""
    curves = getattr(result, "curves", ())
    if curves is None and not getattr(result, "cls", None):
        return ["Some figures are left out: they need a result that was computed with curves=True."]
    return getattr(curves, "notes", [])


def _record(provenance: Provenance) -> Table:
    seeds = [("seed", str(seed)) for seed in provenance.seeds]
    files = [(each.path, each.checksum) for each in provenance.inputs]
    return Table("Record", ("", ""), [("hepsearch_root", provenance.version), *seeds, *files])


def _image(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
    return _data_url("image/svg+xml", _compact(image.getvalue()))


def _compact(svg: bytes) -> bytes:
    """Without indentation, and with the points of paths to a hundredth of a point."""
    rounded = re.sub(rb' d="[^"]*"', lambda path: re.sub(rb"(\.\d\d)\d+", rb"\1", path[0]), svg)
    return re.sub(rb"\s*\n\s*", b" ", rounded)


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _cell(cell: Cell | Rounded) -> str:
    if not isinstance(cell, Rounded):
        return cell_text(cell)
    pair = f"{cell.value} ± {cell.errors[0]}"
    return f"({pair})e{cell.exponent}" if cell.exponent else pair
