"""Giving a result the look that its figures are to have."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.options.declaration import completed, given
from hepsearch_root.options.figures import SampleOptions, StyleOptions, without_mark

if TYPE_CHECKING:
    from hepsearch_root.procedures.outcome import Outcome

AnyResult = TypeVar("AnyResult", bound="Outcome")


def styled(result: AnyResult, **options: Unpack[StyleOptions]) -> AnyResult:
    """The same result, with another look for its figures. What is not given stays as it was.

    Parameters
    ----------
    result
        The result of a function such as `search`, or of `read_result`.
    experiment, luminosity, energy, style, axis_label, y_scale, sample_labels, sample_colours, sample_order
        As for `search`.

    Examples
    --------
    >>> result = hs.styled(hs.fit(n=7, b=1.2), experiment="CMS Preliminary", sample_colours={"signal": "green"})
    >>> figure = hs.plot.post_fit(result)
    """
    from hepsearch_root.report.kinds import kind_of

    kind_of(result)
    checked = completed(StyleOptions, options)
    if diagnostics := getattr(result, "diagnostics", None):
        check_samples(checked, {name for channel in diagnostics.yields for name in channel.pre_fit.samples})
    return with_style(result, checked)


def check_samples(options: Mapping[str, Any], samples: Collection[str]) -> None:
    """Refuse a label, colour or place for a sample that the model does not have."""
    for option, names in given(SampleOptions, options).items():
        for name in names:
            if name not in samples:
                raise InputError(f"{option} names '{name}', which is not a sample. {suggest(str(name), samples)}")


def with_style(result: Any, options: Mapping[str, Any]) -> Any:
    """The result of any command, with those of the checked options that set a style."""
    changes = given(StyleOptions, options)
    if not changes or result is None or hasattr(result, "as_result"):  # a model styles the result that it makes
        return result
    style = result.model.style
    latex = list(style.latex)

    def unmarked(text: str) -> str:
        label, is_latex = without_mark(text)
        if is_latex:
            latex.append(label)
        return label

    if "axis_label" in changes:
        changes["axis_label"] = unmarked(changes["axis_label"])
    labels = {name: unmarked(label) for name, label in changes.get("sample_labels", {}).items()}
    changes["sample_labels"] = style.sample_labels | labels
    changes["sample_colours"] = style.sample_colours | changes.get("sample_colours", {})
    style = replace(style, **changes, latex=tuple(dict.fromkeys(latex)))
    return replace(result, model=replace(result.model, style=style))
