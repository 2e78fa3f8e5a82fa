"""SciPy's roots and minima. Each is found to the last digit, with the function's own derivatives.

So the arguments that choose a method, a tolerance or a Jacobian are accepted, and change nothing.
"""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.callbacks import as_tuple, record_values
from tmbpy.compiler.dsl.library.primitives import named_tuple
from tmbpy.compiler.dsl.table import provides
from tmbpy.functions.prebuilt import Prebuilt

find_root = Prebuilt("internal.find_root")
find_root_between = Prebuilt("internal.find_root_between")
find_minimum = Prebuilt("internal.find_minimum")

ROOT_FIELDS = ("root", "converged", "flag")
FIELDS = ("x", "fun", "success", "status", "message")


def bound(function: Any, args: Any, derivative: Any = None) -> Any:
    """A `derivative` of True says that the function returns its derivatives after its value."""
    return lambda x: function(x, *as_tuple(args))[0] if derivative is True else function(x, *as_tuple(args))


def root_between(name: str, function: Any, a: Any, b: Any) -> Any:
    return find_root_between(record_values(name, lambda x: function(x[0]), a, 1), a, b)


def root_from(name: str, function: Any, x0: Any, iterates: bool = False) -> Any:
    """The function takes, and the root has, the shape of `x0`."""
    shape = np.shape(x0)
    recording = record_values(name, lambda x: function(x.reshape(shape)[()]), x0, np.size(x0))
    return find_root(recording, x0, iterates).reshape(shape)[()]


def root_results(root: Any) -> Any:
    return named_tuple(ROOT_FIELDS, [root, True, "converged"])


def optimize_result(x: Any, fun: Any, status: int = 0) -> Any:
    return named_tuple(FIELDS, [x, fun, True, status, ""])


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
        root = root_between(name, bound(f, args), a, b)
        return (root, root_results(root)) if full_output else root


for method_name in ("brentq", "brenth", "bisect", "ridder"):
    provide_bracketing(method_name)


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


@provides("scipy.optimize.root", fields=FIELDS)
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
    x = root_from("root", bound(fun, args, jac), np.ravel(x0) if method in ("hybr", "lm") else np.asarray(x0))
    return optimize_result(x, np.zeros(np.size(x)), 1)


@provides("scipy.optimize.fixed_point")
def fixed_point(
    func: Any, x0: Any, args: Any = (), xtol: Any = 1e-8, maxiter: Any = 500, method: Any = "del2"
) -> Any:
    return root_from("fixed_point", lambda x: func(x.copy(), *args) - x, x0, method == "iteration")


def minimum(name: str, function: Any, start: Any, lower: Any, upper: Any) -> Any:
    """The place and then the value. Without a start, the search takes one from a grid."""
    recording = record_values(name, function, start if len(start) else [(lower[0] + upper[0]) / 2], 1)
    return find_minimum(recording, start, lower, upper)


@provides("scipy.optimize.minimize_scalar", fields=FIELDS)
def minimize_scalar(
    fun: Any,
    bracket: Any = None,
    bounds: Any = None,
    args: Any = (),
    method: Any = None,
    tol: Any = None,
    options: Any = None,
) -> Any:
    points = np.array((0, 1) if bracket is None else bracket, float)
    start, lower, upper = [points.mean()], -np.inf, np.inf
    if bounds is not None:
        start, (lower, upper) = [], bounds
    elif len(points) == 3:
        start, lower, upper = [points[1]], points.min(), points.max()
    x, value = minimum("minimize_scalar", lambda x: fun(x[0], *as_tuple(args)), start, [lower], [upper])
    return optimize_result(x, value)


@provides("scipy.optimize.fminbound")
def fminbound(func: Any, x1: Any, x2: Any, args: Any = (), xtol: Any = 1e-5, maxfun: Any = 500) -> Any:
    return minimum("fminbound", lambda x: func(x[0], *args), [], [x1], [x2])[0]


@provides("scipy.optimize.Bounds", fields=("lb", "ub"))
def Bounds(lb: Any = -np.inf, ub: Any = np.inf, keep_feasible: Any = False) -> Any:
    """Its last field tells it from a sequence of pairs."""
    return named_tuple(
        ("lb", "ub", "keep_feasible"), [np.atleast_1d(lb), np.atleast_1d(ub), bool(keep_feasible)]
    )


def sides_of(bounds: Any, size: Any) -> Any:
    if bounds is None:
        sides: Any = [-np.inf, np.inf]
    elif isinstance(bounds[-1], bool):  # it is from `Bounds`
        sides = [bounds[0], bounds[1]]
    else:
        sides = [[(-np.inf, np.inf)[k] if pair[k] is None else pair[k] for pair in bounds] for k in (0, 1)]
    return [np.broadcast_to(side, size) for side in sides]


@provides("scipy.optimize.minimize", fields=FIELDS)
def minimize(
    fun: Any,
    x0: Any,
    args: Any = (),
    method: Any = None,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    tol: Any = None,
    callback: Any = None,
    options: Any = None,
) -> Any:
    if constraints:
        raise ValueError(
            "in a model, minimize takes `bounds` but no `constraints`. Solve their equations by root"
        )
    start = np.ravel(x0)
    found = minimum("minimize", bound(fun, args, jac), start, *sides_of(bounds, len(start)))
    return optimize_result(found[:-1], found[-1])
