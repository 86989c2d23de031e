"""Printing a result."""

from hepsearch_root.results import Result


def show(result: Result, as_json: bool, summary: str = "") -> None:
    """Print the JSON document, or the summary paragraph and the tables."""
    if as_json:
        print(result.to_json())
    else:
        print(f"{summary}\n\n{result}" if summary else result)
