"""R's values as NumPy, pandas and SciPy hold them. The rdata package parses the file."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

import numpy as np

from tmbpy.objective.labels import LARGEST_EXACT_INTEGER
from tmbpy.rds.matrices import from_matrix_package

LATIN1_FLAG = 1 << 2
#: In each of the units that R gives durations.
SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}


@dataclass(frozen=True)
class UnreadableRValue:
    """Stands for a function, an environment or the like, which no model can use."""

    kind: str


def read_rds(path: str | os.PathLike[str]) -> Any:
    """The value in an `.rds` file, or a dict of the variables in an `.RData` file, ready for `make_adfun`.

    A list with names is a dict, a vector of length 1 a single value, and NA is NaN. A factor is a
    `pandas.Categorical`, whose codes start at 0 as they do in TMB, or an array of those codes if it has
    dimensions. The Matrix package's classes become SciPy or NumPy arrays. Dates and times are pandas's in a
    data frame, and elsewhere the days or seconds since 1970 that TMB would see. A function, an environment or
    the like becomes a placeholder, which is an error only if a model uses it.
    """
    try:
        from tmbpy.rds.parsing import parse
    except ImportError:
        raise ImportError("read_rds needs the rdata package: pip install 'tmbpy[rds]'") from None
    content = Path(path).expanduser().read_bytes()
    try:
        parsed = parse(content)
        return _Converter(parsed.extra.encoding or "utf-8").convert(parsed.object)
    except MemoryError:
        raise
    except Exception as error:  # the parser fails in many ways on what it does not expect
        raise ValueError(
            f"{path} cannot be read as a file from R's saveRDS() or save() ({error!r}). "
            "If R can read it, save only the model's inputs, with the default compression."
        ) from error


@dataclass(frozen=True)
class _Converter:
    native_encoding: str

    def convert(self, node: Any) -> Any:
        """A value in a list or a variable, where R does not tell a vector of length 1 from a single value."""
        value = self.vector(node)
        is_text = node.info.type.name == "STR" and isinstance(value, list)
        if isinstance(value, np.ndarray) and value.shape == (1,):
            return value.item()
        return value[0] if is_text and len(value) == 1 else value

    def vector(self, node: Any) -> Any:
        match kind := node.info.type.name:
            case "NILVALUE" | "NIL":
                return None
            case "LIST":
                return {name: self.convert(item) for name, item in self.pairs(node).items()}
            case "STR":
                texts, shape = [self.text(item) for item in node.value], self.attribute(node, "dim")
                return texts if np.size(shape) < 2 else np.array(texts, object).reshape(shape, order="F")
            case "REF":
                return self.vector(node.referenced_object)
            case "LGL" | "INT" | "REAL" | "CPLX" | "RAW":
                return self.numbers(node)
            case "VEC":
                return self.items(node)
            case "S4":
                slots = {name: self.vector(slot) for name, slot in self.pairs(node.attributes).items()}
                matrix = from_matrix_package(slots["class"][0], slots)
                return UnreadableRValue(slots["class"][0]) if matrix is None else matrix
        return UnreadableRValue(kind)

    def text(self, node: Any) -> Any:
        if node.value is None:
            return None
        if node.info.gp & LATIN1_FLAG:
            return node.value.decode("cp1252", errors="backslashreplace")  # as R reads latin1
        return node.value.decode("utf-8" if node.info.gp else self.native_encoding, errors="backslashreplace")

    def pairs(self, node: Any) -> dict[str, Any]:
        """The nodes of a pairlist, which is how R keeps attributes and saved variables."""
        found: dict[str, Any] = {}
        while node is not None and node.info.type.name == "LIST":
            tag = node.tag and (node.tag.referenced_object or node.tag)
            found[self.text(tag.value) if tag else f"[[{len(found) + 1}]]"], node = node.value
        return found

    def attribute(self, node: Any, name: str) -> Any:
        found = self.pairs(node.attributes).get(name)
        return found and self.vector(found)

    def numbers(self, node: Any) -> Any:
        values, classes, shape = node.value, self.attribute(node, "class") or (), self.attribute(node, "dim")
        if "integer64" in classes:
            values = np.ma.masked_equal(values.view(np.int64), np.iinfo(np.int64).min)
            if np.ma.is_masked(values) and shape is None and np.abs(values).max() > LARGEST_EXACT_INTEGER:
                import pandas as pd

                return pd.arrays.IntegerArray(values.data, values.mask)  # as floats, identifiers would merge
        elif "factor" in classes:
            values = values - 1
            if shape is None:
                import pandas as pd

                # addNA() makes NA a level like any other.
                levels = ["<NA>" if level is None else level for level in self.attribute(node, "levels")]
                return pd.Categorical.from_codes(np.ma.filled(values, -1), levels, "ordered" in classes)
        if np.ma.is_masked(values):
            values = values.astype(float).filled(np.nan)
        values = np.asarray(values, dtype=np.int64 if values.dtype.kind in "iu" else None)
        if values.dtype.kind == "f":
            values = np.where(np.isnan(values), np.nan, values)  # R's NA is a NaN that may signal
        return values if shape is None else values.reshape(shape, order="F")

    def items(self, node: Any) -> Any:
        names = self.attribute(node, "names")
        if names is None:
            return [self.convert(item) for item in node.value] or {}
        is_table = "data.frame" in (self.attribute(node, "class") or ())
        found: dict[str, Any] = {}
        for position, (name, item) in enumerate(zip(names, node.value, strict=True), 1):
            # R finds the first of equal names. The others stay, for templates that go by position.
            key = name if name and name not in found else f"[[{position}]]"
            found[key] = self.vector(item) if is_table else self.convert(item)
        if is_table and all(
            isinstance(item, list) or getattr(item, "ndim", 0) == 1 for item in found.values()
        ):
            import pandas as pd

            rows = self.attribute(node, "row.names")
            columns = {key: self.timed(item, found[key]) for key, item in zip(found, node.value, strict=True)}
            return pd.DataFrame(columns, index=rows if isinstance(rows, list) else None)
        return found

    def timed(self, node: Any, column: Any) -> Any:
        """A column of dates, times or durations as pandas holds one. Any other stays as it is."""
        import pandas as pd

        classes = self.attribute(node, "class") or ()
        if "difftime" in classes:
            return pd.to_timedelta(column * SECONDS[self.attribute(node, "units")[0]], unit="s")
        if not {"Date", "POSIXct"} & set(classes) or np.isinf(column).any():
            return column
        seconds = column * (SECONDS["days"] if "Date" in classes else 1)
        moments = pd.DatetimeIndex(np.round(seconds * 1e6).astype("datetime64[us]"))
        if "Date" in classes:
            return moments
        zone = (self.attribute(node, "tzone") or [""])[0]
        return moments.tz_localize("UTC").tz_convert(zone if zone in available_timezones() else "UTC")
