"""Working something out only once."""

from collections.abc import Callable, Hashable
from typing import Any


class Memo:
    """What has been made, by key. Once it holds `most` things it starts over."""

    def __init__(self, most: float = float("inf")) -> None:
        self._most, self._made = most, dict[Hashable, Any]()

    def once[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` returns, unless this key has been asked for before."""
        if (found := self._made.get(key)) is None:
            found = make()
            if len(self._made) >= self._most:
                self._made = {}
            self._made[key] = found
        return found
