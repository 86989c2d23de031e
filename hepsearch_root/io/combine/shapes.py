"""Finding and reading the histograms that a card's `shapes` lines point to."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hepsearch_root.errors import InputError
from hepsearch_root.io.combine import findings as f
from hepsearch_root.io.combine.card import DATA, SHAPES, Card, Column
from hepsearch_root.io.histograms import Histogram, read_histogram
from hepsearch_root.io.rootfile import RootFile, is_url, open_root
from hepsearch_root.model.workspace import InputFile

if TYPE_CHECKING:
    from hepsearch_root.io.roofit.objects import Objects, Spectrum, Store


@dataclass(frozen=True)
class Location:
    """Where the shapes of one column are. All keywords are filled in but $SYSTEMATIC."""

    line: int
    file: str
    nominal: str
    varied: str

    @property
    def is_in_workspace(self) -> bool:
        """Whether the paths have the form "workspace:object"."""
        return ":" in self.nominal

    def variation(self, name: str, side: str) -> str:
        """The path of a nuisance's "Up" or "Down" template."""
        if "$SYSTEMATIC" not in self.varied:
            raise InputError(f"the 'shapes' line {self.line} has no pattern with $SYSTEMATIC for its templates")
        return self.varied.replace("$SYSTEMATIC", name + side)


class ShapeFiles:
    """The shapes files of a card in `folder`. Each is opened on first use, and stays open as long as `stack`.

    `keywords` has the text for $MASS and for the user's own keywords.
    """

    def __init__(
        self, card: Card, folder: Path, keywords: Mapping[str, str], stack: ExitStack, findings: f.Findings
    ) -> None:
        self._card = card
        self._folder = folder
        self._keywords = keywords
        self._stack = stack
        self._findings = findings
        self._open: dict[str, RootFile] = {}
        self._paths: dict[str, set[str]] = {}
        self._workspaces: dict[Store, Objects] | None = None

    @property
    def inputs(self) -> tuple[InputFile, ...]:
        return tuple(file.input for file in self._open.values())

    def locate(self, column: Column) -> Location | None:
        """Where a process's shapes are, or `None` if it is a plain count."""
        if not self._card.shapes:
            return None
        channel, process = column
        for key in column, Column(channel, "*"), Column("*", process), Column("*", "*"):
            if (shapes := self._card.shapes.get(key)) is not None:
                break
        else:
            what = f"the data of channel '{channel}'" if process == DATA else column
            raise InputError(f"no 'shapes' line covers {what}. For a counting channel, add 'shapes * {channel} FAKE'")
        if shapes.file == "FAKE":
            return None
        fill = self._filler({**self._keywords, "CHANNEL": channel, "PROCESS": process}, shapes.line)
        return Location(shapes.line, fill(shapes.file), fill(shapes.nominal), fill(shapes.varied))

    def histogram(self, location: Location, path: str, *, variances: bool = False) -> Histogram:
        """Of two cycles of a name, this is the one that ROOT reads."""
        if location.is_in_workspace:
            objects, name = self.objects(location, path)
            return objects.spectrum(name).histogram
        histogram = read_histogram(self.file(location), path, first_listed=True, variances=variances)
        if len(histogram.axes) != 1:
            raise InputError(f"{histogram.origin} has {len(histogram.axes)} axes, but a card takes only one")
        return histogram

    def has(self, location: Location, path: str) -> bool:
        """Whether the file has anything at this path. A miss costs nothing, since a card can have thousands."""
        if location.is_in_workspace:
            objects, name = self.objects(location, path)
            return name in objects
        if location.file not in self._paths:
            self._paths[location.file] = set(self.file(location).classnames())
        return "/".join(filter(None, path.split("/"))) in self._paths[location.file]

    def objects(self, location: Location, path: str) -> tuple["Objects", str]:
        """The RooWorkspace of a path "workspace:object", and the object's name in it."""
        from hepsearch_root.io.roofit.objects import Store, read_objects

        if self._workspaces is None:  # ROOT starts slowly, so it is asked for all objects at once
            wanted: dict[Store, dict[str, None]] = defaultdict(dict)
            for each, own_path in self._paths_in_workspaces():
                workspace, _, name = own_path.partition(":")
                wanted[Store(self.file(each).input, workspace)][name] = None
            self._workspaces = read_objects(wanted)
        workspace, _, name = path.partition(":")
        if (store := Store(self.file(location).input, workspace)) not in self._workspaces:
            raise InputError(f"'{path}' is not read, as its process has the rate 0")
        return self._workspaces[store], name

    def is_pdf(self, location: Location) -> bool:
        if not location.is_in_workspace:
            return False
        objects, name = self.objects(location, location.nominal)
        return not objects.is_dataset(name)

    def data(self, channel: str) -> "Spectrum | None":
        """A channel's data, if they are in a RooWorkspace."""
        location = self.locate(Column(channel, DATA))
        if location is None or not location.is_in_workspace:
            return None
        objects, name = self.objects(location, location.nominal)
        return objects.spectrum(name)

    def _paths_in_workspaces(self) -> Iterator[tuple[Location, str]]:
        """Every object that the card may need from a RooWorkspace."""
        card = self._card
        columns = [column for column, rate in card.rates.items() if rate != 0]
        for column in [*columns, *(Column(channel, DATA) for channel in card.observed)]:
            location = self.locate(column)
            if location is None or not location.is_in_workspace:
                continue
            yield location, location.nominal
            yield location, f"{location.nominal}_norm"
            for nuisance in card.nuisances if "$SYSTEMATIC" in location.varied else ():
                if nuisance.type in SHAPES and column in nuisance.entries:
                    for side in "Up", "Down":
                        yield location, location.variation(nuisance.entries[column].template, side)

    def file(self, location: Location) -> RootFile:
        if location.file not in self._open:
            self._open[location.file] = self._stack.enter_context(open_root(self._path(location.file)))
        return self._open[location.file]

    def _path(self, name: str) -> str:
        """As in Combine, a file is looked for in the working folder first, and beside the card second."""
        if is_url(name):
            return name
        beside = str(self._folder / name)
        if not os.path.isfile(name):
            return beside
        if os.path.isfile(beside) and not os.path.samefile(name, beside):
            self._findings.add(f.TWO_FILES, f"{name}, not {beside}")
        return name

    @staticmethod
    def _filler(keywords: Mapping[str, str], line: int) -> Callable[[str], str]:
        known = {**keywords, "SYSTEMATIC": "$SYSTEMATIC"}
        longest_first = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))

        def value(found: re.Match[str]) -> str:
            word = found[1]
            if word in known:
                return known[word]
            option = "--mass" if word.startswith("MASS") else "--keyword-value WORD=TEXT"
            raise InputError(f"line {line} uses ${word}: give its value with {option}")

        return lambda pattern: re.sub(rf"\$({longest_first}|[A-Za-z]\w*)", value, pattern)
