"""Each port is held against its own template, compiled with TMB.hpp."""

import copy
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import tmbpy as tmb
from tmbpy.command import main
from tmbpy.compiler.dsl.model import load_model
from tmbpy.port import compare_models, port_template

TEMPLATES = Path(__file__).parent / "templates"
rng = np.random.default_rng(3)
Y, B = np.array([0.5, 1.5, 2.0, 4.0]), np.array([0.4, -0.7, 0.25])
M = np.eye(3) + rng.uniform(0, 0.3, (3, 3))
S = sparse.csc_array(np.array([[2.0, -1, 0], [-1, 2, -1], [0, -1, 2]]))
A, CUBE = rng.normal(size=(2, 3)), rng.normal(size=(2, 3, 2))
MESH = tmb.Mesh([[0, 0], [1, 0], [0, 1], [1, 1.2]]).spde()

# The inputs are as loose as R's: whole floats for integers, integers for reals, and arrays for numbers.
INPUTS = {
    "numbers": (
        {
            "n": np.array([[5.0]]),
            "negative": -7.0,
            "limit": [2.5],
            "codes": np.array([1.0, 0, 2, 3, 9]),
            "family": "normal",
            "np": np.arange(5)[:, None],
        },
        {"last": 0.2, "range": [0.3], "lambda": np.array([[0.7]])},
    ),
    "containers": (
        {
            "y": np.array([3, 1, 4, 2]),
            "group": [2.0, 0.0, 2.0, 1.0],
            "X": rng.uniform(1, 2, (4, 3)),
            "cube": CUBE,
            "keys": np.array([[1.0, 2], [3, 4]]),
            "S": S,
        },
        {"b": B, "M": M, "A": A},
    ),
    "functions": ({"y": Y, "gaps": [1, np.nan, 2]}, {"b": B, "M": M}),
    "densities": ({"y": Y, "S": S, "mesh": MESH, "cube": CUBE}, {"b": B, "A": A}),
    "eigen": (
        {"X": rng.uniform(1, 2, (4, 3)), "S": S, "group": [2, 0, 2, 1], "none": 0},
        {"b": B, "M": M, "cube": CUBE},
    ),
    "structs": (
        {
            "model": "fishery",
            "designs": {"first": A, "second": M},
            "survey": {"catches": Y, "index": [2.0, 0, 1], "size": 3},
        },
        {"rate": 0.35, "b": B},
    ),
    "structs solvers": ({"model": "solvers", "knots": [0, 1, 1.5, 3, 5], "S": S}, {"b": B, "width": 0.8}),
}


def template(name):
    """A case is named for its template, and then for any variant."""
    return TEMPLATES / f"{name.split()[0]}.cpp"


@pytest.fixture(scope="module")
def ports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ports")
    for name in INPUTS:
        (folder / f"{name}.py").write_text(port_template(template(name)), encoding="utf-8")
    return folder


def both(ports, name, **changes):
    data, parameters = INPUTS[name]
    models = (template(name), ports / f"{name}.py")
    return [tmb.make_adfun(model, data | changes, parameters) for model in models]


@pytest.mark.parametrize("name", INPUTS)
def test_a_port_agrees_with_its_template(ports, name):
    inputs = dict(zip(("data", "parameters"), INPUTS[name], strict=True))
    assert compare_models(template(name), ports / f"{name}.py", inputs) < 1e-11


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("name", INPUTS)
def test_a_port_is_plain_python_and_leaves_its_inputs_alone(ports, name):
    data, parameters = INPUTS[name]
    original = tmb.make_adfun(template(name), data, parameters)
    given = {key.replace("lambda", "lambda_"): value for key, value in (data | parameters).items()}
    passed = copy.deepcopy(given)
    with np.errstate(all="ignore"):  # the side of np.where that is not taken
        value = load_model(ports / f"{name}.py")(**passed)
    # Plain Python finds minima and derivatives only as well as SciPy and differences do.
    assert value == pytest.approx(original.fn(original.par), rel=1e-5 if "solvers" in name else 1e-12)
    for key, array in given.items():
        if isinstance(array, np.ndarray):
            np.testing.assert_array_equal(passed[key], array)


@pytest.mark.filterwarnings("ignore::tmbpy.BranchWarning")
def test_conditions_on_parameters_agree_on_every_side(ports):
    original, ported = both(ports, "functions")
    for point in np.random.default_rng(1).normal(0, 0.6, (25, len(original.par))):
        assert ported.fn(point) == pytest.approx(original.fn(point), rel=1e-12)
        np.testing.assert_allclose(ported.gr(point), original.gr(point), rtol=1e-10, atol=1e-12)


def test_simulation_keeps_the_conventions_of_the_samplers(ports):
    original, ported = both(ports, "densities")
    expected, found = original.simulate(seed=4), ported.simulate(seed=4, hold=True, observed=())
    for name in ("waits", "amounts", "y", "b"):
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-10)
    assert found["waits"].mean() == pytest.approx(np.exp(B[0]), rel=0.05)
    assert found["A"].shape == A.shape


def test_an_error_keeps_its_message(ports):
    data, parameters = INPUTS["numbers"]
    with pytest.raises(tmb.ModelError, match="no root for code 7"):
        tmb.make_adfun(ports / "numbers.py", data | {"codes": [7, 0, 0, 0, 0]}, parameters)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"codes": [0, 1.7, 0, 0, 0]}, r"(?s)element 1 is 1\.7.*as_vector\(codes, int\)"),
        ({"n": 2.0**31}, r"(?s)32-bit.*as_integer\(n\)"),
        ({"limit": [1, 2]}, r"(?s)one number.*as_scalar\(limit\)"),
    ],
)
def test_a_bad_input_is_named(ports, change, message):
    data, parameters = INPUTS["numbers"]
    with pytest.raises(tmb.ModelError, match=message):
        tmb.make_adfun(ports / "numbers.py", data | change, parameters)


def test_one_function_can_be_the_model(tmp_path):
    assert (
        main(["port", str(template("structs")), "--function", "fishery", "-o", str(tmp_path / "m.py")]) == 0
    )
    assert "@tmb.model\ndef fishery(designs, survey, rate, b):" in (tmp_path / "m.py").read_text()
    inputs = dict(zip(("data", "parameters"), INPUTS["structs"], strict=True))
    assert compare_models(template("structs"), tmp_path / "m.py", inputs) < 1e-11
