"""A command line, built from the declarations of a function's arguments and options."""

import inspect
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import click

from hepsearch_root.api.command import Command
from hepsearch_root.cli.output import deliver
from hepsearch_root.errors import InputError
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import Flag


class CommandLine(click.Command):
    """A command whose help also describes its positional arguments."""

    arguments: Sequence[tuple[str, str]] = ()

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.arguments:
            with formatter.section("Arguments"):
                formatter.write_dl(self.arguments)
        super().format_options(ctx, formatter)


def command_of(name: str, command: Command) -> click.Command:
    """The command line of a function. An argument of the function is positional, unless it has a `flag`."""
    declared = command.arguments | command.options
    positional = {key: option for key, option in command.arguments.items() if option.flag is None}
    leading = {key: replace(option, required=True) for key, option in positional.items() if option.leads}
    positional = leading | {key: option for key, option in positional.items() if key not in leading}
    flags = {key: option for key, option in declared.items() if key not in positional and not option.python_only}

    def run(as_json: bool, **words: Any) -> None:
        keywords = {key: _parsed(key, declared[key], words[key]) for key in words if words[key] not in (None, ())}
        command.run(keywords, partial(deliver, command=name, as_json=as_json))

    parameters: list[click.Parameter] = [_argument(key, option) for key, option in positional.items()]
    parameters += [_option(key, option, flags) for key, option in flags.items()]
    parameters.append(click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document."))
    description = _with_flags((inspect.getdoc(command.body) or "").partition("\n\nExamples\n")[0], flags)
    summary = description.partition("\n\n")[0]
    line = CommandLine(name, callback=run, params=parameters, help=description, short_help=summary)
    line.arguments = [(option.metavar or key, _with_flags(option.help, flags)) for key, option in positional.items()]
    return line


def _argument(name: str, option: Option) -> click.Argument:
    """An optional argument takes whatever words the required ones leave, so that it may stand before them."""
    metavar = option.metavar if option.required else f"[{option.metavar}]"
    if option.kind.repeatable:
        metavar = f"{metavar}..."
    is_one_word = option.required and not option.kind.repeatable
    return click.Argument([name], metavar=metavar, required=option.required, nargs=1 if is_one_word else -1)


def _option(name: str, option: Option, flags: dict[str, Option]) -> click.Option:
    """click only collects the words. Defaults and checks are left to the function's own declaration."""
    flag = option.spelling(name)
    words = _with_flags(option.description(), flags)
    if isinstance(option.kind, Flag):
        if option.default:
            flag += "/--no-" + flag.removeprefix("--")
            words += " On by default."
        return click.Option([flag, name], is_flag=True, default=option.default, help=words)
    if option.kind.repeatable:
        words += " Repeatable."
    if option.default not in (None, ()):
        words += f"  [default: {option.default}]"
    return click.Option(
        [flag, name],
        metavar=option.metavar or option.kind.metavar,
        multiple=option.kind.repeatable,
        required=option.required,
        help=words,
    )


def _parsed(name: str, option: Option, words: bool | str | tuple[str, ...]) -> Any:
    """The value of an option, from what click collected."""
    flag = option.spelling(name)
    if isinstance(words, bool):
        return words
    if isinstance(words, str):
        return option.kind.parse(flag, words)
    if option.kind.repeatable:
        return option.kind.parse_all(flag, words)
    if len(words) > 1:
        raise InputError(f"give one {option.metavar}, not {len(words)}: {', '.join(words)}")
    return option.kind.parse(flag, words[0])


def _with_flags(text: str, flags: dict[str, Option]) -> str:
    """The text, with the options that it names in backquotes spelt as flags."""

    def spelt(match: re.Match[str]) -> str:
        name = match[1]
        return flags[name].spelling(name) if name in flags else name

    return re.sub(r"`(\w+)`", spelt, text)
