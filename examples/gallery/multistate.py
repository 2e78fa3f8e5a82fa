"""Illness and death at irregular visits: Kalbfleisch and Lawless's (1985) Markov model for panel data."""

import itertools

import numpy as np
import scipy.linalg

import tmbpy as tmb

STATES = ["well", "ill", "dead"]
MOVES = [("well", "ill"), ("well", "dead"), ("ill", "well"), ("ill", "dead")]


def generator(rates):
    Q = np.zeros((len(STATES), len(STATES)))
    for (start, end), rate in zip(MOVES, rates, strict=True):
        Q[STATES.index(start), STATES.index(end)] = rate
    np.fill_diagonal(Q, -Q.sum(axis=1))
    return Q


@tmb.model
def multistate(times, states, log_rates):
    Q = generator(np.exp(log_rates))
    transitions = {}
    nll = 0
    for patient in range(len(times)):
        for (before, start), (after, end) in itertools.pairwise(
            zip(times[patient], states[patient], strict=True)
        ):
            gap = after - before
            if gap not in transitions:
                transitions[gap] = scipy.linalg.expm(Q * gap)
            nll -= np.log(transitions[gap][start][end])
    tmb.adreport(life_expectancy=np.linalg.solve(-Q[:-1, :-1], np.ones(2)))
    return nll


TRUTH = {"log_rates": np.log([0.2, 0.03, 0.15, 0.2])}


def example(rng):
    Q = generator(np.exp(TRUTH["log_rates"]))
    chances = {gap: scipy.linalg.expm(Q * gap) for gap in (1, 2, 3)}
    times, states = [[0] for _ in range(400)], [[0] for _ in range(400)]
    for visits, seen in zip(times, states, strict=True):
        while visits[-1] < 10 and STATES[seen[-1]] != "dead":
            gap = rng.integers(1, 4)
            visits.append(visits[-1] + gap)
            seen.append(rng.choice(3, p=chances[gap][seen[-1]]))
    return tmb.make_adfun(multistate, {"times": times, "states": states}, {"log_rates": np.full(4, -2.0)})


if __name__ == "__main__":
    obj = example(np.random.default_rng(1))
    tmb.fit(obj)
    print(tmb.sdreport(obj))
