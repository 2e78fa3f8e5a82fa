"""What cannot be translated, and how it is told."""

from tmbpy.errors import ModelError


class PortError(ModelError):
    """A template has no Python model that is sure to mean the same. The message lists each reason."""


class Refusal(Exception):
    """Gives up one statement. Without a message it follows from a refusal that has been listed already."""


def refused_syntax(kind: str) -> Refusal:
    advice = {
        "struct_specifier": "a struct or class is not translated. Rewrite it as functions",
        "class_specifier": "a struct or class is not translated. Rewrite it as functions",
        "pointer_expression": "pointers are not translated",
        "pointer_declarator": "pointers are not translated",
        "this": "`this` is not translated",
        "lambda_expression": "a lambda is not translated. Make it a function",
        "goto_statement": "`goto` is not translated",
    }
    return Refusal(advice.get(kind, f"this kind of C++ ({kind.replace('_', ' ')}) is not translated"))
