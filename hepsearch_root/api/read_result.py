"""Reading a saved result: the command `report`."""

from pathlib import Path
from typing import Annotated, Any, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.api.styles import styled
from hepsearch_root.files import PathLike
from hepsearch_root.options.declaration import Option, given
from hepsearch_root.options.figures import AxisOptions, SampleOptions, StyleOptions
from hepsearch_root.options.kinds import File
from hepsearch_root.options.outputs import LimitTree, Outputs


class ReportOptions(Outputs, LimitTree, AxisOptions, SampleOptions, total=False):
    pass


@command
def read_result(
    path: Annotated[
        PathLike,
        Option(File(), "A file written with --save or --root, also by release 0.1.0.", metavar="RESULT", required=True),
    ],
    **options: Unpack[ReportOptions],
) -> Any:
    """A saved result again, with every table, figure and export. It needs none of the inputs.

    Examples
    --------
    >>> _ = hs.limit(n=0, b=3, cl=0.9, save="limit.json")
    >>> round(hs.read_result("limit.json", tables="tables").upper_limit.observed, 2)
    2.3
    """
    from hepsearch_root.io.documents import naming, read_bytes
    from hepsearch_root.io.first_results import migrated
    from hepsearch_root.io.result_files import read_covariance, read_result_text
    from hepsearch_root.io.saved_results import parse_saved, restored
    from hepsearch_root.report.kinds import kind_named

    is_root = Path(path).suffix.lower() == ".root"
    with naming(path):
        document = parse_saved(read_result_text(path) if is_root else read_bytes(path)[0])
        kind = document.get("kind")
        fields = document["result"]
        if is_root and document["version"] == 1:
            kind, fields = migrated(fields, read_covariance(path))
        result = restored(kind_named(kind).type, fields)
    return styled(result, **given(StyleOptions, options))
