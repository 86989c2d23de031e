"""The examples give the numbers that Demortier and Berger print."""

import runpy

import pytest
from support import PROJECT, reference

PRINTED = {case["quantity"]: right["value"] for case, right in reference("printed_numbers")}


def example(name):
    return runpy.run_path(PROJECT / "examples" / f"{name}.py")


def test_two_intervals():
    found = example("two_intervals")
    for name, key, tolerance in ("I1", "first", 1e-3), ("I2", "second", 0.04):
        ends = [PRINTED["centre"] + side * PRINTED[f"{name} half width"] for side in (-1, 1)]
        assert list(found[key]) == pytest.approx(ends, abs=tolerance)
    assert not found["apart"]
    assert found["coverages"] == pytest.approx([PRINTED["I1 coverage"], PRINTED["I2 coverage"]], abs=2e-3)


def test_two_observations():
    found, name = example("two_observations"), "two-point example: coverage"
    assert found["overall"] == PRINTED[name]
    assert found["given"] == {s: PRINTED[f"{name} given S = {s}"] for s in (0, 2)}
