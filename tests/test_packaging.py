"""pyproject.toml names every distribution that is imported, and not only those that bring the others along."""

import ast
import re
import sys
import tomllib

from support import PROJECT

METADATA = tomllib.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))["project"]

NOT_FROM_PIP = {"hepsearch_root", "ROOT"}
"""ROOT is imported by scripts that run in the user's own ROOT installation."""

INSTALLED_AS = {"distributed": "dask", "PIL": "pillow", "ruamel": "ruamel.yaml"}
"""The modules whose requirement has another name."""


def normalised(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imported_by(folder):
    """The top-level names that the files of a folder import, other than the standard library and their neighbours."""
    paths = list((PROJECT / folder).rglob("*.py"))
    modules = set()
    for path in paths:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    neighbours = {path.stem for path in (PROJECT / folder).glob("*.py")}
    return {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - neighbours - NOT_FROM_PIP


def test_every_import_is_declared():
    extras = METADATA["optional-dependencies"]
    for_users = METADATA["dependencies"] + extras["dask"] + extras["hepdata"]
    for_tests = for_users + extras["test"]
    for folder, requirements in ("hepsearch_root", for_users), ("tests", for_tests), ("examples", for_tests):
        declared = {normalised(requirement) for requirement in requirements}
        for module in imported_by(folder):
            assert normalised(INSTALLED_AS.get(module, module)) in declared, f"{folder} imports {module}"
