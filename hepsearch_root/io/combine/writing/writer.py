"""Laying out a card, and writing it with its shapes file."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from hepsearch_root.errors import InputError
from hepsearch_root.files import atomic_path, check_replaceable, protect_inputs
from hepsearch_root.io.combine.poi_map import DEFAULT_POI
from hepsearch_root.io.combine.writing.columns import NOMINAL, VARIED, Columns
from hepsearch_root.io.combine.writing.lines import text_of
from hepsearch_root.io.combine.writing.per_bin import only_mc_errors_per_bin
from hepsearch_root.io.histograms import to_th1
from hepsearch_root.io.restrict.shapes import densities_as_templates
from hepsearch_root.io.restrict.steps import Restricted, Sample, all_or_no_data, edited_samples, has, in_turn, rebuilt
from hepsearch_root.io.roofit.conventions import description_of
from hepsearch_root.io.rootfile import create_root
from hepsearch_root.model import description as d
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.version import __version__

RULE = "-" * 60
MOST_RENAMED = 10
"""So many changed names are listed."""


def restrict_to_card(workspace: Workspace) -> Restricted:
    """The model to give to `write_card`, and how the card's likelihood will differ from that of `workspace`."""
    prepared, changes = in_turn(workspace, densities_as_templates, all_or_no_data, only_mc_errors_per_bin)
    return prepared, list(dict.fromkeys([*changes, *Columns(prepared).changes]))


def with_card_floors(workspace: Workspace) -> Workspace:
    """The workspace in which, as in a card, no shape variation makes a sample negative."""

    def floored(sample: Sample) -> Sample:
        return replace(sample, floor=0.0) if sample.floor is None and has(sample, d.Shift) else sample

    return rebuilt(workspace, edited_samples(workspace, floored))


def card_warnings(workspace: Workspace) -> list[str]:
    return _instructions(workspace, Columns(workspace))


def write_card(workspace: Workspace, path: Path, overwrite: bool) -> list[Path]:
    """Write the card, and beside it NAME.shapes.root if it has histograms."""
    columns = Columns(workspace)
    shapes = path.with_suffix(".shapes.root")
    files = [path, shapes] if columns.histograms else [path]
    if columns.histograms and re.search(r"[\s#$]", shapes.name):
        raise InputError(f"a card cannot name the file '{shapes.name}': choose a name without spaces, # and $")
    protect_inputs(files, [file.path for file in workspace.inputs])
    for file in files:
        check_replaceable(file, overwrite)
    with atomic_path(path) as scratch:
        scratch.write_text(_text(workspace, columns, shapes.name), encoding="utf-8", newline="")
        if columns.histograms:
            with create_root(shapes) as directory:
                directory.update({name: to_th1(histogram) for name, histogram in columns.histograms.items()})
    return files


def _instructions(workspace: Workspace, columns: Columns) -> list[str]:
    """What a user of the card must know: the names that changed, and the options that a card cannot hold."""
    lines = columns.lines
    renamed = [*lines.names.changed, *columns.channel_names.changed, *columns.process_names.changed]
    if len(lines.pois) == 1 and lines.pois != [DEFAULT_POI]:
        renamed.insert(0, f"'{lines.pois[0]}' is {DEFAULT_POI}")
    if len(renamed) > MOST_RENAMED:
        renamed[MOST_RENAMED:] = [f"and {len(renamed) - MOST_RENAMED} more names have changed"]
    found = [f"In the card, {', '.join(renamed)}."] if renamed else []
    options = []
    if len(lines.pois) > 1:
        processes = defaultdict(list)
        for process, poi in columns.signals.items():
            processes[poi].append(process)
        for poi in lines.pois:
            if poi in processes:
                options.append(
                    f"--poi-map '.*/({'|'.join(processes[poi])})$:{lines.name(poi)}{lines.poi_numbers(poi)}'"
                )
        if len(processes) < len(lines.pois):
            options += [f"--poi {lines.name(poi)}" for poi in lines.pois]
    for parameter in workspace.parameters:
        low, high = parameter.bounds
        if parameter.name in lines.pois and (low, high) != (0, float("inf")):
            options.append(f"--poi-range {lines.name(parameter.name)}={low:g}:{high:g}")
    if options:
        found.append(f"A card does not hold its parameters of interest. Read it with {' '.join(options)}")
    if not columns.signals:
        found.append("The card has no signal process, so text2workspace.py needs --X-allow-no-signal.")
    return found


def _text(workspace: Workspace, columns: Columns, shapes_file: str) -> str:
    comments = [f"{workspace.name}: written by hepsearch {__version__}".removeprefix(": ")]
    comments += filter(None, [description_of(workspace), *_instructions(workspace, columns)])
    sections = [[*(f"# {' '.join(comment.split())}" for comment in comments), "imax *", "jmax *", "kmax *"]]
    if columns.histograms:
        counting = [f"shapes * {channel} FAKE" for channel in columns.counting]
        sections.append([f"shapes * * {shapes_file} {NOMINAL} {VARIED}", *counting])
    counts = [text_of(count) for count in columns.observed.values() if count is not None]
    if counts:
        sections.append(_aligned([["bin", *columns.observed], ["observation", *counts]]))

    order = list(columns.rates)
    backgrounds = dict.fromkeys(column.process for column in order if column.process not in columns.signals)
    ids = {name: -i for i, name in enumerate(columns.signals)} | {name: i for i, name in enumerate(backgrounds, 1)}
    head = [
        ["bin", "", *(column.channel for column in order)],
        ["process", "", *(column.process for column in order)],
        ["process", "", *(str(ids[column.process]) for column in order)],
        ["rate", "", *map(text_of, columns.rates.values())],
    ]
    table = _aligned([*head, *columns.lines.rows(order)])
    sections.append(table[: len(head)])
    sections.append([*table[len(head) :], *columns.mc_stats, *columns.other_lines])
    return f"\n{RULE}\n".join("\n".join(section) for section in sections if section) + "\n"


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
