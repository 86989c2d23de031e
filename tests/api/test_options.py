"""Options are declared once: the functions and the commands agree, and check them alike."""

import inspect

import numpy as np
import pytest

import hepsearch_root as hs
from hepsearch_root.api import edits
from hepsearch_root.cli import main
from hepsearch_root.cli.app import COMMANDS
from hepsearch_root.cli.commands import command_of
from hepsearch_root.options.edits import ModelEdits

FUNCTIONS = [*COMMANDS.values(), "load"]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_function_takes_every_option_of_its_command(name):
    function = getattr(hs, COMMANDS[name])
    of_command = {parameter.name for parameter in command_of(name, function.command).params} - {"as_json"}
    assert of_command == set(inspect.signature(function).parameters) - {"discrepancy"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_default_is_allowed(name):
    for key, option in getattr(hs, name).command.options.items():
        assert option.check(key, option.default) == option.default


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cl": 95}, "For 95%, give 0.95"),
        ({"cl": "0.9"}, "not '0.9'"),
        ({"cl": None}, "cl must lie between"),
        ({"toys": 1e4}, "toys must be a whole number from 100"),
        ({"seed": True}, "seed must be a whole number"),
        ({"discovery_z": float("nan")}, "discovery_z must be a finite number, above 0 and at most 20"),
        ({"bayes": "no"}, "bayes must be True or False"),
        ({"engin": "toys"}, "Did you mean 'engine'"),
        ({"groups": ["pdf_*"]}, "groups must be a dict"),
        ({"report": 3}, "report must be the path"),
        ({"n": 3}, "not both"),
        ({"dataset": "x"}, "dataset option does not apply to a model that is already loaded"),
    ],
)
def test_a_bad_value_is_refused_by_name(options, words):
    with pytest.raises(hs.InputError, match=words):
        hs.search(hs.counting(7, 1.2), **options)


def test_numpy_values_are_taken():
    result = hs.limit(n=np.int64(0), b=3, cl=np.float32(0.75), workers=np.int64(1), curves=np.False_)
    assert result.upper_limit.observed == pytest.approx(np.log(4), rel=1e-4)


def test_a_second_source_is_not_ignored(capsys):
    assert main(["fit", "a.json", "b.json"]) == 2
    assert "give one SOURCE" in capsys.readouterr().err


class EditReachedError(Exception):
    pass


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if "patch" in getattr(hs, name).command.options])
def test_every_command_with_a_source_edits_its_model(name, monkeypatch, tmp_path):
    def edit(workspace, options):
        raise EditReachedError

    monkeypatch.setattr(edits, "given", lambda group, options: {"probe": True})
    monkeypatch.setitem(edits.EDITS, "probe", edit)
    function = getattr(hs, name)
    assert ModelEdits.__annotations__.keys() <= function.command.options.keys()
    count = hs.counting(7, 1.2)
    cases = {"looks": [([count, count],)], "convert": [(count, tmp_path / "out.json")]}
    cases["scan"] = [(count,), ([count, count],)]
    for arguments in cases.get(name, [(count,)]):
        with pytest.raises(EditReachedError):
            function(*arguments, **({"masses": [1], "resolution": 1} if name == "spurious" else {}))
