"""Survival of marked animals: the Cormack-Jolly-Seber model, with random years.

As in Lebreton, Burnham, Clobert and Anderson (1992), each history is conditioned on its first capture.
"""

import math

import numpy as np

import tmbpy as tmb


@tmb.model
def capture_recapture(histories, counts, logit_survival, logit_capture, log_sd, year_effect):
    occasions = len(histories[0])
    survival = 1 / (1 + np.exp(-(logit_survival + year_effect)))
    capture = 1 / (1 + math.exp(-logit_capture))

    # The chance of never being seen again after each occasion.
    unseen = [1.0] * occasions
    for t in reversed(range(occasions - 1)):
        unseen[t] = 1 - survival[t] + survival[t] * (1 - capture) * unseen[t + 1]

    loglik = 0
    for history, count in zip(histories, counts, strict=True):
        seen = [t for t, caught in enumerate(history) if caught]
        if not seen:
            continue
        first, last = min(seen), max(seen)
        chance = unseen[last]
        for t in range(first, last):
            chance *= survival[t] * (capture if history[t + 1] else 1 - capture)
        loglik += count * math.log(chance)
    tmb.adreport(survival=survival)
    return -loglik - sum(tmb.dnorm(effect, 0, math.exp(log_sd), log=True) for effect in year_effect)


TRUTH = {"logit_survival": 0.8, "logit_capture": 0.3, "log_sd": np.log(0.5)}


def example(rng):
    animals, occasions = 3000, 12
    survival = tmb.invlogit(0.8 + rng.normal(0, 0.5, occasions - 1))
    marked = rng.integers(occasions - 1, size=animals)
    histories, alive = np.zeros((animals, occasions), bool), np.zeros(animals, bool)
    for t in range(occasions):
        alive &= rng.random(animals) < survival[max(t - 1, 0)]
        histories[:, t] = (alive & (rng.random(animals) < tmb.invlogit(0.3))) | (marked == t)
        alive |= marked == t
    histories, counts = np.unique(histories, axis=0, return_counts=True)
    start = {"logit_survival": 0, "logit_capture": 0, "log_sd": 0, "year_effect": np.zeros(occasions - 1)}
    return tmb.make_adfun(capture_recapture, {"histories": histories, "counts": counts}, start, "year_effect")


if __name__ == "__main__":
    obj = example(np.random.default_rng(1))
    tmb.fit(obj)
    print(tmb.sdreport(obj))
