"""How figures look. `api/styles.py` puts these into a result, which keeps them when it is saved."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypedDict

from hepsearch_root.errors import InputError
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import Choice, Named, Number, Several, Text

LATEX_PREFIX = "latex:"

EXPERIMENT_STYLES = ("ALICE", "ATLAS", "CMS", "LHCb")
"""The experiments whose style mplhep has."""


def without_mark(label: str) -> tuple[str, bool]:
    """The label itself, and whether it was marked as LaTeX."""
    if label.startswith(LATEX_PREFIX):
        return label.removeprefix(LATEX_PREFIX).strip(), True
    return label, False


def is_colour(text: str) -> bool:
    """A hexadecimal colour is told without loading matplotlib, which takes longer than a small search."""
    if re.fullmatch("#[0-9a-fA-F]{6}", text):
        return True
    from matplotlib.colors import is_color_like

    return is_color_like(text)


class Colour(Text):
    def check(self, name: str, value: Any) -> str:
        if not is_colour(super().check(name, value)):
            raise InputError(f"{name} must be a colour, such as orange or #3f90da, not '{value}'")
        return value


class Labels(Named):
    """A label may hold an equals sign, so the name ends at the first one."""

    def parse_all(self, flag: str, texts: Sequence[str]) -> dict[str, str]:
        labels = {}
        for text in texts:
            name, sign, label = text.partition("=")
            if not sign or name.strip() in labels:
                raise InputError(f"{flag} takes NAME=LABEL, once for each name, not '{text}'")
            labels[name.strip()] = label
        return labels


class FigureOptions(TypedDict, total=False):
    experiment: Annotated[
        str | None,
        Option(Text(), "Label the figures, as in 'CMS Preliminary', and use that experiment's style.", metavar="LABEL"),
    ]
    luminosity: Annotated[float | None, Option(Number(above=0), "The luminosity that figures state, in 1/fb.")]
    energy: Annotated[float | None, Option(Number(above=0), "The collision energy that figures state, in TeV.")]
    style: Annotated[
        str | None,
        Option(Choice(*EXPERIMENT_STYLES, "plain"), "The mplhep style of the figures, if not that of `experiment`."),
    ]


class AxisOptions(TypedDict, total=False):
    axis_label: Annotated[
        str | None,
        Option(Text(), "The title of the observable's axis. After latex: it is typeset.", metavar="LABEL"),
    ]
    y_scale: Annotated[
        str | None,
        Option(Choice("auto", "linear", "log"), "The axis of events. By default it is log if bins would be invisible."),
    ]


class SampleOptions(TypedDict, total=False):
    sample_labels: Annotated[
        Mapping[str, str] | None,
        Option(
            Labels(Text()),
            "A sample's label in figures. After latex: it is typeset. Samples with one label are drawn as one.",
            metavar="NAME=LABEL",
            flag="--sample-label",
        ),
    ]
    sample_colours: Annotated[
        Mapping[str, str] | None,
        Option(Named(Colour()), "A sample's colour in figures.", metavar="NAME=COLOUR", flag="--sample-colour"),
    ]
    sample_order: Annotated[
        Sequence[str],
        Option(
            Several(Text(), commas=True), "The order of the stack, from the top down, as in the legend.", default=()
        ),
    ]


class StyleOptions(FigureOptions, AxisOptions, SampleOptions, total=False):
    """All that `styled` takes."""
