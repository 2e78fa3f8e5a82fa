"""Runs another program, so that neither Ctrl-C nor the end of Python leaves any part of it running."""

import atexit
import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tmbpy.base.forks import ForkSafeLock

# A fork at the wrong moment would inherit a child's ends of the pipes, and keep them open.
_starting = ForkSafeLock()
_running: set[subprocess.Popen[bytes]] = set()
_is_ending = False


def run_child(
    command: Sequence[str | Path], environment: Mapping[str, str], given: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    """`environment` is added to ours, and `given` is the program's input."""
    child, pipe = None, subprocess.PIPE
    try:
        with _starting:
            _leave_if_ending()
            # A compiler starts programs of its own, which only a signal to their group reaches.
            child = subprocess.Popen(
                command,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                env={**os.environ, **environment},
                process_group=0,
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


os.register_at_fork(after_in_child=_running.clear)
