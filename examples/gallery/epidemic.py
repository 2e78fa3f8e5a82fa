"""Daily reports of cases in outbreaks: Kermack and McKendrick's (1927) SIR equations, with a reporting delay.

Each town has its own rate of contact. A case is reported after a delay that has a gamma distribution, and
only the dates of some reports' onsets tell that delay from an outbreak that began later.
"""

from typing import NamedTuple

import numpy as np
from scipy.integrate import solve_ivp

import tmbpy as tmb

DELAY_SHAPE = 3


class Rates(NamedTuple):
    contact: float
    recovery: float = 0.25


def slope(t, state, rates):
    susceptible, infectious = state
    infections = rates.contact * susceptible * infectious
    return [-infections, infections - rates.recovery * infectious]


def reported_shares(rates, seeded, mean_delay, days):
    """The share of a population whose illness can be reported on each day."""
    dates = np.arange(days + 1)
    path = solve_ivp(
        slope, (0, days), [1 - seeded, seeded], t_eval=dates, args=(rates,), rtol=1e-9, atol=1e-13
    )
    delays = np.diff(tmb.pgamma(dates, DELAY_SHAPE, scale=mean_delay / DELAY_SHAPE))
    return np.convolve(-np.diff(path.y[0]), delays)[:days]


@tmb.model
def epidemic(
    towns, known_delays, log_contact, log_sd, logit_seeded, logit_reported, log_delay, log_size, effects
):
    mean_delay = np.exp(log_delay)
    nll = -tmb.dgamma(known_delays, DELAY_SHAPE, scale=mean_delay / DELAY_SHAPE, log=True).sum()
    nll -= tmb.dnorm(effects, 0, np.exp(log_sd), log=True).sum()
    for town, effect in zip(towns.values(), effects, strict=True):
        rates = Rates(contact=np.exp(log_contact + effect))
        shares = reported_shares(rates, tmb.invlogit(logit_seeded), mean_delay, len(town["cases"]))
        mean = tmb.invlogit(logit_reported) * town["population"] * shares
        nll -= np.sum(tmb.dnbinom2(town["cases"], mean, mean + mean**2 / np.exp(log_size), log=True))
    tmb.adreport(reproduction_number=np.exp(log_contact) / rates.recovery, mean_delay=mean_delay)
    return nll


TRUTH = {
    "log_contact": np.log(0.6),
    "log_sd": np.log(0.1),
    "logit_seeded": -6.5,
    "logit_reported": -0.5,
    "log_delay": np.log(4),
    "log_size": np.log(15),
}


def example(rng):
    towns = {}
    for name in ("north", "south", "east", "west", "harbour", "hill"):
        population, rates = rng.integers(20_000, 80_000), Rates(0.6 * rng.lognormal(0, 0.1))
        mean = (
            tmb.invlogit(-0.5)
            * population
            * reported_shares(rates, tmb.invlogit(-6.5), 4, rng.integers(45, 60))
        )
        towns[name] = {"population": population, "cases": rng.negative_binomial(15, 15 / (15 + mean))}
    data = {"towns": towns, "known_delays": rng.gamma(DELAY_SHAPE, 4 / DELAY_SHAPE, 40)}
    start = {
        "log_contact": -0.7,
        "log_sd": -2,
        "logit_seeded": -6,
        "logit_reported": 0,
        "log_delay": 1,
        "log_size": 1,
    }
    return tmb.make_adfun(epidemic, data, start | {"effects": np.zeros(len(towns))}, random="effects")


if __name__ == "__main__":
    obj = example(np.random.default_rng(1))
    tmb.fit(obj)
    print(tmb.sdreport(obj))
