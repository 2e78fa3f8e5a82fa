"""Runs another program, so that neither Ctrl-C nor the end of Python leaves any part of it running."""

import atexit
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tmbpy.base.forks import ForkSafeLock, at_fork

# A fork at the wrong moment would inherit a child's ends of the pipes, and keep them open.
_starting = ForkSafeLock()
_running: set[subprocess.Popen[bytes]] = set()
_is_ending = False
# A compiler starts programs of its own, which only a signal to their group reaches.
_APART: dict[str, Any] = {"process_group": 0}
if sys.platform == "win32":
    _APART = {"creationflags": subprocess.CREATE_NO_WINDOW}


def run_child(
    command: Sequence[str | Path], environment: Mapping[str, str], given: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    """`environment` is added to ours, and `given` is the program's input."""
    child, pipe = None, subprocess.PIPE
    try:
        with _starting:
            _leave_if_ending()
            child = subprocess.Popen(
                command,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                env={**os.environ, **environment},
                **_APART,
            )
            _running.add(child)
        output, errors = child.communicate(given)
    finally:
        if child:
            with child:
                _kill(child)
            _running.discard(child)
    _leave_if_ending()
    return subprocess.CompletedProcess(command, child.returncode, output, errors)


def _kill(child: subprocess.Popen[bytes]) -> None:
    if child.returncode is None:
        with suppress(ProcessLookupError):
            if sys.platform == "win32":
                child.kill()
            else:
                os.killpg(child.pid, signal.SIGKILL)


def _leave_if_ending() -> None:
    if _is_ending and threading.current_thread().daemon:
        raise SystemExit  # which ends a thread without a word


@atexit.register
def _kill_all() -> None:
    global _is_ending
    with _starting:
        _is_ending = True
        for child in _running.copy():
            _kill(child)


at_fork(after_in_child=_running.clear)
