"""The file: a NumPy archive of plain arrays, and a JSON tree that refers to them."""

import json
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from tmbpy.inference.fitting.findings import Finding
from tmbpy.inference.fitting.fit import Fit
from tmbpy.inference.uncertainty.sdreport import Estimates, SdReport
from tmbpy.objective.layout import Block, Layout
from tmbpy.version import __version__

#: The formats: of a fit with its report, and of a result of glmm.
PLAIN, GLMM = 1, 2
RECORDS = {kind.__name__: kind for kind in (Fit, SdReport, Estimates, Finding, Block)}


def write(path: str | os.PathLike[str], kind: int, content: Any) -> None:
    """Writes the file whole or not at all."""
    arrays: dict[str, Any] = {}
    tree = {"format": kind, "tmbpy": __version__, "content": _encode(content, arrays)}
    path = Path(path).expanduser().resolve()
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            np.savez_compressed(file, tree=np.frombuffer(json.dumps(tree).encode(), np.uint8), **arrays)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def read(path: str | os.PathLike[str]) -> tuple[int, Any]:
    """The format and the content."""
    with Path(path).expanduser().open("rb") as file:
        if b"tmbpy.formula.result" in file.peek()[:100]:  # a pickle begins with the name of its class
            raise ValueError(
                f"{path} was pickled by tmbpy 0.1.0. Convert it: tmbpy migrate {path} NEW.tmbfit"
            )
        with reading(path):
            arrays = np.load(file, allow_pickle=False)
            tree = json.loads(arrays["tree"].tobytes())
            if tree["format"] <= GLMM:
                return tree["format"], _decode(tree["content"], arrays)
            writer = tree["tmbpy"]
    raise ValueError(
        f"{path} was saved by tmbpy {writer} in a newer format. Upgrade from {__version__} to read it."
    )


@contextmanager
def reading(path: object, refusal: str = "") -> Iterator[None]:
    """Blames the file for any error but a missing package."""
    try:
        yield
    except ImportError:
        raise
    except Exception as error:
        raise ValueError(refusal or f"{path} is damaged, or is not a fit saved by tmbpy") from error


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    """JSON's own values stay. Anything else becomes {kind: content}."""
    if value is None or isinstance(value, int | str) or (type(value) is float and np.isfinite(value)):
        return value
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, np.ndarray | np.generic | float):
        arrays[key := f"array{len(arrays)}"] = value
        return {"array" if isinstance(value, np.ndarray) else "number": key}
    if isinstance(value, dict):
        return {"dict": {name: _encode(item, arrays) for name, item in value.items()}}
    if isinstance(value, Layout):
        return {"Layout": _encode(list(value.blocks.values()), arrays)}
    if type(value).__name__ in RECORDS:
        return {
            type(value).__name__: _encode({f.name: getattr(value, f.name) for f in fields(value)}, arrays)
        }
    assert isinstance(value, sys.modules["scipy.sparse"].csc_array)
    height = [value.shape[0]] * (value.shape[0] != value.shape[1])
    return {"sparse": _encode([value.data, value.indices, value.indptr, *height], arrays)}


def _decode(node: Any, arrays: Any) -> Any:
    if isinstance(node, list):
        return [_decode(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    ((kind, content),) = node.items()
    match kind:
        case "array":
            return arrays[content]
        case "number":
            return arrays[content][()]
        case "dict":
            return {name: _decode(item, arrays) for name, item in content.items()}
        case "Layout":
            return Layout(_decode(content, arrays))
        case "sparse":
            from scipy.sparse import csc_array

            values, rows, starts, *height = _decode(content, arrays)
            matrix = csc_array((values, rows, starts), shape=((*height, starts.size - 1)[0], starts.size - 1))
            matrix.check_format()
            return matrix
    return RECORDS[kind](**_decode(content, arrays))
