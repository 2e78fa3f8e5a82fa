"""Daily cases in outbreaks: Kermack and McKendrick's (1927) SIR equations, solved by Runge-Kutta steps."""

from typing import NamedTuple

import numpy as np

import tmbpy as tmb


class Rates(NamedTuple):
    contact: float
    recovery: float = 0.25


def runge_kutta(slope, state, step):
    k1 = slope(state)
    k2 = slope(state + step / 2 * k1)
    k3 = slope(state + step / 2 * k2)
    k4 = slope(state + step * k3)
    return state + step / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def new_cases(rates, seeded, days, steps_a_day=2):
    """The share of a population that falls ill on each day."""

    def slope(state):
        susceptible, infectious = state
        infections = rates.contact * susceptible * infectious
        return np.array([-infections, infections - rates.recovery * infectious])

    path = [np.array([1 - seeded, seeded])]
    while len(path) <= days * steps_a_day:
        path.append(runge_kutta(slope, path[-1], 1 / steps_a_day))
    return -np.diff(np.vstack(path)[::steps_a_day, 0])


@tmb.model
def epidemic(towns, log_contact, logit_seeded, logit_reported, log_size):
    rates = Rates(contact=np.exp(log_contact))
    tmb.adreport(reproduction_number=rates.contact / rates.recovery)
    nll = 0
    for k, town in enumerate(towns.values()):
        share = new_cases(rates, tmb.invlogit(logit_seeded[k]), days=len(town["cases"]))
        mean = tmb.invlogit(logit_reported) * town["population"] * share
        nll -= np.sum(tmb.dnbinom2(town["cases"], mean, mean + mean**2 / np.exp(log_size), log=True))
    return nll


TRUTH = {"log_contact": np.log(0.6), "logit_seeded": [-6, -7], "logit_reported": -0.5, "log_size": np.log(15)}


def example(rng):
    towns = {}
    for name, population, days, seeded in [("north", 20_000, 45, -6), ("south", 50_000, 55, -7)]:
        mean = tmb.invlogit(-0.5) * population * new_cases(Rates(0.6), tmb.invlogit(seeded), days)
        towns[name] = {"population": population, "cases": rng.negative_binomial(15, 15 / (15 + mean))}
    start = {"log_contact": -0.7, "logit_seeded": [-5, -5], "logit_reported": 0, "log_size": 1}
    return tmb.make_adfun(epidemic, {"towns": towns}, start)


if __name__ == "__main__":
    obj = example(np.random.default_rng(1))
    tmb.fit(obj)
    print(tmb.sdreport(obj))
