"""Results in other programs' formats. The modules here say what goes in, and `io` writes it.

They load on first use, as the command's `--help` must not wait for them.
"""

from typing import Any

from hepsearch_root.api.earlier_outputs import is_submission
from hepsearch_root.errors import InputError
from hepsearch_root.files import PathLike, check_replaceable
from hepsearch_root.options.declaration import options_of
from hepsearch_root.options.outputs import Outputs
from hepsearch_root.results import Result


def write_root(result: Result, path: PathLike, *, mh: float | None = None, overwrite: bool = False) -> None:
    """Write a result as ROOT objects: histograms, the correlation matrix, curves, and Combine's tree of limits.

    `mh` is the mass that the tree gives to limits which have no position in a scan. Only an earlier result is
    replaced, unless `overwrite` is given.
    """
    from hepsearch_root.api.export.root_objects import root_objects
    from hepsearch_root.io.result_files import write_result_file

    _check_whole(result)
    mh = options_of(Outputs)["mh"].check("mh", mh)
    check_root(path, overwrite)
    write_result_file(path, root_objects(result, mh), result.to_dict())


def write_hepdata(result: Result, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a result's tables as an archive (.tar.gz or .zip) that has passed HEPData's validator.

    Only an earlier such archive is replaced, unless `overwrite` is given.
    """
    from hepsearch_root.api.export.submission import comment, data_tables
    from hepsearch_root.io.hepdata import write_submission

    _check_whole(result)
    check_hepdata(path, overwrite)
    write_submission(path, data_tables(result), comment(result))


def hepdata_tables(result: Result) -> list[Any]:
    """A result's tables as `hepdata_lib.Table` objects, to describe further and add to a submission of one's own."""
    from hepsearch_root.api.export.submission import data_tables
    from hepsearch_root.io.hepdata import to_hepdata_lib

    _check_whole(result)
    return to_hepdata_lib(data_tables(result))


def check_root(path: PathLike, overwrite: bool) -> None:
    """Refuse a ROOT file that could not be written, before a long computation is spent on it."""
    from hepsearch_root.io.result_files import check_result_path

    check_result_path(path, overwrite)


def check_hepdata(path: PathLike, overwrite: bool) -> None:
    """Refuse an archive that could not be written, before a long computation is spent on it."""
    from hepsearch_root.io.hepdata import check_archive_path

    check_archive_path(path)
    check_replaceable(path, overwrite, is_submission)


def _check_whole(result: Result) -> None:
    """A part of a result lacks the warnings and the record of how it was computed."""
    if not (isinstance(result, Result) and hasattr(result, "warnings")):
        raise InputError(f"give the whole result of a function such as search or scan, not a {type(result).__name__}")
