"""A progress bar that appears only once the work has proved long."""

import atexit
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from threading import Semaphore
from time import monotonic
from typing import Any

import numpy as np

from tmbpy.base.forks import ForkSafeLock
from tmbpy.base.streams import flush_or_silence
from tmbpy.inference.options import require_flags

QUIET_SECONDS = 3.0  # nobody wonders about a shorter wait
WATCHED_SECONDS, LOGGED_SECONDS = 0.2, 10  # between redrawings, each of which is a line in a log

_drawing = ForkSafeLock()
_is_ending = False


class Progress(AbstractContextManager["Progress"]):
    """Times a job from its own creation. Without a `unit`, it shows the job's status and no count."""

    def __init__(self, title: str, unit: str = "", total: int | None = None, show: bool = True) -> None:
        require_flags(progress=show)
        self._title, self._unit, self._total = title, unit, total
        self._began = monotonic()
        self._due = self._began + QUIET_SECONDS if show and sys.stderr else float("inf")
        self._count = 0
        self._status: dict[str, float | np.ndarray] = {}
        self._bar: Any = None

    def tick(self, **status: float | np.ndarray) -> None:
        """Counts one unit of work. A `status` stays until the next, and an array shows its largest entry."""
        self._count += 1
        self._status = status or self._status
        if monotonic() < self._due:
            return
        with self._drawn():
            if _is_ending:
                return
            if self._bar is None:
                self._bar = self._new_bar()
            else:
                self._bar.set_description_str(self._description(), refresh=False)
                self._bar.update()

    def _description(self) -> str:
        status = ", ".join(
            f"largest {name} {np.abs(value).max(initial=0):.3g}" if np.ndim(value) else f"{name} {value:.9g}"
            for name, value in self._status.items()
        )
        return f"{self._title}: {status}" if status else self._title

    def _new_bar(self) -> Any:
        """It is drawn at once, so it must start with all that is known."""
        watched = "ipykernel" in sys.modules or sys.stderr.isatty()
        return _bar_class()(
            self._began,
            desc=self._description(),
            unit=f" {self._unit}",
            bar_format=None if self._unit else "{desc} [{elapsed}]",
            total=self._total,
            initial=self._count,
            leave=False,
            miniters=1,
            mininterval=WATCHED_SECONDS if watched else LOGGED_SECONDS,
        )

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

        def __init__(self, began: float, **options: Any) -> None:
            self._began = began
            super().__init__(**options)

        @property
        def format_dict(self) -> dict[str, Any]:
            """The time and the rate are those of the whole job, which is older than its bar."""
            return super().format_dict | {"elapsed": monotonic() - self._began, "initial": 0, "rate": None}

    Bar.set_lock(Semaphore(sys.maxsize))  # which never blocks
    return Bar


@atexit.register
def _stop_drawing() -> None:
    """Python aborts if a daemon thread is writing when it ends."""
    global _is_ending
    with _drawing:
        _is_ending = True
