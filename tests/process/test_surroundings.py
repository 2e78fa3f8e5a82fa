"""Forks, workers, pipes and containers."""

import math
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from tmbpy import _core
from tmbpy.base import dissection
from tmbpy.objective.recording import default_threads


def test_a_fork_while_other_threads_are_busy(script, tmp_path):
    (tmp_path / "slow_library.py").write_text(
        "import time\nopen('importing', 'w').close()\ntime.sleep(0.3)\nanswer = 42\n"
    )
    (tmp_path / "stuck.py").write_text(
        "import __main__ as main\nmain.reading.set()\nmain.forked.wait()\nmean = main.mean\n"
    )
    script("""
        from tmbpy.objective.recording import Recording
        tmb.base.forks.LOCK_PATIENCE_SECONDS = 0.01
        reading, holding, forked = threading.Event(), threading.Event(), threading.Event()

        def hold_a_cached_property():
            with getattr(Recording.sparse_hessian, "lock", threading.Lock()):
                holding.set()
                forked.wait()

        def child():
            import slow_library
            assert slow_library.answer == 42 and mean_object().joint.he([0]).sum() == 4

        threading.Thread(target=tmb.make_adfun, args=("stuck.py", {"y": 1.0}, {"mu": 0.0})).start()
        threading.Thread(target=hold_a_cached_property).start()
        threading.Thread(target=exec, args=("import slow_library", {"__name__": "tmbpy.lazy"})).start()
        wait_until(lambda: reading.is_set() and holding.is_set() and os.path.exists("importing"))
        try:
            in_fork(child)
        finally:
            forked.set()
    """)


def test_models_from_notebook_cells_in_a_new_process(script):
    printed = script(r'''
        import subprocess, cloudpickle
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config

        os.environ["IPYTHONDIR"] = os.getcwd()
        shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
        for cell in (
            "import tmbpy as tmb\n@tmb.model\ndef shifted(y, mu):\n    return loss(y - mu).sum()\n# password",
            "key = 'password é'; square = lambda r: (r\n**2); key = 'password'",
            "def make(by):\n\tkey = 'password'\n\tdef loss(r):\n\t\treturn square(r - by)\n\treturn loss",
            "loss = make(1)",
            "family = tmb.Family(lambda y, mu: -square(y - mu))",
        ):
            shell.run_cell(cell, store_history=True).raise_error()
        sent = cloudpickle.dumps([shell.user_ns["shifted"], shell.user_ns["family"]])
        obj = tmb.make_adfun(shell.user_ns["shifted"], {"y": [1.0, 4.0]}, {"mu": 0.0})
        assert b"password" not in sent + cloudpickle.dumps(obj)
        worker = """if True:
            import pickle, sys, tmbpy
            model, family = pickle.load(sys.stdin.buffer)
            print(tmbpy.make_adfun(model, {"y": [1.0, 4.0]}, {"mu": 0.0}).fn())
            print(tmbpy.glmm("y ~ 1", {"y": [1.0, 4.0]}, family).predict()[0].round(4))"""
        subprocess.run([sys.executable, "-c", worker], input=sent, check=True)
    ''')
    assert printed == "9.0\n2.5\n"


@pytest.mark.parametrize("arguments", [["info"], ["clean"], ["--help"], ["show", "model.py"]])
def test_a_command_into_a_closed_pipe(arguments, closed_pipe, tmp_path, monkeypatch):
    monkeypatch.setenv("TMBPY_CACHE_DIR", str(tmp_path))
    lines = "    mu = mu * 2 + 1\n" * 300  # more than Python's buffer holds
    (tmp_path / "model.py").write_text(f"import tmbpy\n@tmbpy.model\ndef f(mu):\n{lines}    return mu\n")
    command = [sys.executable, "-m", "tmbpy", *arguments]
    done = subprocess.run(command, cwd=tmp_path, stdout=closed_pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")


def test_progress_bars_and_printing_into_a_closed_pipe(script, closed_pipe):
    body = """
        tmb.inference.progress.QUIET_SECONDS = 0
        assert abs(tmb.fit(mean_object()).par[0] - 2) < 1e-6
        assert template("print", 0).fn([2, 0]) == 2
    """
    script(body, stdout=closed_pipe, stderr=closed_pipe)


def test_another_process_dissects_a_graph_in_the_same_way(monkeypatch):
    line = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(30, 30))
    grid = sparse.kronsum(line, line, "csr")
    here = dissection.dissect(grid.indptr, grid.indices)
    assert_array_equal(np.sort(here), np.arange(900))
    monkeypatch.setattr(dissection, "NEIGHBOURS_ORDERED_HERE", 0)
    monkeypatch.delattr(dissection, "_by_metis")
    assert_array_equal(dissection.dissect(grid.indptr, grid.indices), here)


UNIFIED = "30 20 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw"
SPLIT = """20 1 8:1 / / rw - ext4 /dev/sda1 rw
31 20 0:27 {top} /groups/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct
32 20 0:28 {top} /my\\040groups/memory rw shared:5 master:1 - cgroup cgroup rw,memory
33 20 0:29 {top} /groups/cpuset rw - cgroup cgroup rw,cpuset"""
MEMBERSHIP = "5:cpuset:/other\n4:memory:/pod/job\n3:cpu,cpuacct:/pod/job\n0::/"
QUOTAS = {
    "no control groups": ("", "", {}, (math.inf, math.inf)),
    "version 2, at the top of a container": (
        "0::/",
        UNIFIED,
        {"sys/fs/cgroup/memory.max": 5000, "sys/fs/cgroup/cpu.max": "150000 100000"},
        (5000, 1.5),
    ),
    "version 2, nested": (
        "0::/a/b:c/d",
        UNIFIED,
        {
            "sys/fs/cgroup/a/memory.max": 3000,
            "sys/fs/cgroup/a/cpu.max": "800000 100000",
            "sys/fs/cgroup/a/b:c/memory.max": 9000,
            "sys/fs/cgroup/a/b:c/cpu.max": "100000 50000",
            "sys/fs/cgroup/a/b:c/d/memory.max": "max",
            "sys/fs/cgroup/a/b:c/d/cpu.max": "max 100000",
            "sys/fs/cgroup/a/sibling/memory.max": 1,
        },
        (3000, 2),
    ),
    "version 1, nested": (
        MEMBERSHIP,
        SPLIT.format(top="/"),
        {
            "my groups/memory/pod/memory.limit_in_bytes": 7000,
            "my groups/memory/pod/job/memory.limit_in_bytes": 9223372036854771712,
            "groups/cpu,cpuacct/pod/cpu.cfs_quota_us": 300000,
            "groups/cpu,cpuacct/pod/cpu.cfs_period_us": 100000,
            "groups/cpu,cpuacct/pod/job/cpu.cfs_quota_us": -1,
            "groups/cpu,cpuacct/pod/job/cpu.cfs_period_us": 100000,
            "groups/cpu,cpuacct/other/cpu.cfs_quota_us": 1000,
            "groups/cpu,cpuacct/other/cpu.cfs_period_us": 100000,
        },
        (7000, 3),
    ),
    "version 1, in a container that sees only its own group": (
        MEMBERSHIP,
        SPLIT.format(top="/pod/job"),
        {
            "my groups/memory/memory.limit_in_bytes": 8000,
            "my groups/memory/memory.stat": "cache 0\nhierarchical_memory_limit 6000\nrss 1",
            "groups/cpu,cpuacct/cpu.cfs_quota_us": 50000,
            "groups/cpu,cpuacct/cpu.cfs_period_us": 100000,
        },
        (6000, 0.5),
    ),
}


@pytest.mark.parametrize("case", QUOTAS)
def test_the_quota_of_a_container(case, tmp_path):
    membership, mounts, files, expected = QUOTAS[case]
    for name, content in (files | {"proc/self/cgroup": membership, "proc/self/mountinfo": mounts}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert _core.read_quota(str(tmp_path)) == expected


@pytest.mark.parametrize(("quota", "threads"), [(0.5, 1), (3.5, 3), (math.inf, 8)])
def test_the_threads_keep_within_the_quota(quota, threads, monkeypatch):
    monkeypatch.delenv("TMBPY_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(8), raising=False)
    monkeypatch.setattr(_core, "processor_quota", lambda: quota)
    assert default_threads() == threads
