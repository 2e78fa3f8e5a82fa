"""Simulation: what a model draws itself, and for a Python model all else that has a density."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from tmbpy import _core
from tmbpy._core import Role
from tmbpy.errors import ModelError, located, model_error
from tmbpy.objective.data import mapped
from tmbpy.objective.layout import Block, Layout, listed, reported
from tmbpy.objective.problem import Problem
from tmbpy.objective.variables import Variables, all_series, as_given, select_series, with_arrays

#: How often draws may pass between the densities and the model's own code before all are final.
MOST_ROUNDS = 100
#: How many simulations must repeat a plain report before it is taken to be no draw.
TRIALS = 20

ADVICE = (
    "observed= names the data to draw, and hold= the random effects to leave at their mode. A model can also "
    "give a draw itself, under the variable's name: `if tmb.simulating(): tmb.report(y=tmb.rpois(mean))`."
)

Names = str | Iterable[str]


def as_names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


@contextmanager
def refusals(heading: str, advice: str) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise model_error(ValueError, f"{heading}: {error}\n{advice}") from None


def survey(
    problem: Problem, layout: Layout, x: np.ndarray, held: Iterable[str] = ()
) -> tuple[list[str], str]:
    """The series that are first arguments of densities, and a complaint if others are in terms by hand."""
    roles = {n: Role.OBSERVED if s.values.ndim else Role.SCALAR for n, s in all_series(problem.data).items()}
    roles |= dict.fromkeys(problem.random, Role.RANDOM)
    roles = {name: role for name, role in roles.items() if name not in held}
    variables = Variables(problem, layout, x, roles, sparse=True)
    observed, by_hand, line = _core.survey_data(variables.model, variables.inputs)
    names = listed([variables.names[k] for k in by_hand])
    complaint = located(f"the objective has terms in {names} that are not among tmbpy's densities", *line)
    return [variables.names[k] for k in observed], complaint if by_hand else ""


@dataclass(frozen=True)
class Simulated:
    #: The model on the new data.
    problem: Problem
    #: All free parameters, with the new random effects.
    x: np.ndarray
    #: The data items and random effects that were drawn.
    drawn: tuple[str, ...]
    #: Those by name, with the model's reports.
    values: dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    """What is to be drawn, and by whom. It holds for any parameters, and pickles."""

    #: The inputs that the model reports anew when it simulates.
    given: tuple[str, ...]
    #: Empty if nothing is drawn from densities.
    roles: dict[str, Role]
    #: Whether the densities must draw every observation, since nobody has said which are meant.
    is_exhaustive: bool = False

    @classmethod
    def of(
        cls, problem: Problem, layout: Layout, x: np.ndarray, hold: bool | Names, observed: Names | None
    ) -> Recipe:
        series = all_series(problem.data)
        names = (problem.random if hold else ()) if isinstance(hold, bool) else as_names(hold)
        held_data = select_series([name for name in names if name not in problem.random], series, "hold")
        named = select_series(as_names(observed or ()), series, "observed")
        arrays = {each.array for each in series.values()}
        own = _own_draws(problem.model(layout, ()), x)
        dense = [name for name, value in own.items() if isinstance(value, np.ndarray | np.generic)]
        given = tuple(name for name in dense if name in problem.random or name in arrays)
        if both := [name for name in given if name in names]:
            raise model_error(ValueError, f"{listed(both)} cannot be held: the model's own code draws it")
        if not problem.program.shows_densities:
            if observed is not None:
                raise ValueError("observed= is for Python models. A template draws in its SIMULATE blocks")
            for name in names:
                if name in problem.random and own and _passes_over(problem, layout, x, name, own):
                    raise model_error(
                        ValueError, f"{name} cannot be held: the SIMULATE blocks do not use its value"
                    )
            return cls(given, {})

        roles = {name: Role.HELD if name in names else Role.RANDOM for name in problem.random}
        with refusals(f"Cannot simulate {problem.program.name}", ADVICE):
            found, by_hand = survey(problem, layout, x, held_data) if observed is None else ([], "")
            found += named
            if own and not found and not given:
                return cls((), {})  # it draws under other names, and leaves no data to us
            if by_hand and not given:
                raise ModelError(by_hand)
        roles |= dict.fromkeys(found, Role.OBSERVED) | dict.fromkeys(held_data, Role.GIVEN_DATA)
        roles |= {name: Role.GIVEN_DATA for name, each in series.items() if each.array in given}
        roles |= {name: Role.GIVEN_EFFECT for name in given if name in problem.random}
        is_needed = not given or Role.RANDOM in roles.values() or Role.OBSERVED in roles.values()
        return cls(given, roles if is_needed else {}, observed is None and not given)

    def draw(self, problem: Problem, layout: Layout, x: np.ndarray, seed: Any) -> Simulated:
        """With the seeds fixed each draw is a function of earlier ones, so going round must settle."""
        own_seed, our_seed = np.random.default_rng(seed).integers(1, 2**63, 2).tolist()
        latest: dict[str, np.ndarray] = {}
        heading = f"Cannot simulate {problem.program.name}"
        # A Python model runs again on the random effects that it has drawn, since its means may come first.
        passed_back = problem.random if problem.program.shows_densities else ()
        withheld = [name for name in self.given if name not in passed_back]
        goes_round = bool(self.given and self.roles) or len(withheld) < len(self.given)
        for _ in range(MOST_ROUNDS):
            before, is_stale = dict(latest), False
            if self.roles:
                with refusals(heading, ADVICE):
                    ours, is_stale = self._from_densities(
                        layout, *_replaced(problem, layout, x, latest), our_seed
                    )
                latest |= ours
            inputs = {name: array for name, array in latest.items() if name not in withheld}
            changed, moved = _replaced(problem, layout, x, inputs)
            reports = reported(changed.model(layout, ()).run(moved, simulate=True, seed=own_seed))
            latest |= {name: reports[name] for name in self.given if name in reports}
            moving = [name for name in latest if not _same(latest[name], before.get(name))]
            if not (moving and (goes_round or is_stale)):
                break
        else:
            message = f"{heading}: the draws of {listed(moving)} go round in a circle, or too long a chain"
            raise model_error(ValueError, f"{message}.\n{ADVICE}")

        series = all_series(problem.data).values()
        originals = layout.unpack(x) | {each.array: each.values for each in series}
        for name in latest.keys() & self.given:
            _require_finite(heading, name, originals[name], latest[name])
        changed, moved = _replaced(problem, layout, x, latest)
        items = {each.array: each.item for each in series}
        drawn = tuple(dict.fromkeys(items.get(name, name) for name in latest))
        values = {name: latest[name] if name in problem.random else changed.data[name] for name in drawn}
        return Simulated(changed, moved, drawn, reports | mapped(values, as_given))

    def _from_densities(
        self, layout: Layout, problem: Problem, x: np.ndarray, seed: int
    ) -> tuple[dict[str, np.ndarray], bool]:
        variables = Variables(problem, layout, x, self.roles)
        held = (block.values.ravel("F")[block.positions < 0] for block in layout.blocks.values())
        mapped = np.concatenate([[], *held]).tolist() if self.is_exhaustive else None
        values, is_drawn, is_stale = _core.draw_variables(variables.model, variables.inputs, seed, mapped)
        if not (is_drawn.any() or self.given):
            raise ModelError("no data or random effect is the first argument of one of tmbpy's densities")
        arrays, flags = variables.layout.unpack(values), variables.layout.unpack(is_drawn, held=0)
        return {name: array for name, array in arrays.items() if flags[name].any()}, is_stale


def _require_finite(heading: str, name: str, old: np.ndarray, new: np.ndarray) -> None:
    """A refit would take a NaN for a missing value, and go on without it."""
    flat = np.ravel(new, "F")
    was_missing = ~np.isfinite(np.ravel(old, "F")) if np.size(old) == flat.size else False
    if (lost := np.flatnonzero(~(np.isfinite(flat) | was_missing))).size:
        (label,) = Block(name, np.asarray(new), lost).labels(lost[:1])
        raise model_error(
            ValueError,
            f"{heading}: its own draw of {label} is {flat[lost[0]]}, which is not finite. "
            "Check the arguments that it gives the sampler.",
        )


def _same(a: Any, b: Any) -> bool:
    """Whether two reported values are equal. The second may be missing."""
    if type(a) is not type(b):
        return False
    if isinstance(a, list):
        return len(a) == len(b) and all(map(_same, a, b))
    if isinstance(a, np.ndarray | np.generic):
        return np.array_equal(a, b, equal_nan=True)
    return a.shape == b.shape and all(
        map(_same, (a.data, a.indices, a.indptr), (b.data, b.indices, b.indptr))
    )


def _replaced(
    problem: Problem, layout: Layout, x: np.ndarray, arrays: dict[str, np.ndarray]
) -> tuple[Problem, np.ndarray]:
    x = x.copy()
    for name in arrays.keys() & set(problem.random):
        positions, values = layout.blocks[name].positions, np.ravel(arrays[name], "F")
        if values.size != positions.size:
            raise model_error(
                ValueError, f"The model draws {values.size} values for {name}, of {positions.size}"
            )
        x[positions[positions >= 0]] = values[positions >= 0]
    return with_arrays(problem, arrays), x


def require_effects_drawn(problem: Problem, layout: Layout, x: np.ndarray, hold: bool | Names) -> None:
    """Data simulated around the modes vary too little. A template may do that only if `hold` asks for it."""
    if problem.program.shows_densities or hold is True:
        return
    own, held = _own_draws(problem.model(layout, ()), x), as_names(hold or ())
    unreported = [name for name in problem.random if name not in (*own, *held) and layout.mask([name]).any()]
    if undrawn := [name for name in unreported if not _passes_over(problem, layout, x, name, own)]:
        raise model_error(
            ValueError,
            f"The SIMULATE blocks use {listed(undrawn)} without a draw, so the data would vary too little. "
            f"Draw and REPORT each random effect, or give hold={undrawn} to leave it at its mode.",
        )


def _passes_over(problem: Problem, layout: Layout, x: np.ndarray, effect: str, own: Iterable[str]) -> bool:
    """Whether the model's draws are the same at any value of the effect, as when it draws that unreported."""
    model, mask = problem.model(layout, ()), layout.mask([effect])
    for seed in range(TRIALS):
        here, there = (dict(model.run(point, simulate=True, seed=seed).reports) for point in (x, x + mask))
        if not all(_same(here[name], there.get(name)) for name in own if name in here):
            return False
    return bool(mask.any())


def _own_draws(model: _core.Model, x: np.ndarray) -> dict[str, Any]:
    """The reports that simulation adds or changes."""
    plain = dict(model.run(x).reports)
    found: dict[str, Any] = {}
    for seed in range(TRIALS):
        reports = model.run(x, simulate=True, seed=seed).reports
        found |= {name: value for name, value in reports if not _same(value, plain.get(name))}
        if len(found) == len(reports):
            break
    return found
