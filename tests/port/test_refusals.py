"""What cannot be proved equivalent is listed with its file and line."""

import re
from pathlib import Path

import pytest

from tmbpy import CompileError
from tmbpy.port import PortError, port_template

TEMPLATES = Path(__file__).parent / "templates"
HEAD = "#include <TMB.hpp>\n"
MODEL = "template <class Type>\nType objective_function<Type>::operator()() {{\n  PARAMETER(a);\n{}\n}}\n"


def listed(template):
    with pytest.raises(PortError) as caught:
        port_template(template)
    found = re.findall(r"^(\S.*):(\d+): (.*)$", str(caught.value), re.M)
    return [(Path(file).name, int(line), reason) for file, line, reason in found]


def test_each_refusal_has_its_own_line_and_nothing_else_is_listed():
    template = TEMPLATES / "refused.cpp"
    lines = enumerate(template.read_text().replace("// namespace inner", "").splitlines(), 1)
    expected = {number: words for number, line in lines if (words := line.partition("  // ")[2])}
    found = listed(template)
    assert {line for _, line, _ in found} == set(expected)
    for number, words in expected.items():
        assert any(line == number and words in reason for _, line, reason in found), (number, words)


def test_a_line_of_a_header_is_found_past_macros_and_blank_lines(tmp_path):
    header = "/* two\nlines */\n#define LONG(x) \\\n  (x)\n" + "\n" * 20
    (tmp_path / "my part.hpp").write_text(header + "template <class T> T f(T x) {\n  return mystery(x);\n}\n")
    body = "  a += DBL_EPSILON + LONG(a);\n  goto end;\n  return f(a);"
    (tmp_path / "m.cpp").write_text(HEAD + '#include "my part.hpp"\n' + MODEL.format(body))
    assert [(file, line) for file, line, _ in listed(tmp_path / "m.cpp")] == [
        ("my part.hpp", 26),
        ("m.cpp", 7),
    ]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (HEAD + MODEL.format("  return a +* );"), 5, "not C++ that can be parsed"),
        ("int main() { return 0; }\n", 1, "no objective_function"),
        ("", 1, "no objective_function"),
    ],
)
def test_what_is_no_template(tmp_path, text, line, words):
    (tmp_path / "m.cpp").write_text(text)
    assert [(number, words in reason) for _, number, reason in listed(tmp_path / "m.cpp")] == [(line, True)]


def test_a_refused_line_of_a_latin_1_file_is_shown(tmp_path):
    (tmp_path / "m.cpp").write_text(HEAD + MODEL.format("  return mystery(a);  // blåkveite"), "latin-1")
    with pytest.raises(PortError, match=r"mystery\(a\);  // bl\ufffdkveite"):
        port_template(tmp_path / "m.cpp")


def test_a_missing_header_is_named(tmp_path):
    (tmp_path / "m.cpp").write_text('#include "absent.hpp"\n')
    with pytest.raises(CompileError, match=r"m\.cpp:1.*absent\.hpp"):
        port_template(tmp_path / "m.cpp")
