"""From the distributions of a graph, each with its data, to the channels of a workspace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hepsearch_root.errors import ModelError
from hepsearch_root.io.names import free_name
from hepsearch_root.io.roofit.classes import CLASSES, Node
from hepsearch_root.io.roofit.datasets import Dataset
from hepsearch_root.io.roofit.graph import GAUSSIANS, Graph, Templates, refuse
from hepsearch_root.io.unbinned import Events, with_bin_centre_warning, with_events
from hepsearch_root.model import description as d
from hepsearch_root.model.densities import Shape
from hepsearch_root.model.formulas import Operation, parameters_in
from hepsearch_root.model.workspace import InputFile, Workspace
from hepsearch_root.numerics.arrays import Array


class Axis(NamedTuple):
    """An observable's own bins, which span its range, and its title."""

    edges: Array
    label: str = ""


@dataclass(frozen=True)
class _Component:
    """A density, and the effects whose product is its yield. `is_integrated` says that RooFit integrates its bins."""

    name: str
    shape: Shape
    effects: list[d.Effect]
    is_integrated: bool


class Likelihood:
    """Collects channels and constraints. `interesting` are the names that may become parameters of interest."""

    def __init__(self, graph: Graph, interesting: Sequence[str]) -> None:
        self.graph = graph
        self.interesting = set(interesting)
        self.channels: list[d.Channel[d.Effect]] = []
        self.observed: dict[str, list[float] | None] = {}
        self.constraints: list[str] = []
        self.sources: dict[str, Node] = {}  # the distribution of each channel that is not a single count
        self.warnings: list[str] = []
        self.notes: list[str] = []
        self._events: dict[str, Events] = {}
        self._at_centres: list[str] = []

    def add(self, label: str, pdf: str, axes: Mapping[str, Axis], data: Dataset | None) -> None:
        """Add a product of distributions, of which `axes` has the observables. Without a label, they name it."""
        parts = self.graph.distributions(pdf)
        counts = [part for part in parts if part["type"] == "poisson_dist" and part["x"] in axes]
        main = []
        for part in parts:
            if part in counts:
                self._add_count(label, part, data, is_alone=len(counts) == 1)
            elif not _is_measured(part, axes):
                self.constraints.append(part["name"])
            elif counts and part["type"] in GAUSSIANS:
                self._add_measurement(part, axes, data)
            else:
                main.append(part)
        if len(main) > 1:
            unknown = [part for part in main if part["type"] not in CLASSES and part["type"] != "histfactory_dist"]
            why = f"it is multiplied by '{main[0]['name']}', but a channel can have only one density"
            raise refuse(unknown[0]) if unknown else refuse(main[1], why)
        if main:
            name = label or main[0]["name"].removeprefix("model_").removesuffix("_model")
            self._add_spectrum(name, main[0], axes, data)

    def workspace(
        self, listed: Sequence[str], wanted: str | None, name: str, inputs: tuple[InputFile, ...]
    ) -> Workspace:
        """The workspace, with the file's parameters of interest `listed`. `with_final_bins` completes it."""
        for constraint in dict.fromkeys(self.constraints):
            self.graph.constrain(constraint)
        declared = self.graph.declared
        pois = declared.choose_pois(listed, wanted)
        return declared.workspace(
            self.channels, self.observed, pois, name=name, inputs=inputs, warnings=self.warnings, notes=self.notes
        )

    def with_final_bins(self, workspace: Workspace) -> Workspace:
        """Bin the unbinned data, and say if RooFit's way with binned ones would give another answer."""
        return with_bin_centre_warning(with_events(workspace, self._events), self._at_centres)

    def _add_channel(self, channel: d.Channel[d.Effect], counts: Array | None, axes: Mapping[str, Axis]) -> None:
        for name in d.parameters_of(*channel.samples):
            if name in axes:
                raise ModelError(f"channel '{channel.name}': a yield or a shape depends on the observable '{name}'")
        self.graph.declare(channel.samples)
        self.channels.append(channel)
        self.observed[channel.name] = None if counts is None else counts.tolist()

    def _add_count(self, label: str, node: Node, data: Dataset | None, is_alone: bool) -> None:
        """A Poisson count is a channel of one bin for each entry, whose samples are the terms of the mean."""
        counts = None if data is None else data.measurements(node["x"])
        if counts is not None and node.get("integer") and (counts % 1).any():
            raise refuse(node, "it rounds its count down")
        bins = 1 if counts is None else len(counts)
        mean = node["mean"]
        is_sum = mean in self.graph.nodes and self.graph.node(mean)["type"] == "sum"
        value = self.graph.value(mean)
        if is_sum:
            terms = [(str(item), self.graph.effects(item)) for item in self.graph.node(mean)["summands"]]
        elif isinstance(value, Operation) and value.kind == "add":
            terms = [("_".join(parameters_in(x)) or "constant", [d.Scale(x)]) for x in value.arguments]
        else:
            terms = [(str(mean), self.graph.effects(mean))]
        taken: set[str] = set()
        samples = tuple(_sample(free_name(name, taken), effects, bins) for name, effects in terms)
        name = label if label and is_alone else "_".join(filter(None, [label, node["name"]]))
        self._add_channel(d.Channel(name, samples), counts, {node["x"]: Axis(np.empty(0))})

    def _add_measurement(self, node: Node, axes: Mapping[str, Axis], data: Dataset | None) -> None:
        """Beside a count, a Gaussian of an observable is an auxiliary measurement that the dataset holds."""
        if node["x"] not in axes or data is None or len(values := data.measurements(node["x"])) != 1:
            raise refuse(node, "beside a count, its x must be an observable of which the dataset has one value")
        self.graph.paired[node["name"]] = float(values[0])
        self.constraints.append(node["name"])

    def _add_spectrum(self, name: str, node: Node, axes: Mapping[str, Axis], data: Dataset | None) -> None:
        self.sources[name] = node
        templates = self.graph.templates(node)
        components: list[_Component] = []
        if templates is None:
            observable = _only_observable(node, axes)
            found = self._components(name, node["name"], observable, data, is_integrated=False)
            components = [each for each in found if isinstance(each, _Component)]
            binned = [each for each in found if isinstance(each, Templates)]
            if len(binned) > 1:
                raise refuse(node, "it adds more than one sum of binned samples")
            templates = binned[0] if binned else None
        is_at_centres = not all(component.is_integrated for component in components)
        if templates is not None:
            edges = templates.edges
            if is_at_centres:
                self.warnings.append(
                    f"The densities of channel '{name}' are integrated over the bins of its histograms. RooFit takes "
                    "them at single points, so its results can differ."
                )
        else:
            edges = {observable: self._edges(name, observable, axes[observable], data, is_at_centres)}
        first, *others = edges
        taken = {sample.name for sample in templates.samples} if templates else set()
        samples = []
        for component in components:
            effects = [*component.effects, d.Density(component.shape, edges[first])]
            own_name = component.name.removesuffix(f"_{name}_shape")
            samples.append(_sample(free_name(own_name, taken), effects, len(edges[first]) - 1))
        samples += templates.samples if templates else []
        label = axes[first].label if first in axes else ""
        channel = d.Channel(name, tuple(samples), None if others else edges[first], label)
        self._add_channel(channel, None if data is None else data.counts(edges, name), axes)

    def _edges(self, channel: str, observable: str, axis: Axis, data: Dataset | None, is_at_centres: bool) -> Array:
        """The bins of a channel of densities. Those of unbinned data are provisional."""
        if not np.isfinite(axis.edges).all():
            raise ModelError(f"channel '{channel}': its observable '{observable}' needs a finite range")
        if data is None:
            return axis.edges
        edges = data.own_edges(observable, axis.edges)
        if edges is None:
            self._events[channel] = Events(data.column(observable), data.weights)
            return axis.edges
        if is_at_centres:
            self._at_centres.append(channel)
        return edges

    def _components(
        self, channel: str, name: str, observable: str, data: Dataset | None, is_integrated: bool
    ) -> list[_Component | Templates]:
        """The terms of a distribution that have a yield of their own."""
        graph = self.graph
        node = graph.node(name)
        if (templates := graph.templates(node)) is not None:
            return [templates]
        coefficients = node.get("coefficients") or []
        is_mixture = node["type"] == "mixture_dist"
        if node["type"] == "binsampling_dist" or (is_mixture and not coefficients and len(node["summands"]) > 1):
            inner = node["summands"] if is_mixture else [node["pdf"]]
            is_integrated = is_integrated or not is_mixture
            with graph.inside(name):
                return [x for each in inner for x in self._components(channel, each, observable, data, is_integrated)]
        if is_mixture and len(coefficients) == len(node["summands"]) and node.get("extended", True):
            pairs = zip(node["summands"], coefficients, strict=True)
            return [x for pdf, n in pairs for x in self._split(pdf, graph.effects(n), observable, is_integrated)]
        if node["type"] == "extend_pdf":
            return [*self._split(node["pdf"], graph.effects(node["norm"]), observable, is_integrated)]
        graph.shape(name, observable)  # a class that cannot be read is refused as such
        if data is None:
            raise refuse(node, "it is not extended, and there are no data that give its number of events")
        total = free_name(f"{channel}_events", set(graph.nodes) | set(graph.declared.parameters))
        graph.declared.declare(d.Parameter(total, float(data.weights.sum()), (0.0, np.inf)))
        self.notes.append(f"'{name}' is not extended, so its number of events is the free parameter '{total}'.")
        return [*self._split(name, [d.Scale(total)], observable, is_integrated)]

    def _split(self, name: str, effects: list[d.Effect], observable: str, is_integrated: bool) -> list[_Component]:
        """A density with its yield. A sum whose fractions are of interest is a sample for each of its parts."""
        shape = self.graph.shape(name, observable)
        node = self.graph.node(name)
        while node["type"] in ("binsampling_dist", "extend_pdf"):
            is_integrated = is_integrated or node["type"] == "binsampling_dist"
            node = self.graph.node(node["pdf"])
        fractions = list(shape.arguments)
        if shape.kind != "sum" or self.interesting.isdisjoint(x for value in fractions for x in parameters_in(value)):
            return [_Component(node["name"], shape, effects, is_integrated)]
        total = Operation("add", tuple(fractions))
        last = (node.get("coefficients") or [""])[-1]
        if len(fractions) < len(shape.parts):
            fractions.append(Operation("subtract", (1.0, total)))
        elif self.graph.nodes.get(last, {}).get("type") != "recursive_fraction":  # those add up to 1
            fractions = [Operation("divide", (fraction, total)) for fraction in fractions]
        parts = zip(node["summands"], shape.parts, fractions, strict=True)
        return [_Component(own, part, [*effects, d.Scale(share)], is_integrated) for own, part, share in parts]


def _is_measured(node: Node, axes: Mapping[str, Axis]) -> bool:
    """Whether a factor of the likelihood is a distribution of an observable, and not a constraint."""
    entry = CLASSES.get(node["type"])
    if "observables" in node:
        return bool(node["observables"])
    if entry is None or not (entry.shape or node["type"] in ("poisson_dist", "uniform_dist")):
        return True
    x = node[next(iter(entry.inputs))]
    return any(name in axes for name in (x if isinstance(x, list) else [x, node.get("mean")]))


def _only_observable(node: Node, axes: Mapping[str, Axis]) -> str:
    names = node.get("observables") or list(axes)
    if node["type"] not in CLASSES:
        raise refuse(node)
    if len(names) != 1:
        raise refuse(node, f"a density must have one observable, and it has {len(names)}: {', '.join(names)}")
    return names[0]


def _sample(name: str, effects: Sequence[d.Effect], bins: int) -> d.Sample[d.Effect]:
    """A sample that has the same yield in each bin: the product of the effects' numbers."""
    sample: d.Sample[d.Effect] = d.Sample(name, np.ones(bins))
    for effect in effects:
        if isinstance(effect, d.Scale) and isinstance(effect.value, float):
            sample = replace(sample, yields=effect.value * sample.yields)
        else:
            sample = replace(sample, modifiers=(*sample.modifiers, effect))
    return sample
