"""The core as part of a process: other threads, Ctrl-C, forks and memory."""

import subprocess
import sys
from textwrap import dedent

import pytest

PRELUDE = """
import os, signal, threading
import numpy as np
import tmbpy as tmb

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it

@tmb.model
def counts(y, spins, b, u):
    while spins:
        spins -= 1
    return -tmb.dnorm(u, 0, 1, log=True).sum() - tmb.dpois(y, np.exp(b + u), log=True).sum()

def make(n=1, spins=0, **settings):
    data = {"y": np.full(n, 3), "spins": spins}
    return tmb.make_adfun(counts, data, {"b": 0.0, "u": np.zeros(n)}, "u", **settings)

def interrupt(work):
    # The timer is a Python thread, so it can fire only if the work has released the GIL.
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        work()
    except KeyboardInterrupt:
        return
    raise AssertionError("the work ended by itself")
"""


def run(tmp_path, body):
    script = tmp_path / "script.py"
    script.write_text(PRELUDE + dedent(body))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def test_ctrl_c_ends_a_recording(tmp_path):
    run(
        tmp_path,
        """
        make()
        interrupt(lambda: make(spins=-1))
        assert abs(make().fn([0]) - 2.520013591) < 1e-9
        """,
    )


def test_ctrl_c_leaves_an_object_usable(tmp_path):
    run(
        tmp_path,
        """
        obj = make(100_000, threads=2)
        def evaluate_for_ever():
            while True:
                obj.gr(np.random.normal(size=1))
        for _ in range(3):
            interrupt(evaluate_for_ever)
            obj.fn([1])
            assert abs(obj.gr([0])[0] / 100_000 + 0.6847834190) < 1e-9
        """,
    )


def test_a_fork_has_working_threads(tmp_path):
    run(
        tmp_path,
        """
        obj = make(50_000, threads=2)
        obj.fn([1])
        if (child := os.fork()) == 0:
            os._exit(int(abs(obj.fn([0]) / 50_000 - 2.520013591) > 1e-9))
        assert os.waitpid(child, 0)[1] == 0
        """,
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_thousand_objects_leave_nothing_behind(tmp_path):
    run(
        tmp_path,
        """
        def resident_bytes(rounds):
            for _ in range(rounds):
                make(200).gr([0])
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE")
        before = resident_bytes(100)
        assert resident_bytes(1000) - before < 1_000_000
        """,
    )
