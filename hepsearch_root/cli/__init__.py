"""The `hepsearch` command: parse, call one library function, render."""

from hepsearch_root.cli.app import main

__all__ = ["main"]
