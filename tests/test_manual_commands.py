"""The commands that the manual shows exist with their options, and print what it says that they print."""

import re
import shlex
import subprocess

import pytest
from support import PROJECT

import hepsearch_root as hs
from hepsearch_root.cli import main
from hepsearch_root.cli.app import COMMANDS
from hepsearch_root.cli.commands import command_of

TEXTS = {
    page.name: page.read_text(encoding="utf-8").replace("\\\n", " ") for page in sorted(PROJECT.glob("docs/**/*.md"))
}


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def sessions(text):
    """Each command after a `$` that is shown with an excerpt of its output, and that excerpt. `...` marks the gaps."""
    found = [re.fullmatch(r"\$ hepsearch (.*?)\n(.+)", block, re.DOTALL) for block in blocks(text, "console")]
    return [match.groups() for match in found if match and "\n...\n" in match[0]]


@pytest.mark.parametrize("page", TEXTS)
def test_a_command_that_is_not_run_has_the_options_shown(page):
    shown = "\n".join(blocks(TEXTS[page], "(?:console|text)"))
    for line in re.findall(r"^(?:\$ )?hepsearch (.*)", shown, re.MULTILINE):
        name, *arguments = shlex.split(line)
        command = command_of(name, getattr(hs, COMMANDS[name]).command)
        flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        assert {word.partition("=")[0] for word in arguments if word.startswith("--")} <= flags, line


@pytest.mark.parametrize("page", [page for page, text in TEXTS.items() if sessions(text)])
def test_the_output_is_as_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    hs.example("h4l", "h4l")
    subprocess.run(["bash", "-euc", "\n".join(blocks(TEXTS[page], "sh"))], check=True)
    for line, shown in sessions(TEXTS[page]):
        assert main(shlex.split(line)) == 0
        printed = " ".join(capsys.readouterr().out.split())
        for piece in shown.split("..."):
            assert " ".join(piece.split()) in printed, line


def test_the_page_of_commands_lists_them_all():
    named = re.findall(r"`([a-z-]+)[ `]", TEXTS["command-line.md"])
    assert set(COMMANDS) <= set(named)
