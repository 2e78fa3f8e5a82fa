"""What makes a fork safe while other threads use tmbpy.

The child has only the thread that forked, so whatever another had locked or half done would stay so. The fork
waits for such work, but not for ever, since the user's own code may be waiting for the fork.
"""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from traceback import walk_stack
from types import FrameType

LOCK_PATIENCE_SECONDS = 2.0
# pandas and SciPy take seconds to load from a network drive.
IMPORT_PATIENCE_SECONDS, POLL_SECONDS = 10.0, 0.01


def at_fork(**handlers: Callable[[], object]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(**handlers)


class ForkSafeLock:
    """A re-entrant lock for the life of the process. In a child, no other thread holds it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        at_fork(before=self._hold, after_in_parent=self._let_go, after_in_child=self._free)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def _hold(self) -> None:
        self._lock.acquire(timeout=LOCK_PATIENCE_SECONDS)

    def _let_go(self) -> None:
        with suppress(RuntimeError):  # patience ran out
            self._lock.release()

    def _free(self) -> None:
        try:
            self._lock.release()
        except RuntimeError:
            self._lock = threading.RLock()


def _is_ours(module: object) -> bool:
    return str(module).partition(".")[0] == "tmbpy"


def _is_importing_for_us(innermost: FrameType) -> bool:
    frames = [frame for frame, _ in walk_stack(innermost)]
    is_importing = any(frame.f_code.co_filename.startswith("<frozen importlib") for frame in frames)
    return is_importing and any(_is_ours(frame.f_globals.get("__name__")) for frame in frames)


def _wait_for_imports() -> None:
    """tmbpy loads its larger libraries when they are first needed, and each has a lock while it loads."""
    deadline = time.monotonic() + IMPORT_PATIENCE_SECONDS
    while time.monotonic() < deadline:
        others = sys._current_frames()
        del others[threading.get_ident()]
        if not any(map(_is_importing_for_us, others.values())):
            return
        time.sleep(POLL_SECONDS)


def _free_cached_properties() -> None:
    """Each holds one lock for all the objects of its class."""
    modules = [module for name, module in sys.modules.items() if module and _is_ours(name)]
    for kind in (item for module in modules for item in vars(module).values() if isinstance(item, type)):
        for member in vars(kind).values():
            if isinstance(member, cached_property):
                vars(member)["lock"] = threading.RLock()


at_fork(before=_wait_for_imports)
if sys.version_info < (3, 12):
    at_fork(after_in_child=_free_cached_properties)
