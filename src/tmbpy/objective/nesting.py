"""Parameters that are lists or dicts of arrays. Each array is a parameter named as in code: u[0], p['a']."""

import re
from ast import literal_eval
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.objective.data import part_name

KEY = re.compile(r"""\[(\d+|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\]""")


def is_nest(value: Any) -> bool:
    """Lists of arrays of one shape are an array themselves."""
    if not isinstance(value, list | tuple):
        return isinstance(value, Mapping)
    if all(isinstance(item, int | float) for item in value):
        return False
    return any(map(is_nest, value)) or len({np.shape(item) for item in value}) > 1


def _members(name: str, nest: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(nest, Mapping):
        return ((part_name(name, k), item) for k, item in enumerate(nest))
    if not all(isinstance(key, str) for key in nest):
        raise model_error(TypeError, f"The keys of {name} must all be strings")
    return ((part_name(name, str(key)), item) for key, item in nest.items())


def leaves(name: str, value: Any) -> dict[str, Any]:
    """The arrays of a starting value, by name."""
    if not is_nest(value):
        return {name: value}
    if not (members := list(_members(name, value))):
        raise model_error(ValueError, f"The parameter {name} holds no array")
    return {leaf: item for member in members for leaf, item in leaves(*member).items()}


def within(name: str, known: Collection[str]) -> list[str]:
    """The parameters that a name stands for: itself, or those of a list or dict."""
    return [name] if name in known else [each for each in known if each.startswith(f"{name}[")]


def flattened(given: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """Values by the names of the arrays. One that is given for a whole list or dict goes to each of them."""
    flat = {}
    for name, value in given.items():
        if name in known or not (inside := within(name, known)):
            flat[name] = value
        elif isinstance(value, Mapping | list | tuple):
            flat |= flattened(dict(_members(name, value)), known)
        else:
            flat |= dict.fromkeys(inside, value)
    return flat


def nested(arrays: Mapping[str, Any], names: Collection[str] | None = None) -> dict[str, Any]:
    """Puts arrays back in their lists and dicts: all of them, or those with these `names`.

    A list of which some are missing becomes a dict by position.
    """
    tree: dict[Any, Any] = {}
    for name, array in arrays.items():
        root, bracket, rest = name.partition("[")
        is_member = bracket and (names is None or name in names) and not KEY.sub("", bracket + rest)
        *path, last = [root, *map(literal_eval, KEY.findall(name))] if is_member else [name]
        holder = tree
        for key in path:
            holder = holder.setdefault(key, _Holder())
        holder[last] = array
    return {name: _finished(item) for name, item in tree.items()}


class _Holder(dict[Any, Any]):
    pass


def _finished(item: Any) -> Any:
    if not isinstance(item, _Holder):
        return item
    if item.keys() == set(range(len(item))):
        return [_finished(item[k]) for k in range(len(item))]
    return {key: _finished(each) for key, each in item.items()}
