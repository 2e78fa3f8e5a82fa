"""An age-structured assessment that is conditioned on catch, and reports Fmsy with its standard error.

Each year's fishing mortality is the root of Baranov's catch equation. Recruitment varies at random about a
Beverton-Holt curve, and Fmsy is where that curve makes the yield at equilibrium greatest.
"""

import numpy as np
from scipy import optimize, special

import tmbpy as tmb

AGES = np.arange(1, 9)
WEIGHT, MATURE = (1 - np.exp(-0.35 * AGES)) ** 3, special.expit(2 * (AGES - 3))
M = 0.25


def caught(numbers, fishing):
    return numbers * fishing / (fishing + M) * -np.expm1(-fishing - M)


def selectivity_of(age_at_entry):
    return special.expit(2 * (AGES - age_at_entry))


def excess_catch(F, numbers, age_at_entry, landed):
    return WEIGHT @ caught(numbers, F * selectivity_of(age_at_entry)) - landed


def per_recruit(fishing):
    """The numbers at equilibrium. The last age holds all older fish too."""
    survival = np.exp(-fishing - M)
    numbers = np.append(1, np.cumprod(survival[:-1]))
    return np.append(numbers[:-1], numbers[-1] / (1 - survival[-1]))


def spawners(numbers):
    return np.sum(MATURE * WEIGHT * numbers)


def recruitment_curve(unfished_recruits, steepness):
    """a and b in recruits = a S / (b + S)."""
    unfished = unfished_recruits * spawners(per_recruit(0 * AGES))
    return np.array([4 * steepness * unfished_recruits, (1 - steepness) * unfished]) / (5 * steepness - 1)


def next_year(numbers, fishing, curve, deviation):
    left = numbers * np.exp(-fishing - M)
    recruits = curve[0] * spawners(numbers) / (curve[1] + spawners(numbers)) * np.exp(deviation)
    return np.r_[recruits, left[:-2], left[-2:].sum()]


def sustainable_yield(F, selectivity, curve):
    numbers = per_recruit(F * selectivity)
    return (curve[0] - curve[1] / spawners(numbers)) * (WEIGHT @ caught(numbers, F * selectivity))


@tmb.model
def stock_assessment(
    catch, survey, aged, log_recruits, logit_steepness, age_at_entry, log_q, log_sd, deviations
):
    selectivity = selectivity_of(age_at_entry)
    curve = recruitment_curve(np.exp(log_recruits), 0.2 + 0.8 * special.expit(logit_steepness))
    numbers = np.exp(log_recruits) * per_recruit(0 * AGES)
    nll = -tmb.dnorm(deviations, 0, np.exp(log_sd[0]), log=True).sum()
    for year in range(len(catch)):
        F = optimize.brentq(excess_catch, 0, 20, args=(numbers, age_at_entry, catch[year]))
        nll -= tmb.dnorm(np.log(survey[year]), log_q + np.log(numbers), np.exp(log_sd[1]), log=True).sum()
        by_age = caught(numbers, F * selectivity)
        nll -= tmb.dmultinom(aged[year], by_age / by_age.sum(), log=True)
        numbers = next_year(numbers, F * selectivity, curve, deviations[year])
    best = optimize.minimize_scalar(lambda F: -sustainable_yield(F, selectivity, curve), bounds=(0, 3))
    tmb.adreport(Fmsy=best.x, MSY=-best.fun, last_F_over_Fmsy=F / best.x)
    return nll


TRUTH = {
    "log_recruits": 7.0,
    "logit_steepness": 0.3,
    "age_at_entry": 3.0,
    "log_q": -2.0,
    "log_sd": np.log([0.3, 0.2]),
}


def example(rng):
    selectivity, curve = selectivity_of(3), recruitment_curve(np.exp(7), 0.2 + 0.8 * special.expit(0.3))
    numbers, data = np.exp(7) * per_recruit(0 * AGES), {"catch": [], "survey": [], "aged": []}
    for F in np.interp(np.arange(24), [0, 8, 13, 17, 23], [0.05, 0.7, 0.7, 0.15, 0.2]):
        by_age = caught(numbers, F * selectivity)
        data["catch"].append(WEIGHT @ by_age)
        data["survey"].append(np.exp(-2) * numbers * rng.lognormal(0, 0.2, len(AGES)))
        data["aged"].append(rng.multinomial(100, by_age / by_age.sum()))
        numbers = next_year(numbers, F * selectivity, curve, rng.normal(0, 0.3))
    start = {
        "log_recruits": 7.2,
        "logit_steepness": 0.5,
        "age_at_entry": 2.5,
        "log_q": -2.5,
        "log_sd": [-1, -1],
    }
    data = {name: np.array(rows) for name, rows in data.items()}
    return tmb.make_adfun(stock_assessment, data, start | {"deviations": np.zeros(24)}, random="deviations")


if __name__ == "__main__":
    obj = example(np.random.default_rng(1))
    tmb.fit(obj)
    print(tmb.sdreport(obj))
