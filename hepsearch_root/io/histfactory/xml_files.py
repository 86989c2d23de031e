"""The files of a HistFactory XML model: finding them, and parsing them safely."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.io.documents import naming, read_bytes
from hepsearch_root.io.histograms import Histogram, read_histogram
from hepsearch_root.io.rootfile import RootFile, is_url, open_root
from hepsearch_root.model.workspace import InputFile

_SOURCE = "InputFile HistoPath HistoName"
_TEMPLATES = " ".join(f"Histo{what}{side}" for what in ("File", "Path", "Name") for side in ("High", "Low"))

GRAMMAR = {
    "Combination": ("OutputFilePrefix Mode", "Function Input Measurement"),
    "Function": ("Name Expression Dependents", ""),
    "Input": ("", ""),
    "Measurement": ("Name Lumi LumiRelErr BinLow BinHigh Mode ExportOnly", "POI ParamSetting ConstraintTerm Asimov"),
    "POI": ("", ""),
    "ParamSetting": ("Val Const", ""),
    "ConstraintTerm": ("Type RelativeUncertainty", ""),
    "Asimov": ("Name FixParams", ""),
    "Channel": (f"Name {_SOURCE}", "Data StatErrorConfig Sample"),
    "Data": (f"Name {_SOURCE}", ""),
    "StatErrorConfig": ("RelErrorThreshold ConstraintType", ""),
    "Sample": (f"Name NormalizeByTheory {_SOURCE}", "StatError HistoSys OverallSys ShapeSys NormFactor ShapeFactor"),
    "StatError": (f"Activate {_SOURCE}", ""),
    "HistoSys": (f"Name {_TEMPLATES}", ""),
    "OverallSys": ("Name High Low", ""),
    "ShapeSys": (f"Name ConstraintType {_SOURCE}", ""),
    "NormFactor": ("Name Val High Low Const", ""),
    "ShapeFactor": (f"Name Const Val High Low {_SOURCE}", ""),
}
"""For each element, its attributes and its children."""

PARENT_FOLDERS = 4
"""How far above the top file the folder may be in which hist2workspace was run."""


class XmlFiles:
    """Opens each file once, and records it. ROOT files stay open until `stack` closes."""

    def __init__(self, top: Path, stack: ExitStack) -> None:
        self.inputs: list[InputFile] = []
        self.warnings: list[str] = []
        self._stack = stack
        self._open: dict[tuple[str, Path], RootFile] = {}
        self._by_path: dict[str, RootFile] = {}
        self._written: dict[Path, dict[Path, bool]] = {}  # each file's spellings, and whether it stands in for them
        around = list(top.absolute().parents)[: 1 + PARENT_FOLDERS]
        # hist2workspace reads paths from the working folder. That comes first only if the model lies inside it.
        self._folders = [Path.cwd(), *around] if Path.cwd() in around else [*around, Path.cwd()]

    def parse(self, path: Path, tag: str) -> Element:
        content, record = read_bytes(path)
        self.inputs.append(record)
        with naming(path):
            try:
                root = ElementTree.fromstring(content)
            except DefusedXmlException as error:
                raise InputError("it declares an XML entity, which is refused: write the text in place") from error
            except (ElementTree.ParseError, LookupError, ValueError) as error:
                raise InputError(f"not valid XML: {error}") from error
            if root.tag != tag:
                advice = " Give the top file, which lists the channels." if root.tag == "Channel" else ""
                raise InputError(f"it holds <{root.tag}>, where <{tag}> is expected.{advice}")
            _check_grammar(root)
        return root

    def find(self, written: str, referrer: Path) -> Path:
        """The file that a path in `referrer` means, also after the model was moved to another folder or machine."""
        path = Path(written.replace("\\", "/"))
        folders = [*self._folders, referrer.absolute().parent]
        found = _existing(folder / path for folder in folders)
        is_stand_in = not found
        if is_stand_in:
            tails = [Path(*path.parts[dropped:]) for dropped in range(1, len(path.parts))]
            found = _existing(folder / tail for tail in tails for folder in folders)
            if not found:
                raise InputError(f"cannot find '{written}' from the working folder, or in or above {referrer.parent}")
            if len(found) > 1:
                raise InputError(f"'{written}' does not exist, and could mean {found[0]} or {found[1]}: mend the path")
            self.warnings.append(f"'{written}' does not exist, so {found[0]} was read.")
        elif len(found) > 1:
            self.warnings.append(f"'{written}' was read as {found[0]}, but could also mean {found[1]}.")
        self._refuse_shared_stand_in(path, found[0], is_stand_in)
        return found[0]

    def _refuse_shared_stand_in(self, path: Path, found: Path, is_stand_in: bool) -> None:
        """One file cannot take the place of both 2017/top.root and 2018/top.root."""
        spellings = self._written.setdefault(found, {})
        for other, stands_in_for_other in spellings.items():
            if (is_stand_in or stands_in_for_other) and not _may_be_one_file(path, other):
                missing = path if is_stand_in else other
                raise InputError(
                    f"'{missing}' does not exist, and {found} cannot be both '{other}' and '{path}': mend the path"
                )
        spellings[path] = is_stand_in

    def histogram(self, file: str, path: str, referrer: Path) -> Histogram:
        if (file, referrer) not in self._open:
            found = file if is_url(file) else str(self.find(file, referrer))
            if found not in self._by_path:
                self._by_path[found] = self._stack.enter_context(open_root(found))
                self.inputs.append(self._by_path[found].input)
            self._open[file, referrer] = self._by_path[found]
        histogram = read_histogram(self._open[file, referrer], path)
        self.warnings += histogram.warnings
        return histogram


def _existing(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(path.resolve() for path in paths if _is_file(path)))


def _may_be_one_file(first: Path, second: Path) -> bool:
    """Whether the paths are the same, or one is absolute and ends in the other."""
    short, long = sorted((first, second), key=lambda path: len(path.parts))
    return short == long or (long.is_absolute() and long.parts[-len(short.parts) :] == short.parts)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # such as another user's folder
        return False


def _check_grammar(element: Element) -> None:
    attributes, children = (words.split() for words in GRAMMAR[element.tag])
    for name in element.attrib:
        if name not in attributes:
            raise InputError(f"{describe(element)} cannot have the attribute '{name}'. {suggest(name, attributes)}")
    for child in element:
        if child.tag not in children:
            raise InputError(f"{describe(element)} cannot hold <{child.tag}>. {suggest(child.tag, children)}")
        _check_grammar(child)


def describe(element: Element) -> str:
    return f'<{element.tag} Name="{element.get("Name")}">' if element.get("Name") else f"<{element.tag}>"


def text(element: Element, attribute: str, default: str | None = None) -> str:
    if not (value := element.get(attribute, default)):
        raise InputError(f"{describe(element)} needs the attribute {attribute}")
    return value


def number(element: Element, attribute: str, default: str | None = None) -> float:
    value = text(element, attribute, default)
    try:
        if not math.isnan(parsed := float(value)):
            return parsed
    except ValueError:
        pass
    raise InputError(f"{describe(element)}: {attribute} is '{value}', which is not a number")


def flag(element: Element, attribute: str, default: str = "False") -> bool:
    value = text(element, attribute, default).strip().casefold()
    if value not in ("true", "false"):
        raise InputError(f"{describe(element)}: {attribute} is '{element.get(attribute)}', but must be True or False")
    return value == "true"


def words(parent: Element, tag: str) -> Iterator[tuple[Element, str]]:
    """The names listed in the text of each such child."""
    return ((child, word) for child in parent.findall(tag) for word in (child.text or "").replace("\\", " ").split())
