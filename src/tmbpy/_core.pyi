"""The compiled core. Long calls release the GIL and answer Ctrl-C.

`x` is the vector of all free parameters, fixed and random, in the model's order. `theta` and `u` are its
fixed and its random entries, each in that order. Failures of the model raise `errors.model_error`.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

#: The lower triangle of a symmetric matrix by columns, as SciPy takes it: (values, rows, starts).
LowerTriangle = tuple[Floats, Integers, Integers]

#: A file of the model, if one is known, and a line in it, as `errors.located` takes them.
Line = tuple[str | None, int]
Fault = tuple[str, Line]

instruction_set: str

class Stop:
    """Once it is set, long calls raise `KeyboardInterrupt` on any thread but the main one that heeds it."""

    def set(self) -> None: ...
    def is_set(self) -> bool: ...

def heed(stop: Stop | None) -> None:
    """For the calling thread, which must keep `stop` alive until its next call."""

def processor_quota() -> float:
    """How many processors' worth of time a container leaves the process. It may be infinite."""

def read_quota(root: str) -> tuple[float, float]:
    """The limits on bytes and processors that /proc/self and the control groups under `root` give."""

class Input:
    """One item of data, copied. `name` is how messages show it."""

    @staticmethod
    def none(name: str) -> Input: ...
    @staticmethod
    def array(name: str, values: np.ndarray, levels: int = 0) -> Input:
        """Of booleans, signed integers or floats. A 0-d array is a single number."""
    @staticmethod
    def text(name: str, text: str) -> Input: ...
    @staticmethod
    def sparse(
        name: str, shape: Sequence[int], values: Floats, rows: Integers, starts: Integers
    ) -> Input: ...
    @staticmethod
    def list(name: str, items: Sequence[Input]) -> Input: ...
    @staticmethod
    def mapping(name: str, keys: Sequence[str], items: Sequence[Input]) -> Input: ...
    @staticmethod
    def unusable(name: str, reason: str) -> Input:
        """An item that is an error only if the model asks for it."""

class Keys:
    """This and the next two are the structures in cpp/run."""

    class Kind(Enum):
        PLAIN = ...
        DATES = ...
        OTHERS = ...

    def __init__(self, kind: Kind, is_sortable: bool, numbers: ArrayLike, mixed: Sequence[Any]) -> None: ...

class InputLabels:
    def __init__(
        self,
        axes: Sequence[Keys | None],
        levels: Keys | None,
        is_parameter: bool,
        column_types: Sequence[np.dtype],
        row_count: int | None,
    ) -> None: ...

class OneStep:
    def __init__(
        self,
        ranks: Sequence[int] = (),
        numbers: Sequence[int] = (),
        z: ArrayLike = (),
        slopes: ArrayLike = (),
        values: str = "",
        indicators: str = "",
    ) -> None: ...

class Parameter:
    def __init__(self, name: str, values: Floats, positions: Integers) -> None:
        """`positions` gives, column-major, each entry's place in `x`, or -1 to hold it at its value."""

class Run:
    """A plain evaluation. Arrays are in their own shapes."""

    value: float
    #: Where the objective stopped being finite, if it did.
    fault: Fault | None
    #: Each is an array, a sparse matrix, or a list of such values.
    reports: list[tuple[str, Any]]
    adreports: list[tuple[str, Floats]]

class Model:
    """A compiled library with its inputs. Immutable."""

    def __init__(
        self,
        library: str | Path,
        data: dict[str, Input],
        parameters: Sequence[Parameter],
        is_random: NDArray[np.bool_],
        labels: Mapping[str, InputLabels] = ...,
        one_step: OneStep | None = None,
        find_line: Callable[[tuple[int, ...]], tuple[str, int]] | None = None,
    ) -> None: ...
    def parameter_order(self, x: ArrayLike) -> list[str]:
        """The parameters that the model asks for, in order. It runs only until it has asked for all."""
    def run(self, x: ArrayLike, simulate: bool = False, seed: int = 0) -> Run: ...
    def record(self, x: ArrayLike, tilted: Sequence[bool] = ()) -> Tape:
        """`tilted` may mark adreported values r. Then `x` gains an ε for each, and the objective Σ ε r
        over those that are marked and finite."""
    def cppad_derivatives(
        self, x: ArrayLike, at: ArrayLike, weights: Floats | None = None
    ) -> tuple[float, Floats, Floats, Floats]:
        """Records at `x`; then, by CppAD's own sweeps at `at`: f, its gradient, its dense Hessian H and the
        gradient of Σ weights * H. The oracle for tests."""

class Tape(Run):
    """A recording. Making a `Plan` or a `SparseHessian` from it uses it up."""

    #: How many times the model's control flow depended on parameters, and where it first did.
    branch_count: int
    first_branch: Line

class Plan:
    """How to evaluate a recording quickly. Immutable, so threads share it."""

    def __init__(self, tape: Tape, batch: bool = True) -> None:
        """Without `batch`, all that depends on random effects takes the general path."""
    #: Positions in `u` that have no curvature at any point.
    flat_effects: list[int]
    #: Whether the objective is made of pieces, and so may have kinks and jumps.
    has_seams: bool
    #: Which of `x` reach the objective through a comparison, a rounding or a branch.
    steers: NDArray[np.bool_]
    #: Which adreported values a comparison or a rounding reaches.
    is_stepped: NDArray[np.bool_]
    def describe(self) -> dict[str, object]:
        """Sizes of the stages, batches, general path and factor."""

class Failure(Enum):
    """Why the inner problem has no mode."""

    NOT_FINITE = ...
    DERIVATIVE_NOT_FINITE = ...
    NOT_POSITIVE_DEFINITE = ...
    NO_CONVERGENCE = ...

class Workspace:
    """Evaluates a plan. One thread at a time may use it."""

    def __init__(
        self, plan: Plan, tolerance: float = 1e-11, max_iterations: int = 200, threads: int = 1
    ) -> None:
        """The inner problem ends when Newton's step is below `tolerance` conditional standard deviations."""
    def laplace(self, theta: ArrayLike, start: ArrayLike) -> float:
        """Finds the mode from `start`, and returns the Laplace approximation (without random effects, the
        objective). Starting from `mode` is fastest. Where it fails it is not finite, and sets `failure`."""
    failure: Failure | None
    #: The position in `u` most to blame, or -1.
    failed_effect: int
    #: Whether any `laplace` has met an indefinite Hessian, so that there may be several modes.
    met_indefinite: bool
    #: A copy of `u` where the last `laplace` ended, converged or not.
    mode: Floats
    def forget(self) -> None:
        """Clears `met_indefinite`, and keeps the next `laplace` from reusing an earlier factor."""

    # These need a `laplace` that succeeded, with no `joint` or `hessian` call since.
    def gradient(self) -> Floats: ...
    def inner_hessian(self) -> LowerTriangle: ...
    def solve(self, b: ArrayLike) -> Floats:
        """H⁻¹ b, where H is the inner Hessian."""
    def solve_root(self, z: ArrayLike) -> Floats:
        """Turns standard normal draws into draws with precision H."""
    def mode_variances(self) -> Floats:
        """The diagonal of H⁻¹."""
    def noise(self) -> float:
        """Roughly the rounding error that the random effects cause. After `gradient` it costs little."""
    def report_variances(self) -> Floats:
        """aᵀ H⁻¹ a for each adreported value r, where a = ∂r/∂u."""

    # These take their own point.
    def joint(self, x: ArrayLike) -> tuple[float, Floats]:
        """The objective and its gradient, with nothing integrated out."""
    def hessian(self, x: ArrayLike) -> Floats:
        """The exact dense Hessian of a plan without random effects."""
    def report_values(self, x: ArrayLike) -> Floats:
        """All adreported values, each array column-major."""
    def report_tangents(self, x: ArrayLike, directions: Floats) -> Floats:
        """(∂r/∂x) @ directions, for directions of shape (len(x), k)."""
    def report_gradient(self, x: ArrayLike, weights: ArrayLike) -> Floats:
        """(∂r/∂x).T @ weights."""
    def branches_hold(self, x: ArrayLike) -> bool:
        """Whether the model would take the recorded branches at `x`."""
    def profile(self) -> dict[str, tuple[int, float]]:
        """Calls and seconds so far, by phase."""

def locate_general_path(model: Model, x: ArrayLike) -> list[Line]:
    """The files and lines of an even sample of the summands that take the general path."""

class SparseHessian:
    """The exact Hessian of a recording by all of `x`. Safe on any thread."""

    def __init__(self, tape: Tape) -> None: ...
    def __call__(self, x: ArrayLike) -> LowerTriangle: ...

Kind = Enum("Kind", "density cumulative quantile sampler special")
Reach = Enum("Reach", "foreign python tmb tmb_log tmb_apart")
Support = Enum("Support", "line interval positive zero_or_positive unit counts")

class Entry:
    """A function of the table of distributions and special functions. catalogue.hpp explains the fields."""

    name: str
    kind: Kind
    reach: Reach
    arity: int
    family: str
    parameters: str
    support: Support
    description: str
    scipy_name: str
    scipy_arguments: str
    takes_rate: bool
    def __call__(self, arguments: Sequence[Floats], log: bool, lower_tail: bool, seed: int) -> Floats:
        """Applies it to vectors of equal length."""

def catalogue() -> list[Entry]: ...

class SparseCholesky:
    """The factorisation that the engine uses, of a symmetric matrix given as a `LowerTriangle`."""

    def __init__(self, rows: ArrayLike, starts: ArrayLike, threads: int = 1) -> None: ...
    method: str
    entry_count: int
    flops: float
    def factorize(self, values: ArrayLike) -> int | None:
        """None, or the row at which the matrix proved not to be finite and positive definite."""
    def log_determinant(self) -> float: ...
    def solve(self, b: ArrayLike) -> Floats: ...
    def solve_root(self, z: ArrayLike) -> Floats: ...
    def inverse_subset(self) -> Floats:
        """The inverse on the matrix's own pattern."""
    def inverse_form(self, rows: ArrayLike, values: ArrayLike) -> float:
        """aᵀ H⁻¹ a for the sparse vector a."""

def error_kind(exception: type) -> int: ...

#: The types that have methods and attributes in Python models.
OWNERS: tuple[str, ...]

def language_rows() -> list[tuple[str, str | None]]:
    """The prebuilt functions of Python models, each with its parameters. An attribute has None."""

class Axis:
    """What a factor of a separable density is called with, and returns."""

def call_row(name: str, arguments: tuple[object, ...], seed: int) -> Any:
    """Calls a prebuilt function that gives numbers or an `Axis`.

    An argument is None, an array, an `Axis`, a factor, a tuple of such, or a sparse matrix as a dict of its
    `shape` and its `entries`, which are (values, (rows, columns)).
    """

class Role(IntEnum):
    """What an input of a trace is. Each is one bit."""

    FIXED = ...
    RANDOM = ...
    OBSERVED = ...
    HELD = ...
    GIVEN_EFFECT = ...
    GIVEN_DATA = ...
    SCALAR = ...

class TraceInputs:
    """The `x` of a Python model whose data are parameters too: see cpp/simulate."""

    def __init__(
        self, values: ArrayLike, roles: ArrayLike, arrays: ArrayLike, label: Callable[[int], str]
    ) -> None: ...

def survey_data(model: Model, inputs: TraceInputs) -> tuple[list[int], list[int], Line]:
    """The arrays that are first arguments of densities, those in terms written by hand, and such a line."""

def draw_variables(
    model: Model, inputs: TraceInputs, seed: int, mapped: list[float] | None
) -> tuple[Floats, Floats, bool]:
    """All inputs, which of them were drawn, and whether to draw again from there. The seed is not 0.

    With `mapped`, the values of the parameters that map fixes, it refuses observations that are constants.
    """

def list_observations(
    model: Model, inputs: TraceInputs, ranks: ArrayLike
) -> list[tuple[int, int, str, bool, float, float, float, int]]:
    """(input, number, density, is_discrete, z, slope, offset, needs) for each observation with a density."""
