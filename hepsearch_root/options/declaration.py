"""The declaration of an option, and what is done with a group of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict, TypeVar, cast, get_args

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.options.kinds import Kind

Group = TypeVar("Group")


@dataclass(frozen=True)
class Option:
    """One option or argument, of a command and of its function.

    In `help`, the name of another option in backquotes is spelt as a flag on the command line.
    """

    kind: Kind
    help: str
    default: Any = None
    metavar: str | None = None
    """What stands for the value in `--help`, if not the kind's own word."""
    flag: str | None = None
    """The spelling on the command line, if it is not the name with hyphens."""
    required: bool = False
    python_only: bool = False
    leads: bool = False
    """On the command line this argument is required and stands first, wherever the function has it."""

    def check(self, name: str, value: Any) -> Any:
        """The value in its plain form, or an `InputError`."""
        if value is None and self.default in (None, ()) and not self.required:
            return self.default
        return self.kind.check(name, value)

    def spelling(self, name: str) -> str:
        """The flag of the option `name`."""
        return self.flag or "--" + name.replace("_", "-")

    def description(self) -> str:
        """The help, followed by the allowed values."""
        allowed = self.kind.allowed()
        if not allowed:
            return self.help
        return f"{self.help} {allowed[0].upper()}{allowed[1:]}."


class NoOptions(TypedDict):
    """The group of a command that has only arguments."""


def option_of(annotation: Any) -> Option:
    """The option in `Annotated[type, Option(...)]`."""
    return get_args(annotation)[-1]


def options_of(group: Any) -> dict[str, Option]:
    """The options of a group, by name."""
    return {name: option_of(annotation) for name, annotation in group.__annotations__.items()}


def completed(group: type[Group], keywords: Mapping[str, Any]) -> Group:
    """Every option of a group: those among the keywords checked, and the others at their defaults."""
    declared = options_of(group)
    values = {name: option.default for name, option in declared.items()}
    for name, value in keywords.items():
        if name not in declared:
            raise InputError(f"unknown option '{name}'. {suggest(name, declared)}")
        values[name] = declared[name].check(name, value)
    return cast(Group, values)


def given(group: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those options of a group that are not at their defaults."""
    found = {}
    for name, option in options_of(group).items():
        value = options.get(name, option.default)
        if value is not option.default and (option.default is None or value != option.default):
            found[name] = value
    return found
