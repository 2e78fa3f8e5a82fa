"""A progress bar that appears only once the work has proved long."""

import atexit
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from threading import Semaphore
from time import monotonic
from typing import Any

from tmbpy.base.forks import ForkSafeLock
from tmbpy.base.streams import flush_or_silence
from tmbpy.inference.options import require_flags

QUIET_SECONDS = 3.0  # nobody wonders about a shorter wait
WATCHED_SECONDS, LOGGED_SECONDS = 0.2, 10  # between redrawings, each of which is a line in a log

_drawing = ForkSafeLock()
_is_ending = False


class Progress(AbstractContextManager["Progress"]):
    def __init__(self, title: str, unit: str, total: int | None = None, show: bool = True) -> None:
        require_flags(progress=show)
        self._title, self._unit, self._total = title, unit, total
        self._due = monotonic() + QUIET_SECONDS if show and sys.stderr else float("inf")
        self._count = 0
        self._bar: Any = None

    def tick(self, **status: float) -> None:
        """Counts one unit of work, and shows `status` beside the count."""
        self._count += 1
        if monotonic() < self._due:
            return
        with self._drawn():
            if _is_ending:
                return
            if self._bar is None:
                watched = "ipykernel" in sys.modules or sys.stderr.isatty()
                self._bar = _bar_class()(
                    desc=self._title,
                    unit=f" {self._unit}",
                    total=self._total,
                    initial=self._count - 1,
                    leave=False,
                    miniters=1,
                    mininterval=WATCHED_SECONDS if watched else LOGGED_SECONDS,
                )
            self._bar.set_postfix({name: f"{value:.9g}" for name, value in status.items()}, refresh=False)
            self._bar.update()

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            with self._drawn():
                self._bar.close()

    @contextmanager
    def _drawn(self) -> Iterator[None]:
        """The work goes on without a bar if the output is closed or full."""
        with _drawing:
            try:
                yield
            except (OSError, ValueError):
                self._due = float("inf")
                for stream in (sys.stderr, sys.stdout):  # tqdm flushes both
                    flush_or_silence(stream)


@cache
def _bar_class() -> Any:
    """Without tqdm's own lock and thread, since that lock stays held after a failed write or a fork."""
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0

    Bar.set_lock(Semaphore(sys.maxsize))  # which never blocks
    return Bar


@atexit.register
def _stop_drawing() -> None:
    """Python aborts if a daemon thread is writing when it ends."""
    global _is_ending
    with _drawing:
        _is_ending = True
