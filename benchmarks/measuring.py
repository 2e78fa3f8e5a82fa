"""Each timed job has a process of its own, which prints its figures as a last line of JSON."""

import json
import os
import re
import subprocess
from pathlib import Path

THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TMBPY_NUM_THREADS")
IN_R = ("Rscript", Path(__file__).with_name("time_in_r.R"))


class JobError(Exception):
    """A job gave no figures."""


def measure(command, limit=None, threads=1):
    """The figures of a job that may take `limit` seconds."""
    env = os.environ | dict.fromkeys(THREAD_SETTINGS, str(threads))
    try:
        done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=limit)
    except subprocess.TimeoutExpired:
        raise JobError(f"no result in {limit} s") from None
    if done.returncode:
        raise JobError(done.stderr.strip() * (done.returncode > 0) or f"exit status {done.returncode}")
    return json.loads(done.stdout.strip().splitlines()[-1])


def print_figures(**figures):
    """Ends a job, and adds its peak memory."""
    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    print(json.dumps(figures | {"peak_mb": peak_kb / 1024}))
