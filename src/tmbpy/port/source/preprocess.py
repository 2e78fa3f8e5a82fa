"""Runs the compiler's preprocessor over a template, and remembers where each line came from."""

import codecs
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tmbpy.compiler.cache.toolchain import LANGUAGE_FLAGS, find_compiler, include_folder
from tmbpy.compiler.template.compiling import eigen_folder, template_flags
from tmbpy.port.library.elementwise import TESTS
from tmbpy.port.library.functions import CONSTANTS
from tmbpy.port.library.macros import ERRORS, INDICATORS, INPUTS, REPORTS

VECTORIZERS = ("1_t", "2_tt", "3_ttt", "3_tti", "4_ttti", "5_tttti", "6_ttttti")
# TMB's macros keep their names, since the name is what gets translated. Most also end their own statement.
MACROS = {
    **{f"{name}(...)": f"{name}(__VA_ARGS__);" for name in (*INPUTS, *INDICATORS)},
    **{f"{name}(...)": f"{name}(#__VA_ARGS__, __VA_ARGS__);" for name in REPORTS},
    **{f"VECTORIZE{kinds}(name)": "using VECTORIZE::name;" for kinds in VECTORIZERS},
    **{name: name for name in (*CONSTANTS, *TESTS, *ERRORS, "NLEVELS")},
    "SIMULATE": "if (do_simulate)",
    "PARALLEL_REGION": "",
    "DATA_UPDATE(name)": ";",
    "REGISTER_ATOMIC(name)": "",
    "TMB_ATOMIC_VECTOR_FUNCTION(name, length, forward, ...)": (
        "vector<double> name##_forward(vector<double> tx) { vector<double> ty(length); forward; return ty; }"
        "template <class Type> vector<Type> name##_reverse(vector<Type> tx, vector<Type> ty, vector<Type> py)"
        "{ vector<Type> px(tx.size()); __VA_ARGS__; return px; }"
        "auto name##_atomic = TMB_ATOMIC(name##_forward, name##_reverse);"
        "template <class Type> vector<Type> name(vector<Type> tx) { return name##_atomic(tx); }"
    ),
    "TMB_BIND_ATOMIC(name, mask, ...)": "template <class Float> vector<Float> name(vector<Float> x) "
    "{ return std::vector<Float>{__VA_ARGS__}; }",
}

QUOTED = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
COMMENT = r"//[^\n]*|/\*(?s:.*?)\*/"
# A line of output, which a block comment may prolong.
LINE = re.compile(rf"(?:{QUOTED}|{COMMENT}|[^\n])*\n")
MARKER = re.compile(r'# (\d+) "(.*)"[ \d]*\n')


@dataclass(frozen=True)
class Place:
    file: str
    line: int

    @property
    def text(self) -> str:
        path = Path(self.file)
        lines = path.read_bytes().splitlines() if path.is_file() else []
        return b"".join(lines[self.line - 1 : self.line]).decode(errors="replace").strip()


@dataclass(frozen=True)
class Source:
    text: str
    #: One for each line of the text.
    places: list[Place]


def preprocess(path: Path) -> Source:
    """The template and its own headers, with the user's macros expanded and the comments kept."""
    path.open("rb").close()  # a file that cannot be read is the user's OSError, not the compiler's
    whole = path.absolute()
    with tempfile.TemporaryDirectory() as folder:
        macros, output = Path(folder, "macros.hpp"), Path(folder, "template.ii")
        changes = (f"#undef {key.split('(')[0]}\n#define {key} {text}\n" for key, text in MACROS.items())
        macros.write_text("#include <TMB.hpp>\n" + "".join(changes))
        # With -imacros, TMB.hpp gives its macros and none of its text.
        includes: list[str | Path] = [*template_flags(), "-imacros", macros, "-idirafter", whole.parent]
        command = [*LANGUAGE_FLAGS, *includes, "-E", "-C", "-w", "-o", output, "-x", "c++", whole]
        find_compiler().run(command, path.name)
        return _own_lines(output.read_bytes().decode(errors="replace"), whole, Path(folder))


def _own_lines(output: str, template: Path, scratch: Path) -> Source:
    foreign = tuple(map(str, ("<", scratch, include_folder(), eigen_folder())))
    lines: list[str] = []
    places: list[Place] = []
    is_own: dict[str, bool] = {}
    file, number = "<", 0
    for line in LINE.findall(output):
        if marker := MARKER.fullmatch(line):
            number, file = int(marker[1]), codecs.escape_decode(marker[2])[0].decode(errors="replace")
            is_system = " 3" in line[marker.end(2) :] and not Path(file).is_relative_to(template.parent)
            is_own.setdefault(file, not is_system and not file.startswith(foreign))
            continue
        if not is_own.get(file):
            continue
        if line.startswith("#pragma"):  # advice to a compiler
            line = "\n"
        if "\n\n" in line and b"\r\n" in Path(file).read_bytes():
            line = line.replace("\n\n", "\n")  # g++ doubles Windows' line ends in a comment
        for part in line[:-1].split("\n"):
            if places and places[-1] == Place(file, number):  # a system header's macro broke the line
                lines[-1] += " " + part
            else:
                if lines and lines[-1] and places[-1] != Place(file, number - 1):
                    lines.append("")  # for a run of blank lines, or between files
                    places.append(Place(file, number - 1))
                lines.append(part)
                places.append(Place(file, number))
            number += 1
    return Source("\n".join(lines) + "\n", [*places, places[-1] if places else Place(str(template), 1)])
