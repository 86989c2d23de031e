"""Results in other programs' formats. `report` says what goes in, and `io` writes it.

Both load on first use, as the command's `--help` must not wait for them.
"""

from typing import TYPE_CHECKING, Any

from hepsearch_root.api.earlier_outputs import is_submission
from hepsearch_root.files import PathLike, check_replaceable
from hepsearch_root.options.declaration import options_of
from hepsearch_root.options.outputs import LimitTree

if TYPE_CHECKING:
    from hepsearch_root.procedures.outcome import Outcome


def write_root(result: "Outcome", path: PathLike, *, mh: float | None = None, overwrite: bool = False) -> None:
    """Write a result as ROOT objects: histograms, the correlation matrix, curves, and Combine's tree of limits.

    Parameters
    ----------
    result
        The result of a function such as `search`.
    path
        The file, whose name ends in .root.
    mh
        The mass that the tree gives to limits which have no position in a scan. A result without that tree refuses it.
    overwrite
        Replace any file. By default, only an earlier result is replaced.

    Examples
    --------
    >>> import uproot
    >>> hs.write_root(hs.limit(n=0, b=3), "limit.root", mh=300)
    >>> with uproot.open("limit.root") as file:
    ...     file["limit/mh"].array(library="np")
    array([300., 300., 300., 300., 300., 300.])
    """
    from hepsearch_root.io.result_files import write_result_file
    from hepsearch_root.io.saved_results import saved_text
    from hepsearch_root.report.presentation import root_objects

    mh = options_of(LimitTree)["mh"].check("mh", mh)
    check_root(path, overwrite)
    write_result_file(path, root_objects(result, mh), result.to_dict(), saved_text(result.kind, result))


def write_hepdata(result: "Outcome", path: PathLike, *, overwrite: bool = False) -> None:
    """Write a result's tables as an archive that has passed HEPData's validator.

    Parameters
    ----------
    result
        The result of a function such as `search`.
    path
        The archive, whose name ends in .tar.gz or .zip.
    overwrite
        Replace any file. By default, only an earlier such archive is replaced.

    Examples
    --------
    >>> hs.write_hepdata(hs.limit(n=0, b=3), "limit.zip")
    """
    from hepsearch_root.io.hepdata import write_submission
    from hepsearch_root.report import presentation

    check_hepdata(path, overwrite)
    write_submission(path, presentation.hepdata_tables(result), presentation.hepdata_comment(result))


def hepdata_tables(result: "Outcome") -> list[Any]:
    """A result's tables as `hepdata_lib.Table` objects, to describe further and add to a submission of one's own.

    Parameters
    ----------
    result
        The result of a function such as `search`.

    Examples
    --------
    >>> [table.name for table in hs.hepdata_tables(hs.limit(n=0, b=3))]
    ['result', 'cls']
    """
    from hepsearch_root.io.hepdata import to_hepdata_lib
    from hepsearch_root.report import presentation

    return to_hepdata_lib(presentation.hepdata_tables(result))


def check_root(path: PathLike, overwrite: bool) -> None:
    """Refuse a ROOT file that could not be written, before a long computation is spent on it."""
    from hepsearch_root.io.result_files import check_result_path

    check_result_path(path, overwrite)


def check_hepdata(path: PathLike, overwrite: bool) -> None:
    """Refuse an archive that could not be written, before a long computation is spent on it."""
    from hepsearch_root.io.hepdata import check_archive_path

    check_archive_path(path)
    check_replaceable(path, overwrite, is_submission)
