"""The `tmbpy` command."""

import subprocess
import sys

import numpy as np
import pytest
import rdata

import tmbpy as tmb
from tmbpy.command import main
from tmbpy.compiler.cache.store import compile_source
from tmbpy.port import PortError, compare_models

TEMPLATE = """#include <TMB.hpp>
template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  PARAMETER(mu);
  PARAMETER(sd);
  REPORT(mu);
  return -dnorm(y, mu, sd, true).sum();
}
"""
MODEL = """import numpy as np
import tmbpy as tmb

@tmb.model
def normal(y, {order}):
    tmb.report(mu={reported})
    return -tmb.dnorm(y, mu, sd, log=True).sum() + {extra}
"""
# The start is close to where the template is undefined.
INPUTS = {"data": {"y": np.array([1.0, 2, 4])}, "parameters": {"mu": 0.0, "sd": 0.01}}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    path = tmp_path_factory.mktemp("command") / "normal.cpp"
    path.write_text(TEMPLATE)
    return path


def run(*arguments):
    return main([str(argument) for argument in arguments])


def test_port_checks_and_writes_a_model_that_show_translates(template, tmp_path, capsys):
    rdata.write_rds(tmp_path / "inputs.rds", INPUTS)
    output = tmp_path / "normal.py"
    assert run("port", template, "-o", output, "--check", tmp_path / "inputs.rds") == 0
    assert "agree" in capsys.readouterr().err
    obj = tmb.make_adfun(output, **INPUTS)
    assert obj.fn([2, 1]) == pytest.approx(2.5 + 1.5 * np.log(2 * np.pi))
    assert run("show", output) == 0
    assert "dnorm" in capsys.readouterr().out


def test_a_file_is_replaced_only_on_request(template, tmp_path, capsys):
    output = tmp_path / "mine.py"
    output.write_text("precious")
    assert run("port", template, "-o", output) == 1
    assert "--force" in capsys.readouterr().err
    assert output.read_text() == "precious"
    assert run("port", template, "-o", template, "--force") == 1
    assert template.read_text() == TEMPLATE
    assert run("port", template, "-o", output, "--force") == 0
    assert run("port", template) == 0
    assert capsys.readouterr().out == output.read_text()


def test_a_refusal_or_a_failed_check_writes_nothing(template, tmp_path, capsys):
    output, refused = tmp_path / "out.py", tmp_path / "refused.cpp"
    refused.write_text(TEMPLATE.replace("dnorm", "dmystery"))
    assert run("port", refused, "-o", output) == 1
    assert f"{refused}:8: the function `dmystery`" in capsys.readouterr().err
    rdata.write_rds(tmp_path / "data.rds", INPUTS["data"])
    assert run("port", template, "-o", output, "--check", tmp_path / "data.rds") == 1
    assert "`data` and `parameters`" in capsys.readouterr().err
    assert run("port", tmp_path / "absent.cpp", "-o", output) == 1
    assert "absent.cpp" in capsys.readouterr().err
    assert not output.exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"extra": "1e-2"}, "the value, at point 1"),
        ({"extra": "mu"}, "the gradient, at point 1"),
        ({"extra": "1e3 * mu**2"}, "at point 2"),
        ({"reported": "sd"}, "the report mu"),
        ({"order": "sd, mu"}, "orders its parameters"),
    ],
)
def test_the_check_finds_a_difference(template, tmp_path, change, words):
    model = tmp_path / "normal.py"
    model.write_text(MODEL.format(**{"order": "mu, sd", "reported": "mu", "extra": "0"} | change))
    with pytest.raises(PortError, match=words):
        compare_models(template, model, INPUTS)


def test_clean_removes_entries_and_nothing_else(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TMBPY_CACHE_DIR", str(tmp_path))
    library = compile_source("int answer = 42;", "answer")
    (tmp_path / "thesis").mkdir()
    (tmp_path / "notes.txt").write_text("mine")
    assert run("info") == 0
    printed = capsys.readouterr().out
    assert f"{tmp_path} (1 entry," in printed
    assert np.__version__ in printed
    assert run("clean") == 0
    assert not library.parent.exists()
    assert (tmp_path / "thesis").is_dir()
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_info_reports_a_missing_compiler(monkeypatch, capsys):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert run("info") == 0
    assert "was not found" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["port", "show", "info", "clean"])
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        run(command, "--help")
    assert capsys.readouterr().out.startswith(f"usage: tmbpy {command}")


def test_a_failure_is_the_status_of_the_process(tmp_path):
    command = [sys.executable, "-m", "tmbpy", "show", tmp_path / "absent.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "absent.py" in done.stderr
    assert "Traceback" not in done.stderr
