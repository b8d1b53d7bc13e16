"""Lists of interchangeable parts, such as checks and export formats, each of which lives in a file of its own."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TypeVar, cast

from twinshot.core.errors import TwinshotError

Part = TypeVar("Part")


class Registry(Mapping[str, Part]):
    """Parts by name. `places` gives each as "module:attribute", which is imported when it is first used."""

    def __init__(self, kind: str, places: Mapping[str, str]) -> None:
        self._kind, self._places = kind, places

    def __getitem__(self, name: str) -> Part:
        module, attribute = self._places[name].split(":")
        return cast(Part, getattr(import_module(module), attribute))

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def choose(self, name: str) -> Part:
        """The part that a user asked for. An unknown name raises `TwinshotError` with the choices."""
        if name not in self._places:
            raise TwinshotError(f"There is no {self._kind} {name!r}. Choose from {', '.join(self)}.")
        return self[name]
