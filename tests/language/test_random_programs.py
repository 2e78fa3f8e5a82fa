"""Seeded random programs give the same values compiled as in plain Python, or the same kind of error."""

# ruff: noqa: E501

import os
import random
import re

import pytest
from snippets import Snippets

SEEDS = range(int(os.environ.get("TMBPY_RANDOM_PROGRAMS", "60")))

PREAMBLE = """
def nudge(array, by=1.5):
    array.ravel()[0] += by
    return array.sum()
"""

OPENING = """
j, k, y, z = 1, n, 0, x
a, c, A, items = p.copy(), v * 2, m + s, [s, 1]
w = a[::-1]
"""

# Each word in angle brackets is replaced by one of its choices. Those before the bar end the recursion. Only
# <int>, <data> and <test> are free of parameters, so only they steer.
GRAMMAR = {
    "int": (
        ["j", "k", "n", "0", "1", "2", "3", "len(items)", "i[1]", "i[0]"],
        ["(<int> + <int>)", "(<int> - <int>)", "(<int> * <int>)", "(<int> // <int>)", "(<int> % <int>)", "-<int>",
         "min(<int>, <int>)", "int(<data>)", "(<int> if <test> else <int>)", "(<int> or <int>)", "int(<test>)"],
    ),
    "index": (["0", "1", "2", "-1", "-2", "j % 3"], ["abs(<int>) % 3", "abs(<int>) % 5", "abs(<int>)"]),
    "slice": ([":", "::-1", "1:", ":-1", "::2"], ["<int>:<int>", "<int>::-2", ":<int>"]),
    "data": (["z", "0.5", "-1.25", "v[1]", "<int>"], ["(<data> <op> <data>)", "math.sqrt(<data>)", "v[<index>]", "(<data> % 0.7)"]),
    "test": (
        ["b[0]", "b[1]", "j < k", "word == 'normal'"],
        ["<int> < <int> <= <int>", "<data> > <data>", "(not <test>)", "(<test> and <test>)", "(<test> or <test>)", "<int> in (0, 2)"],
    ),
    "op": (["+", "-", "*", "+", "-", "*", "/"], []),
    "real": (
        ["y", "s", "a[0]", "<data>"],
        ["(<real> <op> <real>)", "<vector>[<index>]", "<matrix>[<index>, <index>]", "np.<smooth>(<real>)", "<array>.sum()",
         "(<vector> @ <vector>)", "np.maximum(<real>, <real>)", "<vector>.max()", "nudge(<name>)", "items[<index>]",
         "sum(q * <real> for q in <vector>[<slice>])", "(lambda q, r=<real>: q - r * y)(<real>)", "<real> ** 2",
         "np.where(<real> > 0.123, <real>, <real>)[()]", "(<real> if <test> else <real>)"],
    ),
    "smooth": (["sin", "tanh", "abs", "arctan", "square"], []),
    "vector": (
        ["a", "c", "w", "p", "v"],
        ["(<vector> <op> <vector>)", "(<real> <op> <vector>)", "<vector>[i]", "<vector>[::-1]", "np.<smooth>(<vector>)",
         "np.cumsum(<vector>)", "np.where(<vector> > 0.123, <vector>, <real>)", "np.append(<matrix>[<index>], <real>)",
         "np.array([<real> * 1.0 for q in range(5)])", "np.concatenate([<vector>[2:], <vector>[:2]])", "(b * <vector>)"],
    ),
    "matrix": (
        ["A", "m"],
        ["(<matrix> <op> <matrix>)", "(<matrix> * <vector>[:3, None])", "(P @ <matrix>)", "<matrix>.T.reshape(3, 4)",
         "np.outer(<vector>[2:], <vector>[1:])", "(t * <real>).sum(axis=0)", "<matrix>[::-1]"],
    ),
    "array": (["<vector>", "<matrix>"], ["<vector>[<slice>]", "<matrix>[<slice>, <slice>]", "<vector>[b]", "<matrix>[:, i % 4]"]),
    "name": (["a", "c", "w", "A"], []),
    "statement": (
        ["y = <real>", "y <op>= <real>", "j = <int>", "k += <int>", "z = <data>", "j, k = k, <int>", "a = <vector> * 1.0",
         "w = c[::-1]", "c, a = a, c", "<name> <op>= <real>", "a <op>= <vector>", "w[<index>] = <real>", "c[<slice>] = <real>",
         "a[1:] = w[:-1]", "c[i] += <vector>", "a[b] = <vector>[:3].copy()", "A[<index>] -= <vector>[1:]", "A = <matrix> + 0",
         "A[<slice>, <index>] *= <real>", "items.append(<real>)", "np.add.at(c, i, <vector>)", "a[<index>] += <real>",
         "c[<slice>] = a[<slice>]"],
        ["if <test>:\n<block>", "if <test>:\n<block>\nelif <test>:\n<block>\nelse:\n<block>", "for j in range(abs(<int>) % 4):\n<loop>",
         "for k, y in enumerate(<vector>[:2]):\n<loop>", "for q in reversed(range(2)):\n<loop>\nelse:\n<block>"],
    ),
}  # fmt: skip


def expand(symbol, depth, rng):
    if symbol in ("block", "loop"):
        parts = [expand("statement", depth, rng) for _ in range(rng.randint(1, 2))]
        if symbol == "loop":
            parts.insert(1, f"if {expand('test', 1, rng)}: {rng.choice(['break', 'continue'])}")
        return "\n".join(f"    {line}" for line in "\n".join(parts).split("\n"))
    ending, growing = GRAMMAR[symbol]
    grows = growing and depth > 0 and rng.random() < (0.25 if symbol == "statement" else 0.6)
    text = rng.choice(growing if grows else ending)
    return re.sub(r"<(\w+)>", lambda found: expand(found[1], depth - 1, rng), text)


def program(seed):
    rng = random.Random(seed)
    body = "\n".join(expand("statement", 3, rng) for _ in range(6))
    return f"{OPENING}{body}\nreturn j, k, y * 1.0, z, a, c, w, A, [q * 1.0 for q in items], p, v"


@pytest.fixture(scope="module")
def snippets(tmp_path_factory):
    return Snippets(tmp_path_factory.mktemp("random"), map(program, SEEDS), PREAMBLE)


@pytest.mark.parametrize("seed", SEEDS)
def test_program(snippets, seed):
    snippets.agree_or_fail_alike(program(seed))


def test_programs_both_succeed_and_fail(snippets):
    failures = sum(snippets.agree_or_fail_alike(program(seed)) for seed in SEEDS[:60])
    assert 5 <= failures <= 40
