"""Any result as words, tables, figures and exports: what its kind gives, with its provenance added."""

from dataclasses import replace

from hepsearch_root.errors import InputError
from hepsearch_root.procedures.outcome import Outcome
from hepsearch_root.report.exports.hepdata import LONGEST_NAME, as_printed
from hepsearch_root.report.exports.root_objects import tree_of
from hepsearch_root.report.kind import Exhibit
from hepsearch_root.report.kinds import kind_of
from hepsearch_root.report.names import file_stems, table_stems
from hepsearch_root.report.words.phrases import paragraph, sentence
from hepsearch_root.report.words.search_methods import record
from hepsearch_root.results import Table, cell_text
from hepsearch_root.results.exports import DataTable, RootObject

WITH_LIMIT_TREE = ("search", "limit", "scan")
"""The kinds of result whose ROOT file has a tree of limits."""


def caveats(result: Outcome) -> str:
    """The sentences that say that the data are simulated or the model was changed; or nothing."""
    return paragraph(map(sentence, result.provenance.caveats))


def summary_paragraph(result: Outcome) -> str:
    sentences = kind_of(result).summary(result)
    return cell_text(paragraph([caveats(result), *sentences]))


def methods_paragraph(result: Outcome) -> str:
    sentences = kind_of(result).methods(result)
    return cell_text(paragraph([*sentences, caveats(result), record(result.provenance)]))


def printed_tables(result: Outcome) -> list[Table]:
    """What a terminal or a notebook shows."""
    tables = kind_of(result).tables(result)
    notes = (*result.provenance.caveats, *result.provenance.notes)
    return [table for table in (*tables, Table("Notes", ("",), [(note,) for note in notes])) if table.rows]


def detail_tables(result: Outcome) -> list[Table]:
    return [table for table in kind_of(result).details(result) if table.rows]


def brief_tables(result: Outcome) -> list[Table]:
    """The printed tables, less those that are given in full among the details."""
    in_full = {table.name for table in detail_tables(result) if table.name}
    return [table for table in printed_tables(result) if table.name not in in_full]


def exhibits(result: Outcome) -> list[Exhibit]:
    """The figures that this result holds the numbers for, section by section."""
    return list(kind_of(result).figures(result))


def root_objects(result: Outcome, mh: float | None) -> dict[str, RootObject]:
    """Each object by its path. `mh` is the mass of limits that have no position of their own."""
    if mh is not None and result.kind not in WITH_LIMIT_TREE:
        raise InputError(f"the mh option is a branch of the tree of limits, which a result of {result.kind} lacks")
    if (objects_of := kind_of(result).root) is not None:
        objects = dict(objects_of(result, mh))
    else:
        tables = printed_tables(result)
        objects = {f"tables/{stem}": tree_of(table) for stem, table in zip(table_stems(tables), tables, strict=True)}
    if caveat := caveats(result).replace(";", ","):  # in ROOT, a semicolon ends a title
        return {path: replace(item, title=f"{item.title}. {caveat}") for path, item in objects.items()}
    return objects


def hepdata_tables(result: Outcome) -> list[DataTable]:
    if (tables_of := kind_of(result).hepdata) is not None:
        tables = list(tables_of(result))
    else:
        tables = [as_printed(table) for table in printed_tables(result) if len(table.columns) > 1]
    names = file_stems(table.name[: LONGEST_NAME - 8] for table in tables)  # room for a number, where names collide
    return [
        replace(table, name=name, description=paragraph([table.description, caveats(result)]))
        for table, name in zip(tables, names, strict=True)
    ]


def hepdata_comment(result: Outcome) -> str:
    """The text at the head of a submission."""
    notes = [f"Note: {text}" for text in result.provenance.notes]
    warnings = [f"Warning: {text}" for text in result.warnings]
    return "\n\n".join([summary_paragraph(result), methods_paragraph(result), *warnings, *notes])
