"""What the templates of R packages hold beside their objective, and the starts that packages choose."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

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
namespace own {
template <class T> int R_finite(T x) { return std::isfinite(asDouble(x)); }
template <class T> T huber(T x, T power) {
  if (!R_FINITE(x)) return -1;
  if (x < -5) Rf_error("too far");
  return fabs(x) < 1 ? x * x / 2 : pow(fabs(x), (int)trunc(power)) - 0.5;
}
template <class T> T exponential(T x) {
  T sum = 1, term = 1;
  for (int k = 1; term > 1e-17 * sum; k++) sum += term *= x / k;
  return sum;
}
TMB_BIND_ATOMIC(bound_huber, 10, huber(x[0], x[1]))
TMB_BIND_ATOMIC(bound_series, 1, exponential(x[0]))
}
struct expectile_t {
  TMBad::ad_aug shift;
  TMBad::ad_aug operator()(const vector<TMBad::ad_aug>& m) {
    TMBad::ad_aug sum = 0;
    for (int k = 0; k < 30; k++) sum += (m(0) < shift * k ? 3 : 1) * pow(m(0) - shift * k, 2);
    return sum;
  }
};
template <class Type> void tell(vector<Type> x, objective_function<Type>* of) {
  if (isDouble<Type>::value) Rf_defineVar(Rf_install("told"), PROTECT(asSEXP(x)), of->report);
  of->reportvector.push(x, "pushed");
}
template <class Type> Type objective_function<Type>::operator()() {
  DATA_STRING(what);
  PARAMETER_VECTOR(x);
  if (what == "object") Rf_ScalarInteger(1);
  if (what == "variable") atomic::tiny_ad::variable<1, 1> number(1, 0);
  if (what == "huber") return own::bound_huber(CppAD::vector<Type>(std::vector<Type>{x(0), 1}))[0];
  if (what == "series") return own::bound_series(CppAD::vector<Type>(x))[0];
  if (what == "expectile") return newton::Newton(expectile_t{x(0)}, vector<Type>(1))(0);
  if (what == "tell") tell<Type>(2 * x, this);
  if (what == "triangles") {
    matrix<Type> a = asMatrix(x, 3, 3), b = a.leftCols(2), sum = a;
    matrix<Type> left = a.template triangularView<Eigen::Lower>().solve(b);
    matrix<Type> unit = a.transpose().template triangularView<Eigen::UnitUpper>().solve(b);
    matrix<Type> right = b.transpose();
    a.template triangularView<Eigen::Upper>().template solveInPlace<Eigen::OnTheRight>(right);
    sum.template selfadjointView<Eigen::Upper>().rankUpdate(b, x(0));
    matrix<Type> again = a.template triangularView<Eigen::Lower>().solve(b);
    matrix<Type> covariates(3, 4), squares = matrix<Type>::Zero(4, 4);
    covariates << 1, 2.5, 0, 2, 1, 2.5, -3, 0, 1, 2.5, -3, 5;
    matrix<Type> whitened = a.template triangularView<Eigen::Lower>().solve(covariates);
    squares.template selfadjointView<Eigen::Lower>().rankUpdate(whitened.transpose(), 2);
    ADREPORT(whitened); ADREPORT(squares);
    ADREPORT(left); ADREPORT(again); ADREPORT(unit); ADREPORT(right); ADREPORT(sum);
  }
  if (what == "logZ") return atomic::compois_utils::calc_logZ(x(0), x(1));
  if (what == "logW") {
    CppAD::vector<Type> at(4);
    for (int k = 0; k < 3; k++) at[k] = x(k);
    return atomic::tweedie_logW(at)[0];
  }
  if (what == "poles") return pow(x(0) + 2, 2) - log(pow(x(0) * (x(0) + 0.5), 2)) / 4;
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


def test_an_atomic_function_takes_all_its_branches_in_one_recording(build):
    obj = build("huber", [0.5])
    assert not obj.recordings.kept[0].has_branches
    assert [(obj.fn([x]), *obj.gr([x])) for x in (0.5, 3, -2)] == [(0.125, 0.5), (2.5, 1), (1.5, -1)]
    assert obj.fn([np.inf]) == -1 and np.isnan(obj.fn([-6]))
    with pytest.raises(tmb.ModelError, match="too far"):
        build("huber", [-6])


@pytest.mark.filterwarnings("ignore::tmbpy.BranchWarning")
def test_an_atomic_series_runs_as_long_as_it_needs(build):
    obj = build("series", [0.1])
    assert_allclose([obj.fn([9]), *obj.gr([9])], np.exp(9), rtol=1e-12)


@pytest.mark.filterwarnings("ignore::tmbpy.BranchWarning")
def test_newton_on_a_function_of_many_comparisons(build):
    obj = build("expectile", [1])
    for shift in (1, 2, -1):
        y = shift * np.arange(30)
        least = optimize.brentq(lambda m, y=y: np.where(m < y, 3, 1) @ (m - y), -60, 60, xtol=1e-13)
        assert_allclose([obj.fn([shift]), *obj.gr([shift])], [least, least / shift], rtol=1e-10)


def test_a_helper_reports_through_the_objective(build):
    obj = build("tell", [1, 1])
    tmb.fit(obj)
    assert_allclose(obj.report()["told"], [0, 2], atol=1e-5)
    assert_allclose(tmb.sdreport(obj).std_errors()["pushed"], [2, 2 / 3**0.5], rtol=1e-5)


def test_triangular_solves_and_rank_updates(build):
    a = np.random.default_rng(0).uniform(1, 2, (3, 3))
    obj, b = build("triangles", np.arange(1, 10)), a[:, :2]
    found = obj.evaluator.recording.reports.unpack(obj.evaluator.workspace.report_values(a.T.ravel()))
    assert_allclose(np.tril(a) @ [found["left"], found["again"]], [b, b])
    assert_allclose((np.triu(a.T, 1) + np.eye(3)) @ found["unit"], b)
    assert_allclose(found["right"] @ np.triu(a), b.T)
    assert_allclose(found["sum"], a + a[0, 0] * np.triu(b @ b.T))
    whitened = np.linalg.solve(np.tril(a), [[1, 2.5, 0, 2], [1, 2.5, -3, 0], [1, 2.5, -3, 5]])
    assert_allclose(found["whitened"], whitened)
    assert_allclose(found["squares"], 2 * np.tril(whitened.T @ whitened))


def test_a_fit_leaves_a_singular_start_on_its_lower_side(build):
    obj = build("pole", [5, 0, -5, 1])
    assert not np.isfinite(obj.fn()) and obj.par[1] == 0
    assert_allclose(tmb.fit(obj).par, [0, -2, 0, 0], atol=1e-5)


def test_a_fit_is_not_held_between_a_singular_start_and_the_next_pole(build):
    obj = build("poles", [0])
    least = optimize.brentq(lambda x: 4 * (x + 2) - 1 / x - 1 / (x + 0.5), -9, -1)
    assert_allclose(tmb.fit(obj).par, [least], atol=1e-5)


def test_a_start_on_an_edge_is_refused_but_fit_steps_off_it(build):
    with pytest.raises(tmb.ModelError, match="at the starting values"):
        build("edge", [1, 0])
    obj = build("edge", [1, 1])
    assert_allclose(tmb.fit(obj, [3, -0.1]).par, [0, (5**0.5 - 1) / 2], atol=1e-5)
    with pytest.raises(tmb.ModelError, match="objective is nan"):
        tmb.fit(obj, [3, -1])
