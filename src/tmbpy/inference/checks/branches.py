"""A recording without branches, for a model that compares its observations with constants.

Such a model, as with `if (y(i) == 0)`, is recorded with all observations on each side of their thresholds at
once. Masks then choose each observation's terms, so that trying another value needs no new recording.
"""

from contextlib import suppress
from math import isclose, isfinite

import numpy as np

from tmbpy import _core
from tmbpy.errors import ModelError
from tmbpy.objective.recording import Recordings

#: For one observation.
MOST_THRESHOLDS = 3
#: How often each region is mixed with the observed values, to show a branch that reaches others' terms.
MIXTURES = 6
SAME_VALUE = 1e-11


def without_branches(recordings: Recordings, x: np.ndarray, own: np.ndarray) -> _core.Excerpts | None:
    """`own` has a row for each observation: the input of its value, and those of its switches."""
    owners = np.full(x.size, -1)
    owners[own] = own[:, :1]
    with suppress(ModelError):
        if found := _variants(recordings.model, x, own[:, 0]):
            tapes, thresholds, probes = found
            if tape := _core.join_variants(tapes, owners, thresholds.ravel()):
                excerpts = _core.Excerpts(tape)
                return excerpts if _is_the_model(excerpts, recordings, x, own, probes) else None
    return None


def _variants(
    model: _core.Model, x: np.ndarray, inputs: np.ndarray
) -> tuple[list[_core.Tape], np.ndarray, list[np.ndarray]] | None:
    """Their tapes, the thresholds of each input, and the point at which each tape was recorded."""
    known, width = {k: set[float]() for k in inputs.tolist()}, 0
    while True:
        thresholds = np.zeros((x.size, width))
        for k, each in known.items():  # one that has fewer gets some that change nothing
            thresholds[k] = [*sorted(each), *max(each, default=0) + 1.0 + np.arange(width - len(each))]
        cuts, probes = thresholds[inputs].T, [x.copy() for _ in range(2 * width + 1)]
        if cuts.size:
            ends = np.vstack([cuts[0] - 2 - abs(cuts[0]), cuts, cuts[-1] + 2 + abs(cuts[-1])])
            for j, probe in enumerate(probes):
                probe[inputs] = cuts[j // 2] if j % 2 else (ends[j // 2] + ends[j // 2 + 1]) / 2
        tapes, before = [model.record(probe) for probe in probes], sum(map(len, known.values()))
        for tape in tapes:
            if (pairs := _core.find_thresholds(tape)) is None:
                return None
            for k, threshold in pairs:
                if k not in known:
                    return None
                known[k] |= {threshold} if isfinite(threshold) else set()
        if sum(map(len, known.values())) == before:
            return tapes, thresholds, probes
        if (width := max(map(len, known.values()))) > MOST_THRESHOLDS:
            return None


def _is_the_model(
    excerpts: _core.Excerpts, recordings: Recordings, x: np.ndarray, own: np.ndarray, probes: list[np.ndarray]
) -> bool:
    """No tape sees what a model does with the answer to a comparison, so this compares values."""
    padded = np.r_[x, np.zeros(excerpts.bottleneck_count)]
    whole = excerpts.take(np.arange(excerpts.starts.size - 1), np.arange(x.size), padded, np.empty((0, 0)))
    joined, rng = _core.Workspace(_core.Plan(whole, integrates=False)), np.random.default_rng(0)
    x = x + recordings.is_random * rng.uniform(0, 1e-3, x.size) * (1 + abs(x))
    x[own[:, 1]] = rng.uniform(0.5, 1, len(own))
    here = recordings.model.run(x).value
    if not isfinite(here):
        return False
    # The excerpts leave out a constant.
    constant, values = here - joined.joint(x)[0], own[:, 0]
    for probe in probes * MIXTURES:
        mixed = x.copy()
        mixed[values] = np.where(rng.random(values.size) < rng.uniform(0.2, 0.8), x[values], probe[values])
        true, ours = recordings.model.run(mixed).value, joined.joint(mixed)[0] + constant
        if (isfinite(true) or isfinite(ours)) and not isclose(true, ours, rel_tol=SAME_VALUE):
            return False
    return True
