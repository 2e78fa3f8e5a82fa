"""Ctrl-C and the end of the process. Each piece of work is endless, or says when it has begun."""

import sys
from contextlib import suppress

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose

import tmbpy as tmb

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="a template's loops are watched only there")


def assert_ends(process_file):
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(int(process_file.read_text()))
        for _ in range(1000):
            if process.status() == psutil.STATUS_ZOMBIE:
                return
            psutil.wait_procs([process], timeout=0.01)
        process.kill()
        pytest.fail("the compiler was left running")


@on_linux
def test_the_loops_of_a_template(script):
    script("""
        template("none", 0)
        for what in ("for", "static", "while", "goto", "densities"):
            begun = time.process_time()
            interrupt(lambda: template(what, -1), lambda: time.process_time() > begun + 0.05)
        assert template("for", 2).fn() == template("static", 2).fn() == 0.25
    """)


@on_linux
def test_a_signal_handler_that_returns_lets_a_template_go_on(script):
    script("""
        template("none", 0)
        calls = []
        def handle(*arguments):
            calls.append(sum(range(1000)))
            if len(calls) == 3:
                raise TimeoutError
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        signal.signal(signal.SIGVTALRM, handle)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        try:
            template("goto", 1)
        except TimeoutError:
            pass
        assert calls == [499500] * 3
    """)


def test_compiling_leaves_no_compiler_behind(script, endless_compiler, tmp_path):
    script(f"""
        os.environ["CXX"] = {str(endless_compiler)!r}
        interrupt(mean_object, lambda: os.path.exists("worker"))
        del os.environ["CXX"]
        assert mean_object().fn() == 10
    """)
    assert_ends(tmp_path / "worker")


def test_a_library_that_a_recording_loads(script):
    script("""
        @tmb.model
        def determinant(a):
            return np.linalg.slogdet(a * (np.eye(150) + 1))[1]

        class SlowDisk:
            def find_spec(name, *rest):
                if name == "scipy.linalg":
                    sys.meta_path.remove(SlowDisk)
                    wait_until(lambda: False)

        sys.meta_path.insert(0, SlowDisk)
        build = lambda: tmb.make_adfun(determinant, {}, {"a": 1.0})
        interrupt(build, lambda: SlowDisk not in sys.meta_path)
        assert abs(build().fn() - np.log(151)) < 1e-10
    """)


def test_the_tasks_of_an_executor_stop_too(script):
    printed = script("""
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
        from multiprocessing import get_context
        from tmbpy.inference.progress import Progress
        from tmbpy.inference.tasks import run_tasks

        def endless(obj, number):
            open(f"begun {os.getpid()}", "w").close()
            while True:
                obj.fn(np.random.normal(size=1))

        obj, bar = mean_object(), Progress("", "", show=False)
        with ThreadPoolExecutor(2) as pool:
            begun = lambda: os.path.exists(f"begun {os.getpid()}")
            interrupt(lambda: run_tasks(endless, obj, [[k] for k in range(10)], pool, bar), begun)
            assert abs(tmb.multistart(obj, 3, seed=1, executor=pool).best.par[0] - 2) < 1e-6

        with ProcessPoolExecutor(1, get_context("fork")) as pool:
            worker = pool.submit(os.getpid).result()
            begun = lambda: os.path.exists(f"begun {worker}") and not os.kill(worker, signal.SIGINT)
            threading.Thread(target=wait_until, args=(begun,)).start()
            try:
                run_tasks(endless, obj, [[k] for k in range(10)], pool, bar)
            except KeyboardInterrupt:
                print("interrupted")
    """)
    assert printed == "interrupted\n"


@on_linux
def test_daemon_threads_end_quietly(script, endless_compiler, tmp_path):
    script(f"""
        obj, fits = mean_object(), []
        template("none", 0)
        def fit_for_ever():
            while True:
                fits.append(tmb.fit(obj, start=np.random.normal(size=1)))
        def start(work, *arguments):
            threading.Thread(target=work, args=arguments, daemon=True).start()
        start(fit_for_ever)
        wait_until(lambda: fits)
        start(template, "while", 1)
        start(template, "goto", 1)
        time.sleep(0.2)
        os.environ["CXX"] = {str(endless_compiler)!r}
        start(mean_object)
        wait_until(lambda: os.path.exists("worker"))
    """)
    assert_ends(tmp_path / "worker")


def test_a_daemon_thread_that_is_sampling_ends_quietly(script):
    script("""
        from tmbpy.inference.sampling.posterior import Chain
        calls, log_density = [], Chain.log_density
        Chain.log_density = lambda chain, z: calls.append(None) or log_density(chain, z)
        options = {"chains": 2, "cores": 2, "draws": 1_000_000, "progress": False}
        threading.Thread(target=tmb.sample, args=[mean_object()], kwargs=options, daemon=True).start()
        wait_until(lambda: len(calls) > 100)
    """)


@tmb.model
def solved(A, B, scale):
    tmb.report(X=np.linalg.solve(A, B), log_determinant=np.linalg.slogdet(A)[1])
    return scale**2


def test_a_large_matrix_is_factorised_in_pieces_that_agree_with_numpy():
    rng = np.random.default_rng(0)
    A, B = rng.normal(size=(1540, 1540)), rng.normal(size=(1540, 260))
    report = tmb.make_adfun(solved, {"A": A, "B": B}, {"scale": 1.0}).report()
    assert_allclose(A @ report["X"], B, atol=1e-8)
    assert_allclose(report["log_determinant"], np.linalg.slogdet(A)[1], rtol=1e-12)
