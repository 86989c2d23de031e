"""Names that a card, and the RooFit factory behind it, can hold."""

import re
from collections.abc import Hashable, Iterable

from hepsearch_root.io.names import free_name


class Names:
    """Gives each thing one name, which no other has. `changed` says which were not kept."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = set(reserved)
        self._given: dict[Hashable, str] = {}
        self.changed: list[str] = []

    def of(self, name: str, key: Hashable = None) -> str:
        """The name in the card. Things of one name but of different `key` get different ones."""
        if (name, key) not in self._given:
            self._given[name, key] = written = self.new(name)
            if written != name:
                self.changed.append(f"'{name}' is {written}")
        return self._given[name, key]

    def new(self, wanted: str) -> str:
        plain = re.sub("[^A-Za-z0-9_]+", "_", wanted.removesuffix("]"))
        if not re.match("[A-Za-z_]", plain):
            plain = f"x{plain}"
        return free_name(plain, self._taken)
