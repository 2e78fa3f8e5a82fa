"""Independent tasks on one object, run here or by any `concurrent.futures.Executor`."""

import os
import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from tmbpy import _core
from tmbpy.errors import ModelError
from tmbpy.inference.progress import Progress
from tmbpy.objective import Objective

Result = TypeVar("Result")

MOST_RUNS = 64  # more than can be under way in one process


@dataclass(frozen=True)
class Failed:
    """Stands in for the result of a task that raised, or whose worker died."""

    error: Exception

    def __str__(self) -> str:
        return f"{type(self.error).__name__}: {self.error}"


class _Parcel:
    """An object on its way to workers. It is pickled once, and each process rebuilds it once."""

    def __init__(self, obj: Objective) -> None:
        self._obj = obj

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps(self._obj)

    def __getstate__(self) -> dict[str, Any]:
        return {"_obj": None, "_pickled": self._pickled}

    def open(self) -> Objective:
        return self._obj or _rebuilt(self._pickled)


@lru_cache(maxsize=1)
def _rebuilt(pickled: bytes) -> Objective:
    return pickle.loads(pickled)


@lru_cache(maxsize=MOST_RUNS)
def _stop_of(run: bytes) -> _core.Stop:
    """All the tasks of a run that are in this process share it."""
    return _core.Stop()


def _attempt(run: bytes, task: Callable[..., Result], parcel: _Parcel, argument: Any) -> Result | Failed:
    """An executor can cancel neither a task that has begun, nor one that it has handed to a process."""
    stop = _stop_of(run)
    try:
        _core.heed(stop)
        if not stop.is_set():
            return task(parcel.open(), *argument)
    except Exception as error:
        return Failed(error.with_traceback(None))
    except KeyboardInterrupt:
        if not stop.is_set():  # Ctrl-C has reached this worker itself
            stop.set()
            raise
    finally:
        _core.heed(None)
    return Failed(InterruptedError("The run was interrupted"))


def run_tasks(
    task: Callable[..., Result],
    obj: Objective,
    arguments: Sequence[Sequence[Any]],
    executor: Executor | None,
    progress: Progress,
) -> list[Result | Failed]:
    """`task(obj, *each)` for each of `arguments`, in order.

    `task` must be importable, and must leave `obj` as it is: tasks share it. One that evaluates through
    `obj.new_evaluator()` gives the same numbers wherever and whenever it runs.
    """
    parcel, run, results, futures = _Parcel(obj), os.urandom(16), [], []
    try:
        if executor is not None:
            for argument in arguments:  # one by one, so that after Ctrl-C each is there to be cancelled
                futures.append(executor.submit(_attempt, run, task, parcel, argument))
        with progress:
            for k, argument in enumerate(arguments):
                try:
                    results.append(futures[k].result() if futures else task(obj, *argument))
                except Exception as error:
                    results.append(Failed(error.with_traceback(None)))
                progress.tick()
    finally:
        _stop_of(run).set()
        for future in futures[len(results) :]:
            future.cancel()
    return results


def successes(outcomes: Sequence[Result | Failed], what: str) -> dict[int, Result]:
    """By the number of the task. There must be one."""
    if ended := {number: each for number, each in enumerate(outcomes) if not isinstance(each, Failed)}:
        return ended
    raise ModelError(f"Every {what} failed. The first: {outcomes[0]}")


def failures(outcomes: Sequence[object]) -> dict[int, Failed]:
    return {number: each for number, each in enumerate(outcomes) if isinstance(each, Failed)}
