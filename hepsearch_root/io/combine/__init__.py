"""CMS Combine's datacards, to and from the model description."""

SUFFIXES = (".txt", ".dc", ".card", ".dat")
"""How the name of a card ends, before any ".gz"."""


def has_card_suffix(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(SUFFIXES)
