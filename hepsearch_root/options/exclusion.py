"""The options that place the points of a scan among a model's parameters, and compare its limits with a theory."""

from collections.abc import Mapping, Sequence
from typing import Annotated, TypedDict

from hepsearch_root.files import PathLike
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.figures import Labels
from hepsearch_root.options.kinds import File, Kind, Named, Number, Several, Text


class Placing(TypedDict, total=False):
    """Where alternative signals lie."""

    name_pattern: Annotated[
        str | None,
        Option(Text(), "Read the signals' parameters from their names, as in T1_{gluino}_{lsp}.", metavar="PATTERN"),
    ]
    define: Annotated[
        Mapping[str, str] | None,
        Option(Named(Text()), "A further parameter of the signals, such as dm=m2-m1.", metavar="NAME=FORMULA"),
    ]
    select: Annotated[
        Mapping[str, float | str] | None,
        Option(Named(Kind()), "Scan only the signals whose parameter has this value.", metavar="NAME=VALUE"),
    ]
    axes: Annotated[
        Sequence[str] | None,
        Option(
            Several(Text(), commas=True),
            "The parameter of a limit curve, or the two of a contour. By default, those that vary.",
            metavar="X[,Y]",
        ),
    ]
    boundary: Annotated[
        str | None,
        Option(Text(), "Where on two axes the model exists, such as 'm1 < m2 - 91'.", metavar="INEQUALITY"),
    ]


class TheoryOptions(TypedDict, total=False):
    """What the limits are compared with."""

    cross_sections: Annotated[
        PathLike | None,
        Option(File(), "A table of the theory's cross-sections, for limits in fb or pb.", metavar="FILE.csv"),
    ]
    signal_cross_section: Annotated[
        str | None,
        Option(
            Text(),
            "The cross-section that a signal strength of 1 stands for, such as 1pb. By default, the theory's.",
            metavar="SIZE",
        ),
    ]
    theory_error: Annotated[
        float | None,
        Option(Number(above=0, below=1), "The relative error of the theory's cross-section, at every point."),
    ]
    theory_parameter: Annotated[
        str | None,
        Option(Text(), "The systematic that is the error of the theory's cross-section. It is fixed.", metavar="NAME"),
    ]


class ExclusionOptions(Placing, TheoryOptions, total=False):
    axis_titles: Annotated[
        Mapping[str, str] | None,
        Option(
            Labels(Text()),
            "The title of a parameter's axis, with any unit in brackets. After latex: it is typeset.",
            metavar="NAME=TITLE",
            flag="--axis-title",
        ),
    ]
