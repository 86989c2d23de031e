"""Following the recipes."""

from collections.abc import Mapping
from pathlib import Path

from hepsearch_root.errors import InputError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.io.analysis.plan import Key
from hepsearch_root.io.analysis.recipes import FromHistograms, Recipe
from hepsearch_root.io.histograms import Histogram, read_histogram
from hepsearch_root.io.paths import expand
from hepsearch_root.io.rootfile import open_root
from hepsearch_root.model.workspace import InputFile


def fill_templates(
    recipes: Mapping[Key, Recipe], folder: Path, executor: Executor
) -> tuple[dict[Key, Histogram], tuple[InputFile, ...]]:
    templates: dict[Key, Histogram] = {}
    inputs = {}
    for key, recipe in recipes.items():
        if not isinstance(recipe, FromHistograms):
            raise InputError(f"{key}: only histograms can be read")
        for group in recipe.groups:
            for path in (path for pattern in group.patterns for path in expand(pattern, folder)):
                with open_root(path) as file:
                    part, inputs[path] = read_histogram(file, recipe.path).scaled(group.scale), file.input
                templates[key] = templates[key] + part if key in templates else part
    return templates, tuple(inputs.values())
