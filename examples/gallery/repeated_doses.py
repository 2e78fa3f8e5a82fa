"""Population pharmacokinetics: a tablet every 12 hours, with elimination that saturates.

The equations have no closed form. Each dose is added to the gut between two calls of the solver, and each
subject has a random volume and a random greatest rate of elimination.
"""

import numpy as np
from scipy.integrate import solve_ivp

import tmbpy as tmb

INTERVAL = 12
HOURS = np.array([1, 3, 7, INTERVAL])  # of the samples after each dose


def slope(t, amounts, absorption, greatest_rate, half_saturation):
    gut, blood = amounts
    return [-absorption * gut, absorption * gut - greatest_rate * blood / (half_saturation + blood)]


def concentrations(doses, absorption, volume, greatest_rate, km):
    """A row for each dose."""
    amounts, rows = np.zeros(2), []
    for dose in doses:
        rates = (absorption, greatest_rate, km * volume)
        run = solve_ivp(
            slope, (0, INTERVAL), amounts + np.array([dose, 0]), t_eval=HOURS, args=rates, rtol=1e-8
        )
        amounts = run.y[:, -1]
        rows.append(run.y[1] / volume)
    return np.array(rows)


@tmb.model
def repeated_doses(observed, doses, log_typical, log_sd, log_noise, effects):
    absorption, volume, greatest_rate, km = np.exp(log_typical)
    nll = -tmb.dnorm(effects, 0, np.exp(log_sd), log=True).sum()
    for i in range(len(observed)):
        own_volume, own_rate = [volume, greatest_rate] * np.exp(effects[i])
        expected = concentrations(doses[i], absorption, own_volume, own_rate, km)
        nll -= tmb.dnorm(np.log(observed[i]), np.log(expected), np.exp(log_noise), log=True).sum()
    tmb.adreport(
        trough_after_a_week=concentrations([150] * 14, absorption, volume, greatest_rate, km)[-1, -1]
    )
    return nll


TRUTH = {"log_typical": np.log([0.9, 20, 25, 4]), "log_sd": np.log([0.2, 0.25]), "log_noise": np.log(0.1)}


def example(rng):
    doses = rng.choice([50.0, 150.0, 300.0], (20, 1)) * (
        rng.uniform(size=(20, 4)) > [0, 0.1, 0.1, 0.1]
    )  # some are missed
    own = [20, 25] * rng.lognormal(0, [0.2, 0.25], (20, 2))
    expected = np.array(
        [concentrations(given, 0.9, *pair, 4) for given, pair in zip(doses, own, strict=True)]
    )
    data = {"observed": expected * rng.lognormal(0, 0.1, expected.shape), "doses": doses}
    start = {"log_typical": np.log([1, 25, 20, 5]), "log_sd": [-1, -1], "log_noise": -1}
    return tmb.make_adfun(repeated_doses, data, start | {"effects": np.zeros((20, 2))}, random="effects")


if __name__ == "__main__":
    obj = example(np.random.default_rng(1))
    tmb.fit(obj)
    print(tmb.sdreport(obj))
