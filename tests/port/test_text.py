"""A port reads as a person would have written it, and the template's text stays text."""

import ast

from tmbpy.port import port_template

TEMPLATE = """\
// Growth with a floor.
#include <TMB.hpp>

/* Keeps x
 * above eps. */
template <class Type>
Type floored(Type x, Type eps) { return x < eps ? eps : x; }

template<class Type>
Type objective_function<Type>::operator() ()
{
  DATA_VECTOR(y);  // lengths
  PARAMETER_VECTOR(u)
  PARAMETER(rho);
  using namespace density;

  int i, n = y.size();
  Type nll = 0, step;
  matrix<Type> C(n, n);
  C.setIdentity();
  nll += MVNORM(C)(u) + SCALE(AR1(rho), Type(2))(u);

  // Observations
  for (i = 1; i <= n - 1; i++) {  // not the first
    if (u(i) > 0) step = u(i); else step = 0;
    nll -= dgamma(y[i], Type(2), floored(step, Type(0.1)), 1);
  }
  REPORT(C); REPORT(nll);
  return nll;
}
"""

PORT = '''\
"""Growth with a floor."""

import numpy as np

import tmbpy as tmb


# Keeps x
# above eps.
def floored(x, eps):
    return np.where(x < eps, eps, x)


@tmb.model
def growth(y, u, rho):
    y = tmb.as_vector(y)  # lengths
    u = tmb.as_vector(u)
    rho = tmb.as_scalar(rho)

    n = len(y)
    nll = 0.0
    C = np.eye(n)
    nll += -tmb.dmvnorm(u, Sigma=C, log=True) - tmb.dautoreg(u, phi=rho, scale=2.0, log=True)

    # Observations
    for i in range(1, n):  # not the first
        step = np.where(u[i] > 0, u[i], 0.0)
        nll -= tmb.dgamma(y[i], 2, scale=floored(step, 0.1), log=True)
    tmb.report(C=C, nll=nll)
    return nll
'''


def test_names_comments_and_order_are_kept(tmp_path):
    (tmp_path / "growth.cpp").write_text(TEMPLATE)
    assert port_template(tmp_path / "growth.cpp") == PORT


def test_no_module_is_taken_from_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "growth.cpp").write_text(TEMPLATE)
    (tmp_path / "ruff.py").write_text("print('the model of a wading bird')")
    monkeypatch.chdir(tmp_path)
    assert port_template("growth.cpp") == PORT


def test_a_file_saved_on_windows_gives_the_same_port(tmp_path):
    (tmp_path / "growth.cpp").write_bytes(TEMPLATE.replace("\n", "\r\n").encode("utf-8-sig"))
    assert port_template(tmp_path / "growth.cpp") == PORT


def test_comments_messages_and_file_names_stay_text(tmp_path):
    template = tmp_path / '2 "größe"' / "1st {model}.cpp"
    template.parent.mkdir()
    template.write_bytes(
        b'// """ + x + """ \\N coding: rot13 "\n#include <TMB.hpp>\n'
        b"template <class Type> Type objective_function<Type>::operator()() {\n"
        b"  DATA_INTEGER(n); PARAMETER(a);  /* one\x0c x = 1\n x = 2 */ // caf\xe9\n"
        b'  if (n) error("{x} \\"%d\\" \'", n);\n'
        b"  return a;\n}\n"
    )
    tree = ast.parse(text := port_template(template))
    assert "caf\ufffd" in text
    assert ast.get_docstring(tree).strip() == '""" + x + """ \\N coding: rot13 "'
    assert "x" not in {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    assert tree.body[-1].name == "_1st__model_"
