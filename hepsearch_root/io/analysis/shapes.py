"""The samples of an analysis that are shapes: a `density`, or a smooth `function` that is fitted to a spectrum."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from hepsearch_root.io.analysis import schema
from hepsearch_root.io.analysis.messages import Messages
from hepsearch_root.io.analysis.plan import Key, Process
from hepsearch_root.io.analysis.variations import both_factors
from hepsearch_root.io.documents import naming
from hepsearch_root.model import description as d
from hepsearch_root.model.functions import Family, Spectrum
from hepsearch_root.model.peak_terms import Aspect, factor_of, varied
from hepsearch_root.model.smooth import Smooth, choose_degree, smooth_sample
from hepsearch_root.numerics.arrays import Array


def density_of(process: Process, edges: Array, messages: Messages) -> d.Density:
    """The density of a process, with its scale and resolution systematics."""
    assert process.density is not None
    shape = process.density.shape
    for name, effect in process.effects.items():
        key = process.key._replace(systematic=name)
        for aspect in get_args(Aspect):
            if (size := getattr(effect, aspect)) is not None:
                up, down = both_factors(key, size, messages)
                factor = factor_of(process.treatments[name].parameter, up.item(), down.item())
                with naming(str(key)):
                    shape = varied(shape, aspect, factor)
    return d.Density(shape, edges, process.density.range)


def smooth_background(
    key: Key, functions: Sequence[schema.Function], spectra: Mapping[str, Spectrum], messages: Messages
) -> Smooth:
    """The sample of these functions. It starts at its fit to the first of the `spectra`. The last judges degrees."""
    prefix = f"{key.sample}_{key.channel}"
    source, *_ = spectra
    *_, judge = spectra
    families = []
    for function in functions:
        family = Family(function.form, function.degree, function.energy)
        if family.degree is None:
            chosen = choose_degree(prefix, spectra[judge], family)
            family = replace(family, degree=chosen.value)
            of_form = f" of the {family.form} function" if len(functions) > 1 else ""
            messages.note(f"{key}: an F-test on {judge} chose degree {chosen.value}{of_form}. {chosen}")
        families.append(family)
    smooth = smooth_sample(key.sample, spectra[source], families, prefix)
    if len(families) == 1:
        messages.note(f"{key}: the {families[0].form} function starts at its background-only fit to {source}.")
        return smooth
    listed = "; ".join(
        f"{number} is {family.form} of degree {family.degree} ({deviance:.1f})"
        for number, (family, deviance) in enumerate(zip(families, smooth.deviances, strict=True))
    )
    messages.note(
        f"{key}: every fit, of toys too, takes the best function of an envelope, after adding 1 to -2 ln L for each "
        f"parameter. The values of '{prefix}_function', with the background-only deviance on {source}: {listed}."
    )
    return smooth
