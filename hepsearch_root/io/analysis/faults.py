"""The warnings about a template that `hepsearch hist` only shows, but that no fit can go on from.

A warning is known by its words, which is all that saved templates keep of it.
"""

from collections.abc import Mapping

from hepsearch_root.errors import InputError
from hepsearch_root.io.analysis.plan import DATA, AnalysisPlan, Key, bins_of
from hepsearch_root.io.analysis.recipes import FromTrees, innermost
from hepsearch_root.io.documents import naming
from hepsearch_root.io.expressions.logic import is_product
from hepsearch_root.io.histograms import SATURATED, TRUNCATED, Histogram
from hepsearch_root.io.ntuples.sums import REPEATED, UNWEIGHTED, WEIGHTING


def check_templates(plan: AnalysisPlan, histograms: Mapping[Key, Histogram]) -> None:
    for key in plan.recipes:
        with naming(str(key)):
            for warning in histograms[key].warnings:
                _check_warning(plan, key, warning)


def _check_warning(plan: AnalysisPlan, key: Key, warning: str) -> None:
    """No message repeats a count, since one of the data could include blinded events."""
    recipe = plan.recipes[key]
    if isinstance(recipe, FromTrees):
        if _is(warning, WEIGHTING):
            _check_weighting(key, recipe)
        if _is(warning, UNWEIGHTED):
            raise InputError(
                f"some selected entries lack {warning.partition(' lack ')[2].rpartition(', and')[0]}, and would be "
                "lost to this sample alone. Cut them away, or say what weight they get, as in Alt$(x[1], 1)."
            )
        if _is(warning, REPEATED) and not innermost("per_object", (plan.analysis, plan.analysis.channels[key.channel])):
            raise InputError(
                "some events fill several entries, which the fit would take for independent events. Use one value for "
                "each event, as in x[0] or Max$(x), or accept this with 'per_object: true' on the channel."
            )
    elif TRUNCATED in warning or (SATURATED in warning and bins_of(plan.analysis, key.channel).flow != "drop"):
        raise InputError(f"{warning} Fill it again in double precision.")


def _check_weighting(key: Key, recipe: FromTrees) -> None:
    selections = recipe.fill.selections
    if key.sample == DATA or not any(map(is_product, selections)):
        shown = " and ".join(f"'{text}'" for text in selections)
        raise InputError(
            f"the selection {shown} is not always 0 or 1, and so would weight the events. "
            "Write a comparison, as in 'n > 0', and put any weight under 'weight'."
        )


def _is(warning: str, form: str) -> bool:
    """Whether the warning was made from this form."""
    return warning.endswith(form.rpartition("}")[2])
