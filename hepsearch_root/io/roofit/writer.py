"""Writing a RooWorkspace, with the classes and names that hist2workspace uses."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hepsearch_root.io.restrict import factors, ranges, shapes
from hepsearch_root.io.restrict.constraints import nearest_gaussian
from hepsearch_root.io.restrict.per_bin import ErrorSet, error_sets
from hepsearch_root.io.restrict.steps import Channel, Restricted, Sample, all_or_no_data, cannot, has, in_turn
from hepsearch_root.io.roofit.bridge import run_script
from hepsearch_root.io.roofit.classes import CLASSES, SHAPE_CODES
from hepsearch_root.io.roofit.conventions import axis_of, description_of, gamma_family, with_root_names
from hepsearch_root.io.roofit.nodes import Input, NodeWriter, why_no_pdf
from hepsearch_root.model import description as d
from hepsearch_root.model.formulas import Operation
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array

MAX_EXPONENT = 700
"""A smooth function is stored as the exponentials of its basis, which must fit in a double."""

POWER_CODE = 1
"""The interpolation that raises a template to the power of its parameter."""


def restrict_to_rooworkspace(workspace: Workspace) -> Restricted:
    for _, _, effect in workspace.spec.effects():
        if isinstance(effect, d.LogShift) and np.abs(effect.up).max() > MAX_EXPONENT:
            raise cannot(f"the function of '{effect.parameter}', whose basis exceeds {MAX_EXPONENT} and would overflow")
    return in_turn(
        workspace,
        ranges.declared_ranges,
        partial(shapes.densities_as_templates, holds=why_no_pdf),
        partial(shapes.straight_shifts, keeps_exponentials=True),
        shapes.unnormalised,
        factors.blends_as_formulas,
        all_or_no_data,
    )


def write_rooworkspace(workspace: Workspace, path: Path) -> None:
    """Write the workspace `combined`, with `ModelConfig`, and with `obsData` unless a channel is blinded."""
    workspace = with_root_names(workspace)
    writer = _Writer(workspace, is_standard=False)
    channels = [
        {
            "name": channel.name,
            "pdf": writer.channel(channel),
            "edges": axis_of(channel),
            "label": channel.label,
            "observed": None if workspace.blinded else np.array(workspace.observed[channel.name], ndmin=1).tolist(),
        }
        for channel in workspace.spec.channels
    ]
    parameters = workspace.spec.parameters
    request = {
        "path": str(path.resolve()),
        "classes": {kind: [entry.name, list(entry.inputs)] for kind, entry in CLASSES.items()},
        "variables": [_variable(parameter, _first_step(parameter, workspace)) for parameter in parameters],
        "globals": [_variable(writer.global_observable(x), 0.0) for x in parameters if x.is_constrained],
        "nodes": writer.nodes,
        "channels": channels,
        "pois": workspace.pois,
        "title": description_of(workspace) or "combined",
    }
    run_script("build", request)


def _variable(parameter: d.Parameter, error: float) -> dict[str, Any]:
    return {
        "name": parameter.name,
        "value": float(parameter.value),
        "bounds": [float(bound) for bound in parameter.bounds],
        "fixed": bool(parameter.fixed),
        "error": error,
    }


def _first_step(parameter: d.Parameter, workspace: Workspace) -> float:
    """Minuit starts from a variable's error."""
    return nearest_gaussian(parameter, workspace)[1] or 0.1 * abs(parameter.value) or 0.1


class _Writer(NodeWriter):
    def channel(self, channel: Channel) -> str:
        name = f"{channel.name}_model"
        binned = [sample for sample in channel.samples if not has(sample, d.Density)]
        if not binned:
            main = self.densities(channel, name)
        elif len(binned) == len(channel.samples):
            main = _Templates(self, channel).total(binned, name, is_whole_channel=True)
        else:
            templates = _Templates(self, channel).total(binned, f"{channel.name}_templates", is_whole_channel=False)
            summands = [self.densities(channel, f"{channel.name}_integrated"), templates]
            main = self.add("mixture_dist", name, summands=summands, coefficients=[])
        constraints = self.constraints(d.parameters_of(*channel.samples))
        return self.add("product_dist", f"model_{channel.name}", factors=[*constraints, main])


class _Templates:
    """Writes the binned samples of one channel."""

    def __init__(self, writer: NodeWriter, channel: Channel) -> None:
        self.writer = writer
        self.channel = channel
        self.observable = f"obs_x_{channel.name}"
        unit = self._histogram(f"{channel.name}_unit", np.ones(channel.bins))
        self.per_width = writer.add("binwidth", f"{channel.name}_binWidth", histogram=unit)
        self._steps: dict[tuple[str | None, ...], str] = {}

    def total(self, samples: list[Sample], name: str, is_whole_channel: bool) -> str:
        rates = {sample: self.writer.rate(sample, self._stem(sample)) for sample in samples}
        functions = [self._shapes(sample) for sample in samples]
        coefficients: list[Input] = list(rates.values())
        for each in error_sets(self.channel):
            functions.append(self._added_errors(each, [rates[sample] for sample in each.samples]))
            coefficients.append(1.0)
        tags = ["BinnedLikelihood", "GenerateBinned"] if is_whole_channel else []
        return self.writer.add("weighted_sum_dist", name, samples=functions, coefficients=coefficients, tags=tags)

    def _stem(self, sample: Sample) -> str:
        return f"{sample.name}_{self.channel.name}"

    def _histogram(self, name: str, contents: Array) -> str:
        return self.writer.add("histogram", name, x=self.observable, contents=contents.tolist())

    def _shapes(self, sample: Sample) -> str:
        """The part of a sample that depends on the bin."""
        stem = self._stem(sample)
        parts = [self._shifted(sample), self.per_width]
        for effect in sample.modifiers:
            if isinstance(effect, d.PerBin) and effect.parameters:
                family = gamma_family(effect.parameters[0])
                name = f"mc_{family}" if family.startswith("stat_") else f"{stem}_{family}_ShapeSys"
                parts.append(self._step(name, effect.factors, 1.0))
            elif isinstance(effect, d.LogShift):
                variation = effect.parameter, np.exp(effect.up), np.exp(effect.down), POWER_CODE
                name = f"{stem}_{effect.parameter}"
                ones = self._histogram(f"{name}_nominal", np.ones(self.channel.bins))
                parts.append(self._interpolation(name, ones, [variation], is_clipped=False))
        return self.writer.add("product", f"{stem}_shapes", factors=parts)

    def _shifted(self, sample: Sample) -> str:
        """A shift that is smoothed within +-w is ROOT's in x / w, with templates that are w times as far away."""
        stem = self._stem(sample)
        nominal = self._histogram(f"{stem}_Hist_alphanominal", sample.yields)
        variations = []
        for effect in sample.modifiers:
            if not isinstance(effect, d.Shift):
                continue
            x = effect.parameter
            up = effect.up
            down = effect.down
            if effect.width != 1:
                x = self.writer.function(Operation("divide", (x, effect.width)), f"{x}_scaled")
                up = sample.yields + effect.width * (up - sample.yields)
                down = sample.yields + effect.width * (down - sample.yields)
            variations.append((x, up, down, SHAPE_CODES[effect.interpolation]))
        if len({(x, code) for x, _, _, code in variations}) > len({variation[0] for variation in variations}):
            raise cannot(f"two interpolations of one parameter on sample '{sample.name}'")
        if not variations:
            return nominal
        return self._interpolation(f"{stem}_Hist_alpha", nominal, variations, is_clipped=sample.floor is not None)

    def _interpolation(
        self, name: str, nominal: str, variations: list[tuple[str, Array, Array, int]], is_clipped: bool
    ) -> str:
        keys = {
            "nom": nominal,
            "vars": [x for x, _, _, _ in variations],
            "high": [self._histogram(f"{name}_{i}high", up) for i, (_, up, _, _) in enumerate(variations)],
            "low": [self._histogram(f"{name}_{i}low", down) for i, (_, _, down, _) in enumerate(variations)],
            "interpolationCodes": [code for _, _, _, code in variations],
        }
        return self.writer.add("interpolation", name, positiveDefinite=is_clipped, **keys)

    def _step(self, name: str, members: tuple[str | None, ...], missing: float) -> str:
        """A function that is one parameter in each bin. Samples that have the same ones share it."""
        if members not in self._steps:
            parameters = [missing if member is None else member for member in members]
            self._steps[members] = self.writer.add("step", name, x=self.observable, parameters=parameters)
        return self._steps[members]

    def _added_errors(self, each: ErrorSet, rates: list[str]) -> str:
        """A term of its own: each bin's parameter, times the quadrature sum of the samples' scaled errors."""
        name = f"{self.channel.name}_added_errors"
        arguments = []
        for sample, rate, errors in zip(each.samples, rates, each.errors, strict=True):
            arguments += [rate, self._histogram(f"{self._stem(sample)}_errors", errors)]
        squares = "+".join(f"pow(x[{2 * i}]*x[{2 * i + 1}],2)" for i in range(len(rates)))
        size = self.writer.add("generic_function", f"{name}_size", expression=f"sqrt({squares})", arguments=arguments)
        terms = self._step(f"{name}_terms", tuple(each.terms), 0.0)
        return self.writer.add("product", name, factors=[terms, size, self.per_width])
