"""What the templates of R packages hold beside their objective, and the starts that packages choose."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import tmbpy as tmb

TEMPLATE = """#include <Rcpp.h>
#include <TMB.hpp>
#include <R_ext/Error.h>
#include <R_ext/Rdynload.h>
extern "C" {
SEXP defined_elsewhere();
SEXP for_r(SEXP flag) {
  typedef atomic::tiny_ad::variable<2, 1, double> Number;
  SEXP result = PROTECT(Rf_allocVector(REALSXP, asLogical(flag)));
  REAL(result)[0] = atomic::compois_utils::calc_logZ<Number>(Number(1, 0), 2.0).getDeriv()[0];
  UNPROTECT(1);
  return result;
}
static const R_CallMethodDef routines[] = {
    TMB_CALLDEFS, {"a", (DL_FUNC)&defined_elsewhere, 0}, {"b", (DL_FUNC)&for_r, 1}, {NULL, NULL, 0}};
void R_init_package(DllInfo* dll) {
  R_registerRoutines(dll, NULL, routines, NULL, NULL);
  R_useDynamicSymbols(dll, FALSE);
}
}
template <class Type> Type objective_function<Type>::operator()() {
  DATA_STRING(what);
  PARAMETER_VECTOR(x);
  if (what == "object") Rf_ScalarInteger(1);
  if (what == "variable") atomic::tiny_ad::variable<1, 1> number(1, 0);
  if (what == "logZ") return atomic::compois_utils::calc_logZ(x(0), x(1));
  if (what == "logW") {
    CppAD::vector<Type> at(4);
    for (int k = 0; k < 3; k++) at[k] = x(k);
    return atomic::tweedie_logW(at)[0];
  }
  Type nll = (x * x).sum() / 2 + x(1);
  return nll - (what == "edge" ? log(x(1)) : log(x(1) * x(1)));
}
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    path = tmp_path_factory.mktemp("packages") / "package.cpp"
    path.write_text(TEMPLATE)
    return lambda what, x: tmb.make_adfun(path, {"what": what}, {"x": x})


@pytest.mark.parametrize(("what", "message"), [("object", "needs R"), ("variable", "lacks tiny_ad")])
def test_what_only_r_would_call_raises_when_it_runs(build, what, message):
    with pytest.raises(tmb.ModelError, match=message):
        build(what, [1, 1])


def test_series_agree_with_their_definitions(build):
    j, (y, phi, p) = np.arange(1, 200), (2.5, 0.7, 1.4)
    a = (2 - p) / (1 - p)
    log_z = a * np.log((p - 1) / y) - (1 - a) * np.log(phi) - np.log(2 - p)
    log_w = special.logsumexp(j * log_z - special.gammaln(j + 1) - special.gammaln(-j * a))
    assert_allclose(build("logW", [y, phi, p]).fn(), log_w, rtol=1e-10)
    assert_allclose(build("logZ", [np.log(9), 2]).fn(), np.log(special.i0(6)), rtol=1e-10)


def test_a_fit_leaves_a_singular_start_on_its_lower_side(build):
    obj = build("pole", [5, 0, -5, 1])
    assert not np.isfinite(obj.fn()) and obj.par[1] == 0
    assert_allclose(tmb.fit(obj).par, [0, -2, 0, 0], atol=1e-5)


def test_a_start_on_an_edge_is_refused_but_fit_steps_off_it(build):
    with pytest.raises(tmb.ModelError, match="at the starting values"):
        build("edge", [1, 0])
    obj = build("edge", [1, 1])
    assert_allclose(tmb.fit(obj, [3, -0.1]).par, [0, (5**0.5 - 1) / 2], atol=1e-5)
    with pytest.raises(tmb.ModelError, match="objective is nan"):
        tmb.fit(obj, [3, -1])
