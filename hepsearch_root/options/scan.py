"""The options of scans."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, TypedDict

from hepsearch_root.files import PathLike
from hepsearch_root.options.computing import PRECISION, EngineChoice, Fitting, ToyFiles
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.exclusion import ExclusionOptions
from hepsearch_root.options.figures import AxisOptions
from hepsearch_root.options.kinds import Choice, File, Flag, Kind, Named, Number, OrObject, Several, Text, Whole
from hepsearch_root.options.levels import ConfidenceLevel, DiscoveryLevel
from hepsearch_root.options.outputs import LimitTree, Outputs
from hepsearch_root.options.priors import FactorPriors
from hepsearch_root.options.sources import FileOptions

FEWEST_GLOBAL_TOYS = 100
MOST_GLOBAL_TOYS = 1_000_000

Width = float | str | Callable[[float], float]


class Resolution(Kind):
    """One width, or one for each channel. The peak itself checks them."""

    metavar = "[CHANNEL=]WIDTH"
    repeatable = True

    def parse_all(self, flag: str, texts: Sequence[str]) -> Any:
        if len(texts) == 1 and "=" not in texts[0]:
            return texts[0]
        return Named(Kind()).parse_all(flag, texts)


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping)


class PeakShape(TypedDict, total=False):
    resolution: Annotated[
        Width | Mapping[str, Width] | None,
        Option(
            Resolution(),
            "The peak's standard deviation, such as 2.5 or 2%, for all channels or by channel. In Python also a "
            "function of the mass.",
        ),
    ]
    peak: Annotated[str, Option(Text(), "The peak's shape: gaussian or crystal_ball.", default="gaussian")]
    tail: Annotated[
        Sequence[float] | None,
        Option(Several(Number(), commas=True), "The tail of a Crystal Ball: alpha and n.", metavar="ALPHA,N"),
    ]
    peak_uncertainty: Annotated[
        Mapping[str, float | str] | None,
        Option(
            Named(Kind()),
            "A relative uncertainty of the peak's scale, resolution or rate, such as scale=0.5%.",
            metavar="WHAT=SIZE",
        ),
    ]
    shares: Annotated[
        Mapping[str, float] | None,
        Option(Named(Number()), "The channels' shares of the peak.", metavar="CHANNEL=SHARE", flag="--share"),
    ]


class WindowShape(TypedDict, total=False):
    sideband: Annotated[
        int | None, Option(Whole(1), "Bins on each side of the window. By default, as in it.", metavar="BINS")
    ]
    step: Annotated[int | None, Option(Whole(1), "Bins from one window to the next; 1 by default.", metavar="BINS")]
    channel: Annotated[str | None, Option(Text(), "The channel for the windows. By default, their sum.")]


class KindOfScan(TypedDict, total=False):
    masses: Annotated[
        str | Iterable[float] | None,
        Option(
            Kind(),
            "Scan over these masses, as in 110:150:2: a peak of the given resolution, or else the model's own signal, "
            "moved by its parameter 'mass' or 'MH', or interpolated between its simulated masses. A datacard is read "
            "at each as its $MASS.",
            metavar="FIRST:LAST:STEP",
        ),
    ]
    window: Annotated[int | None, Option(Whole(1), "Slide a window of so many bins over the spectrum.", metavar="BINS")]
    control: Annotated[
        str | Sequence[str],
        Option(Several(Text()), "A channel to fit with every channel scanned.", default=(), metavar="CHANNEL"),
    ]


GLOBAL_TOYS = Option(
    Whole(FEWEST_GLOBAL_TOYS, MOST_GLOBAL_TOYS, or_zero=True),
    "Toys for the global p-value of dependent tests; with 0, Bonferroni's bound serves.",
    default=5000,
)
BAYES = Option(
    Choice("auto", "full", "profile", "none"),
    "How the Bayes factors of large models are found: full takes more samples, and profile is an unchecked shortcut.",
    default="auto",
)
NO_SIGNAL_PRIOR = Option(Number(at_least=0, below=1), "The prior probability of no signal.", default=0.5)


class Multiplicity(TypedDict, total=False):
    """The price of looking at every point."""

    global_toys: Annotated[int, GLOBAL_TOYS]
    bayes: Annotated[str, BAYES]
    no_signal_prior: Annotated[float, NO_SIGNAL_PRIOR]
    weights: Annotated[
        Mapping[str, float] | Sequence[float] | None,
        Option(
            OrObject(Named(Number()), _is_list),
            "The prior weights of exclusive hypotheses, if not 1: by name, or in Python also in order.",
            metavar="NAME=WEIGHT",
            flag="--weight",
        ),
    ]


class ScanPriors(FactorPriors, total=False):
    """The priors at each point."""

    interval_prior: Annotated[
        Any,
        Option(Kind(), "Add each point's credible limit, with this prior: flat, jeffreys, inverse, or as for `prior`."),
    ]


LIMITS = Option(Flag(), "Give limits and sensitivity edges, which take the longest.", default=True)


class EachPoint(DiscoveryLevel, ConfidenceLevel, EngineChoice, total=False):
    precision: Annotated[
        float, replace(PRECISION, help="The relative Monte Carlo error to reach at each point.", default=0.05)
    ]
    limits: Annotated[bool, LIMITS]


class ScanOptions(
    FileOptions,
    KindOfScan,
    PeakShape,
    WindowShape,
    ExclusionOptions,
    Multiplicity,
    ScanPriors,
    EachPoint,
    Fitting,
    ToyFiles,
    Outputs,
    LimitTree,
    AxisOptions,
    total=False,
):
    csv: Annotated[PathLike | None, Option(File(), "Write every number of every point.", metavar="FILE.csv")]
