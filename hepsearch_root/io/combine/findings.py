"""What Combine does to a card without saying so. Each kind is reported once, with the places where it acts."""

from dataclasses import dataclass, field
from typing import NamedTuple

from hepsearch_root.io.combine.card import FLOOR

MOST_IN_WARNING = 200
MOST_IN_NOTE = 8
"""How many places are named. A note can apply to thousands, none of which changes a result by much."""


class Finding(NamedTuple):
    """One kind. A warning is a doubt about the card, and a note is a fact about how it is read."""

    text: str
    is_warning: bool = True


NEGATIVE_BINS = Finding(
    f"Negative bins are raised to a floor of {FLOOR:g}, as in Combine; without autoMCStats, the process's other bins "
    "shrink to keep its total"
)
NEGATIVE_VARIATIONS = Finding("A shape variation is negative, so the floor cuts it off, as in Combine")
NO_BACKGROUND = Finding(f"Combine's floor of {FLOOR:g} is all the background of bins with signal or events")
EMPTY_BINS = Finding(f"Empty bins are raised to a floor of {FLOOR:g}, as in Combine", is_warning=False)
UNVARIED_BINS = Finding("A shapeN does not vary a bin in which one of its templates is empty, as in Combine")
FLOW = Finding("Underflow and overflow are left out, as in Combine", is_warning=False)
OTHER_EDGES = Finding("Histograms whose edges differ from their channel's are matched bin by bin, as in Combine")
SMALL_NORMALISATION = Finding(
    "A shape's effect on the total is dropped where it is below 0.1%, as in Combine", is_warning=False
)
LARGE_NORMALISATION = Finding(
    "At one standard deviation, a shape makes a total over ten times as large, so its templates may not be "
    "normalised like the nominal one"
)
RATE_REPLACED = Finding("The card and its histograms or gmN lines differ on a total", is_warning=False)
ZERO_RATE = Finding("A rate of 0 removes a process whose histogram is not empty, as in Combine")
NEGATIVE_RATE = Finding("A negative rate in a counting channel is taken as it stands, as in Combine")
NO_COUNT = Finding("A counting channel with an observation of -1 is taken as blinded, where Combine takes 0 events")
SHAPE_WITHOUT_HISTOGRAM = Finding("A shape entry in a counting channel has no effect, as in Combine")
UNUSED_MC_STATS = Finding("autoMCStats has no effect on a counting card, as in Combine")
SIGNAL_ERROR_ONLY = Finding(
    "Where only the signal has an MC statistical error, autoMCStats leaves it out, as in Combine", is_warning=False
)
NO_MC_STATS = Finding("Without an autoMCStats line, MC statistical errors are left out", is_warning=False)
EXTRA_ENTRIES = Finding("Entries beyond the last column are skipped, as in Combine")
MISSED_EDIT = Finding("A nuisance edit matches nothing")
REDEFINED = Finding("A parameter is defined in two ways, of which one is ignored, as in Combine")
REPEATED_FACTOR = Finding("A rateParam matches a process twice, and so multiplies it twice, as in Combine")
UNUSED = Finding("Parameters that act on nothing are left out", is_warning=False)
IDLE_CONSTRAINT = Finding("A param line constrains nothing, since no process depends on a parameter of its name")
UNSCALED_SIGNAL = Finding("A signal that no --poi-map matches stays at its rate, like a background, as in Combine")
PDF_AMONG_HISTOGRAMS = Finding(
    "Pdfs are integrated over the histograms' bins, where Combine takes them at single points"
)
TWO_FILES = Finding("A shapes file is taken from the working folder, as in Combine, though one lies beside the card")


@dataclass
class Findings:
    places: dict[Finding, dict[str, None]] = field(default_factory=dict)

    def add(self, finding: Finding, place: str) -> None:
        self.places.setdefault(finding, {})[place] = None

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self._sentence(finding, MOST_IN_WARNING) for finding in self.places if finding.is_warning)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self._sentence(finding, MOST_IN_NOTE) for finding in self.places if not finding.is_warning)

    def _sentence(self, finding: Finding, most: int) -> str:
        places = list(self.places[finding])
        named = places[:most]
        if len(places) > most:
            named.append(f"and {len(places) - most:,} more")
        return f"{finding.text}: {'; '.join(named)}."
