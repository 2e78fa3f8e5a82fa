"""Compiles the bodies of a plan's loops. The runtime interprets any that is left, with the same result."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from tmbpy import _core
from tmbpy.compiler.cache.rendering import render_once
from tmbpy.compiler.cache.store import compile_source
from tmbpy.errors import CompileError, ModelError

#: Enough for the models that one program goes back and forth between.
BODIES_KEPT = 256


class Body(NamedTuple):
    """Registers by their numbers. Line k is a step of tmbpy/body.hpp, and sets register k."""

    lines: tuple[tuple[str, int, int, int], ...]
    inputs: range
    constants: range
    outputs: tuple[int, ...]
    highest_order: int

    def first_reads(self) -> list[list[int]]:
        """For each line, the inputs that no earlier one reads. To load them sooner would spill registers."""
        unread, reads = set(self.inputs), []
        for step, *operands in self.lines:
            reads.append(sorted(unread.intersection(operands[:1] if step == "call" else operands)))
            unread.difference_update(reads[-1])
        return reads


def compile_bodies(bodies: Sequence[_core.Body], threads: int = 1) -> int:
    """Gives each its code. Returns how many have got it."""
    if min(threads, len(bodies)) < 2:
        return sum(map(_give_code, bodies))
    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(_give_code, bodies))


def _give_code(body: _core.Body) -> bool:
    registers = range(*body.inputs), range(*body.constants), tuple(body.outputs)
    if code := _compiled(Body(tuple(body.lines), *registers, body.highest_order)):
        body.code = code
    return code is not None


@lru_cache(BODIES_KEPT)
def _compiled(body: Body) -> _core.BodyCode | None:
    with suppress(CompileError, ModelError):  # the second if the library cannot be loaded
        source = render_once("body.cpp.j2", body, "loop")
        return _core.BodyCode(compile_source(source, "loop", ["-fno-math-errno", *_core.body_flags.split()]))
    return None
