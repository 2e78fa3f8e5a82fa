import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from small_models import grouped_data, mixed_object, shape_object

import tmbpy as tmb


def test_multistart_finds_the_deeper_well():
    obj = shape_object("two wells", [2, 0])
    runs = tmb.multistart(obj, 12, jitter=1.5, seed=0)
    deepest, _, shallow = np.sort(np.roots([4, 0, -16, 1]))
    assert_allclose(
        [runs.fits[0].par[0], runs.best.par[0], obj.unpack()["x"][0]], [shallow, deepest, deepest]
    )
    assert "of 12 starts" in repr(runs)


def test_one_failed_start_does_not_lose_the_rest():
    obj = shape_object("barrier", [1, 1])
    runs = tmb.multistart(obj, [[-1, 1], {"x[1]": 2}])
    assert isinstance(runs.fits[0], tmb.Failed) and "np.log(a)" in str(runs.fits[0])
    assert runs.table["converged"].to_dict() == {1: True, 0: False}
    with pytest.raises(tmb.ModelError, match="Every start failed"):
        tmb.multistart(obj, [[-1, 1]])


def test_a_pickled_object_keeps_its_fit():
    obj = mixed_object("poisson", *grouped_data("poisson"))
    tmb.fit(obj, upper={"beta[1]": 0.3})
    copy = pickle.loads(pickle.dumps(obj))
    assert_array_equal(copy.unpack()["u"], obj.unpack()["u"])
    assert copy.fn(obj.par) == pytest.approx(obj.fn(obj.par), rel=1e-10)
    assert tmb.tmbroot(copy, "beta[1]")[1] == 0.3


def test_a_pickled_template_is_the_one_that_was_compiled(tmp_path):
    (header := tmp_path / "centre.h").write_text("const double centre = 3;")
    (template := tmp_path / "model.cpp").write_text(
        '#include <TMB.hpp>\n#include "centre.h"\n'
        "template <class Type> Type objective_function<Type>::operator()() {\n"
        "  PARAMETER(a); return (a - centre) * (a - centre); }"
    )
    obj = tmb.make_adfun(template, {}, {"a": 0})
    assert pickle.loads(pickle.dumps(obj)).fn([1]) == 4
    header.write_text("const double centre = -3;")
    assert pickle.loads(pickle.dumps(obj)).fn([1]) == 4


def results_with(executor):
    obj = mixed_object("poisson", *grouped_data("poisson"))
    runs = tmb.multistart(obj, 4, seed=1, executor=executor)
    profiles = tmb.tmbprofile(obj, executor=executor)
    return np.concatenate(
        [*(fit.par for fit in runs.fits), *(p.table["objective"] for p in profiles.values())]
    )


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["threads", "fork", "spawn"])
def test_pools_give_the_same_numbers(method, tmp_path, monkeypatch):
    expected = results_with(None)
    if method == "threads":
        pool = ThreadPoolExecutor(3)
    else:
        pool = ProcessPoolExecutor(1, multiprocessing.get_context(method))
    with pool:
        if method == "spawn":
            with monkeypatch.context() as patch:
                patch.setenv("TMBPY_CACHE_DIR", str(tmp_path))
                pool.submit(int).result()  # starts the worker, with a cache of its own
        assert_array_equal(results_with(pool), expected)
    assert any(tmp_path.rglob("*.so")) == (method == "spawn")


def test_a_dask_cluster_gives_the_same_numbers():
    options = {
        "n_workers": 1,
        "threads_per_worker": 2,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        assert_array_equal(results_with(client.get_executor()), results_with(None))
