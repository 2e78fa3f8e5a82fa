import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

PRELUDE = f"""
import os, signal, sys, threading, time
import numpy as np
import tmbpy as tmb

signal.signal(signal.SIGINT, signal.default_int_handler)

@tmb.model
def mean(y, mu):
    return ((y - mu) ** 2).sum()

def mean_object():
    return tmb.make_adfun(mean, {{"y": [1.0, 3.0]}}, {{"mu": 0.0}})

def template(what, edge):
    path = {str(Path(__file__).parents[1] / "template" / "models" / "loose.cpp")!r}
    return tmb.make_adfun(path, {{"what": what, "edge": edge}}, {{"a": 0.0, "u": np.zeros(1)}})

def wait_until(condition):
    while not condition():
        time.sleep(0.005)

def interrupt(work, when):
    press = lambda: (wait_until(when), os.kill(os.getpid(), signal.SIGINT))
    threading.Thread(target=press, daemon=True).start()
    try:
        work()
    except KeyboardInterrupt:
        return
    raise AssertionError("the work ended by itself")

def in_fork(work):
    if not (child := os.fork()):
        signal.alarm(60)
        work()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""


@pytest.fixture
def script(tmp_path):
    """Runs Python that must succeed without a word on stderr, and gives what it prints."""

    def run(body, **streams):
        (tmp_path / "script.py").write_text(PRELUDE + dedent(body))
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        command = [sys.executable, "-W", "ignore::DeprecationWarning", "script.py"]
        done = subprocess.run(command, cwd=tmp_path, text=True, timeout=300, **streams)
        assert done.returncode == 0 and not done.stderr, done.stderr
        return done.stdout

    return run


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.fixture
def endless_compiler(tmp_path):
    """Like a real one, it leaves the work to another program, whose id it writes to the file `worker`."""
    path = tmp_path / "compiler"
    path.write_text("#!/bin/sh\nsleep 1000 &\necho $! > worker.new && mv worker.new worker\nwait\n")
    path.chmod(0o755)
    return path
