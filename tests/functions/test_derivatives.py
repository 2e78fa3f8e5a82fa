"""Every entry of the catalogue against mpmath, to third order."""

import math
from functools import cache
from itertools import combinations, product

import mpmath as mp
import pytest
from function_oracles import DENSITIES, QUANTILES, SPECIAL, TAILS, VECTORS, solve
from function_probe import partials

from tmbpy import functions
from tmbpy.functions.table import ENTRIES, Kind


@pytest.fixture(autouse=True)
def precision():
    with mp.workdps(85):
        yield


def cases(oracles):
    return [
        pytest.param(name, point, id=f"{name}-{k}")
        for name, row in oracles.items()
        for k, point in enumerate(row if isinstance(row, list) else row[1])
    ]


def difference(oracle, point, units, by):
    """A derivative in the given units, by forward differences, which also serve at a lower bound."""
    step, total = mp.mpf(2) ** -65, 0
    for moves in product((0, 1), repeat=len(by)):
        moved = [mp.mpf(value) for value in point]
        for k, move in zip(by, moves, strict=True):
            moved[k] += move * step * units[k]
        total += (-1) ** (len(by) - sum(moves)) * oracle(*moved)
    return total / step ** len(by)


def check(name, point, oracle, floor=0, **flags):
    """Derivatives are in units of their arguments, and are held to the largest of their order or below."""
    oracle = cache(oracle)
    units = [mp.mpf(abs(value) or 1) for value in point]
    everything = partials(name, point, **flags)
    exact = {by: difference(oracle, point, units, by) for by in everything}
    sizes = [max(floor, *(abs(exact[by]) for by in exact if len(by) <= order)) for order in range(5)]

    # Formulas take other paths for constant arguments.
    active = sorted({k for by in everything for k in by})
    fewer = [list(some) for count in (1, 2) if count < len(active) for some in combinations(active, count)]
    for found in [everything, *(partials(name, point, some, **flags) for some in fewer)]:
        for by, value in found.items():
            unit = math.prod(units[k] for k in by)
            # The second term is the effect of rounding the arguments.
            allowed = (1e-9 if by else 1e-12) * sizes[len(by)] + 1e-15 * sizes[len(by) + 1]
            assert abs(value * unit - exact[by]) <= allowed + 1e-300, (
                f"{name}{point} {flags} by {by}: {value} for {mp.nstr(exact[by] / unit, 17)}"
            )


def test_no_entry_escapes():
    entries = {name for name, entry in ENTRIES.items() if entry.kind is not Kind.sampler}
    assert entries | {"dmultinom_unchecked"} == {*DENSITIES, *TAILS, *QUANTILES, *SPECIAL}
    assert set(functions.__all__) - set(ENTRIES) == {prefix + name for prefix in "dr" for name in VECTORS}


@pytest.mark.parametrize(("name", "point"), cases(SPECIAL))
def test_special_function(name, point):
    check(name, point, SPECIAL[name][0], floor=name.endswith("logZ"))


@pytest.mark.parametrize(("name", "point"), cases(DENSITIES))
def test_density(name, point):
    density = cache(DENSITIES[name][0])
    check(name, point, lambda *x: mp.log(density(*x)), floor=1, log=True)
    if point == DENSITIES[name][1][0]:
        check(name, point, density)


@pytest.mark.parametrize(("name", "point"), cases(TAILS))
def test_distribution_function(name, point):
    tails = cache(TAILS[name][0])

    def log_tail(side, *x):
        return mp.log(tails(*x)[side]) if tails(*x)[side] < 0.5 else mp.log1p(-tails(*x)[1 - side])

    for side in (0, 1):
        check(name, point, lambda *x, side=side: tails(*x)[side], lower_tail=side == 0)
        check(name, point, lambda *x, side=side: log_tail(side, *x), lower_tail=side == 0, log=True)


@pytest.mark.parametrize(("name", "point"), cases(QUANTILES))
def test_quantile(name, point):
    tails = TAILS["p" + name[1:]][0]
    for side, log in [(0, False), (1, True)]:
        at = (math.log(point[0]) if log else point[0], *point[1:])
        start = partials(name, at, lower_tail=side == 0, log=log)[()]

        def quantile(p, *parameters, side=side, log=log, start=start):
            return solve(lambda q: mp.log(tails(q, *parameters)[side]) - (p if log else mp.log(p)), start)

        check(name, at, quantile, lower_tail=side == 0, log=log)


@pytest.mark.parametrize(("name", "points"), [(name, row[1]) for name, row in (DENSITIES | TAILS).items()])
def test_a_tape_holds_away_from_where_it_was_recorded(name, points):
    for point in points:
        elsewhere = [
            start if isinstance(value, float) else value
            for value, start in zip(point, points[0], strict=True)
        ]
        if max(map(abs, point)) < 1e5:
            moved = partials(name, point, recorded_at=elsewhere, log=True)
            assert moved == pytest.approx(partials(name, point, log=True), rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("name", VECTORS)
def test_density_of_a_vector(name):
    density = cache(VECTORS[name].density)
    for point in VECTORS[name].points:
        check("d" + name, point, lambda *x: mp.log(density(*x)), log=True)
