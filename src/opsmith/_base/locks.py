"""A lock that is safe to fork with."""

import threading
import weakref

from . import platform


class Lock:
    """A reentrant lock. A forked child has none of the other threads, so there it is never held by one."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        _all_locks.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def __reduce__(self) -> tuple[type["Lock"], tuple[()]]:
        return Lock, ()  # a copy of the lock's owner gets a lock of its own


_all_locks: weakref.WeakSet[Lock] = weakref.WeakSet()


def _free_abandoned_locks() -> None:
    for lock in _all_locks:
        if lock._lock.acquire(blocking=False):  # it is free, or held by the very thread that forked
            lock._lock.release()
        else:
            lock._lock = threading.RLock()


platform.at_fork(after_in_child=_free_abandoned_locks)
