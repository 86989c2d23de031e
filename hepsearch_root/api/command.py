"""What makes a function public: its options are checked and documented, and its outputs written.

A module with such functions imports the library inside them, so that `--help` loads neither numba nor uproot.
"""

import functools
import inspect
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, cast, get_args

from hepsearch_root.api.outputs import check_outputs, write_outputs
from hepsearch_root.api.styles import with_style
from hepsearch_root.errors import WriteError
from hepsearch_root.options.declaration import Option, completed, option_of, options_of

PublicFunction = TypeVar("PublicFunction", bound=Callable[..., Any])

DOCSTRING_WIDTH = 100


@dataclass(frozen=True)
class Command:
    """A function with the declarations of its arguments, and of the group of options in its `**options`."""

    body: Callable[..., Any]
    arguments: dict[str, Option]
    group: Any

    @property
    def options(self) -> dict[str, Option]:
        return options_of(self.group)

    def run(self, keywords: Mapping[str, Any], deliver: Callable[[Any, Mapping[str, Any]], None]) -> Any:
        """Check the arguments and options, compute the result, and hand it with them to `deliver`.

        What could not be written is refused before the computation. A result whose toys could not be saved is still
        delivered.
        """
        values = completed(self.group, {name: keywords[name] for name in keywords if name not in self.arguments})
        for name, argument in self.arguments.items():
            values[name] = argument.check(name, keywords.get(name))
        check_outputs(values)
        try:
            result = with_style(self.body(**values), values)
        except WriteError as error:
            deliver(with_style(error.result, values), values)
            raise
        deliver(result, values)
        return result


def command(body: PublicFunction) -> PublicFunction:
    """Decorate `def name(argument: Annotated[type, Option(...)], ..., **options: Unpack[Group])`.

    The body receives every option of the group, checked or at its default. `help()` shows them as keywords, and the
    command line finds the declarations in the attribute `command`.
    """
    signature = inspect.signature(body)
    *arguments, spare = signature.parameters.values()
    (group,) = get_args(spare.annotation)
    declared = Command(body, {argument.name: option_of(argument.annotation) for argument in arguments}, group)

    @functools.wraps(body)
    def function(*positional: Any, **keywords: Any) -> Any:
        named = signature.bind(*positional, **keywords).arguments
        options = named.pop(spare.name, {})
        return declared.run(named | options, write_outputs)

    parameters = [argument.replace(annotation=get_args(argument.annotation)[0]) for argument in arguments]
    for name, option in declared.options.items():
        annotation = get_args(group.__annotations__[name])[0]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=annotation)
        )
    vars(function).update(command=declared, __signature__=signature.replace(parameters=parameters))
    function.__doc__ = _docstring(declared, parameters)
    return cast(PublicFunction, function)


def _docstring(declared: Command, parameters: list[inspect.Parameter]) -> str:
    """The body's docstring, with a section of parameters before its examples."""
    options = declared.arguments | declared.options
    lines = ["Parameters", "----------"]
    for parameter in parameters:
        option = options[parameter.name]
        heading = f"{parameter.name} : {_type_name(parameter.annotation)}"
        if option.default not in (None, ()):
            heading += f", default {option.default!r}"
        lines.append(heading)
        lines += textwrap.wrap(option.description(), DOCSTRING_WIDTH, initial_indent="    ", subsequent_indent="    ")
    description, heading, examples = (inspect.getdoc(declared.body) or "").partition("\n\nExamples\n")
    return description + "\n\n" + "\n".join(lines) + heading + examples


def _type_name(annotation: Any) -> str:
    name = inspect.formatannotation(annotation)
    return name.replace("collections.abc.", "").replace("typing.", "").replace("os.PathLike[str]", "PathLike")
