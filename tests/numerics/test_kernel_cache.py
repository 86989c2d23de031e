import os

import pytest

from hepsearch_root.numerics.jit import kernel


def double(x):
    return 2 * x


def compilations(x=21):
    """Call a new kernel, as a new process would, and count how often it had to be compiled."""
    compiled = kernel(double)
    assert compiled(x) == 2 * x
    return sum(compiled.stats.cache_misses.values())


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "chosen"))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "user")
    assert compilations() == 1
    (path,) = tmp_path.rglob("*.nbc")
    return path


def deny_writing(monkeypatch, folder):
    """File modes do not stop the superuser, so the system's answer is replaced."""
    access = os.access
    monkeypatch.setattr(os, "access", lambda path, mode: path != folder and access(path, mode))


def test_each_signature_is_compiled_once(stored):
    assert [compilations(), compilations(0.25), compilations(0.25)] == [0, 1, 0]


def test_closures_of_one_function_are_told_apart(stored):
    def times(factor):
        return kernel(lambda x: factor * x)

    assert [times(2)(5), times(3)(5)] == [10, 15]


@pytest.mark.parametrize(
    "damage",
    [lambda content: b"", lambda content: content[:500], lambda content: content[:500] + bytes(300) + content[800:]],
    ids=["empty", "cut short", "zeroed"],
)
def test_a_damaged_file_is_rebuilt(stored, damage):
    stored.write_bytes(damage(stored.read_bytes()))
    assert [compilations(), compilations()] == [1, 0]


def test_a_read_only_cache_is_used(stored, monkeypatch):
    deny_writing(monkeypatch, stored.parent)
    assert compilations() == 0


def test_a_damaged_read_only_cache_is_rebuilt_elsewhere(stored, monkeypatch):
    stored.write_bytes(b"damaged")
    deny_writing(monkeypatch, stored.parent)
    assert [compilations(), compilations()] == [1, 0]
    assert stored.read_bytes() == b"damaged"


def test_a_kernel_that_cannot_be_saved_still_runs(stored):
    stored.unlink()
    stored.mkdir()
    assert compilations() == 1
    assert list(stored.parent.iterdir()) == [stored]
