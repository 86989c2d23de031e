"""The site's Python reference: a page for each public name, which mkdocstrings makes from its docstring.

This file is both a hook of MkDocs and an extension of Griffe, the reader behind mkdocstrings.
"""

import inspect
from operator import attrgetter
from typing import Any

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import hepsearch_root as hs

FIGURES = [f"plot.{name}" for name in hs.plot.__all__]
PUBLIC = {name: attrgetter(name)(hs) for name in [*hs.__all__, *FIGURES] if name != "plot"}


def _group(name: str) -> str:
    if name in FIGURES:
        return "Figures"
    if inspect.isclass(PUBLIC[name]):
        return "Classes"
    return "Functions"


def _home(public: Any) -> str:
    return f"{public.__module__}.{public.__qualname__}"


def _page(name: str) -> str:
    return f"docs/reference/{name}.md"


def on_config(config: MkDocsConfig) -> None:
    """List the pages in the navigation."""
    groups: dict[str, list[dict[str, str]]] = {"Functions": [], "Classes": [], "Figures": []}
    for name in PUBLIC:
        groups[_group(name)].append({f"hs.{name}": _page(name)})
    (section,) = (item["Python reference"] for item in config.nav if "Python reference" in item)
    section.extend({title: pages} for title, pages in groups.items())


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Add the pages. Of a class's members, they show those that have an example."""
    for name, public in PUBLIC.items():
        members = []
        if inspect.isclass(public):
            methods = inspect.getmembers(public, inspect.isfunction)
            members = [key for key, method in methods if ">>> " in (method.__doc__ or "")]
        text = f"# hs.{name}\n\n"
        if inspect.isfunction(public):
            text += f"```python\nhs.{name}({_arguments(public)})\n```\n\n"
        text += f"::: {_home(public)}\n    options: {{members: {members}, inherited_members: {members}}}\n"
        files.append(File.generated(config, _page(name), content=text))


def _arguments(function: Any) -> str:
    """The signature without its types, and with `...` for the keywords."""
    parameters = inspect.signature(function).parameters.values()
    positional = [parameter for parameter in parameters if parameter.kind < parameter.KEYWORD_ONLY]
    words = [str(parameter.replace(annotation=parameter.empty)) for parameter in positional]
    if len(positional) < len(parameters):
        words.append("...")
    return ", ".join(words)


class CompletedDocstrings(griffe.Extension):
    """Takes the docstrings that `help()` shows, in which decorators have listed the parameters."""

    def __init__(self) -> None:
        self.docstrings = {_home(public): inspect.getdoc(public) for public in PUBLIC.values()}

    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        if func.path in self.docstrings:
            func.docstring.value = self.docstrings[func.path]
