"""`make_adfun`: compiles a model, and checks what it is given."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tmbpy.compiler.dsl.model import PythonProgram, compile_model
from tmbpy.compiler.program import Program
from tmbpy.compiler.template.compiling import compile_template
from tmbpy.errors import model_error
from tmbpy.objective.data import named_items, plain_copy, real_array
from tmbpy.objective.labels import in_order_of, orders_for, start_labels
from tmbpy.objective.layout import listed, unknown_name
from tmbpy.objective.nesting import flattened, is_nest, leaves, within
from tmbpy.objective.objective import Objective
from tmbpy.objective.parameters import map_codes
from tmbpy.objective.problem import Problem, Settings
from tmbpy.objective.quadrature import node_count
from tmbpy.objective.relabelling import take_labels


def make_adfun(
    model: Callable[..., Any] | str | os.PathLike[str] | Program,
    data: Any,
    parameters: Mapping[str, Any],
    random: str | Iterable[str] | None = (),
    map: Mapping[str, Any] | None = None,
    profile: str | Iterable[str] | None = (),
    *,
    quadrature: int = 1,
    inner_tolerance: float = 1e-11,
    inner_iterations: int = 200,
    threads: int | None = None,
) -> Objective:
    """The negative log-likelihood of a model, with its random effects integrated out.

    Args:
        model: A `@model` function, or the path of a `.py` file that holds one, or of a TMB template.
        data: A dict or a DataFrame. It is copied, and items that the model does not use are ignored.
        parameters: Starting values by name. In a Python model one may be a list or a dict of arrays.
        random: The parameters to integrate out by the Laplace approximation.
        map: Codes by parameter. Entries with equal codes share a value, and `None` fixes an entry.
        profile: Fixed effects to optimise in the inner problem, beside the random effects.
        quadrature: Above 1, random effects that fall into small clusters are integrated out by adaptive
            Gauss-Hermite quadrature, with this many nodes in each dimension.
        inner_tolerance: The inner problem ends when Newton's step is below this many standard deviations.
        inner_iterations: The most Newton steps that the inner problem may take.
        threads: By default `TMBPY_NUM_THREADS`, or else all cores. Results do not depend on it.
    """
    if not (inner_tolerance > 0 and inner_iterations >= 1 and (threads is None or threads >= 1)):
        raise ValueError("inner_tolerance, inner_iterations and threads must be positive")
    given = named_items(data, "data")
    named = named_items(parameters, "parameters")
    program = _compile(model)
    if isinstance(program, PythonProgram):
        given, named = _as_arguments(program, given, named)
    elif nests := [name for name, value in named.items() if is_nest(value)]:
        raise model_error(
            TypeError, f"A template's parameters are arrays, but {nests[0]} is a dict or a ragged list"
        )
    starts = {leaf: item for name, value in named.items() for leaf, item in leaves(name, value).items()}
    values = {name: real_array(value, f"The parameter {name}") for name, value in starts.items()}
    random, profile = _names(random, values, "random"), _names(profile, values, "profile")
    if both := [name for name in random if name in profile]:
        raise model_error(ValueError, f"random and profile both name {listed(both)}")
    maps = flattened(named_items(map, "map"), values)
    mapped = _names(maps, values, "map")

    # Module constants are copied now, like the data.
    constants, labels = take_labels(
        {name: plain_copy(value) for name, value in program.constants.items()}, {}
    )
    program = replace(program, constants=constants)
    copies, labels = take_labels({name: plain_copy(value) for name, value in given.items()}, labels)
    labels |= {name: found for name, value in starts.items() if (found := start_labels(value))}
    ordered = {name: in_order_of(maps[name], orders_for(name, labels), f"map[{name!r}]") for name in mapped}
    codes = {name: map_codes(name, value, values[name].shape) for name, value in ordered.items()}
    settings = Settings(inner_tolerance, inner_iterations, threads, node_count(quadrature))
    return Objective(Problem(program, copies, labels, values, codes, random, profile, settings))


def _compile(model: Any) -> Program:
    if isinstance(model, Program):
        return model
    if isinstance(model, str | os.PathLike):
        model = Path(model).expanduser()
        if not model.is_file():
            raise model_error(FileNotFoundError, f"There is no model file {model}")
        if model.suffix != ".py":
            return compile_template(model)
    elif not callable(model):
        raise model_error(TypeError, f"model must be a function or a path, not {type(model).__name__}")
    return compile_model(model)


def _names(given: str | Iterable[str] | None, parameters: Mapping[str, Any], what: str) -> tuple[str, ...]:
    names = (given,) if isinstance(given, str) else () if given is None else tuple(dict.fromkeys(given))
    for name in names:
        if not within(name, parameters):
            raise unknown_name(name, parameters, what, "a parameter")
    return tuple(dict.fromkeys(each for name in names for each in within(name, parameters)))


def _as_arguments(
    program: PythonProgram, data: dict[str, Any], parameters: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The data and the parameters that a Python model takes, in its order."""
    arguments = program.arguments
    for name in parameters:
        if name not in arguments:
            raise unknown_name(name, arguments, "parameters", f"an argument of {program.name}")
    if missing := [name for name in arguments if name not in (*parameters, *data, *program.optional)]:
        unused = [name for name in data if name not in arguments]
        hint = f" The data also hold {listed(unused)}, which it does not take." if unused else ""
        raise model_error(
            KeyError, f"{program.name} takes {listed(missing)}, which neither data nor parameters give.{hint}"
        )
    taken = {name: data[name] for name in arguments if name in data and name not in parameters}
    return taken, {name: parameters[name] for name in arguments if name in parameters}
