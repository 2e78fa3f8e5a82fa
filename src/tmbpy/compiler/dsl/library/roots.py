"""SciPy's roots. Each is found to the last digit, with the function's own derivatives.

So the arguments that choose a method, a tolerance or a Jacobian are accepted, and change nothing.
"""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.callbacks import (
    RESULT_FIELDS,
    bound,
    optimize_result,
    record,
    record_values,
    root_from,
)
from tmbpy.compiler.dsl.library.minima import fit_residuals
from tmbpy.compiler.dsl.library.primitives import named_tuple
from tmbpy.compiler.dsl.table import provides
from tmbpy.functions.prebuilt import Prebuilt

find_root_between = Prebuilt("internal.find_root_between")

ROOT_FIELDS = ("root", "converged", "flag")


def root_between(name: str, function: Any, a: Any, b: Any) -> Any:
    return find_root_between(record_values(name, lambda x: function(x[0]), a, 1), a, b)


def root_results(root: Any) -> Any:
    return named_tuple(ROOT_FIELDS, [root, True, "converged"])


def bracketed(name: str, function: Any, a: Any, b: Any, full_output: Any) -> Any:
    root = root_between(name, function, a, b)
    return (root, root_results(root)) if full_output else root


def provide_bracketing(name: str) -> None:
    @provides(f"scipy.optimize.{name}", fields=ROOT_FIELDS)
    def bracketing(
        f: Any,
        a: Any,
        b: Any,
        args: Any = (),
        xtol: Any = 2e-12,
        rtol: Any = None,
        maxiter: Any = 100,
        full_output: Any = False,
        disp: Any = True,
    ) -> Any:
        return bracketed(name, bound(f, args), a, b, full_output)


for method_name in ("brentq", "brenth", "bisect", "ridder"):
    provide_bracketing(method_name)


@provides("scipy.optimize.toms748", fields=ROOT_FIELDS)
def toms748(
    f: Any,
    a: Any,
    b: Any,
    args: Any = (),
    k: Any = 1,
    xtol: Any = 2e-12,
    rtol: Any = None,
    maxiter: Any = 100,
    full_output: Any = False,
    disp: Any = True,
) -> Any:
    return bracketed("toms748", bound(f, args), a, b, full_output)


@provides("scipy.optimize.newton", fields=ROOT_FIELDS)
def newton(
    func: Any,
    x0: Any,
    fprime: Any = None,
    args: Any = (),
    tol: Any = 1.48e-8,
    maxiter: Any = 50,
    fprime2: Any = None,
    x1: Any = None,
    rtol: Any = 0.0,
    full_output: Any = False,
    disp: Any = True,
) -> Any:
    root = root_from("newton", bound(func, tuple(args)), x0)
    if full_output and np.size(x0) > 1:
        return named_tuple(
            ("root", "converged", "zero_der"), [root, np.full(root.shape, True), np.full(root.shape, False)]
        )
    return (root, root_results(root)) if full_output else root


@provides("scipy.optimize.root_scalar", fields=ROOT_FIELDS)
def root_scalar(
    f: Any,
    args: Any = (),
    method: Any = None,
    bracket: Any = None,
    fprime: Any = None,
    fprime2: Any = None,
    x0: Any = None,
    x1: Any = None,
    xtol: Any = None,
    rtol: Any = None,
    maxiter: Any = None,
    options: Any = None,
) -> Any:
    function = bound(f, args, fprime is True or fprime2 is True)
    if bracket is not None and method not in ("newton", "secant", "halley"):
        return root_results(root_between("root_scalar", function, bracket[0], bracket[1]))
    if x0 is None:
        raise ValueError("root_scalar needs a `bracket` or an `x0` that suits its method")
    return root_results(root_from("root_scalar", function, x0))


@provides("scipy.optimize.fsolve")
def fsolve(
    func: Any,
    x0: Any,
    args: Any = (),
    fprime: Any = None,
    full_output: Any = 0,
    col_deriv: Any = 0,
    xtol: Any = 1.49012e-8,
    maxfev: Any = 0,
    band: Any = None,
    epsfcn: Any = None,
    factor: Any = 100,
    diag: Any = None,
) -> Any:
    x = root_from("fsolve", bound(func, args), np.ravel(x0))
    return (x, {"fvec": np.zeros(len(x))}, 1, "The solution converged.") if full_output else x


@provides("scipy.optimize.root", fields=RESULT_FIELDS)
def root(
    fun: Any,
    x0: Any,
    args: Any = (),
    method: Any = "hybr",
    jac: Any = None,
    tol: Any = None,
    callback: Any = None,
    options: Any = None,
) -> Any:
    if method == "lm" and np.prod(record("root", bound(fun, args, jac), x0)[1]) > np.size(x0):
        return fit_residuals("root", bound(fun, args, jac), x0, (-np.inf, np.inf))
    x = root_from("root", bound(fun, args, jac), np.ravel(x0) if method in ("hybr", "lm") else np.asarray(x0))
    return optimize_result(x, np.zeros(np.size(x)), 1)


@provides("scipy.optimize.fixed_point")
def fixed_point(
    func: Any, x0: Any, args: Any = (), xtol: Any = 1e-8, maxiter: Any = 500, method: Any = "del2"
) -> Any:
    return root_from("fixed_point", lambda x: func(x.copy(), *args) - x, x0, method == "iteration")
