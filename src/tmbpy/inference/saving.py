"""A fit with its report in one file: a NumPy archive of plain arrays, and a JSON tree that refers to them."""

import json
import os
import sys
import uuid
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tmbpy.inference.fitting.findings import Finding
from tmbpy.inference.fitting.fit import Fit
from tmbpy.inference.uncertainty.sdreport import Estimates, SdReport
from tmbpy.objective.layout import Block, Layout
from tmbpy.version import __version__

FORMAT = 1
RECORDS = {kind.__name__: kind for kind in (Fit, SdReport, Estimates, Finding, Block)}


class Saved(NamedTuple):
    fit: Fit
    report: SdReport | None


def save(path: str | os.PathLike[str], fit: Fit, report: SdReport | None = None) -> None:
    """Writes the file whole or not at all. An older file at `path` stays until the new one is complete."""
    if not (isinstance(fit, Fit) and isinstance(report, SdReport | None)):
        raise TypeError(
            "save takes a path, the result of fit, and perhaps that of sdreport. "
            "A result of glmm holds its data and its family: keep that with pickle."
        )
    arrays: dict[str, Any] = {}
    tree = {"format": FORMAT, "tmbpy": __version__, "content": _encode([fit, report], arrays)}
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


def load(path: str | os.PathLike[str]) -> Saved:
    """The `(fit, report)` that `save` wrote. It needs neither the model nor a compiler, and runs no code."""
    with Path(path).expanduser().open("rb") as file:
        try:
            arrays = np.load(file, allow_pickle=False)
            tree = json.loads(arrays["tree"].tobytes())
            if tree["format"] <= FORMAT:
                return Saved(*_decode(tree["content"], arrays))
            writer = tree["tmbpy"]
        except Exception as error:
            raise ValueError(f"{path} is damaged, or is not a fit saved by tmbpy") from error
    raise ValueError(
        f"{path} was saved by tmbpy {writer} in a newer format. Upgrade from {__version__} to read it."
    )


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    """JSON's own values stay. Anything else becomes {kind: content}."""
    if value is None or type(value) in (bool, int, str):
        return value
    if isinstance(value, list):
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
    return {"sparse": _encode([value.data, value.indices, value.indptr], arrays)}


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

            values, rows, starts = _decode(content, arrays)
            matrix = csc_array((values, rows, starts), shape=(starts.size - 1,) * 2)
            matrix.check_format()
            return matrix
    return RECORDS[kind](**_decode(content, arrays))
