"""Finds the user's own line behind an error, in the compiler's output or in the stack of a run."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from tmbpy.compiler.template.places import places_of
from tmbpy.errors import CompileError, located

#: Later errors mostly follow from the first, and a longer message is only the names of Eigen's types.
ERRORS_SHOWN, MESSAGE_WIDTH = 3, 300

#: What TMB has and we lack, by a pattern that the compiler's message will contain.
LACKING = {
    r"\bTMBad\b": "the internals of TMBad",
    r"\bnewton\b": "the internals of newton:: (Newton and Laplace are there)",
    r"\b(ADFun|Independent|checkpoint|atomic_base)\b": "CppAD's own tapes (autodiff:: gives derivatives)",
    r"\btiny_(ad|vec)\b": "the internals of tiny_ad",
    r"\b(Rmath|Rcpp\w*|R_ext|Rdefines)\b": "R's own headers, and most of its math library",
    r"\b(Rf_\w+|SET_\w+_ELT|\w+SXP|asSEXP|R_\w+Symbol)\b": "this part of R's C interface",
    r"\b(contAR2|PROJ)(_t)?\b": "density::contAR2 and density::PROJ",
    r"\b(concat|findInterval|matexp|discrLyap)\b": "{}",
    r"\b(mvIntegrate|vectorize)\b": "{}",
}

PLACE = re.compile(r"(?P<file>.+?):(?P<line>\d+):(?:\d+:)? +(?P<text>.*)")
ERROR = re.compile(r"(?:fatal )?error: (.*)")
# g++ gives the chain of instantiations before an error, and clang++ after it. Both give macros after it.
NEW_CONTEXT = re.compile(r"^\S.*: (In [a-z ]+ '|At global scope)")
CHAIN_BEFORE = re.compile(r"(recursively )?required (from|by)")
CHAIN_AFTER = re.compile(r"note: (in instantiation of|in expansion of|while substituting)")

PLAIN_NAMES = {
    r" ?\[with .*\]| ?\{aka [^}]*\}| ?\(aka [^)]*\)| ?\[-[Wf][^]]*\]": "",
    r"\btmbpy::(ad::)?Real\b": "Type",
    r"\b(tmbutils|Eigen::internal|tmbpy::tmb)::": "",
}


@dataclass
class Diagnostic:
    message: str
    #: (file, line), innermost first.
    places: list[tuple[str, int]]


def explain(error: CompileError, template: Path, libraries: Sequence[Path]) -> CompileError:
    """The first few errors, each at the user's line. The result's `output` is all that the compiler said."""
    heading, _, output = str(error).partition("\n")
    by_line: dict[tuple[str, int], str] = {}
    for diagnostic in _parse(output):
        own = [place for place in diagnostic.places if _is_users(Path(place[0]), template, libraries)]
        by_line.setdefault((own or diagnostic.places)[0], diagnostic.message)
    if by_line:
        shown = [_describe(message, *place) for place, message in list(by_line.items())[:ERRORS_SHOWN]]
    elif re.search(r"(?is)undefined.*objective_function", output):
        shown = ["it does not define objective_function<Type>::operator()"]
    else:
        return error
    result = CompileError(f"{heading} " + "\n".join(shown))
    result.output = output
    return result


def _parse(output: str) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    chain: list[tuple[str, int]] = []
    last = None  # the error to which notes belong
    for line in output.splitlines():
        if NEW_CONTEXT.search(line):
            chain = []
        elif match := PLACE.fullmatch(line):
            place, text = (match["file"], int(match["line"])), match["text"]
            if error := ERROR.match(text):
                found.append(last := Diagnostic(error[1], [place, *chain]))
            elif CHAIN_BEFORE.match(text):
                chain.append(place)
            elif last and CHAIN_AFTER.match(text):
                # A macro's use is nearer to the fault than the calls that led to it.
                last.places.insert(1 if "expansion" in text else len(last.places), place)
            elif text.startswith("warning"):
                last = None
    return found


def _is_users(file: Path, template: Path, libraries: Sequence[Path]) -> bool:
    if any(file.resolve().is_relative_to(folder.resolve()) for folder in libraries):
        return False
    return file.is_relative_to(template.parent) or not {"c++", "gcc", "clang", "usr"} & set(file.parts)


def _describe(message: str, file: str, line: int) -> str:
    for pattern, plain in PLAIN_NAMES.items():
        message = re.sub(pattern, plain, message)
    if len(message) > MESSAGE_WIDTH:
        message = message[:MESSAGE_WIDTH] + "..."
    text = located(message, file, line)
    if re.search(r"declared|member|No such file|not found|does not name|no t\w+ named|unknown type", message):
        for pattern, feature in LACKING.items():
            if found := re.search(pattern, message.partition("did you mean")[0]):
                return f"{text}\n  This is a feature of TMB that tmbpy lacks: {feature.format(found[0])}."
    return text


@lru_cache(maxsize=256)
def find_line(library: Path, files: tuple[str, ...], offsets: tuple[int, ...]) -> tuple[str, int]:
    """The innermost line in the user's own files, given the offsets of the calls in their library.

    It needs addr2line, which comes with the linker on Linux, or the extra `compiler`. Else there is no line.
    """
    with suppress(OSError, ValueError, ImportError):
        sources = {os.path.realpath(source): source for source in files}
        for file, line in places_of(library, offsets):
            if (source := sources.get(os.path.realpath(file))) and line:
                return source, line
    return "", 0
