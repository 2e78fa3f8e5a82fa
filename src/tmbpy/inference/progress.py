"""A progress bar that appears only once the work has proved long."""

import sys
from time import monotonic
from typing import Any, Self

QUIET_SECONDS = 3.0


class Progress:
    def __init__(self, title: str, unit: str, total: int | None = None, show: bool = True) -> None:
        self._title, self._unit, self._total = title, unit, total
        self._due = monotonic() + QUIET_SECONDS if show else float("inf")
        self._count = 0
        self._bar: Any = None

    def tick(self, **status: float) -> None:
        """Counts one unit of work, and shows `status` beside the count."""
        self._count += 1
        if self._bar is None:
            if monotonic() < self._due:
                return
            from tqdm import tqdm

            watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
            self._bar = tqdm(
                desc=self._title,
                unit=f" {self._unit}",
                total=self._total,
                initial=self._count - 1,
                leave=False,
                mininterval=0.2 if watched else 10,
            )
        self._bar.set_postfix({name: f"{value:.9g}" for name, value in status.items()}, refresh=False)
        self._bar.update()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
