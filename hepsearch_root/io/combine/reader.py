"""From a datacard's file to a workspace."""

import gzip
import io
import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from hepsearch_root.errors import InputError, NotApplicableError
from hepsearch_root.execution.progress import progress
from hepsearch_root.files import PathLike
from hepsearch_root.io.combine.channels import Channels
from hepsearch_root.io.combine.findings import Findings
from hepsearch_root.io.combine.parameters import Parameters
from hepsearch_root.io.combine.parser import parse_card
from hepsearch_root.io.combine.poi_map import signal_strengths
from hepsearch_root.io.combine.shapes import ShapeFiles
from hepsearch_root.io.documents import naming, read_bytes
from hepsearch_root.io.unbinned import with_bin_centre_warning, with_events
from hepsearch_root.model import description as d
from hepsearch_root.model.what_if import SIMULATED
from hepsearch_root.model.workspace import InputFile, Workspace

MAX_BYTES = 256 << 20
"""The largest card, unpacked. One with 2,000 columns and 2,000 nuisance lines, padded to align, has about 100 MB."""


def read_card(
    path: PathLike,
    *,
    mass: float | None = None,
    poi_map: Sequence[str] = (),
    keyword_value: Mapping[str, str] | None = None,
) -> Workspace:
    """The likelihood that Combine builds from a card, and its data.

    Parameters
    ----------
    path
        The card, which may be gzipped.
    mass
        The value of `$MASS` in `shapes` lines, and of `MH` in formulas.
    poi_map
        Maps such as ".*/ggH:r_ggH[1,0,10]", from processes to parameters of interest. Without any, `r` scales all
        signals.
    keyword_value
        The text for each further `$WORD` in `shapes` lines.
    """
    text, record = _text(path)
    keywords = dict(keyword_value or {})
    if mass is not None:
        keywords["MASS"] = f"{mass:.12g}"
    findings = Findings()
    with naming(path), ExitStack() as stack:
        card = parse_card(text, findings)
        pois, scales = signal_strengths(card, poi_map, findings)
        parameters = Parameters(card, pois, mass, findings)
        files = ShapeFiles(card, Path(path).parent, keywords, stack, findings)
        builder = Channels(card, parameters, scales, files, findings)
        channels = []
        observed = {}
        with progress(f"Reading {Path(path).name}", len(card.rates)) as advance:
            for name in card.observed:
                channel, observed[name] = builder.build(name, advance)
                channels.append(channel)
        for name, line in card.discretes.items():
            raise NotApplicableError(f"line {line}, '{name}': a discrete choice among functions is not supported")
        used = set(d.parameters_of(*(sample for channel in channels for sample in channel.samples)))
        workspace = Workspace(
            d.Description(tuple(channels), tuple(parameters.final(used))),
            observed,
            auxiliary={name: value for name, value in parameters.auxiliary.items() if name in used},
            name=Path(Path(path).name.removesuffix(".gz")).stem,
            inputs=(record, *files.inputs),
            warnings=findings.warnings,
            notes=findings.notes,
            pois=[parameter.name for parameter in pois if parameter.name in used],
            is_simulated=SIMULATED in text,  # as a comment of a card that was written here says
        )
        return with_bin_centre_warning(with_events(workspace, builder.events), builder.binned_pdfs)


def looks_like_card(path: PathLike) -> bool:
    """Whether a text file has a card's `process` lines. A table of counts can be a .txt file too."""
    return len(re.findall(r"^[ \t]*process[ \t]", _text(path)[0], re.MULTILINE)) >= 2


def depends_on_mass(path: PathLike) -> bool:
    """Whether a card uses $MASS, or MH as the argument of a formula or of a pdf."""
    text = _text(path)[0]
    if re.search(r"^[^#\n]*(\$MASS|[\s,]MH\b)", text, re.MULTILINE):
        return True
    uses_workspace = re.search(r"^[ \t]*shapes([ \t]+\S+){3}[ \t]+\S+:", text, re.MULTILINE) is not None
    return uses_workspace and "MH" in read_card(path).spec.by_name


def _text(path: PathLike) -> tuple[str, InputFile]:
    content, record = read_bytes(path)
    if Path(path).suffix.lower() == ".gz":
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"cannot unpack {path}: {error}") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} has more than {MAX_BYTES:,} bytes, which is the limit for a card")
    return content.decode("utf-8-sig", errors="replace"), record
