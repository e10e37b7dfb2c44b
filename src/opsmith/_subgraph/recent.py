"""A small cache for what backends compile."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class RecentCache(Generic[Item]):
    """What a backend made for the sets of shapes that were used last."""

    CAPACITY = 16

    def __init__(self) -> None:
        self._items: dict[Hashable, Item] = {}
        self._lock = threading.RLock()

    def get(self, key: Hashable, make: Callable[[], Item]) -> Item:
        with self._lock:
            item = self._items.pop(key) if key in self._items else make()
            self._items[key] = item  # a dict keeps its order, so the first key is the one unused for longest
            if len(self._items) > self.CAPACITY:
                del self._items[next(iter(self._items))]
            return item
