"""The models' locks. A `fork` waits for them, so that a child gets whole models and free locks."""

from __future__ import annotations

# Hooks run last first, and ours may wait for a thread that needs the lock which this one's takes.
import concurrent.futures.thread  # noqa: F401
import os
import threading
import weakref
from typing import Any

from numba.core.compiler_lock import global_compiler_lock

_locks: weakref.WeakValueDictionary[int, threading.RLock] = weakref.WeakValueDictionary()
_forking = threading.Lock()
_held: list[Any] = []


def new_lock() -> threading.RLock:
    lock = threading.RLock()
    _locks[id(lock)] = lock
    return lock


def _hold_all() -> None:
    """The compiler's comes last, since a thread that holds a model's may need it."""
    _forking.acquire()
    _held.append(_forking)
    locks: list[Any] = [reference() for reference in _locks.valuerefs()]
    for lock in filter(None, [*locks, global_compiler_lock]):
        lock.acquire()
        _held.append(lock)


def _release_all() -> None:
    for _ in range(len(_held)):
        _held.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hold_all, after_in_parent=_release_all, after_in_child=_release_all)
