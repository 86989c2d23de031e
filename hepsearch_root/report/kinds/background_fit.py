"""The presentation of `fit --background-only`."""

from collections.abc import Iterator

from hepsearch_root.procedures.background_fit import BackgroundFit
from hepsearch_root.report import exhibits
from hepsearch_root.report.exports import hepdata, root_objects
from hepsearch_root.report.kind import Exhibit, Kind, Sentences
from hepsearch_root.report.listings import fit as fit_tables
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words import regions
from hepsearch_root.report.words import search_methods as how

MOST_NAMED = 4
"""The summary quotes so many free factors, and so many blinded regions. The tables have all."""


def summary(result: BackgroundFit) -> Sentences:
    found = result.diagnostics
    fitted = [f"'{region.name}'" for region in found.regions if region.use == "fitted"]
    fitted += [f"the sidebands of '{region.name}'" for region in found.regions if region.use == "sidebands"]
    opening = f"The background alone is fitted to {say.listed(fitted)}"
    goodness = found.goodness_of_fit
    if goodness is None or goodness.p is None:
        yield f"{opening}."
    elif goodness.rejected:
        yield f"{opening}, and does not describe these data (goodness of fit: {say.p_of_fit(goodness)})."
    else:
        yield f"{opening}. It describes these data (goodness of fit: {say.p_of_fit(goodness)})."
    factors = []
    for name in result.model.free:
        is_coefficient = name.endswith("]")  # of a background function, which says nothing alone
        if not is_coefficient and (error := result.fit.parameters[name].error):
            factors.append(f"{name} = {say.measurement(result.fit.parameters[name].value, error, error)}")
    if factors:
        yield f"The fit gives {say.listed(factors, MOST_NAMED)}."
    yield regions.validation(found)
    if blinded := [f"{regions.prediction(x)} events in '{x.name}'" for x in found.regions if x.use == "blinded"]:
        yield f"Where the data are blinded, it predicts {say.listed(blinded, MOST_NAMED)}."


def methods(result: BackgroundFit) -> Sentences:
    yield how.likelihood(result.model)
    yield "There is no signal in the fit, which is by maximum likelihood, with errors from the Hessian."
    yield how.goodness(result.diagnostics)
    yield from regions.method(result.diagnostics)


def figures(result: BackgroundFit) -> Iterator[Exhibit]:
    return exhibits.of_diagnostics(result.diagnostics, result.model.poi)


KIND = Kind(
    BackgroundFit,
    "Background-only fit",
    tables=fit_tables.printed,
    summary=summary,
    methods=methods,
    figures=figures,
    details=fit_tables.details,
    root=root_objects.of_search,
    hepdata=hepdata.of_search,
)
