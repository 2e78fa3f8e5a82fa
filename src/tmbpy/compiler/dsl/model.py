"""The `@model` decorator, what models call, and the way from a model to a compiled program."""

from __future__ import annotations

import builtins
import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, ParamSpec, Protocol, cast, overload

from tmbpy.base.forks import ForkSafeLock
from tmbpy.compiler.cache.rendering import render, render_once
from tmbpy.compiler.cache.store import compile_source, keep_source
from tmbpy.compiler.cache.toolchain import chosen_compiler
from tmbpy.compiler.dsl import source
from tmbpy.compiler.dsl.translate import Translation, translate
from tmbpy.compiler.program import Program
from tmbpy.errors import CompileError, ModelError, model_error

P = ParamSpec("P")

# A model's own code only calls the prebuilt runtime, so optimising it would gain nothing.
# Its exceptions must pass through the runtime's C++ library, and never through another of the compiler's.
FLAGS = ("-O0", "-w", *(["-nodefaultlibs"] if sys.platform == "linux" else []))
TEMPLATE = "model.cpp.j2"
# Reading a model changes sys.path and the filters of warnings for a moment.
_translating = ForkSafeLock()


class Model(Protocol[P]):
    """A negative log-likelihood. Called with arrays, it runs as ordinary Python."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Any: ...

    def cpp(self) -> str:
        """The C++ to which it translates."""


class Sources:
    """Pickled beside functions in the modelling language, it takes their source and their helpers' along.

    Dask and joblib send a notebook's functions to a worker as bytecode, which cannot be translated.
    """

    def __init__(self, *functions: Callable[..., Any] | None) -> None:
        self._functions = [function for function in functions if function is not None]
        for function in self._functions:
            if isinstance(function, FunctionType):
                source.remember_source(function)

    def __reduce__(self) -> tuple[Any, ...]:
        excerpts: source.Excerpts = {}

        def find_and_keep(function: FunctionType) -> source.Source:
            if (found := source.find_source(function)).is_users:
                excerpts[source.fingerprint(function.__code__)] = found.file, "\n".join(found.own_lines)
            return found

        for function in self._functions:
            with _translating, suppress(ModelError):  # the worker meets the same error, and raises it
                translate(function, find_and_keep)
        return Sources, (), (self._functions, excerpts)

    def __setstate__(self, state: tuple[list[Callable[..., Any]], source.Excerpts]) -> None:
        self._functions, excerpts = state
        source.receive_excerpts(excerpts)


@overload
def model(function: Callable[P, Any], /) -> Model[P]: ...
@overload
def model(*, names: Mapping[str, str]) -> Callable[[Callable[P, Any]], Model[P]]: ...
def model(function: Any = None, /, *, names: Mapping[str, str] | None = None) -> Any:
    """Marks a function of data and parameters that returns a negative log-likelihood.

    `names` gives inputs names that arguments cannot have, as in `@model(names={"lambda_": "lambda"})`.
    """
    if function is None:
        return partial(cast(Any, model), names=names)
    if not isinstance(function, FunctionType):
        raise model_error(TypeError, f"@model applies to a function, not to {type(function).__name__}")
    vars(function).update(
        cpp=partial(cpp_of, function), input_names=dict(names or {}), sources=Sources(function)
    )
    return function


def report(**values: Any) -> None:
    """Makes numbers, arrays and matrices available from `obj.report()`. In plain Python it does nothing."""


def adreport(**values: Any) -> None:
    """Asks `sdreport` for the standard errors of numbers and arrays. In plain Python it does nothing."""


def simulating() -> bool:
    """Whether `obj.simulate` is running the model, which may then draw with the `r` functions."""
    return False


def cpp_of(model: Callable[..., Any] | Path) -> str:
    """The C++ of a model, or of the one that a file holds."""
    return render(TEMPLATE, _translation(model).unit)


@dataclass(frozen=True)
class PythonProgram(Program):
    declares_parameters = expects_fixed_branches = False
    reads_labels = shows_densities = True

    cpp: str = field(repr=False)
    arguments: tuple[str, ...]
    #: Even where there is a compiler.
    is_interpreted: bool = False

    def rebuilt(self) -> Program:
        return replace(self, library=_runnable(self.cpp, self.name, self.is_interpreted))


def compile_model(model: Callable[..., Any] | Path, interpret: bool = False) -> PythonProgram:
    """Translates the model and its helpers as they are now, and compiles them unless that is cached."""
    unit, arguments, optional, constants = _translation(model)
    text = render_once(TEMPLATE, unit, unit.name)
    library = _runnable(text, unit.name, interpret)
    return PythonProgram(
        unit.name, library, text, arguments, interpret, optional=optional, constants=constants
    )


def _runnable(text: str, name: str, interpret: bool) -> Path:
    """A library, or else the C++ itself, which the runtime interprets with the same result."""
    if not interpret:
        try:
            return compile_source(text, name, FLAGS)
        except CompileError:
            if chosen_compiler() not in ("", "none"):
                raise
    return keep_source(text, name)


def _translation(model: Callable[..., Any] | Path) -> Translation:
    with _translating:
        return translate(load_model(model) if isinstance(model, Path) else model)


def load_model(path: Path) -> Callable[..., Any]:
    """Runs a file afresh, and finds its model."""
    path = path.absolute()
    sys.path.insert(0, str(path.parent))
    try:
        module = _run(path, {})
    finally:
        sys.path.remove(str(path.parent))
    found = {
        item: name for name, item in vars(module).items() if inspect.isfunction(item) and hasattr(item, "cpp")
    }
    own = [item for item in found if item.__module__ == module.__name__]
    models = [item for item in found if found[item] == path.stem] or own or list(found)
    if len(models) != 1:
        names = ", ".join(found[item] for item in models) or "none"
        raise model_error(
            ValueError, f"{path} must hold one function marked @tmbpy.model, but it holds {names}"
        )
    return models[0]


def _run(path: Path, loaded: dict[Path, ModuleType]) -> ModuleType:
    """The files beside it that it imports are run afresh too, so that neither an edit to one is missed, nor a
    module of the same name from another folder taken for it."""

    def import_(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        beside = path.with_name(f"{name}.py")
        if level or not name.isidentifier() or not beside.is_file():
            return __import__(name, globals, locals, fromlist, level)
        return loaded.get(beside) or _run(beside, loaded)

    module = loaded[path] = ModuleType(f"<{path}>")
    vars(module).update(__file__=str(path), __builtins__=vars(builtins) | {"__import__": import_})
    code = compile(path.read_bytes(), path, "exec", dont_inherit=True)
    sys.modules[module.__name__] = module  # dataclasses look for it
    try:
        exec(code, vars(module))
    finally:
        sys.modules.pop(module.__name__, None)
    return module
