"""Finding and reading the histograms that a card's `shapes` lines point to."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from hepsearch_root.errors import InputError, NotApplicableError
from hepsearch_root.io.combine import findings as f
from hepsearch_root.io.combine.card import DATA, Card, Column
from hepsearch_root.io.histograms import Histogram, read_histogram
from hepsearch_root.io.rootfile import RootFile, is_url, open_root
from hepsearch_root.model.workspace import InputFile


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
            raise NotApplicableError(f"'{path}' is in a RooWorkspace, and only histograms are read from a card")
        histogram = read_histogram(self.file(location), path, first_listed=True, variances=variances)
        if len(histogram.axes) != 1:
            raise InputError(f"{histogram.origin} has {len(histogram.axes)} axes, but a card takes only one")
        return histogram

    def has(self, location: Location, path: str) -> bool:
        file = self.file(location)
        try:
            file.find(path, first_listed=True)
        except InputError:
            return False
        return True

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
