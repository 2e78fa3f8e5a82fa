"""The exceptions that tmbpy raises."""

from functools import cache
from linecache import getline


class ModelError(Exception):
    """The model, or what it was given, is at fault."""


class UnsupportedError(ModelError):
    """A Python model uses something that cannot be translated."""


class CompileError(ModelError):
    """The C++ compiler is missing, or has refused the model."""

    #: All that the compiler said, where the message gives only the gist.
    output = ""


def located(message: str, file: str | None, line: int) -> str:
    """The message, followed by the line of the model to which it points."""
    if not file:
        return message
    return f'{message}\n  File "{file}", line {line}\n    {getline(file, line).strip()}'.rstrip()


@cache
def _error_class(kind: type[Exception]) -> type[Exception]:
    members = {
        "__str__": Exception.__str__,  # KeyError would show the message in quotes
        "__reduce__": lambda error: (model_error, (kind, str(error))),
        "__module__": "tmbpy",
    }
    return type(f"Model{kind.__name__}", (ModelError, kind), members)


def model_error(kind: type[Exception], message: str, file: str | None = None, line: int = 0) -> Exception:
    """A `ModelError` that is also the built-in exception that plain Python would raise."""
    return _error_class(kind)(located(message, file, line))  # type: ignore[arg-type]
