"""A result in words."""

from hepsearch_root.results import Result


def results_paragraph(result: Result) -> str:
    return ""
