"""Tables for HEPData: the one home of hepdata_lib, which is an extra and loads on first use."""

import importlib.util
import math
import re
import shutil
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from hepsearch_root.errors import InputError
from hepsearch_root.files import PathLike, atomic_path, check_writable
from hepsearch_root.results import Cell
from hepsearch_root.results.exports import Bins, Column, DataTable

ARCHIVES = {".tar.gz": "gztar", ".tgz": "gztar", ".zip": "zip"}
DIGITS, ALL_DIGITS = 6, 17

_NUMBER = r"[+-]?\d+(?:\.\d*)?(?:[eE][+-]?\d+)?"


def check_archive_path(path: PathLike) -> None:
    _archive_format(path)
    check_writable(path)
    _check_installed()


def to_hepdata_lib(tables: Sequence[DataTable]) -> list[Any]:
    """The tables as `hepdata_lib.Table` objects."""
    _check_installed()
    import hepdata_lib

    made = []
    for table in tables:
        made.append(hepdata_lib.Table(table.name))
        made[-1].description, made[-1].location = table.description, ""
        for variable in (*map(_independent, table.independent), *map(_dependent, table.dependent)):
            made[-1].add_variable(variable)
    return made


def write_submission(path: PathLike, tables: Sequence[DataTable], comment: str) -> None:
    """Write the archive that HEPData takes, once its validator has accepted the contents."""
    check_archive_path(path)
    from hepdata_validator.full_submission_validator import FullSubmissionValidator

    with atomic_path(path) as scratch:
        # hepdata_lib's own Submission would leave an archive in the working folder, whatever its `outdir`.
        folder = scratch.with_name("tables")
        folder.mkdir()
        header = YAML(typ="safe")
        header.default_flow_style, header.allow_unicode = False, False
        header.dump({"comment": comment}, folder / "submission.yaml")
        for table in to_hepdata_lib(tables):
            table.write_output(str(folder))
        validator = FullSubmissionValidator(autoload_remote_schemas=False)
        if not validator.validate(directory=str(folder)):
            name, messages = next(iter(validator.get_messages().items()))
            raise InputError(f"cannot write {path}: HEPData refuses {Path(name).name}: {messages[-1].message[:300]}")
        Path(shutil.make_archive(str(folder), _archive_format(path), folder)).replace(scratch)


def _archive_format(path: PathLike) -> str:
    for ending, name in ARCHIVES.items():
        if Path(path).name.lower().endswith(ending):
            return name
    raise InputError(f"cannot write HEPData tables to {path}: they make an archive, so end its name in .tar.gz or .zip")


def _check_installed() -> None:
    if importlib.util.find_spec("hepdata_lib") is None:
        raise InputError('HEPData tables need hepdata_lib: run pip install ".[hepdata]" in the hepsearch_root folder')


def _independent(column: Column | Bins) -> Any:
    from hepdata_lib import Variable

    variable = Variable(column.name, is_binned=isinstance(column, Bins), units=column.units)
    variable.digits = ALL_DIGITS
    if isinstance(column, Bins):
        variable.values = list(pairwise(column.edges))
    else:
        variable.values = [_label(_value(cell)) for cell in column.values]
    return variable


def _dependent(column: Column) -> Any:
    from hepdata_lib import Uncertainty, Variable

    variable = Variable(
        column.name, is_independent=False, is_binned=False, units=column.units, zero_uncertainties_warning=False
    )
    variable.values, variable.digits = list(map(_value, column.values)), ALL_DIGITS if column.exact else DIGITS
    for name, value in column.qualifiers.items():
        variable.add_qualifier(name, value)
    for label, errors in column.errors.items():
        if errors is not None:
            uncertainty = Uncertainty(label)
            uncertainty.values = [error if error and math.isfinite(error) else None for error in errors]
            variable.add_uncertainty(uncertainty)
    return variable


def _value(cell: Cell) -> str | float:
    """A dash is HEPData's missing value."""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, float) and not math.isfinite(cell):
        return "-" if math.isnan(cell) else str(cell)
    return "-" if cell is None else cell


def _label(value: str | float) -> str | float:
    """HEPData refuses a label that looks like a range of numbers, such as '2-3' jets."""
    found = re.fullmatch(rf"({_NUMBER})\s*-\s*({_NUMBER})", value) if isinstance(value, str) else None
    return f"{found[1]} to {found[2]}" if found else value
