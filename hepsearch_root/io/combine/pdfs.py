"""Processes whose shape is a pdf in a RooWorkspace."""

from dataclasses import replace

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.io.combine.parameters import Parameters
from hepsearch_root.io.roofit.graph import refuse
from hepsearch_root.io.roofit.objects import Objects, Spectrum
from hepsearch_root.model import description as d

MASS = "MH"


def pdf_sample(process: str, rate: float, objects: Objects, name: str, data: Spectrum) -> d.Sample[d.Effect]:
    """The pdf `name` in the bins of the data. Its yield is the rate, times the object `name_norm` if there is one."""
    graph = objects.graph
    node = graph.node(name)
    if rate < 0:
        raise InputError(f"'{name}' is a pdf, which has no integral to take, so its rate cannot be {rate:g}")
    if node["type"] == "extend_pdf":
        raise refuse(node, f"a card takes the yield from its rate and from '{name}_norm'")
    edges = data.histogram.axes[0].edges
    density = d.Density(graph.shape(name, data.observable), edges)
    effects = graph.effects(f"{name}_norm") if f"{name}_norm" in objects else []
    sample = d.Sample[d.Effect](process, np.full(len(edges) - 1, rate), (*effects, density))
    if data.observable in d.parameters_of(sample):
        raise InputError(f"'{name}_norm' depends on the observable '{data.observable}'")
    return sample


def joined_to_card(sample: d.Sample[d.Effect], objects: Objects, parameters: Parameters) -> d.Sample[d.Effect]:
    """The sample under the card's names. The workspace's variables that the card lacks are declared.

    As in Combine, one name is one parameter.
    """
    sample = replace(sample, modifiers=tuple(each.substituted(parameters.new_names) for each in sample.modifiers))
    factors = {effect.value for effect in sample.modifiers if isinstance(effect, d.Scale)}
    for name in d.parameters_of(sample):
        if name in parameters.declared or (variable := objects.graph.variable(name)) is None:
            continue
        if name == MASS and isinstance(mass := parameters.values.get(MASS), float):
            variable = replace(variable, value=mass)
        kind: d.Kind = "factor" if name in factors else "other"
        parameters.declared[name] = replace(variable, nominal=1.0 if name in factors else variable.value, kind=kind)
    return sample
