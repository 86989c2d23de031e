"""The comparison of regions with their predictions, in words."""

from collections.abc import Iterator

from hepsearch_root.procedures.diagnostics.results import Diagnostics, Region
from hepsearch_root.report.words import phrases as say


def validation(found: Diagnostics | None) -> str | None:
    """How well the validation regions agree, by the one that agrees least."""
    compared = [x for x in found.regions if x.use == "validation" and x.significance is not None] if found else []
    if not compared:
        return None
    worst = max(compared, key=lambda region: abs(region.significance or 0.0))
    opening = f"The validation region '{worst.name}'"
    if len(compared) > 1:
        opening = f"Of the {len(compared)} validation regions, '{worst.name}' agrees least: it"
    return (
        f"{opening} has {worst.observed:.6g} events against a prediction of {prediction(worst)}, a difference of "
        f"{worst.significance:+.1f} standard deviations."
    )


def prediction(region: Region) -> str:
    if not region.error:
        return say.number(region.predicted)
    return say.measurement(region.predicted, region.error, region.error)


def method(found: Diagnostics) -> Iterator[str]:
    if any(region.use != "fitted" for region in found.regions):
        yield (
            "Regions that are not fitted are predicted from the fit, with its covariance and with the constraints of "
            "the parameters that act only there, propagated to first order."
        )
    yield (
        "The significance of a region's difference is the signed root of the profile likelihood ratio for its total "
        "count, with the prediction's uncertainty taken as that of a Poisson sideband. It is asymptotic, it has no "
        "trials factor, and in a fitted region it understates the tension."
    )
